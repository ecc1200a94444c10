"""Labelled films and masks, made from pydicom-data's chest by moving it and drawing on it."""

import cv2
import numpy as np
import pandas as pd
from typer.testing import CliRunner

from tests.imaging.saving import chest
from uqcxr.cli import app

SIDE = 128
NAMES = ("Mass", "Chest tube")


def run(*words):
    """Run a command, and let its errors through."""
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def ellipse(x, y, across, down, side=256):
    rows, columns = (np.indices((side, side)) + 0.5) / side
    return np.hypot((columns - x) / across, (rows - y) / down) < 1


def parts(side=256):
    """Return masks of the lungs and the heart, whose widths are 0.8 and 0.36."""
    shapes = (0.27, 0.45, 0.17, 0.3), (0.73, 0.45, 0.17, 0.3), (0.54, 0.66, 0.18, 0.12)
    return [ellipse(*shape, side) for shape in shapes]


def varied(rng):
    matrix = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), rng.normal(0, 1), rng.uniform(1, 1.03))
    moved = cv2.warpAffine(chest(SIDE, SIDE), matrix, (SIDE, SIDE), borderMode=cv2.BORDER_REPLICATE)
    return (moved + rng.normal(0, 1.5, moved.shape)).clip(0, 255).astype(np.uint8)


def write_data(folder, **splits):
    """Write so many films of each split, one a patient. A mass is a white disc, and has a box."""
    folder.mkdir(exist_ok=True)
    rng, labels, boxes = np.random.default_rng(0), [], []
    for number, split in enumerate(name for name, count in splits.items() for _ in range(count)):
        film, name = varied(rng), f"{number:03}.png"
        mass, tube = number % 2, int(number % 3 == 0)
        if mass:
            x, y = rng.choice([0.25, 0.75]), rng.uniform(0.3, 0.45)
            film[ellipse(x, y, 0.08, 0.08, SIDE)] = 240
            boxes.append((name, "Mass", x - 0.1, y - 0.1, 0.2, 0.2))
        if tube:
            cv2.line(film, (52, 10), (60, 100), 30, 4)
        cv2.imwrite(str(folder / name), film)
        labels.append((name, f"P{number}", split, rng.integers(20, 80), mass, tube))
    columns = ["film", "patient", "split", "age", *NAMES]
    pd.DataFrame(labels, columns=columns).to_csv(folder / "labels.csv", index=False)
    pd.DataFrame(boxes, columns=["film", "finding", *"xywh"]).to_csv(
        folder / "boxes.csv", index=False
    )
    return folder


def write_masks(folder, count=5):
    rng, mask = np.random.default_rng(1), np.select(parts(SIDE)[::-1], [255, 170, 85])
    for name, pictures in {"images": [varied(rng)] * count, "masks": [mask] * count}.items():
        (folder / name).mkdir(parents=True)
        for number, picture in enumerate(pictures):
            cv2.imwrite(str(folder / name / f"{number}.png"), picture.astype(np.uint8))
    return folder
