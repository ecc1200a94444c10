"""From a file's bytes to a film."""

import hashlib
import io
from pathlib import Path

import numpy as np
from PIL import Image

from uqcxr.imaging.film import Film


def read_film(source: str | Path | bytes, *, name: str | None = None) -> Film:
    """Decode a file or its bytes, or raise FilmError with the cause."""
    data = source if isinstance(source, bytes) else Path(source).read_bytes()
    name = name or ("film" if isinstance(source, bytes) else Path(source).name)
    pixels = np.asarray(Image.open(io.BytesIO(data)).convert("L"), np.float32) / 255
    return Film(name=name, sha256=hashlib.sha256(data).hexdigest(), pixels=pixels)
