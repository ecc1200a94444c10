"""The part of a film that its header says must not be shown (PS3.3 C.7.6.11)."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from pydicom import Dataset

from uqcxr.imaging.dicom_details import numbers_of, text_of

_EDGES = ("LeftVertical", "UpperHorizontal", "RightVertical", "LowerHorizontal")
# A rectangle that reaches further past the image was drawn for it at a larger size.
_MOST_OVERHANG = 1.1
_FARTHEST = 2**17


def behind_shutters(header: Dataset, tell: Callable[[str], None]) -> NDArray[np.bool_] | None:
    """Return which pixels are hidden, or None if all are shown."""
    if not (shapes := text_of(header, "ShutterShape")):
        return None
    try:
        openings = [_opening(header, shape.strip()) for shape in set(shapes.upper().split("\\"))]
        hidden: NDArray[np.bool_] | None = ~np.logical_and.reduce(openings)
    except ValueError:
        hidden = None
    if hidden is None or hidden[header.Rows // 2, header.Columns // 2]:
        tell("The header has a display shutter that cannot be applied, so the whole image is used.")
        return None
    if not hidden.any():
        return None
    tell("The header's display shutter was applied: what lies outside it is black.")
    return hidden


def _opening(header: Dataset, shape: str) -> NDArray[np.bool_]:
    """Raise ValueError for a shape that is unknown, incomplete or not for this image."""

    def stated(keyword: str) -> list[float]:
        numbers = numbers_of(header, keyword)
        if not numbers or max(map(abs, numbers)) > _FARTHEST:
            raise ValueError(keyword)
        return numbers

    image = Image.new("1", (header.Columns, header.Rows))
    draw = ImageDraw.Draw(image)
    # The header counts from 1, and gives a point's row before its column.
    if shape == "RECTANGULAR":
        left, top, right, bottom = (stated(f"Shutter{edge}Edge")[0] - 1 for edge in _EDGES)
        if max(right / image.width, bottom / image.height) > _MOST_OVERHANG:
            raise ValueError(shape)
        draw.rectangle((left, top, right, bottom), 1)
    elif shape == "CIRCULAR":
        row, column = stated("CenterOfCircularShutter")
        draw.circle((column - 1, row - 1), stated("RadiusOfCircularShutter")[0], 1)
    elif shape == "POLYGONAL" and len(points := stated("VerticesOfThePolygonalShutter")) >= 6:
        draw.polygon([(x - 1, y - 1) for y, x in zip(points[::2], points[1::2], strict=True)], 1)
    else:
        raise ValueError(shape)
    return np.asarray(image)
