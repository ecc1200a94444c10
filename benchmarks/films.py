"""Films of the sizes that users bring, made from the built-in example."""

from pathlib import Path

import cv2
import numpy as np

from uqcxr.examples import offline_example
from uqcxr.imaging.decoding import read_film


def png_film(folder: Path, index: int) -> Path:
    """Write it at 1024 pixels, cropped by an amount that gives each index its own answer."""
    pixels, margin = read_film(offline_example().path).pixels, 1 + 12 * index
    cropped = pixels[margin:-margin, margin:-margin]
    small = cv2.resize(cropped, (1024, 1024), interpolation=cv2.INTER_AREA)
    cv2.imwrite(path := folder / f"film-{index}.png", np.uint8(small.clip(0, 1) * 255))
    return path
