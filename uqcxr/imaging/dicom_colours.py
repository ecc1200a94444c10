"""From a DICOM's three samples a pixel to RGB."""

from collections.abc import Callable, Iterator

import numpy as np
from pydicom.pixels.processing import convert_color_space

from uqcxr.imaging.raster import Values, sample_of

# The rest may be coloured letters or arrows.
_GREY_SHARE = 0.99
# A few flat colours are grey too, in the wrong order.
_FEWEST_GREYS = 32


def rgb_of(values: Values, stated: str, decoded_as: str, tell: Callable[[str], None]) -> Values:
    """Follow the file, unless only another colour space or order of samples shows a grey film.

    The header's colour space is `stated`. A decoder may convert it, or go by a JPEG's own markers.
    """
    usual = decoded_as.startswith("YBR_FULL")
    spaces = (usual, not usual) if values.dtype == np.uint8 else (usual,)
    for ordered, is_ybr in ((each, space) for each in _orders(values) for space in spaces):
        if _is_grey_film(_converted(sample_of(ordered), is_ybr)):
            if (stated == "RGB") if is_ybr else (usual and stated != "RGB"):
                tell("The header's colour space is wrong. The one that gives a grey film was used.")
            if ordered is not values:
                tell("The header's order of colours is wrong. The other order was used.")
            return _converted(ordered, is_ybr)
    return _converted(values, usual)


def _orders(values: Values) -> Iterator[Values]:
    """As stated, and then as with the other Planar Configuration (PS3.3 C.7.6.3.1.3)."""
    yield values
    yield np.moveaxis(values.reshape(3, *values.shape[:2]), 0, 2)
    yield np.moveaxis(values, 2, 0).reshape(values.shape)


def _is_grey_film(sample: Values) -> bool:
    is_grey = np.ptp(sample, axis=2) == 0
    return bool(is_grey.mean() >= _GREY_SHARE) and len(np.unique(sample)) >= _FEWEST_GREYS


def _converted(values: Values, is_ybr: bool) -> Values:
    return convert_color_space(values, "YBR_FULL", "RGB") if is_ybr else values
