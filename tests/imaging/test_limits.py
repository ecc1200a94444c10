"""Files past a limit, read under a cap on memory and processor time that decoding would break."""

import json
import struct
import subprocess
import sys
import zipfile
import zlib

import pytest
from pydicom import uid

from tests.imaging.saving import chest, dataset, dicom, picture, wrapped, written, zipped
from uqcxr.imaging import limits

HUGE = 60_000
CAPPED = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (400_000_000, 400_000_000))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
from uqcxr.errors import FilmError
from uqcxr.imaging.decoding import read_film
from uqcxr.imaging.sources import find_inputs

outcomes = {}
for each in find_inputs(["."]):
    try:
        outcome = str(read_film(each.read()).pixels.shape)
    except FilmError as error:
        outcome = str(error)
    outcomes[each.name.partition("/")[0]] = outcome
print(json.dumps(outcomes))
"""


def patched(data, at, field):
    return data[:at] + field + data[at + len(field) :]


def huge_png():
    data = patched(picture(chest()), 16, struct.pack(">II", HUGE, HUGE))
    return patched(data, 29, struct.pack(">I", zlib.crc32(data[12:29])))


def huge_jpeg():
    data = picture(chest(), "JPEG")
    return patched(data, data.index(b"\xff\xc0") + 5, struct.pack(">HH", HUGE, HUGE))


def huge_jpeg_2000():
    data = picture(chest(), "JPEG2000", no_jp2=True)
    return patched(data, 8, struct.pack(">II", HUGE, HUGE))


def huge_tiff():
    data = picture(chest(), "TIFF")
    for tag in (256, 257):
        data = patched(
            data, data.index(struct.pack("<HHI", tag, 4, 1)) + 8, struct.pack("<I", HUGE)
        )
    return data


def deflated_zeros(megabytes):
    packer = zlib.compressobj(wbits=-zlib.MAX_WBITS)
    return (packer.compress(bytes(10**6)) + packer.flush(zlib.Z_FULL_FLUSH)) * megabytes + b"\3\0"


def deflated_dicom():
    data = written(dataset(chest()), uid.DeflatedExplicitVRLittleEndian)
    return data[: 144 + int.from_bytes(data[140:144], "little")] + deflated_zeros(2000)


def zip_of_zeros(megabytes, said):
    """A ZIP of one file, whose index says that it unpacks to `said` bytes."""
    data = zipped({"a.png": deflated_zeros(megabytes)}, zipfile.ZIP_STORED)
    entry = data.rindex(b"PK\1\2")
    return patched(patched(data, entry + 10, b"\x08"), entry + 24, struct.pack("<I", said))


def nested(depth):
    return zipped({"inner.zip": nested(depth - 1)}) if depth else picture(chest())


def crowded_zip():
    data = zipped({"a": b""})
    entry, end = data.index(b"PK\1\2"), data.index(b"PK\5\6")
    index = data[entry:end] * 1_000_000
    return data[:entry] + index + patched(data[end:], 12, struct.pack("<I", len(index)))


OVER_THE_LIMIT = "pixels, and the limit is 80 million"
TOO_MANY_PIXELS = f"60000 x 60000 {OVER_THE_LIMIT}"
CASES = {
    "png": (huge_png, TOO_MANY_PIXELS),
    "jpeg": (huge_jpeg, OVER_THE_LIMIT),
    "jpeg 2000": (huge_jpeg_2000, TOO_MANY_PIXELS),
    "tiff": (huge_tiff, OVER_THE_LIMIT),
    "bmp": (
        lambda: patched(picture(chest(), "BMP"), 18, struct.pack("<II", HUGE, HUGE)),
        TOO_MANY_PIXELS,
    ),
    "dicom": (lambda: dicom(chest(), Rows=HUGE, Columns=HUGE), TOO_MANY_PIXELS),
    "dicom around a huge jpeg": (
        lambda: wrapped(dataset(chest()), huge_jpeg(), uid.JPEGBaseline8Bit),
        "the file holds 60000 x 60000",
    ),
    "dicom around a huge jpeg 2000": (
        lambda: wrapped(dataset(chest()), huge_jpeg_2000(), uid.JPEG2000Lossless),
        "the file holds 60000 x 60000",
    ),
    "dicom of many frames": (lambda: dicom(chest(), NumberOfFrames=10**9), "multi-frame"),
    "deflated dicom": (deflated_dicom, "inflates past the limit of 256 MB"),
    "zip that unpacks to too much": (lambda: zip_of_zeros(2000, 2 * 10**9), "unpack to 2,000 MB"),
    "zip of one large file": (lambda: zip_of_zeros(900, 9 * 10**8), "900 MB, and the limit is 256"),
    "zip that understates its size": (lambda: zip_of_zeros(2000, 5000), "ZIP is damaged"),
    "zip of too many files": (crowded_zip, "too many files"),
    "zip nested too deep": (lambda: nested(limits.MAX_ZIP_NESTING + 1), "nested too deep"),
    "zip nested to the limit": (lambda: nested(limits.MAX_ZIP_NESTING), "(250, 236)"),
    "zz, a film after them all": (lambda: dicom(chest()), "(250, 236)"),
}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory, pytestconfig):
    folder = tmp_path_factory.mktemp("limits")
    for name, (make, _) in CASES.items():
        (folder / name).write_bytes(make())
    with (folder / "large file").open("wb") as sparse:
        sparse.truncate(5 * 10**9)
    settings = {"PYTHONPATH": str(pytestconfig.rootpath), "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-c", CAPPED]
    return json.loads(subprocess.check_output(command, cwd=folder, env=settings))


@pytest.mark.parametrize("case", CASES)
def test_a_limit_is_enforced_from_the_header(outcomes, case):
    assert CASES[case][1] in outcomes[case]


def test_a_large_file_is_refused_unread(outcomes):
    assert "5,000 MB, and the limit is 256 MB" in outcomes["large file"]
