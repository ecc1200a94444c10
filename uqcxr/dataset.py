"""A folder of films with their labels."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from uqcxr.labels import read_boxes, read_labels


@dataclass(frozen=True)
class Dataset:
    """Labelled films on disk."""

    films: pd.DataFrame
    """As `read_labels` gives it, with each film's `path`."""
    boxes: pd.DataFrame
    """As `read_boxes` gives it, with film names spelled as in `films`; may be empty."""


def read_dataset(folder: Path) -> Dataset:
    """Find the labels, the boxes and every film in a folder."""
    films = read_labels(folder / "labels.csv")
    films["path"] = [folder / "images" / name for name in films["film"]]
    boxes = pd.DataFrame(columns=["film", "finding", "x", "y", "w", "h"])
    if (folder / "boxes.csv").exists():
        boxes = read_boxes(folder / "boxes.csv")
    return Dataset(films, boxes)
