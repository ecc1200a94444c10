import io

import numpy as np
import pytest
import torch
from PIL import Image

from tests.imaging.saving import chest, picture
from uqcxr.errors import FilmError
from uqcxr.imaging.arrays import as_file
from uqcxr.imaging.decoding import read_film


def on_its_side(grey):
    exif = Image.Exif()
    exif[274] = 6
    return Image.open(io.BytesIO(picture(np.rot90(grey), exif=exif)))


FORMS = {
    "bytes": lambda grey: grey,
    "12 bits": lambda grey: np.rint(grey * (4095 / 255)).astype(np.uint16),
    "big-endian": lambda grey: (grey.astype(np.uint16) * 257).astype(">u2"),
    "0 to 1": lambda grey: grey / 255,
    "-1024 to 1024": lambda grey: grey[None] / 255 * 2048 - 1024,
    "lists": lambda grey: grey.tolist(),
    "RGB": lambda grey: np.dstack([grey] * 3),
    "a tensor with channels first": lambda grey: torch.tensor(grey / 255).expand(1, 3, -1, -1),
    "a palette image": lambda grey: Image.fromarray(grey).convert("P"),
    "a 16-bit image": lambda grey: Image.fromarray(grey.astype(np.uint16) * 257),
    "an image on its side": on_its_side,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_film(form):
    film = read_film(as_file(FORMS[form](chest())))
    np.testing.assert_allclose(film.pixels, chest() / 255, atol=0.002)


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        (np.zeros(500), r"shape \(500,\)"),
        (np.zeros((8, 200, 200)), r"shape \(8, 200, 200\)"),
        (np.zeros((200, 200), complex), "type complex"),
        (None, "type object"),
        ([[1], [2, 3]], "cannot be read as an array"),
        (np.zeros((50, 50)), "too small"),
        (np.broadcast_to(0.0, (20_000, 20_000)), "too large"),
    ],
)
def test_what_is_no_picture_is_told_why(wrong, cause):
    with pytest.raises(FilmError, match=cause):
        as_file(wrong)
