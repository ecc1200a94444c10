"""PNG, JPEG, TIFF and the other formats that hold a picture and nothing of the patient."""

import io
import zlib
from contextlib import suppress
from importlib import import_module

import numpy as np
from PIL import Image, ImageFile

from uqcxr.errors import FilmError, NotAFilmError
from uqcxr.imaging.damage import CORRUPT_JPEG, decoder_warnings, has_hole
from uqcxr.imaging.limits import check_size, too_large
from uqcxr.imaging.raster import Raster, Values, grey_of, sample_of, spanning

_PLUGINS = {
    "PNG": "Png",
    "JPEG": "Jpeg",
    "TIFF": "Tiff",
    "BMP": "Bmp",
    "WEBP": "WebP",
    "GIF": "Gif",
    "JPEG2000": "Jpeg2K",
}
_ORIENTATION, _HEIGHT, _BITS_PER_SAMPLE, _PHOTOMETRIC, _SAMPLE_FORMAT = 274, 257, 258, 262, 339
_STRIP_OFFSETS, _STRIP_BYTES, _TILE_OFFSETS, _TILE_BYTES = 273, 279, 324, 325
# For each EXIF orientation: whether to mirror left and right, then the turns anticlockwise.
_UPRIGHT = {2: (1, 0), 3: (0, 2), 4: (1, 2), 5: (1, 1), 6: (0, 3), 7: (1, 3), 8: (0, 1)}
_PAGES_LOOKED_AT = 16
_BMP_RUN_LENGTHS = (1, 2)
_JPEG_SCAN, _JPEG_END, _JPEG_FILLING = b"\xff\xda", b"\xff\xd9", 128
_PNG_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}


def is_plain(data: bytes, kind: str) -> bool:
    """Whether this is PNG or baseline JPEG, whose decoders are safe enough to run in place."""
    if kind == "PNG":
        return not _is_deep_colour_png(data)
    # A progressive JPEG has many scans, and with enough of them takes hours.
    if kind != "JPEG" or data.count(_JPEG_SCAN) >= 4:
        return False
    # Zeros are a flat border or a part that was never copied, and only `check_jpeg` can tell.
    return data.find(bytes(256), data.rfind(_JPEG_SCAN)) < 0


def check_jpeg(data: bytes) -> None:
    """Raise ValueError for damage that libjpeg warns of. Pillow hides that, and OpenCV does not."""
    # Zeros decode as a pattern, and with enough of them libjpeg never looks for the end.
    if data.endswith(bytes(256)) and _JPEG_END not in data[data.rfind(_JPEG_SCAN) :]:
        raise ValueError("it has no end")
    with decoder_warnings() as complaints:
        _by_opencv(data)
    if CORRUPT_JPEG.search(complaints.getvalue()):
        raise ValueError("the decoder made pixels up")


def decode_picture(data: bytes, kind: str) -> Raster:
    try:
        values, negative = _stored_values(data, kind)
    except (FilmError, MemoryError):
        raise
    except Image.DecompressionBombError as error:
        # From 13.1, Pillow applies its own limit while it reads a JPEG's or a TIFF's header.
        raise too_large(f"over {2 * (Image.MAX_IMAGE_PIXELS or 0):,} pixels") from error
    except Exception as error:
        raise FilmError(
            f"The {kind} file is cut off or damaged, or its header is wrong about its size. "
            "Save or copy it again."
        ) from error
    colourfulness, opacity = 0.0, None
    if values.ndim == 3:
        if values.shape[2] in (2, 4):
            values, opacity = values[..., :-1], values[..., -1]
        values, colourfulness = grey_of(values) if values.shape[2] == 3 else (values[..., 0], 0.0)
    # What is wholly transparent was cut away, unless that is everything. The rest is the film.
    if opacity is not None and opacity.any():
        values = values * (opacity > 0)
    if values.dtype == np.uint8:
        return Raster(values, colourfulness=colourfulness)
    line = spanning(sample_of(values))
    return Raster.toned(values, (lambda v: 1 - line(v)) if negative else line, colourfulness)


def _stored_values(data: bytes, kind: str) -> tuple[Values, bool]:
    """Return upright values at full depth, and whether the largest is black."""
    try:
        image = _open(data, kind)
    except SyntaxError:
        if kind != "TIFF":
            raise
        # Pillow has no mode for 64-bit floats, nor for floats in colour.
        values = _by_opencv(data)
        check_size(*values.shape[1::-1])
        return values, False
    check_size(*image.size)
    _check_one_frame(image, kind)
    if kind == "PNG":
        # Decoding skips the checksums, and a flipped bit would smear the rows below it.
        _open(data, kind).verify()
    tags = getattr(image, "tag_v2", {})
    deep = max(tags.get(_BITS_PER_SAMPLE, (8,))) > 8 or _is_deep_colour_png(data)
    # Pillow keeps only the top 8 bits of colour, which for a 12-bit film is 16 shades.
    values = _by_opencv(data) if deep and len(image.getbands()) > 1 else _by_pillow(image)
    if _is_filled_in(data, kind, image, values):
        raise EOFError
    if kind != "TIFF":
        return _upright(values, image), False
    if values.dtype == np.int32 and tags.get(_SAMPLE_FORMAT, (1,))[0] == 1:
        values = values.view(np.uint32)
    # Both libraries turn a TIFF upright, and Pillow inverts "white is zero" up to 8 bits.
    return values, deep and tags.get(_PHOTOMETRIC) == 0


def _open(data: bytes, kind: str) -> ImageFile.ImageFile:
    """Read the header. `Image.open` would apply its own limit, and warn or raise before ours."""
    import_module(f"PIL.{_PLUGINS[kind]}ImagePlugin")
    image = Image.OPEN[kind][0](io.BytesIO(data), "")
    image.decodermaxblock = len(data)
    return image


def _by_pillow(image: Image.Image) -> Values:
    image.load()
    if image.mode.startswith(("I", "F")) or image.mode in ("L", "LA", "RGB", "RGBA"):
        return np.asarray(image)
    # A palette's transparent entry may be a shade that the film uses too.
    return np.asarray(image.convert("RGBA"))[..., :3]


def _by_opencv(data: bytes) -> Values:
    import cv2

    values = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if values is None:
        raise ValueError("OpenCV cannot decode it")
    return values if values.ndim == 2 else values[..., [2, 1, 0, 3][: values.shape[2]]]


def _is_filled_in(data: bytes, kind: str, image: Image.Image, values: Values) -> bool:
    """Whether the decoder made up pixels that the file lacks."""
    match kind:
        case "JPEG":
            return _is_filled_in_jpeg(data, values)
        case "PNG":
            return _is_filled_in_png(data, values)
        case "WEBP":
            return has_hole(data) or _is_filled_in_webp(data, values)
        case "JPEG2000":
            return has_hole(data)
        case "TIFF":
            return _is_filled_in_tiff(data, image)
        case "BMP" if image.info["compression"] not in _BMP_RUN_LENGTHS:
            start = int.from_bytes(data[10:14], "little")
            return has_hole(data[start:], (len(data) - start) // len(values), start)
    return False


def _is_filled_in_jpeg(data: bytes, values: Values) -> bool:
    """Where a JPEG's data end too soon, libjpeg makes the rest grey, and Pillow says nothing."""
    if not is_plain(data, "JPEG"):
        check_jpeg(data)
        return False
    if (values[-1, -1] != _JPEG_FILLING).any():
        return False
    # More data would go into the part that was filled in, whereas a whole picture ignores them.
    scans, end, _ = data.rpartition(_JPEG_END)
    longer = _by_pillow(_open(scans + b"\x55" * 64 + end, "JPEG")) if end else values
    return not np.array_equal(longer, values)


def _is_filled_in_png(data: bytes, values: Values) -> bool:
    """Pillow leaves blank the rows that a header promises and the data lack."""
    if (values[-1] != values[-1, 0]).any():
        return False
    height, width = values.shape[:2]
    depth, colour_type = data[24:26]
    expected: int = height * (1 + (width * depth * _PNG_CHANNELS[colour_type] + 7) // 8)
    at, stream = 8, []
    while at < len(data):
        length = int.from_bytes(data[at : at + 4], "big")
        if data[at + 4 : at + 8] == b"IDAT":
            stream.append(data[at + 8 : at + 8 + length])
        at += length + 12
    return len(zlib.decompressobj().decompress(b"".join(stream), expected)) < expected


def _is_filled_in_webp(data: bytes, values: Values) -> bool:
    """Lossy data may end in zeros for a flat border, but then the picture depends on them."""
    at = 12
    while at < len(data) and data[at : at + 4] != b"VP8 ":
        at += 8 + (int.from_bytes(data[at + 4 : at + 8], "little") + 1) // 2 * 2
    end = at + 8 + int.from_bytes(data[at + 4 : at + 8], "little")
    if at >= len(data) or data[end - 64 : end] != bytes(64):
        return False
    with suppress(OSError):
        changed = _open(data[: end - 32] + b"\x55" * 32 + data[end:], "WEBP")
        return np.array_equal(_by_pillow(changed), values)
    return False


def _is_filled_in_tiff(data: bytes, image: Image.Image) -> bool:
    tags = getattr(image, "tag_v2", {})
    starts = tags.get(_STRIP_OFFSETS) or tags[_TILE_OFFSETS]
    lengths = tags.get(_STRIP_BYTES) or tags.get(_TILE_BYTES, ())
    if "deflate" in image.info["compression"]:
        # libtiff stops when it has its rows, before the checksum.
        for start, length in zip(starts, lengths, strict=False):
            if length:
                zlib.decompress(data[start : start + length])
    if image.info["compression"] != "raw" or _STRIP_BYTES not in tags:
        return False
    return has_hole(data[starts[0] :], sum(lengths) // tags[_HEIGHT], starts[0])


def _is_deep_colour_png(data: bytes) -> bool:
    return data.startswith(b"\x89PNG") and data[24:25] == b"\x10" and data[25:26] != b"\0"


def _check_one_frame(image: Image.Image, kind: str) -> None:
    """A TIFF's smaller pages and a JPEG's further pictures are previews of the first."""
    if kind == "JPEG" or not getattr(image, "is_animated", False):
        return
    size, sizes = image.size, []
    if kind == "TIFF":
        with suppress(EOFError):
            for page in range(1, _PAGES_LOOKED_AT):
                image.seek(page)
                sizes.append(image.size)
        image.seek(0)
    if not sizes or any(2 * width > size[0] + 1 for width, _ in sizes):
        raise NotAFilmError(
            f"The {kind} file is a multi-frame series, not one film. Save each frame by itself."
        )


def _upright(values: Values, image: Image.Image) -> Values:
    mirror, turns = 0, 0
    # Viewers show a picture whose EXIF data are broken as it is stored.
    with suppress(Exception):
        mirror, turns = _UPRIGHT[image.getexif()[_ORIENTATION]]
    return np.rot90(values[:, ::-1] if mirror else values, turns)
