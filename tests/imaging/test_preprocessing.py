from dataclasses import astuple

import cv2
import numpy as np
import pytest
from PIL import Image
from torchvision.transforms import functional

from uqcxr.imaging.preprocessing import Crop, Preprocessing, Views, prepare
from uqcxr.models.importing.sources import SOURCES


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


def test_frames_are_peeled_off_and_the_crop_says_where_the_film_was(film):
    letterboxed = np.pad(film, ((0, 0), (100, 220)))
    mounted = np.pad(letterboxed, 20, constant_values=1)
    assert apart(film, mounted) == 0
    crop = prepare(mounted, Preprocessing()).crop
    assert astuple(crop) == pytest.approx((120 / 1000, 20 / 680, 640 / 1000, 640 / 680))


def test_a_caption_in_the_frame_goes_with_it(film):
    framed = np.pad(film, 60)
    framed[15:40, 10:300:3] = 1
    assert apart(film, framed) == 0


def test_ours_sees_the_whole_film(film):
    assert prepare(film, Preprocessing()).crop == Crop()


def test_the_papers_is_clahe_then_resize_then_crop(film):
    equalised = cv2.createCLAHE(2.0, (8, 8)).apply(np.rint(film * 255).astype(np.uint8))
    expected = functional.center_crop(functional.resize(Image.fromarray(equalised), 256), 224)
    prepared = prepare(film, SOURCES["paper"].preprocessing)
    np.testing.assert_array_equal(prepared.pixels, expected)
    assert prepared.crop == Crop(1 / 16, 1 / 16, 7 / 8, 7 / 8)


def test_a_crop_to_the_lungs_shows_them_and_says_where_they_are(film):
    settings = Preprocessing(size=160, crop_to_lungs=True)
    whole = prepare(film, Preprocessing(size=320)).pixels
    prepared = Views(film).prepare(settings, Crop(0.25, 0.1, 0.5, 0.5))
    np.testing.assert_array_equal(prepared.pixels, whole[32:192, 80:240])
    assert astuple(prepared.crop) == pytest.approx((0.25, 0.1, 0.5, 0.5))
    past_the_edge = Views(film).prepare(settings, Crop(-0.2, 0.5, 0.7, 0.9)).crop
    assert astuple(past_the_edge) == pytest.approx((0, 0.5, 0.5, 0.5))
    assert Views(film).prepare(settings).crop == Crop()


def test_what_lies_outside_the_film_is_not_seen(film):
    surrounded = np.random.default_rng(0).random((800, 1280), np.float32)
    surrounded[160:, 320:960] = film
    area = Crop(0.25, 0.2, 0.5, 0.8)
    prepared = Views(surrounded, within=area).prepare(Preprocessing())
    np.testing.assert_array_equal(prepared.pixels, prepare(film, Preprocessing()).pixels)
    assert astuple(prepared.crop) == pytest.approx(astuple(area))
