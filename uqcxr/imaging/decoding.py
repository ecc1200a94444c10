"""From a file's bytes to a film, or to the reason why it is none."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from uqcxr.errors import FilmError
from uqcxr.imaging.damage import has_blank_band
from uqcxr.imaging.film import Film
from uqcxr.imaging.inputs import Input
from uqcxr.imaging.isolation import DECODERS
from uqcxr.imaging.limits import check_bytes
from uqcxr.imaging.pictures import decode_picture, is_plain
from uqcxr.imaging.raster import check_content
from uqcxr.imaging.signatures import PICTURES, kind_of

_FORMATS = "Films are read from DICOM, PNG, JPEG, TIFF, BMP and WebP."
_BLANK_BAND = "A blank band runs across the film, so a part of the file may be lost. Copy it again."


def read_film(source: str | Path | bytes, *, name: str | None = None) -> Film:
    """Decode a file or its bytes, whatever its name says, or raise FilmError with the cause.

    What is readable but no radiograph raises the subclass NotAFilmError.
    """
    data = source if isinstance(source, bytes) else Input.from_path(Path(source)).read()
    name = name or ("film" if isinstance(source, bytes) else Path(source).name)
    kind = _film_kind(data)
    try:
        # Hashing a large file takes as long as decoding it, and needs no GIL.
        with ThreadPoolExecutor(1) as pool:
            digest = pool.submit(hashlib.sha256, data)
            raster = decode_picture(data, kind) if is_plain(data, kind) else DECODERS.decode(data)
            pixels = raster.pixels()
    except MemoryError:
        raise FilmError("There is not enough free memory to decode the image.") from None
    try:
        check_content(pixels)
    except FilmError as error:
        error.details = raster.details
        raise
    return Film(
        name=name,
        sha256=digest.result().hexdigest(),
        pixels=pixels,
        is_dicom=kind == "DICOM",
        colourfulness=raster.colourfulness,
        spacing=raster.spacing,
        details=raster.details,
        notices=(*raster.notices, _BLANK_BAND) if has_blank_band(pixels) else raster.notices,
    )


def warm_up() -> None:
    """Start a decoder in the background, so that the first DICOM need not wait for one."""
    DECODERS.warm_up()


def _film_kind(data: bytes) -> str:
    if not data:
        raise FilmError("The file is empty.")
    check_bytes(len(data))
    kind = kind_of(data)
    if kind is None:
        raise FilmError(
            f"The file is of no known image format, or its start is damaged. {_FORMATS}"
        )
    if kind == "ZIP":
        raise FilmError("This is a ZIP archive, not one film. Unpack it, or use `uqcxr predict`.")
    if kind != "DICOM" and kind not in PICTURES:
        raise FilmError(f"This is {kind}, not a film. {_FORMATS}")
    return kind
