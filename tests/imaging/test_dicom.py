"""Real DICOM files, and pydicom's own reading of them as the reference."""

import io
from datetime import date, time

import numpy as np
import pydicom
import pytest
from pydicom import Dataset
from pydicom.pixels import apply_modality_lut, apply_voi_lut, pixel_array

from tests.imaging.saving import (
    PYDICOM_DATA,
    PYDICOM_FILES,
    chest,
    dataset,
    deep,
    dicom,
    picture,
    window,
    wrapped,
)
from uqcxr.errors import NotAFilmError
from uqcxr.imaging.decoding import read_film
from uqcxr.imaging.dicom_details import details_of
from uqcxr.imaging.dicom_frames import frame_of
from uqcxr.imaging.film import FilmDetails

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def real(name):
    return next(p for folder in (PYDICOM_DATA, PYDICOM_FILES) for p in folder.glob(f"{name}.dcm"))


def frame(name):
    return frame_of(pydicom.dcmread(real(name), force=True), print)


@pytest.mark.parametrize(
    ("name", "uncompressed"),
    [
        ("RG3_J2KR", "RG3_UNCR"),
        ("693_J2KR", "693_UNCR"),
        ("US1_J2KR", "US1_UNCR"),
        ("MR_small_RLE", "MR_small"),
        ("MR_small_bigendian", "MR_small"),
        ("MR_small_implicit", "MR_small"),
        ("MR_small_jp2klossless", "MR_small"),
        ("MR_small_jpeg_ls_lossless", "MR_small"),
        ("SC_rgb_jpeg_gdcm", "SC_rgb"),
        ("SC_rgb_expb_16bit", "SC_rgb_16bit"),
        ("OBXXXX1A_expb", "OBXXXX1A"),
        ("color-pl", "color-px"),
    ],
)
def test_a_real_file_holds_the_values_of_its_uncompressed_copy(name, uncompressed):
    assert np.array_equal(frame(name), pixel_array(real(uncompressed)))


@pytest.mark.parametrize("name", ["J2K_pixelrep_mismatch", "693_J2KI", "GDCMJ2K_TextGBR"])
def test_jpeg_2000_with_a_careless_header_is_read_as_another_decoder_reads_it(name):
    reference = pixel_array(real(name), decoding_plugin="pylibjpeg")
    assert np.abs(frame(name).astype(int) - reference).max() <= 1


@pytest.mark.parametrize("name", ["JPGExtended", "JPEG-lossy"])
def test_12_bit_lossy_jpeg_is_near_its_lossless_copy(name):
    assert np.corrcoef(frame(name).ravel(), frame("JPEG-LL").ravel())[0, 1] > 0.98


def test_baseline_jpeg_is_read_as_another_decoder_reads_it():
    data = wrapped(dataset(chest()), picture(chest(), "JPEG"), pydicom.uid.JPEGBaseline8Bit)
    reference = pixel_array(io.BytesIO(data), decoding_plugin="pillow")
    assert np.abs(read_film(data).pixels * 255 - reference).max() <= 1.001


@pytest.mark.parametrize("name", ["RG1_UNCI", "RG3_UNCI"])
def test_a_real_radiograph_is_windowed_and_then_inverted_once(name):
    made = pydicom.dcmread(real(name))
    assert made.PhotometricInterpretation == "MONOCHROME1"
    expected = 1 - apply_voi_lut(made.pixel_array, made) / (2**made.BitsStored - 1)
    assert np.abs(read_film(real(name)).pixels.clip(0, 1) - expected).max() < 1e-5


@pytest.mark.parametrize(
    ("name", "apply"), [("mlut_18", apply_modality_lut), ("vlut_04", apply_voi_lut)]
)
def test_a_real_table_is_applied(name, apply):
    made = pydicom.dcmread(real(name))
    expected = apply(made.pixel_array, made) / 65535
    assert np.abs(read_film(real(name)).pixels.clip(0, 1) - expected).max() < 1e-5


@pytest.mark.parametrize("function", ["LINEAR", "LINEAR_EXACT", "SIGMOID"])
def test_each_window_function_is_pydicoms(function):
    tags = {"VOILUTFunction": function, "WindowCenter": 130, "WindowWidth": 250}
    made = pydicom.dcmread(io.BytesIO(data := dicom(chest(), **tags)))
    expected = apply_voi_lut(made.pixel_array, made) / 255
    assert np.abs(read_film(data).pixels.clip(0, 1) - expected).max() < 1e-5


def test_values_past_the_window_are_kept_for_the_viewer():
    values = deep(chest()) + 2000
    values[0, :3] = 0, 7000, 65535
    pixels = read_film(dicom(values, **window(2000, 6095))).pixels
    assert pixels[0, :3] == pytest.approx([-2000 / 4095, 5000 / 4095, 2])


def test_burnt_in_letters_are_not_taken_for_shades_that_wrap_round():
    values = deep(chest(), 16)
    values[100:130, 60:180] = np.tile([0, 0, 65535, 65535], 30)
    assert np.abs(read_film(dicom(values)).pixels * 65535 - values).max() < 0.1


def test_padding_does_not_set_the_range():
    values = np.pad(deep(chest()).astype(np.int16), 40, constant_values=-30000)
    pixels = read_film(dicom(values, PixelPaddingValue=-30000)).pixels
    assert np.abs(pixels[40:-40, 40:-40] * 255 - chest()).max() < 0.6


def rectangle(left, top, right, bottom):
    return {
        "ShutterShape": "RECTANGULAR",
        "ShutterLeftVerticalEdge": left,
        "ShutterUpperHorizontalEdge": top,
        "ShutterRightVerticalEdge": right,
        "ShutterLowerHorizontalEdge": bottom,
    }


ROW, COLUMN = np.mgrid[1:251, 1:237]
BOX = (COLUMN >= 11) & (COLUMN <= 200) & (ROW >= 31) & (ROW <= 240)
CIRCLE = {"CenterOfCircularShutter": [140, 100], "RadiusOfCircularShutter": 100}
CORNERS = {"VerticesOfThePolygonalShutter": [31, 11, 31, 200, 240, 200, 240, 11]}


@pytest.mark.parametrize("photometric", ["MONOCHROME1", "MONOCHROME2"])
@pytest.mark.parametrize(
    ("tags", "opening", "doubtful_pixels"),
    [
        (rectangle(11, 31, 200, 240), BOX, 0),
        ({"ShutterShape": "POLYGONAL", **CORNERS}, BOX, 0),
        (
            rectangle(11, 31, 200, 240) | CIRCLE | {"ShutterShape": ["RECTANGULAR", "CIRCULAR"]},
            BOX & (np.hypot(ROW - 140, COLUMN - 100) <= 100),
            300,
        ),
    ],
)
def test_a_shutter_blacks_out_what_is_outside_it(photometric, tags, opening, doubtful_pixels):
    whole = read_film(dicom(deep(chest()), photometric))
    film = read_film(dicom(deep(chest()), photometric, **tags))
    assert (film.pixels != whole.pixels * opening).sum() <= doubtful_pixels
    assert "shutter was applied" in film.notices[0]


@pytest.mark.parametrize(
    ("tags", "notices"),
    [
        (rectangle(1, 1, 236, 250), 0),
        (rectangle(50, 50, 2800, 2900), 1),
        (rectangle(0, 0, 0, 0), 1),
        ({"ShutterShape": "CIRCULAR"}, 1),
        ({"ShutterShape": "BITMAP"}, 1),
    ],
)
def test_a_shutter_that_is_open_or_does_not_fit_changes_no_pixel(tags, notices):
    film = read_film(dicom(chest(), **tags))
    assert np.abs(film.pixels * 255 - chest()).max() < 0.01
    assert ["cannot be applied" in each for each in film.notices] == [True] * notices


def details(**tags):
    made = Dataset()
    made.update(tags)
    return details_of(made)


def test_details_come_with_the_film_and_names_stay_out_of_logs():
    data = dicom(
        chest(),
        SpecificCharacterSet="ISO_IR 192",
        PatientName="Ünal^Ayşe^Nur",
        PatientID="4711",
        PatientAge="058Y",
        PatientSex="F",
        StudyDate="20240229",
        ViewPosition="PA",
    )
    found = read_film(data).details
    assert (found.patient_name, found.patient_id) == ("Ünal, Ayşe Nur", "4711")
    assert (found.age_years, found.sex, found.view) == (58, "F", "PA")
    assert found.study_date == date(2024, 2, 29)
    assert "Ünal" not in repr(found)


def test_a_refused_file_still_says_whose_it_is():
    with pytest.raises(NotAFilmError) as raised:
        read_film(dicom(chest(), Modality="CT", PatientID="4711"))
    assert raised.value.details.patient_id == "4711"


@pytest.mark.parametrize(
    ("tags", "years"),
    [
        ({"PatientAge": "006M"}, 0.5),
        ({"PatientAge": "51"}, 51),
        ({"PatientAge": "000Y"}, None),
        ({"PatientAge": "412Y"}, None),
        ({"PatientBirthDate": "19600101", "StudyDate": "20200101"}, 60),
        ({"PatientBirthDate": "19000101", "StudyDate": "20200101"}, None),
        ({"PatientBirthDate": "20200101", "StudyDate": "20200101"}, None),
    ],
)
def test_age_is_read_unless_an_anonymiser_made_it_up(tags, years):
    assert details(**tags).age_years == years


def test_blank_and_broken_tags_count_as_absent():
    assert details(PatientName="^^", StudyDate="20241399", PatientSex="?") == FilmDetails()


def test_identifiers_are_verbatim():
    uids = {"StudyInstanceUID": "1.02.3", "SeriesInstanceUID": "1.02.4"}
    tags = {"PatientID": "AB  12", "IssuerOfPatientID": "St\xa0Anne", "AccessionNumber": "7\\8"}
    data = dicom(chest(), SpecificCharacterSet="ISO_IR 192", PatientName="a\u200cb", **tags, **uids)
    found = read_film(data).details
    assert (found.patient_id, found.issuer, found.accession) == tuple(tags.values())
    assert (found.study_uid, found.series_uid) == tuple(uids.values())
    assert found.patient_name == "a\u200cb"


@pytest.mark.parametrize(
    ("tags", "at"),
    [
        ({"StudyTime": "210530.5"}, time(21, 5, 30, 500_000)),
        ({"StudyTime": "00"}, time(0)),
        ({"AcquisitionDate": "20200101", "AcquisitionTime": "0600"}, time(6)),
        ({"ContentDate": "20210101", "ContentTime": "0600"}, None),
    ],
)
def test_the_time_belongs_to_the_date(tags, at):
    data = dicom(chest(), StudyDate="20200101", PatientBirthDate="19600203", **tags)
    found = read_film(data).details
    assert (found.study_time, found.birth_date) == (at, date(1960, 2, 3))


def test_a_coded_view_is_read():
    code = Dataset()
    code.CodeMeaning = "left lateral"
    assert details(ViewCodeSequence=[code]).view == "LATERAL"
