"""The gallery's pictures. Each is made when the browser asks for it, and none is kept."""

from functools import partial
from pathlib import Path

from starlette.responses import JSONResponse, Response

from uqcxr.imaging.decoding import read_film
from uqcxr.imaging.film import Film
from uqcxr.ui.downloads import offer
from uqcxr.ui.payloads import thumbnail

Origin = Path | int
"""A film's file, or the number of its case."""
_SIDE = 256


def picture_id(origin: Origin | None) -> str | None:
    """Return what the browser keeps a picture under. It is not the file's name."""
    return None if origin is None else str(hash(origin))


def offer_pictures(origins: list[Origin]) -> list[tuple[str | None, str]]:
    """Return each picture's id and the token that fetches it, in the order given."""
    return [
        (picture_id(origin), offer(f"thumbnail-{place}", partial(_picture, origin)))
        for place, origin in enumerate(origins)
    ]


def _picture(origin: Origin) -> Response:
    return JSONResponse({"address": thumbnail(_film(origin), side=_SIDE)})


def _film(origin: Origin) -> Film:
    if isinstance(origin, Path):
        return read_film(origin)
    from uqcxr.review.store import open_store  # Other sources never open the database.

    return open_store().film(open_store().case(origin))
