"""The most that is read, each well above what a hospital or a public data set holds."""

from uqcxr.errors import FilmError, NotAFilmError

MEGABYTE = 1_000_000

MAX_BYTES = 256 * MEGABYTE
# A 43 cm plate scanned at 50 micrometres has 74 million.
MAX_PIXELS = 80_000_000
MIN_SIDE = 100
MAX_SHAPE_RATIO = 4
MAX_DECODING_SECONDS = 60
MAX_DECODING_BYTES = 3_000 * MEGABYTE

MAX_ZIP_NESTING = 3
MAX_ZIP_FILES = 250_000
MAX_ZIP_INDEX_BYTES = 32 * MEGABYTE
# A ZIP may unpack to the allowance or to so many times its own size, whichever is more.
ZIP_ALLOWANCE = 1_000 * MEGABYTE
MAX_ZIP_RATIO = 20


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise FilmError(
            f"The file is too large: {size / MEGABYTE:,.0f} MB, "
            f"and the limit is {MAX_BYTES // MEGABYTE} MB."
        )


def too_large(size: str) -> FilmError:
    return FilmError(
        f"The image is too large: its header says {size}, "
        f"and the limit is {MAX_PIXELS // 1_000_000} million."
    )


def check_size(width: int, height: int) -> None:
    """Refuse an image by the size in its header, before any pixel is decoded."""
    size = f"{width} x {height} pixels"
    if width * height > MAX_PIXELS:
        raise too_large(size)
    if min(width, height) < MIN_SIDE:
        raise NotAFilmError(
            f"The image is too small to read: {size}, like an icon or a thumbnail. "
            f"A film needs at least {MIN_SIDE} a side."
        )
    if max(width, height) > MAX_SHAPE_RATIO * min(width, height):
        raise NotAFilmError(f"The image is a narrow strip of {size}, not a film.")
