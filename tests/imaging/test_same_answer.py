"""However a film was saved, the shipped bundle gives it the clean file's answer."""

import numpy as np
import pytest
from PIL import Image

from tests.imaging.saving import LOSSLESS, LOSSY, chest, deep, dicom, picture, window

MOST_LOG_ODDS = 0.25
SIDE = 1024


def resized(film, width, height):
    return picture(Image.fromarray(film).resize((width, height), Image.Resampling.LANCZOS), "BMP")


def with_values_past_the_window(film):
    values = deep(film) + 20000
    values[film == 0] = 0
    values[film == 255] = 60000
    return dicom(values, **window(20000, 24095))


# Every lossless way gives the very pixels, as test_decoding shows, so one of each sort will do.
WAYS = {
    way: LOSSLESS[way]
    for way in (
        "png 12 bits",
        "tiff float standardised",
        "dicom monochrome1, inverse, window",
        "dicom sigmoid window",
        "dicom 8-bit voi table",
        "dicom saturating voi table",
    )
} | {
    **{way: LOSSY[way] for way in ("jpeg", "jpeg cmyk", "jpeg exif 6", "webp", "dicom jpeg ybr")},
    "dicom lossy jpeg 2000": LOSSY["dicom lossy jpeg 2000"],
    "larger and not square": lambda film: resized(film, 2000, 2437),
    "values past the window": with_values_past_the_window,
}


def log_odds(analysis):
    assert analysis.status == "ok", analysis.reason
    assert (analysis.quarter_turns, analysis.inverted) == (0, False)
    probabilities = np.array([each.probability for each in analysis.findings.values()])
    return np.log(probabilities / (1 - probabilities))


@pytest.fixture(scope="module")
def clean(analyzer):
    film = chest(SIDE, SIDE)
    return film, log_odds(analyzer.analyze(picture(film, compress_level=1)))


@pytest.mark.parametrize("way", WAYS)
def test_one_film_has_one_answer(analyzer, clean, way):
    film, expected = clean
    assert np.abs(log_odds(analyzer.analyze(WAYS[way](film))) - expected).max() <= MOST_LOG_ODDS
