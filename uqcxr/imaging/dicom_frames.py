"""A DICOM's stored values, checked against what its header says of them."""

import re
import struct
from collections.abc import Callable
from itertools import product

import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import generate_frames
from pydicom.pixels.decoders.base import get_decoder

from uqcxr.errors import FilmError
from uqcxr.imaging.damage import CORRUPT_JPEG, decoder_warnings, has_hole
from uqcxr.imaging.dicom_colours import rgb_of
from uqcxr.imaging.pictures import check_jpeg
from uqcxr.imaging.raster import Values

CUT_OFF = "The DICOM file has no pixels, or is cut off before they end. Export or copy it again."

_PIXEL_KEYWORDS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
_UNDEFINED_LENGTH = 0xFFFFFFFF
_ROWS_COMPARED = 32
# The share of neighbours in a film's middle that may differ by over half of its range.
_MOST_LEAPS = 0.001
# One decoder a syntax. Left to itself pydicom tries each in turn, until one takes damaged data.
_DECODERS = {
    uid.RLELossless: "pydicom",
    uid.JPEGBaseline8Bit: "pillow",
    uid.JPEGExtended12Bit: "pillow",
    uid.JPEGLossless: "gdcm",
    uid.JPEGLosslessSV1: "gdcm",
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "gdcm"),
    # GDCM uses every core, and pylibjpeg one.
    **dict.fromkeys((uid.JPEG2000Lossless, uid.JPEG2000), "gdcm"),
    **dict.fromkeys((uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K), "pylibjpeg"),
}
_MAYBE_LOSSY = (
    uid.JPEGLSNearLossless,
    uid.JPEG2000,
    uid.HTJ2K,
    uid.JPEGExtended12Bit,
    uid.JPEGBaseline8Bit,
)
READABLE_SYNTAXES = (
    uid.ExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.DeflatedExplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
    *(syntax for syntax in _DECODERS if syntax not in _MAYBE_LOSSY),
    *_MAYBE_LOSSY,
)
"""In order of preference, so that no sender is asked to lose detail."""
_JPEG_FRAME_MARKERS = {*range(0xC0, 0xD0), 0xF7} - {0xC4, 0xC8, 0xCC}


def frame_of(dataset: Dataset, tell: Callable[[str], None]) -> Values:
    """Return (height, width), or (height, width, 3) in RGB. The dataset is changed on the way."""
    keyword = next((each for each in _PIXEL_KEYWORDS if each in dataset), None)
    if keyword is None:
        raise FilmError(CUT_OFF)
    raw = dataset.get_item(keyword)
    declared = getattr(raw, "length", 0)
    if not raw.value or len(raw.value) < declared < _UNDEFINED_LENGTH:
        raise FilmError(CUT_OFF)
    syntax = _syntax_of(dataset, encapsulated=declared == _UNDEFINED_LENGTH)
    try:
        return _decoded(dataset, syntax, raw.value, getattr(raw, "value_tell", 0), tell)
    except (FilmError, MemoryError):
        raise
    except Exception as error:
        raise FilmError(
            f"The DICOM file's pixels ({syntax.name}) are damaged, or its header does not "
            "describe them. Export it again."
        ) from error


def _syntax_of(dataset: Dataset, *, encapsulated: bool) -> uid.UID:
    syntax = dataset.file_meta.get("TransferSyntaxUID")
    if syntax in _DECODERS:
        return uid.UID(syntax)
    if encapsulated:
        named = f" as {syntax.name}" if isinstance(syntax, uid.UID) and syntax else ""
        raise FilmError(
            f"The DICOM file is compressed{named}, which cannot be read. Export it uncompressed."
        )
    little_endian = dataset.original_encoding[1]
    return uid.ExplicitVRLittleEndian if little_endian else uid.ExplicitVRBigEndian


def _decoded(
    dataset: Dataset, syntax: uid.UID, pixel_data: bytes, offset: int, tell: Callable[[str], None]
) -> Values:
    # Old and hand-made files leave out what has only one sensible value.
    for keyword, usual in (
        ("SamplesPerPixel", 1),
        ("PlanarConfiguration", 0),
        ("PixelRepresentation", 0),
        ("BitsStored", dataset.BitsAllocated),
        ("PhotometricInterpretation", "MONOCHROME2"),
    ):
        if dataset.get(keyword) in (None, ""):
            setattr(dataset, keyword, usual)
    dataset.NumberOfFrames = 1
    spare_low_bits = 0
    row_bytes = 0 if syntax in _DECODERS else len(pixel_data) // dataset.Rows
    if has_hole(pixel_data, row_bytes, offset):
        raise FilmError("The DICOM file is damaged: a part of its pixels is lost. Copy it again.")
    if syntax not in _DECODERS:
        _check_length(dataset, len(pixel_data))
        # Before 2014 the stored bits could lie at the top of each word (PS3.5 8.1.1).
        if dataset.BitsStored <= (dataset.get("HighBit") or 0) < dataset.BitsAllocated:
            spare_low_bits = dataset.HighBit + 1 - dataset.BitsStored
            dataset.BitsStored += spare_low_bits
    elif syntax != uid.RLELossless:
        _check_codestream(dataset, _codestream(pixel_data))
    if syntax == uid.JPEGExtended12Bit and dataset.BitsStored > 8:
        # GDCM reads 12-bit JPEG by its markers, though pydicom does not offer it that syntax.
        syntax = uid.JPEGLossless
    dataset.file_meta.TransferSyntaxUID = syntax
    is_grey = dataset.PhotometricInterpretation.startswith("MONO") and dataset.SamplesPerPixel == 1
    read = _greys if is_grey and dataset.BitsAllocated in (8, 16) else _by_decoder
    values = read(dataset, syntax, pixel_data, tell)
    if syntax not in _DECODERS or syntax == uid.RLELossless:
        _check_not_swapped(dataset, values)
    return values >> spare_low_bits if spare_low_bits else values


def _by_decoder(
    dataset: Dataset, syntax: uid.UID, pixel_data: bytes, tell: Callable[[str], None]
) -> Values:
    plugin = _DECODERS.get(syntax, "")
    # Pillow is the surer of a JPEG's colours, but it keeps quiet about damage.
    if plugin == "pillow" and dataset.SamplesPerPixel == 1:
        plugin = "gdcm"
    elif plugin == "pillow":
        check_jpeg(_codestream(pixel_data))
    with decoder_warnings() as complaints:
        values, decoded_as = get_decoder(syntax).as_array(
            dataset, index=0, decoding_plugin=plugin, raw=True
        )
    if CORRUPT_JPEG.search(complaints.getvalue()) or (plugin == "gdcm" and not values.any()):
        raise ValueError("the decoder made pixels up")
    # Of RLE that unpacks to more than the header says, pydicom only warns.
    for held, stated in re.findall(r"RLE.* (\d+) vs\. (\d+) bytes", complaints.getvalue()):
        if int(held) - int(stated) >= min(dataset.Rows, dataset.Columns):
            raise _wrong_size(dataset, f"{int(held):,} pixels")
    if values.ndim == 2:
        return values
    space = str(decoded_as["photometric_interpretation"])
    return rgb_of(values, dataset.PhotometricInterpretation, space, tell)


def _codestream(pixel_data: bytes) -> bytes:
    return next(generate_frames(pixel_data, number_of_frames=1))


def _check_length(dataset: Dataset, length: int) -> None:
    """Allow padding, but not a line's worth: with a wrong width the film would come out sheared."""
    samples = 2 if dataset.PhotometricInterpretation == "YBR_FULL_422" else dataset.SamplesPerPixel
    pixel_bytes = samples * dataset.BitsAllocated / 8
    expected = dataset.Rows * dataset.Columns * pixel_bytes
    if not 0 <= length - expected < min(dataset.Rows, dataset.Columns) * pixel_bytes:
        raise _wrong_size(dataset, f"{int(length / pixel_bytes):,} pixels")


def _greys(
    dataset: Dataset, syntax: uid.UID, pixel_data: bytes, tell: Callable[[str], None]
) -> Values:
    """With a wrong sign or too few bits in the header, shades wrap round from white to black."""
    bits, signed = dataset.BitsStored, bool(dataset.PixelRepresentation)
    # These two say their own depth. Of the rest, decoders would clear the bits past the header's.
    knows_depth = syntax in (*uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes)
    if not knows_depth:
        dataset.BitsStored = dataset.BitsAllocated
    words = _by_decoder(dataset, syntax, pixel_data, tell)
    words = words.astype(words.dtype.newbyteorder("="), copy=False)
    whole = 8 * words.itemsize
    height, width = words.shape
    rows = slice(height // 5, -height // 5, max(1, height // (2 * _ROWS_COMPARED)))

    def leaps(reading: tuple[int, bool]) -> float:
        middle = _low_bits(words[rows, width // 5 : -width // 5], *reading).astype(np.int32)
        return float((np.abs(np.diff(middle)) > np.ptp(middle) / 2).mean())

    reading = (whole if knows_depth else bits, signed)
    if leaps(reading) >= _MOST_LEAPS:
        # Of readings that are equally smooth, the first departs least from the header.
        readings = product((reading[0], whole, bits), (signed, not signed))
        if 10 * leaps(smoothest := min(readings, key=leaps)) < leaps(reading):
            reading = smoothest
    values = _low_bits(words, *reading)
    if reading[1] != signed:
        stated, read = ("signed", "unsigned") if signed else ("unsigned", "signed")
        tell(f"The header says that the pixels are {stated}, but they were read as {read}.")
    # Lossy compression may overshoot a little.
    if reading[0] > bits and int(values.max()) - int(values.min()) > 1.05 * 2**bits:
        tell(
            f"The header says that the pixels have {bits} bits, but they have more. All were read."
        )
    return values


def _low_bits(words: Values, bits: int, signed: bool) -> Values:
    values = words.view(f"{'i' if signed else 'u'}{words.itemsize}")
    if (spare := 8 * words.itemsize - bits) > 0:
        values = values << spare
        values >>= spare
    return values


def _check_not_swapped(dataset: Dataset, values: Values) -> None:
    """Swapped rows and columns fit the length too. A pixel resembles the one truly below it."""
    height, width = values.shape[:2]
    middle = values[height // 2 :][:_ROWS_COMPARED].astype(np.float32)
    line = middle.reshape(middle.shape[0] * width, -1)
    if len(line) > 2 * height:
        as_stated, swapped = (np.abs(line[lag:] - line[:-lag]).mean() for lag in (width, height))
        if 3 * swapped < as_stated:
            raise _wrong_size(dataset, f"{height} x {width}")


def _check_codestream(dataset: Dataset, frame: bytes) -> None:
    """A decoder allocates by the codestream's own size, and may fill in what is cut off."""
    if b"\xff\xd9" not in frame.rstrip(b"\0")[-1024:]:
        raise FilmError(CUT_OFF)
    width, height = _jpeg_size(frame) if frame.startswith(b"\xff\xd8") else _jpeg_2000_size(frame)
    if (width, height or dataset.Rows) != (dataset.Columns, dataset.Rows):
        raise _wrong_size(dataset, f"{width} x {height}")


def _jpeg_size(frame: bytes) -> tuple[int, int]:
    """Walk the marker segments to the frame header (ITU-T T.81 B.2.2)."""
    at = 2
    while frame[at + 1] not in _JPEG_FRAME_MARKERS:
        at += 1 if frame[at + 1] == 0xFF else 2 + int.from_bytes(frame[at + 2 : at + 4], "big")
    height, width = struct.unpack_from(">HH", frame, at + 5)
    return width, height


def _jpeg_2000_size(frame: bytes) -> tuple[int, int]:
    """Read the SIZ segment (ITU-T T.800 A.5.1)."""
    right, bottom, left, top = struct.unpack_from(
        ">4I", frame, frame.index(b"\xff\x4f\xff\x51") + 8
    )
    return right - left, bottom - top


def _wrong_size(dataset: Dataset, held: str) -> FilmError:
    return FilmError(
        f"The DICOM header is wrong about the image's size: it says {dataset.Columns} x "
        f"{dataset.Rows} pixels, and the file holds {held}. Export it again."
    )
