"""How the projects whose weights can be imported order their labels and prepare their films."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from uqcxr.errors import BundleError
from uqcxr.findings import NIH_NAMES
from uqcxr.imaging.preprocessing import Preprocessing

Source = Literal["paper", "chexnet", "imagenet", "torchxrayvision"]

LABEL_ORDERS = {
    "nih": NIH_NAMES,
    "alphabetical": tuple(sorted(NIH_NAMES)),
    "torchxrayvision": (
        *("Atelectasis", "Consolidation", "Infiltration", "Pneumothorax", "Edema", "Emphysema"),
        *("Fibrosis", "Effusion", "Pneumonia", "Pleural_Thickening", "Cardiomegaly", "Nodule"),
        *("Mass", "Hernia", "Lung Lesion", "Fracture", "Lung Opacity"),
        "Enlarged Cardiomediastinum",
    ),
}


GREY = {"mean": (0.449,), "std": (0.226,)}
"""ImageNet's statistics for one channel."""


class Conventions(NamedTuple):
    labels: tuple[str, ...] | None
    """None where there is no fixed order."""
    preprocessing: Preprocessing


def plain(**changes: Any) -> Preprocessing:
    """Return the preparation that most libraries use: a central square, and ImageNet's scale."""
    settings = {
        "size": 224,
        "trim_borders": False,
        "working_size": "full",
        "stretch_contrast": False,
        "clahe_clip": None,
        "fit": "crop",
        "resampling": "bilinear",
        "mean": (0.485, 0.456, 0.406),
        "std": (0.229, 0.224, 0.225),
    }
    return Preprocessing.model_validate(settings | changes)


SOURCES: dict[Source, Conventions] = {
    "paper": Conventions(
        LABEL_ORDERS["alphabetical"], plain(clahe_clip=2.0, crop_fraction=224 / 256)
    ),
    "chexnet": Conventions(LABEL_ORDERS["nih"], plain(crop_fraction=224 / 256)),
    "imagenet": Conventions(None, plain(fit="stretch")),
    # One channel, from -1024 to 1024.
    "torchxrayvision": Conventions(
        LABEL_ORDERS["torchxrayvision"], plain(mean=(0.5,), std=(1 / 2048,), resampling=None)
    ),
}


@dataclass(frozen=True, kw_only=True)
class Request:
    """What the user says of a model. What is None is taken from the model."""

    source: Source | None = None
    backbone: str | None = None
    size: int | None = None
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None

    def view(self, own: Preprocessing, channels: int) -> Preprocessing:
        """Return the model's own preparation, or the source's, with what the user changes."""
        base = SOURCES[self.source].preprocessing if self.source else own
        mean, std = (
            each * channels if each and len(each) == 1 else each for each in (self.mean, self.std)
        )
        given = {"size": self.size or own.size, "mean": mean or base.mean, "std": std or base.std}
        view = Preprocessing.model_validate(base.model_dump() | given)
        if not len(view.mean) == len(view.std) == channels:
            raise BundleError(
                f"The model takes {channels} channel{'s' * (channels > 1)}, and --source, --mean "
                "or --std is for another number."
            )
        return view


class Found(NamedTuple):
    """A model as it was read, before its outputs are named."""

    fields: dict[str, Any]
    """Of its MemberSpec."""
    weights: bytes
    logits: NDArray[np.float32]
    """(probe, output)."""
    labels: Sequence[str] | None = None
    untrained: Sequence[int] = ()
    """The outputs of which its file says so."""


def library(name: Literal["transformers", "torchxrayvision"]) -> Any:
    """Import an optional library, whose extra has its name."""
    try:
        return import_module(name)
    except ImportError as error:
        raise BundleError(
            f"That needs {name}. Where uqcxr's source is, run: pip install '.[{name}]'"
        ) from error
