"""How the projects whose weights can be imported order their labels and prepare their films."""

from typing import Any, Literal, NamedTuple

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


class Conventions(NamedTuple):
    labels: tuple[str, ...] | None
    """None where there is no fixed order."""
    preprocessing: Preprocessing


def _plain(**changes: Any) -> Preprocessing:
    settings = {
        "trim_borders": False,
        "working_size": "full",
        "stretch_contrast": False,
        "clahe_clip": None,
        "fit": "crop",
        "mean": (0.485, 0.456, 0.406),
        "std": (0.229, 0.224, 0.225),
    }
    return Preprocessing.model_validate(settings | changes)


SOURCES: dict[Source, Conventions] = {
    "paper": Conventions(None, _plain(clahe_clip=2.0, crop_fraction=224 / 256)),
    "chexnet": Conventions(LABEL_ORDERS["nih"], _plain(crop_fraction=224 / 256)),
    "imagenet": Conventions(None, _plain(fit="stretch")),
    # One channel, from -1024 to 1024.
    "torchxrayvision": Conventions(
        LABEL_ORDERS["torchxrayvision"], _plain(mean=(0.5,), std=(1 / 2048,))
    ),
}
