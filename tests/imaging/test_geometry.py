import numpy as np
import pytest

from tests.imaging.saving import chest, dicom, picture
from uqcxr.imaging.decoding import read_film
from uqcxr.imaging.geometry import ORIENTATIONS, UPRIGHT, Orientation


@pytest.mark.parametrize("change", ORIENTATIONS)
def test_points_follow_their_pixels_there_and_back(change):
    pixels = np.random.default_rng(0).random((5, 7), np.float32)
    centres = (np.indices(pixels.shape)[::-1].transpose(1, 2, 0) + 0.5) / pixels.shape[::-1]
    turned, moved = change.turn(pixels), change.move(centres)
    columns, rows = (moved * turned.shape[::-1]).astype(int).transpose(2, 0, 1)
    assert np.array_equal(turned[rows, columns], pixels)
    assert np.allclose(change.inverse().move(moved), centres)
    assert np.allclose(change.inverse().apply(change.apply(pixels)), pixels, atol=1e-6)


def test_a_turned_film_has_its_spacing_and_the_way_back():
    film = read_film(dicom(chest(), ImagerPixelSpacing=[1.5, 1.25]))
    turned = film.turned(Orientation(1, inverted=True))
    assert turned.spacing == (1.25, 1.5, False)
    assert np.array_equal(turned.pixels, 1 - np.rot90(film.pixels))
    back = turned.turned(turned.orientation.inverse())
    assert (back.orientation, back.spacing) == (UPRIGHT, film.spacing)


@pytest.mark.parametrize(
    ("tags", "spacing"),
    [
        ({"ImagerPixelSpacing": [1.5, 1.4]}, (1.5, 1.4, False)),
        ({"NominalScannedPixelSpacing": [1.5, 1.5]}, (1.5, 1.5, False)),
        ({"PixelSpacing": [1.5, 1.5], "PatientAge": "050Y"}, (1.5, 1.5, False)),
        ({"PixelSpacing": [1.5, 1.5], "ImagerPixelSpacing": [1.5001, 1.5001]}, (1.5, 1.5, False)),
        ({"PixelSpacing": [1.3, 1.3], "ImagerPixelSpacing": [1.5, 1.5]}, (1.3, 1.3, True)),
        ({"PixelSpacing": [1.5, 1.5], "ImagerPixelSpacing": [0.15, 0.15]}, (1.5, 1.5, False)),
        ({"PixelSpacing": [1, 1], "PixelSpacingCalibrationType": "FIDUCIAL"}, (1, 1, True)),
        ({"PixelSpacing": [0.5, 0.5], "PatientAge": "002M"}, (0.5, 0.5, False)),
        ({"PixelSpacing": [0, 0]}, None),
        ({}, None),
    ],
)
def test_spacing_is_what_the_header_states(tags, spacing):
    film = read_film(dicom(chest(), **tags))
    assert (film.spacing, film.notices) == (spacing, ())


@pytest.mark.parametrize(
    ("tags", "notice"),
    [
        ({"PixelSpacing": [0.14, 0.14], "PatientAge": "050Y"}, "only 35 mm across"),
        ({"PixelAspectRatio": [4, 3]}, "not square"),
    ],
)
def test_a_size_that_cannot_be_used_is_told_of(tags, notice):
    film = read_film(dicom(chest(), **tags))
    assert film.spacing is None
    assert notice in film.notices[0]


def test_a_pictures_dpi_is_no_spacing():
    assert read_film(picture(chest(), dpi=(300, 300))).spacing is None
