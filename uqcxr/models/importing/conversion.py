"""From what a user names to a member: which reader it takes, and what its outputs mean."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from uqcxr.errors import BundleError
from uqcxr.models.importing.checkpoints import from_checkpoint, from_torchxrayvision
from uqcxr.models.importing.huggingface import from_huggingface, is_hub_name
from uqcxr.models.importing.labels import output_names
from uqcxr.models.importing.onnx import from_onnx
from uqcxr.models.importing.sources import SOURCES, Found, Request
from uqcxr.models.spec import MemberSpec

_TORCHXRAYVISION_NAME = re.compile(r"(densenet121|resnet50)-res\d+-\w+")
# Weight decay leaves an output that was never trained all but constant.
_LEAST_SPREAD = 1e-3


class Converted(NamedTuple):
    spec: MemberSpec
    weights: bytes
    untrained: list[str]
    """The labels that were left out, as their outputs were never trained."""


def convert(model: str, name: str, request: Request, labels: Sequence[str] | None) -> Converted:
    """`model` is a checkpoint, an ONNX file, or a Hugging Face or TorchXRayVision model's name."""
    found = _read(model, request)
    labels = labels or found.labels or (SOURCES[request.source].labels if request.source else None)
    if not labels:
        raise BundleError(f"{model} does not say what its outputs mean. Give --labels, in order.")
    if len(labels) != (count := found.logits.shape[1]):
        raise BundleError(f"{model} has {count} outputs, but {len(labels)} labels are given.")
    if not np.isfinite(found.logits).all():
        raise BundleError(f"{model} gives outputs that are not numbers. Its weights are damaged.")
    spreads = np.ptp(found.logits, axis=0)
    untrained = (spreads < _LEAST_SPREAD * spreads.max()) & (spreads.max() > _LEAST_SPREAD)
    untrained[list(found.untrained)] = True
    pairs = list(zip(labels, untrained, strict=True))
    outputs = output_names(["" if unused else label for label, unused in pairs])
    spec = MemberSpec.model_validate(
        {"name": name, "outputs": outputs, "findings": tuple(filter(None, outputs))}
        | {"stride": 32, "has_age": False, **found.fields}
    )
    return Converted(spec, found.weights, [label for label, unused in pairs if label and unused])


def _read(model: str, request: Request) -> Found:
    path = Path(model)
    if path.is_file() and path.suffix.casefold() != ".onnx":
        return from_checkpoint(path, request)
    published = _TORCHXRAYVISION_NAME.fullmatch(model)
    if not (path.exists() or published or is_hub_name(model)):
        raise BundleError(f"There is no file or folder {model}, and it is no model's name.")
    if request.backbone:
        raise BundleError(f"{model} states its own architecture, so leave out --backbone.")
    if path.is_file():
        return from_onnx(path, request)
    if published and not path.exists():
        return from_torchxrayvision(model, request)
    return from_huggingface(model, request)
