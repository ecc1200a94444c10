"""Hugging Face's image classifiers as members, and its backbones as encoders."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor, nn

from uqcxr.errors import BundleError
from uqcxr.imaging.preprocessing import Preprocessing, Views
from uqcxr.models.graphs import pack_graph
from uqcxr.models.importing.classifier import Classifier, as_cells, traced_graph
from uqcxr.models.importing.sources import Found, Request, library, plain
from uqcxr.models.member import Normalised
from uqcxr.models.probes import probes
from uqcxr.models.spec import MemberSpec

_FILE_SUFFIXES = (".pth", ".pt", ".ckpt", ".bin", ".tar", ".pkl", ".safetensors", ".onnx")


def is_hub_name(name: str) -> bool:
    """Whether this is owner/model, and no mistyped path, which must not be sent anywhere."""
    path = Path(name)
    looks_local = path.parent.is_dir() or path.suffix.casefold() in _FILE_SUFFIXES
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name)) and not looks_local


def from_huggingface(name: str, request: Request) -> Found:
    model, own = _load(name, "AutoModelForImageClassification")
    view, stated = request.view(own, len(own.mean)), model.config
    found = _Classifier(model, view).as_found(_architecture(model))
    found.fields["softmax"] = stated.problem_type == "single_label_classification"
    labels = [stated.id2label[index] for index in range(stated.num_labels)]
    return found._replace(labels=None if labels[0] == "LABEL_0" else labels)


def encoder_from_huggingface(name: str, size: int | None, cells: int) -> tuple[MemberSpec, bytes]:
    """Return a backbone that sees the whole film, and gives what a `Head` takes."""
    model, own = _load(name, "AutoModel")
    view = plain(
        size=size or own.size,
        fit="stretch",
        trim_borders=True,
        stretch_contrast=True,
        resampling=own.resampling,
        mean=own.mean,
        std=own.std,
    )
    try:
        graph = traced_graph(_Encoder(model, view, cells), view.size)
    except Exception as error:
        raise BundleError(f"{name} cannot run at {view.size} pixels: {error!s:.400}") from error
    spec = MemberSpec(
        name="encoder",
        kind="graph",
        backbone=_architecture(model),
        findings=(),
        outputs=(),
        preprocessing=view,
    )
    return spec, pack_graph(graph)


def _load(name: str, kind: str) -> tuple[Any, Preprocessing]:
    if not (Path(name).is_dir() or is_hub_name(name)):
        raise BundleError(f"There is no folder {name}, and it is no Hugging Face model's name.")
    # Or else loading a model without safetensors asks the hub to convert it, in public.
    os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    transformers = library("transformers")
    transformers.logging.set_verbosity_error()
    try:
        model, loaded = getattr(transformers, kind).from_pretrained(
            name, trust_remote_code=False, dtype=torch.float32, output_loading_info=True
        )
        processor = transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
        view = _as_processed(
            processor, "L" if getattr(model.config, "num_channels", 3) == 1 else "RGB"
        )
    except Exception as error:
        raise BundleError(
            f"Cannot open {name} as a Hugging Face image model that needs no code of its own: "
            f"{error!s:.400}"
        ) from error
    # Layers that the files lack would be left random. An encoder's pooler is never used.
    if lacking := [key for key in loaded["missing_keys"] if not key.startswith("pooler.")]:
        raise BundleError(f"{name} is no trained model of this kind: it lacks {min(lacking)}.")
    return model.eval().requires_grad_(False), view


def _architecture(model: Any) -> str:
    return re.sub(r"\W", "_", model.config.model_type)


def _as_processed(processor: Any, mode: str) -> Preprocessing:
    """Find the settings that do what a processor does, since each states that in its own terms."""

    def processed(grey: NDArray[np.uint8]) -> Any:
        picture = Image.fromarray(grey).convert(mode)
        return processor(images=picture, return_tensors="pt").pixel_values[0].numpy()

    wide = np.hstack(tuple(probes(64)[2:]))
    black, white = (processed(np.full_like(wide, shade))[:, 0, 0] for shade in (0, 255))
    wanted = 255 * (processed(wide)[0] - black[0]) / (white[0] - black[0])
    views, size = Views(np.divide(wide, 255, dtype=np.float32)), wanted.shape[1]
    common = {
        "size": size,
        "resampling": "bicubic" if processor.resample == Image.Resampling.BICUBIC else "bilinear",
        "mean": (black / (black - white)).astype(float).round(6).tolist(),
        "std": (1 / (white - black)).astype(float).round(6).tolist(),
    }
    candidates = (
        plain(fit=fit, crop_fraction=size / resized, **common)
        for fit in ("crop", "stretch")
        for resized in range(size, size * 4 // 3)
    )
    return min(candidates, key=lambda view: np.abs(views.prepare(view).pixels - wanted).mean())


class _Classifier(Classifier):
    def read(self, pictures: Tensor) -> tuple[Any, Tensor]:
        seen: list[Tensor] = []
        with self.model.base_model.register_forward_hook(lambda *call: seen.append(call[2][0])):
            logits = self.model(pixel_values=pictures).logits
        return seen[0] if seen else None, logits

    def classify(self, cells: Tensor, last: Tensor) -> Tensor:
        if last.ndim == 4:  # ConvNeXt normalises behind its pooling.
            cells = getattr(self.model.base_model, "layernorm", nn.Identity())(cells)
        logits: Tensor = self.model.classifier(cells)
        return logits


class _Encoder(Normalised):
    """Gives the patches' features on a grid, and their mean beside the class token."""

    def __init__(self, model: nn.Module, view: Preprocessing, cells: int) -> None:
        super().__init__(view)
        self.model, self._cells = model, cells

    def forward(self, squares: Tensor) -> tuple[Tensor, Tensor]:
        last = self.model(pixel_values=self.normalised(squares)).last_hidden_state
        cells = as_cells(last)
        whole = torch.cat([cells.mean((2, 3)), *([last[:, 0]] if last.ndim == 3 else [])], 1)
        side = min(int(cells.shape[2]), self._cells)
        return nn.functional.adaptive_avg_pool2d(cells, side), whole
