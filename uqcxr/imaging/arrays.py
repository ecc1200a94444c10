"""An array or a PIL image as a lossless file, so that it is read by the same rules as any other."""

import io

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageOps

from uqcxr.errors import FilmError
from uqcxr.imaging.limits import check_size
from uqcxr.imaging.raster import Values, grey_of


def as_file(picture: Image.Image | ArrayLike) -> bytes:
    """An array is (height, width), or has an axis of 1, 3 or 4 channels first or last."""
    try:
        values = _of_image(picture) if isinstance(picture, Image.Image) else np.asarray(picture)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise FilmError(f"The picture cannot be read as an array: {error}") from error
    shape, values = values.shape, values.squeeze()
    if values.ndim == 3 and len(values) <= 4:
        values = np.moveaxis(values, 0, 2)
    if values.dtype.kind not in "uif" or not (values.ndim == 2 or values.shape[2:] in {(3,), (4,)}):
        raise FilmError(
            "A film is one array of numbers, (height, width) or with 1, 3 or 4 channels. "
            f"This has the shape {shape} and the type {values.dtype}."
        )
    check_size(*values.shape[1::-1])
    if values.ndim == 3 and values.dtype != np.uint8:
        values = grey_of(values[..., :3])[0]
    saved = io.BytesIO()
    if values.dtype in (np.uint8, np.uint16):
        Image.fromarray(values).save(saved, "PNG", compress_level=0)
    else:
        Image.fromarray(values.astype(np.float32)).save(saved, "TIFF")
    return saved.getvalue()


def _of_image(image: Image.Image) -> Values:
    check_size(*image.size)
    upright = ImageOps.exif_transpose(image)
    # Converting a deep image would clip it to white.
    as_it_is = upright.mode.startswith(("I", "F")) or upright.mode in ("L", "RGBA")
    return np.asarray(upright if as_it_is else upright.convert("RGB"))
