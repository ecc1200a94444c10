import hashlib
import io
import os
import struct
import subprocess
import sys
import zlib

import numpy as np
import pydicom
import pytest
from PIL import Image, ImageDraw
from pydicom import uid

from tests.imaging.saving import (
    LOSSLESS,
    LOSSY,
    PYDICOM_DATA,
    PYDICOM_FILES,
    chest,
    dataset,
    deep,
    dicom,
    picture,
    rgb,
    tiff,
    wrapped,
    written,
    zipped,
)
from uqcxr.errors import FilmError, NotAFilmError
from uqcxr.imaging.damage import has_hole
from uqcxr.imaging.decoding import read_film

EVERY_WAY = LOSSLESS | LOSSY


def greys_off(data):
    return np.abs(read_film(data).pixels.clip(0, 1) * 255 - chest())


def test_an_8_bit_film_is_its_values_over_255_even_if_dull():
    dull = chest() // 2 + 40
    film = read_film(data := picture(dull), name="a.png")
    assert film.pixels.dtype == np.float32
    assert np.array_equal(film.pixels, dull.astype(np.float32) / np.float32(255))
    assert (film.name, film.sha256) == ("a.png", hashlib.sha256(data).hexdigest())


@pytest.mark.parametrize("way", LOSSLESS)
def test_a_film_saved_without_loss_is_the_same_film(way):
    assert greys_off(LOSSLESS[way](chest())).max() < 0.6


@pytest.mark.parametrize("way", LOSSY)
def test_a_film_saved_with_loss_is_nearly_the_same(way):
    assert greys_off(LOSSY[way](chest())).mean() < 1.5


OVERRULED = {
    "dicom 16 bits said to be 12": "have 12 bits",
    "dicom unsigned said to be signed": "read as unsigned",
    "dicom signed said to be unsigned": "read as signed",
    "dicom ybr said to be rgb": "colour space",
    "dicom rgb said to be ybr": "colour space",
    "dicom rle of rgb said to be ybr": "colour space",
    "dicom jpeg of ybr said to be rgb": "colour space",
    "dicom planes said to be pixels": "order of colours",
    "dicom pixels said to be planes": "order of colours",
    "dicom saturating voi table": "own range",
    "dicom half-saturating voi table": "a later one",
    "dicom narrow window first": "a later one",
    "dicom window off the film": "own range",
    "dicom window far too wide": "own range",
}


@pytest.mark.parametrize("way", EVERY_WAY)
def test_a_film_has_a_notice_only_if_its_header_was_overruled(way):
    notices = read_film(EVERY_WAY[way](chest())).notices
    assert len(notices) == (way in OVERRULED)
    assert all(OVERRULED[way] in notice for notice in notices)


@pytest.mark.parametrize("name", ["film.dcm", "FILM.JPG", "film", "胸部 صدر грудь.png"])
def test_the_name_does_not_matter(tmp_path, name):
    (tmp_path / name).write_bytes(picture(chest()))
    assert greys_off(tmp_path / name).max() < 0.01
    assert read_film(tmp_path / name).name == name


def test_a_white_caption_at_16_bits_does_not_darken_a_12_bit_film():
    values = deep(chest())
    values[5:15, 10:70] = 65535
    assert greys_off(picture(values))[20:].max() < 0.6


def test_a_transparent_margin_is_black():
    opacity = np.full_like(chest(), 255)
    opacity[:, :20] = 0
    pixels = read_film(picture(rgb(chest() | 1, opacity))).pixels
    assert np.array_equal(pixels == 0, opacity == 0)


def test_colour_is_measured():
    tinted = np.dstack([chest(), chest() // 2, chest() // 4])
    assert read_film(picture(rgb(chest()))).colourfulness == 0
    assert read_film(picture(tinted)).colourfulness == pytest.approx(
        0.75 * chest().mean() / 255, abs=0.01
    )


@pytest.mark.parametrize(
    ("way", "shade"),
    [
        ("jpeg", 128),
        ("jpeg progressive", 128),
        ("png", 0),
        ("png alpha", 0),
        ("png 12 bits", 0),
        ("png 12-bit rgb", 0),
        ("png palette", 0),
    ],
)
def test_a_whole_file_may_end_as_a_filled_in_one_does(way, shade):
    data = EVERY_WAY[way](np.pad(chest(), 24, constant_values=shade)) + bytes(500)
    assert read_film(data).pixels[-1, -1] == np.float32(shade / 255)


def noise(dtype):
    return np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (300, 300), dtype)


def page():
    image = Image.new("1", (400, 400), 1)
    ImageDraw.Draw(image).rectangle((40, 40, 300, 90), 0)
    return image


def frames(kind):
    return picture(chest(), kind, save_all=True, append_images=[Image.fromarray(255 - chest())])


def jpeg_without(start, stop):
    data = picture(chest(), "JPEG")
    return data[: int(start * len(data))] + data[int(stop * len(data)) - 2 :]


def flipped_bit():
    data = bytearray(picture(chest(), compress_level=0))
    data[len(data) // 2] ^= 0x40
    return bytes(data)


def png_said_to_be(width, height):
    data = picture(chest())
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


def said_to_be(way, **tags):
    made = pydicom.dcmread(io.BytesIO(EVERY_WAY[way](chest())))
    made.update(tags)
    return written(made)


def cut_codestream(kind, syntax):
    codestream = picture(chest(), kind)
    return wrapped(dataset(chest()), codestream[: len(codestream) // 2], syntax)


def with_a_hole(way):
    data = EVERY_WAY[way](chest())
    return data[: len(data) // 2] + bytes(1024) + data[len(data) // 2 + 1024 :]


def half_copied(way, share=0.8):
    """The file has its whole length, but only its first blocks were written."""
    data = EVERY_WAY[way](chest())
    return data[: int(share * len(data)) // 512 * 512].ljust(len(data), b"\0")


def without_pixels():
    made = dataset(chest())
    del made.PixelData
    return written(made)


UNREADABLE = {
    "empty": (bytes, "is empty"),
    "text": (lambda: "Röntgen: no acute disease.\n".encode(), "This is text"),
    "pdf": (lambda: picture(chest(), "PDF"), "PDF"),
    "html": (lambda: b"<!DOCTYPE html><p>404", "web page"),
    "lfs": (lambda: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    "ico": (lambda: picture(chest(), "ICO"), "icon"),
    "zip": (lambda: zipped({"a.png": b""}), "ZIP archive"),
    "random bytes": (lambda: np.random.default_rng(0).bytes(5000), "no known image format"),
    "all NaN": (lambda: tiff(np.full((200, 200), np.nan, np.float32)), "no numbers"),
    "png with a flipped bit": (flipped_bit, "damaged"),
    "png said to be taller": (lambda: png_said_to_be(236, 400), "damaged|wrong about"),
    "png said to be wider": (lambda: png_said_to_be(300, 250), "damaged|wrong about"),
    "jpeg cut and closed": (lambda: jpeg_without(0.7, 1), "cut off"),
    "jpeg with a gap": (lambda: jpeg_without(0.5, 0.6), "cut off"),
    "jpeg half downloaded": (lambda: jpeg_without(0.7, 1)[:-2] + bytes(20000), "cut off"),
    "progressive jpeg with a hole": (lambda: with_a_hole("jpeg progressive"), "damaged"),
    "cmyk jpeg with a hole": (lambda: with_a_hole("jpeg cmyk"), "damaged"),
    "dicom with no pixels": (without_pixels, "no pixels"),
    "dicom of cut jpeg": (lambda: cut_codestream("JPEG", uid.JPEGBaseline8Bit), "cut off"),
    "dicom of cut jpeg 2000": (lambda: cut_codestream("JPEG2000", uid.JPEG2000), "cut off"),
    "dicom jpeg with a hole": (lambda: with_a_hole("dicom jpeg"), "damaged"),
    "dicom colour jpeg with a hole": (lambda: with_a_hole("dicom jpeg ybr"), "damaged"),
    "dicom jpeg lossless with a hole": (lambda: with_a_hole("dicom jpeg lossless"), "damaged"),
    "dicom jpeg-ls with a hole": (lambda: with_a_hole("dicom jpeg-ls"), "damaged"),
    "dicom of video": (lambda: wrapped(dataset(chest()), b"ab", uid.MPEG2MPML), "MPEG2"),
    "dicom said to be taller": (lambda: said_to_be("dicom 12 bits", Rows=300), "wrong about"),
    "dicom said to be shorter": (lambda: said_to_be("dicom 12 bits", Rows=125), "wrong about"),
    "dicom said to be narrower": (lambda: said_to_be("dicom 8 bits", Columns=235), "wrong about"),
    "dicom with its sides swapped": (
        lambda: said_to_be("dicom 12 bits", Rows=236, Columns=250),
        "says 250 x 236 pixels, and the file holds 236 x 250",
    ),
    "dicom rle said to be narrower": (lambda: said_to_be("dicom rle", Columns=200), "wrong about"),
    "dicom jpeg said to be shorter": (lambda: said_to_be("dicom jpeg", Rows=125), "236 x 250"),
    "dicom jpeg-ls said to be wider": (lambda: said_to_be("dicom jpeg-ls", Columns=300), "236 x"),
    "dicom jpeg 2000 said to be taller": (lambda: said_to_be("dicom jpeg 2000", Rows=300), "x 250"),
}
NO_FILM = {
    "black": (lambda: picture(np.zeros((300, 300), np.uint8)), "blank: it is black"),
    "white": (lambda: picture(np.full((300, 300), 255, np.uint8), "JPEG"), "blank: it is white"),
    "blank dicom": (lambda: dicom(np.full((300, 300), 900, np.uint16)), "blank"),
    "noise": (lambda: picture(noise(np.uint8), "JPEG"), "only noise"),
    "noise in a dicom": (lambda: dicom(noise(np.uint16)), "only noise"),
    "icon": (lambda: picture(chest(32, 32)), "32 x 32 pixels, like an icon"),
    "strip": (lambda: picture(chest(900, 120)), "narrow strip"),
    "page": (lambda: picture(page(), "TIFF"), "only 2 shades"),
    "tiff series": (lambda: frames("TIFF"), "multi-frame"),
    "animated png": (lambda: frames("PNG"), "multi-frame"),
    "animated webp": (lambda: frames("WEBP"), "multi-frame"),
    "dicom series": (lambda: dicom(np.stack([chest()] * 3)), "multi-frame series of 3"),
    "raw detector image": (
        lambda: dicom(
            chest(), PresentationIntentType="FOR PROCESSING", PixelIntensityRelationship="LIN"
        ),
        "raw image",
    ),
    "ct": ((PYDICOM_DATA / "693_J2KR.dcm").read_bytes, "CT slice"),
    "ct by its class": (
        lambda: dicom(chest(), Modality="", SOPClassUID=uid.CTImageStorage),
        "CT slice",
    ),
    "mr": ((PYDICOM_DATA / "MR2_J2KI.dcm").read_bytes, "MR image"),
    "report": ((PYDICOM_FILES / "test-SR.dcm").read_bytes, "report with no pixels"),
    "ecg": ((PYDICOM_FILES / "waveform_ecg.dcm").read_bytes, "no pixels .12-lead ECG"),
}


@pytest.mark.parametrize("case", UNREADABLE)
def test_an_unreadable_file_is_an_error_with_its_cause(case):
    make, cause = UNREADABLE[case]
    with pytest.raises(FilmError, match=cause) as raised:
        read_film(make())
    assert not isinstance(raised.value, NotAFilmError)


@pytest.mark.parametrize("case", NO_FILM)
def test_what_is_no_film_is_refused_with_its_cause(case):
    make, cause = NO_FILM[case]
    with pytest.raises(NotAFilmError, match=cause):
        read_film(make())


@pytest.mark.parametrize("way", EVERY_WAY)
def test_a_file_that_is_cut_off_is_never_read(way):
    data = EVERY_WAY[way](chest())
    for share in (0.02, 0.5, 0.9):
        with pytest.raises(FilmError, match=r"cut off|damaged"):
            read_film(data[: int(share * len(data))])


@pytest.mark.parametrize(
    "way",
    [
        *("png", "jpeg", "webp", "webp lossless", "jpeg 2000"),
        *("tiff lzw", "tiff tiled and deflated"),
        *("dicom rle", "dicom jpeg", "dicom jpeg-ls", "dicom jpeg 2000"),
    ],
)
def test_a_compressed_file_that_ends_in_unwritten_zeros_is_an_error(way):
    with pytest.raises(FilmError, match=r"cut off|damaged"):
        read_film(half_copied(way))


@pytest.mark.parametrize(
    "save",
    [
        lambda f: picture(f, "WEBP", method=0),
        lambda f: picture(f, "JPEG", optimize=True),
        lambda f: picture(f[::-1], "BMP"),
        tiff,
        dicom,
    ],
)
def test_the_zeros_of_a_black_border_are_no_damage(save):
    film = np.pad(chest(500, 400), ((0, 600), (0, 0)))
    assert bytes(256) in (data := save(film))[-1000:]
    assert read_film(data).notices == ()


@pytest.mark.parametrize(
    "way",
    [
        *("png", "jpeg", "webp", "webp lossless", "bmp", "jpeg 2000", "tiff", "tiff 12 bits"),
        *("dicom 8 bits", "dicom 12 bits", "dicom big endian", "dicom rle", "dicom jpeg 2000"),
    ],
)
def test_a_file_that_lost_a_sector_in_its_middle_is_an_error(way):
    data = bytearray(EVERY_WAY[way](chest()))
    start = len(data) // 2 // 2048 * 2048
    data[start : start + 2048] = bytes(2048)
    with pytest.raises(FilmError, match="damaged"):
        read_film(bytes(data))


@pytest.mark.parametrize("way", ["dicom 12 bits", "dicom monochrome1", "tiff", "tiff float", "bmp"])
def test_zeros_in_mid_lung_never_pass_in_silence(way):
    whole = EVERY_WAY[way](np.pad(chest(), ((0, 0), (40, 40))))
    for share in np.random.default_rng(0).uniform(0.2, 0.7, 8):
        start = int(share * len(whole)) // 4 * 4
        try:
            said = read_film(whole[:start] + bytes(4096) + whole[start + 4096 :]).notices[0]
        except FilmError as error:
            said = str(error)
        assert "blank band" in said or "damaged" in said


def test_a_caption_above_the_picture_is_no_blank_band():
    film = np.pad(chest(), 30)
    film[8:16, 20:120] = 255
    assert read_film(picture(film)).notices == ()


def test_black_masks_and_bands_are_no_holes_wherever_the_sectors_fall():
    draw = np.random.default_rng(0)
    for width in (256, 512, 600, 1024):
        film = np.maximum(chest(width, 600), 1)
        film[100:140] = film[:, :20] = film[300:400, 30 : 30 + 512] = 0
        for offset in (0, 1, 511, *draw.integers(0, 512, 40)):
            assert not has_hole(film.tobytes(), width, int(offset))


def test_a_tinted_film_keeps_the_order_of_samples_that_its_header_states():
    tinted = (rgb(chest()) * [0.8, 0.9, 1]).astype(np.uint8)
    made = dataset(tinted, "RGB", PlanarConfiguration=1)
    made.PixelData = np.moveaxis(tinted, 2, 0).tobytes()
    assert np.array_equal(read_film(written(made)).pixels, read_film(picture(tinted)).pixels)


@pytest.mark.parametrize(
    ("way", "tags"),
    [
        ("dicom 8 bits", {"PixelRepresentation": 1}),
        ("dicom rle", {"BitsStored": 10, "HighBit": 9}),
        ("dicom jpeg lossless", {"BitsStored": 10, "HighBit": 9}),
        ("dicom jpeg lossless signed", {"PixelRepresentation": 0}),
        ("dicom jpeg-ls signed", {"PixelRepresentation": 0}),
        ("dicom jpeg 2000", {"BitsStored": 10, "HighBit": 9}),
        ("dicom jpeg 2000", {"PixelRepresentation": 1}),
        ("dicom jpeg 2000 signed", {"PixelRepresentation": 0}),
    ],
)
def test_a_wrong_sign_or_depth_does_not_wrap_shades_round(way, tags):
    assert greys_off(data := said_to_be(way, **tags)).max() < 0.6
    assert len(read_film(data).notices) == 1


@pytest.mark.parametrize("way", ["png", "jpeg", "tiff lzw", "webp", "dicom rle", "dicom jpeg-ls"])
def test_a_damaged_header_gives_a_film_or_a_film_error(way):
    random, errors = np.random.default_rng(0), 0
    for _ in range(25):
        data = np.frombuffer(EVERY_WAY[way](chest()), np.uint8).copy()
        data[random.integers(4, 700, 4)] = random.integers(0, 256, 4)
        try:
            assert np.isfinite(read_film(data.tobytes()).pixels).all()
        except FilmError:
            errors += 1
    assert errors


def test_a_path_that_is_no_file_names_the_cause(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, cause in (("gone", "no such file"), ("pipe", "pipe"), (".", "is a directory")):
        with pytest.raises(FilmError, match=cause):
            read_film(tmp_path / name)


def test_reading_a_png_imports_nothing_heavy(tmp_path):
    (tmp_path / "a.png").write_bytes(picture(chest()))
    program = (
        "import sys; from uqcxr.imaging.decoding import read_film; read_film(sys.argv[1]);"
        "sys.exit(bool({'pydicom', 'pandas', 'torch', 'cv2'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path / "a.png"], check=True)
