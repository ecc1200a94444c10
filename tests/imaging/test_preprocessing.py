from dataclasses import astuple

import cv2
import numpy as np
import pytest

from uqcxr.imaging.preprocessing import Crop, Preprocessing, prepare
from uqcxr.models.sources import SOURCES


@pytest.fixture
def film():
    blobs = np.random.default_rng(0).random((24, 24), np.float32)
    return cv2.resize(blobs, (640, 640), interpolation=cv2.INTER_CUBIC).clip(0, 1)


def apart(first, second):
    first, second = (prepare(each, Preprocessing()).pixels.astype(int) for each in (first, second))
    return np.abs(first - second).mean()


def test_resolution_shape_and_exposure_hardly_matter(film):
    assert apart(film, cv2.resize(film, (2500, 3000), interpolation=cv2.INTER_CUBIC)) < 1
    assert apart(film, 0.1 + film / 16) < 0.1


def test_frames_are_peeled_off_and_the_region_says_where_the_film_was(film):
    letterboxed = np.pad(film, ((0, 0), (100, 220)))
    mounted = np.pad(letterboxed, 20, constant_values=1)
    assert apart(film, mounted) == 0
    region = prepare(mounted, Preprocessing()).region
    assert astuple(region) == pytest.approx((120 / 1000, 20 / 680, 640 / 1000, 640 / 680))


def test_a_caption_in_the_frame_goes_with_it(film):
    framed = np.pad(film, 60)
    framed[15:40, 10:300:3] = 1
    assert apart(film, framed) == 0


def test_ours_sees_the_whole_film(film):
    assert prepare(film, Preprocessing()).region == Crop()


def test_the_papers_is_clahe_then_resize_then_crop(film):
    settings = SOURCES["paper"].preprocessing.model_copy(update={"size": 224})
    equalised = cv2.createCLAHE(2.0, (8, 8)).apply(np.rint(film * 255).astype(np.uint8))
    expected = cv2.resize(equalised, (256, 256), interpolation=cv2.INTER_AREA)[16:240, 16:240]
    prepared = prepare(film, settings)
    np.testing.assert_array_equal(prepared.pixels, expected)
    assert prepared.region == Crop(1 / 16, 1 / 16, 7 / 8, 7 / 8)
