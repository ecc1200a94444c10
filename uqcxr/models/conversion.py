"""Making a member from weights that another library trained."""

import pickle
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import timm
import torch
import torchvision
from torch import Tensor

from uqcxr.errors import BundleError
from uqcxr.findings import NIH_NAMES, match_finding
from uqcxr.imaging.preprocessing import Preprocessing
from uqcxr.models.member import Member
from uqcxr.models.sources import SOURCES, Source
from uqcxr.models.spec import MemberSpec

# torchvision's larger EfficientNets normalise with another epsilon than timm's.
_BACKBONES = ("densenet121", *(f"efficientnet_b{size}" for size in range(5)))
_PAPER_SIZES = {"efficientnet_b2": 260, "efficientnet_b3": 300}
_FIRST_LAYER = re.compile(r"(.*?)(features\.conv0|features\.0\.0|conv_stem)\.weight")
_Weights = dict[str, Tensor]


class Converted(NamedTuple):
    member: Member
    left_out: list[str]
    """The checkpoint's labels that are not among the 14 findings."""


def convert_checkpoint(
    path: Path,
    source: Source,
    *,
    name: str,
    labels: Sequence[str] | None = None,
    size: int | None = None,
) -> Converted:
    """Read a state dict, running none of its code, and put its head in the package's order."""
    weights = _read_state_dict(path)
    thresholds = weights.pop("op_threshs", None)
    # Without its thresholds, nothing tells which of TorchXRayVision's outputs were trained.
    if labels is None and (source != "torchxrayvision" or thresholds is not None):
        labels = SOURCES[source].labels
    if not labels:
        raise BundleError(f"{path} does not say what its outputs mean. Give --labels, in order.")
    head_weight, head_bias = _take_head(weights, path)
    if len(labels) != len(head_bias):
        raise BundleError(
            f"{path} has {len(head_bias)} outputs, but {len(labels)} labels are given."
        )
    if thresholds is not None:  # TorchXRayVision has no threshold for an output it never trained.
        labels = ["" if t.isnan() else label for label, t in zip(labels, thresholds, strict=True)]
    rows = _finding_rows(labels)
    preprocessing = SOURCES[source].preprocessing
    backbone, weights = _as_timm(weights, preprocessing, path)
    size = size or (_PAPER_SIZES.get(backbone, 224) if source == "paper" else 224)
    spec = MemberSpec(
        name=name,
        backbone=backbone,
        stride=32,
        findings=tuple(finding for finding in NIH_NAMES if finding in rows),
        has_age=False,
        preprocessing=Preprocessing(**preprocessing.model_dump() | {"size": size}),
    )
    member = Member(spec).eval().requires_grad_(False)
    member.backbone.load_state_dict(weights, strict=False)
    if head_weight.shape[1] != member.head.in_features:
        raise BundleError(f"The classifier of {path} does not fit its backbone.")
    ours, theirs = [NIH_NAMES.index(finding) for finding in rows], list(rows.values())
    member.head.weight.zero_()[ours] = head_weight[theirs].float()
    member.head.bias.zero_()[ours] = head_bias[theirs].float()
    return Converted(member, [label for label in labels if label and not match_finding(label)])


def _read_state_dict(path: Path) -> _Weights:
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, ValueError, LookupError) as error:
        raise BundleError(
            f"{path} is not a plain state dict. If it is a pickled model, opening it would run its "
            "code. If you trust it, convert it where its classes can be imported: "
            "torch.save(torch.load(FILE, weights_only=False).state_dict(), 'weights.pth')"
        ) from error
    # Training scripts nest the weights among other things, under names of their own.
    for weights in (saved, *saved.values()) if isinstance(saved, Mapping) else ():
        keys = weights if isinstance(weights, Mapping) else ()
        if first := next(filter(None, (_FIRST_LAYER.fullmatch(str(key)) for key in keys)), None):
            return {
                re.sub(r"\.(norm|conv)\.([12])\.", r".\1\2.", key.removeprefix(first[1])): tensor
                for key, tensor in weights.items()
                if not key.endswith("num_batches_tracked")
            }
    raise BundleError(f"{path} holds no DenseNet-121 or EfficientNet of torchvision or timm.")


def _take_head(weights: _Weights, path: Path) -> tuple[Tensor, Tensor]:
    names = sorted(name for name in weights if "classifier" in name)
    if [name.rpartition(".")[2] for name in names] != ["bias", "weight"]:
        raise BundleError(f"The classifier of {path} is not one linear layer.")
    return weights.pop(names[1]), weights.pop(names[0])


def _finding_rows(labels: Sequence[str]) -> dict[str, int]:
    matched = [match_finding(label) for label in labels]
    rows = {finding: row for row, finding in enumerate(matched) if finding}
    if not rows:
        raise BundleError(f"No label is one of the 14 findings: {', '.join(NIH_NAMES)}.")
    if repeated := [finding for finding in rows if matched.count(finding) > 1]:
        raise BundleError(f"More than one label means {repeated[0]}.")
    return rows


def _as_timm(weights: _Weights, preprocessing: Preprocessing, path: Path) -> tuple[str, _Weights]:
    """Find the backbone with exactly these tensors, and give them its names."""
    given = {name: tensor.shape for name, tensor in weights.items()}
    channels = len(preprocessing.mean)
    stem = next(shape for name, shape in given.items() if _FIRST_LAYER.fullmatch(name))
    if stem[1] != channels:
        raise BundleError(f"{path} takes {stem[1]} channels, and that --source feeds {channels}.")
    for backbone in _BACKBONES:
        with torch.device("meta"):
            ours = _shapes(timm.create_model(backbone, in_chans=channels))
            theirs = _shapes(torchvision.models.get_model(backbone))
        if given == ours:
            return backbone, weights
        if given == theirs:  # Both libraries keep the same layers in the same order.
            return backbone, {our: weights[their] for our, their in zip(ours, theirs, strict=True)}
    raise BundleError(f"The layers of {path} match none of {', '.join(_BACKBONES)}.")


def _shapes(model: torch.nn.Module) -> dict[str, torch.Size]:
    return {
        name: tensor.shape
        for name, tensor in model.state_dict().items()
        if not re.search("classifier|num_batches_tracked", name)
    }
