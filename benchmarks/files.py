"""Large DICOM files against pydicom's own decoding, and large tables against pandas' reading."""

import io
from collections.abc import Iterator

import cv2
import numpy as np
import pandas as pd
import pydicom
from pydicom import uid

import uqcxr
from benchmarks.rows import Row, in_turn
from uqcxr.datasets.predictions import read_predictions
from uqcxr.examples import offline_example
from uqcxr.findings import NIH_NAMES
from uqcxr.imaging.decoding import read_film

_SIDE = 3000
_NIH_FILMS = 112_120


def run() -> Iterator[Row]:
    yield from _large_dicoms()
    yield _large_table()


def large_dicom(syntax: uid.UID) -> bytes:
    """Return the built-in example, enlarged."""
    dataset = pydicom.dcmread(offline_example().path)
    values = cv2.resize(dataset.pixel_array, (_SIDE, _SIDE))
    dataset.set_pixel_data(values, dataset.PhotometricInterpretation, 16)
    if syntax.is_compressed:
        dataset.compress(syntax)
    dataset.save_as(saved := io.BytesIO())
    return saved.getvalue()


def _large_dicoms() -> Iterator[Row]:
    analyze = uqcxr.load().analyze
    pixels = cv2.resize(read_film(offline_example().path).pixels, (1024, 1024)).clip(0, 1)
    png = cv2.imencode(".png", np.rint(pixels * 255).astype(np.uint8))[1].tobytes()
    for name, syntax, rounds in (
        ("plain", uid.ExplicitVRLittleEndian, 9),
        ("JPEG 2000", uid.JPEG2000Lossless, 15),
    ):
        data = large_dicom(syntax)
        assert analyze(data).status == analyze(png).status == "ok"
        ours, decoding, analysing = in_turn(
            rounds,
            lambda data=data: analyze(data),
            lambda data=data: pydicom.dcmread(io.BytesIO(data)).pixel_array,
            lambda: analyze(png),
        )
        reference = decoding + analysing
        yield Row(
            f"`analyze` of a {_SIDE}x{_SIDE} 16-bit DICOM, {name}",
            f"{ours * 1000:,.0f} ms ({(ours - reference) * 1000:+,.0f} ms)",
            f"pydicom's decode, {decoding * 1000:,.0f} ms, plus `analyze` of a 1024-pixel PNG, "
            f"{analysing * 1000:,.0f} ms",
            reference / ours,
        )


def _large_table() -> Row:
    table = pd.DataFrame(
        np.random.default_rng(0).random((_NIH_FILMS, len(NIH_NAMES))).round(6), columns=NIH_NAMES
    )
    table.insert(0, "film", [f"{index:08}_000.png" for index in range(_NIH_FILMS)])
    data = table.to_csv(index=False).encode()
    ours, theirs = in_turn(3, lambda: read_predictions(data), lambda: pd.read_csv(io.BytesIO(data)))
    return Row(
        f"Reading and checking predictions for {_NIH_FILMS:,} films",
        f"{ours * 1000:,.0f} ms",
        f"`pandas.read_csv` alone, {theirs * 1000:,.0f} ms",
        theirs / ours,
    )
