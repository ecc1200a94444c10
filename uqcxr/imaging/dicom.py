"""A DICOM file's one frame, or the reason why it has none to read."""

import io
import zlib
from collections.abc import Callable
from dataclasses import replace

from pydicom import Dataset, dcmread, uid
from pydicom.filereader import read_dataset, read_preamble
from pydicom.pixels.processing import apply_color_lut

from uqcxr.errors import FilmError, NotAFilmError
from uqcxr.imaging.dicom_details import details_of, text_of
from uqcxr.imaging.dicom_frames import CUT_OFF, frame_of
from uqcxr.imaging.dicom_greyscale import display_curve
from uqcxr.imaging.dicom_shutters import behind_shutters
from uqcxr.imaging.dicom_spacing import spacing_of
from uqcxr.imaging.limits import MAX_BYTES, MEGABYTE, check_size
from uqcxr.imaging.raster import Raster, grey_of, sample_of, spanning

# By Modality (PS3.3 C.7.3.1.1.1), with how the name of its SOP class begins.
_OTHER_MODALITIES = {
    "CT": ("a CT slice", "CT Image"),
    "MR": ("an MR image", "MR Image"),
    "US": ("an ultrasound image", "Ultrasound"),
    "NM": ("a nuclear medicine image", "Nuclear Medicine"),
    "PT": ("a PET image", "Positron"),
    "MG": ("a mammogram", "Digital Mammography"),
    "IO": ("a dental film", "Digital Intra-Oral"),
    "SEG": ("a segmentation", "Segmentation"),
    "RTDOSE": ("a radiotherapy dose map", "RT Dose"),
}
RADIOGRAPHY = ("CR", "DX", "DR", "RG")


def read_header(data: bytes) -> Dataset:
    """Return all but the pixels, whether or not the file has its preamble and meta data."""
    return _parse(data, stop_before_pixels=True)


def decode_dicom(data: bytes) -> Raster:
    header = read_header(data)
    details = details_of(header)
    notices: list[str] = []
    try:
        check_is_film(header)
        raster = _raster_of(_parse(data, stop_before_pixels=False), notices.append)
    except FilmError as error:
        error.details = details
        raise
    if (hidden := behind_shutters(header, notices.append)) is not None:
        raster = raster.blacked_out(hidden)
    spacing = spacing_of(header, details.age_years, notices.append)
    return replace(raster, details=details, spacing=spacing, notices=tuple(notices))


def _parse(data: bytes, *, stop_before_pixels: bool) -> Dataset:
    # Some writers leave out the preamble but keep the four letters that end it.
    if data.startswith(b"DICM\x02\0"):
        data = data[4:]
    try:
        _check_inflated_size(data)
        return dcmread(io.BytesIO(data), force=True, stop_before_pixels=stop_before_pixels)
    except (FilmError, MemoryError):
        raise
    except Exception as error:
        # pydicom's own words may quote a tag's value, and so a patient's name.
        raise FilmError("The DICOM file is cut off or damaged. Export or copy it again.") from error


def _check_inflated_size(data: bytes) -> None:
    """pydicom inflates a deflated file whole, with no bound."""
    stream = io.BytesIO(data)
    read_preamble(stream, force=True)
    meta = read_dataset(stream, False, True, stop_when=lambda tag, *_: tag.group != 2)
    if meta.get("TransferSyntaxUID") != uid.DeflatedExplicitVRLittleEndian:
        return
    inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
    while chunk := stream.read(2**14):
        if (size := size + len(inflater.decompress(chunk))) > MAX_BYTES:
            raise FilmError(
                f"The file is too large: it inflates past the limit of {MAX_BYTES // MEGABYTE} MB."
            )


def check_is_film(header: Dataset) -> None:
    """Raise NotAFilmError for another kind of object, and FilmError for a damaged or huge one."""
    modality = (text_of(header, "Modality") or "").upper()
    stored_as = text_of(header, "SOPClassUID") or text_of(
        header.file_meta, "MediaStorageSOPClassUID"
    )
    sop_class = uid.UID(stored_as).name if stored_as else ""
    for code, (what, class_words) in _OTHER_MODALITIES.items():
        by_class = modality not in RADIOGRAPHY and class_words in sop_class
        if modality == code or by_class:
            raise NotAFilmError(f"This is {what}, not a chest X-ray.")
    if not (text_of(header, "Rows") and text_of(header, "Columns")):
        is_known = sop_class != stored_as and "Storage" in sop_class
        if is_known and "Image" not in sop_class:
            what = "report" if "SR" in sop_class or "PDF" in sop_class else "object"
            raise NotAFilmError(f"This is a DICOM {what} with no pixels ({sop_class}), not a film.")
        raise FilmError(CUT_OFF)
    if (frames := text_of(header, "NumberOfFrames") or "").isdecimal() and int(frames) > 1:
        raise NotAFilmError(f"This is a multi-frame series of {frames} frames, not one film.")
    # C.8.11.1.1.1. In linear values all but the air is nearly one shade.
    if (
        text_of(header, "PresentationIntentType") == "FOR PROCESSING"
        and text_of(header, "PixelIntensityRelationship") == "LIN"
    ):
        raise NotAFilmError(
            "This is a detector's raw image (FOR PROCESSING), not a film to be read. "
            "Export the image that is FOR PRESENTATION."
        )
    check_size(header.Columns, header.Rows)


def _raster_of(dataset: Dataset, tell: Callable[[str], None]) -> Raster:
    values = frame_of(dataset, tell)
    photometric = text_of(dataset, "PhotometricInterpretation")
    if photometric == "PALETTE COLOR":
        values = apply_color_lut(values, dataset)[..., :3]
    if values.ndim == 2:
        return Raster.toned(values, display_curve(dataset, sample_of(values), tell))
    # Windows and tables apply to grey images only (PS3.3 C.11.2.1.2.2).
    values, colourfulness = grey_of(values)
    if values.dtype == "uint8":
        return Raster(values, colourfulness=colourfulness)
    return Raster.toned(values, spanning(sample_of(values)), colourfulness)
