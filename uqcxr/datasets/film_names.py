"""Recognising a film by its name, whatever its extension, case or folder."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence

# Only these are extensions: a film is often named by a UID, which is full of dots.
EXTENSIONS = frozenset(
    {"png", "jpg", "jpeg", "tif", "tiff", "bmp", "webp", "gif", "jp2", "j2k", "dcm", "dicom", "ima"}
)


def film_key(name: str) -> str:
    """Return a name without its folder and extension, in lower case."""
    return _plain(name).rpartition("/")[2]


def candidates(wanted: Sequence[str], available: Sequence[str]) -> list[list[int]]:
    """Return, for each wanted name, the places in `available` that fit it best.

    One place is a match, none is a missing film, and several are a doubt. Folders count only
    as far as they tell films apart, as they do where each study has its `view1_frontal.jpg`.
    """
    exact = {name: place for place, name in enumerate(available)}
    if all(name in exact for name in wanted):
        return [[exact[name]] for name in wanted]
    ours, theirs = list(map(_plain, wanted)), list(map(_plain, available))
    if {_tail(name, 1) for name in theirs}.isdisjoint(_tail(name, 1) for name in ours):
        return [[] for _ in wanted]
    depth = _telling_depth(ours)
    by_tail = defaultdict(list)
    for place, name in enumerate(theirs):
        by_tail[_tail(name, depth)].append(place)

    def best(name: str, plain: str) -> list[int]:
        if name in exact:
            return [exact[name]]
        places = by_tail.get(_tail(plain, depth), [])
        if len(places) < 2:
            return places
        fits = [
            (_shared_parts(plain, theirs[place]), _ending(name) == _ending(available[place]))
            for place in places
        ]
        most = max(fits)
        return [place for place, fit in zip(places, fits, strict=True) if fit == most]

    return list(map(best, wanted, ours))


def _plain(name: str) -> str:
    # macOS stores an accented letter as two characters, and a spreadsheet as one.
    name = unicodedata.normalize("NFC", name).casefold().replace("\\", "/").removeprefix("./")
    stem, _, ending = name.rpartition(".")
    return stem if ending in EXTENSIONS else name


def _ending(name: str) -> str:
    return name.rpartition(".")[2].casefold()


def _tail(name: str, depth: int) -> str:
    return name.rpartition("/")[2] if depth == 1 else "/".join(name.split("/")[-depth:])


def _telling_depth(names: list[str]) -> int:
    """Return how many of a path's last parts it takes to tell these names apart."""
    distinct, depth = set(names), 1
    while len({_tail(name, depth) for name in distinct}) < len(distinct):
        depth += 1
    return depth


def _shared_parts(one: str, other: str) -> int:
    pairs = list(zip(reversed(one.split("/")), reversed(other.split("/")), strict=False))
    return next((count for count, (a, b) in enumerate(pairs) if a != b), len(pairs))
