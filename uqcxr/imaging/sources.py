"""From what a user points at, such as folders, ZIPs and CDs, to the files in it."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from uqcxr.errors import FilmError
from uqcxr.imaging.archives import Allowance, members_of, told_apart
from uqcxr.imaging.discs import is_index, without_disc_extras
from uqcxr.imaging.inputs import Input
from uqcxr.imaging.signatures import PICTURES

__all__ = ["Input", "files_under", "find_inputs", "is_junk", "is_table", "uploaded_inputs"]

_TABLES = (".csv", ".tsv", ".csv.gz", ".xlsx")
_JUNK = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin", "lost+found"}


def find_inputs(paths: Iterable[str | Path]) -> Iterator[Input]:
    """Yield every file in or under the paths, in order of name, reading none of them whole.

    A path that is missing or holds nothing gives one Input, whose `read` raises the cause.
    """
    for path in map(Path, paths):
        if is_index(path.name) and os.path.isfile(path):  # noqa: PTH113 (never raises)
            path = path.parent
        if os.path.isdir(path):  # noqa: PTH112
            files = _contents(map(Input.from_path, files_under(path)), None, depth=0)
            yield from _at_least_one(files, Input.from_path(path), "The folder holds no films.")
        else:
            yield from _unpacked(Input.from_path(path), None, depth=0)


def uploaded_inputs(uploads: Iterable[tuple[str, bytes]]) -> Iterator[Input]:
    """Do as `find_inputs` does for uploads, each a name and its bytes."""
    uploads = [(name, data) for name, data in uploads if not is_index(name)]
    names = told_apart(name for name, _ in uploads)
    for name, (_, data) in zip(names, uploads, strict=True):
        yield from _unpacked(Input.from_bytes(name, data), None, depth=0)


def files_under(folder: Path) -> Iterator[Path]:
    """Walk a folder, past junk and through links, and enter no folder twice.

    A folder that cannot be listed is yielded.
    """
    root, entered = Path(os.path.realpath(folder)), set()

    def walk(path: Path, real_parent: Path) -> Iterator[Path]:
        real = Path(os.path.realpath(path))
        is_link = real != real_parent / path.name and path is not folder
        # A folder that the walk will reach by its own name is listed under that name.
        has_name = real.is_relative_to(root) and not any(map(is_junk, real.relative_to(root).parts))
        if real in entered or (is_link and has_name):
            return
        entered.add(real)
        if (listing := next(os.walk(path), None)) is None:
            yield path
            return
        folders, files = set(listing[1]), listing[2]
        for name in sorted([*folders, *files], key=_order):
            if not is_junk(name):
                yield from walk(path / name, real) if name in folders else [path / name]

    return walk(folder, root.parent)


def is_table(file: Input) -> bool:
    """Labels and the like often lie beside films, and are no input unless asked for by name."""
    return file.name.casefold().endswith(_TABLES) and file.kind() not in ("DICOM", *PICTURES)


def _contents(files: Iterable[Input], allowance: Allowance | None, depth: int) -> Iterator[Input]:
    for file in without_disc_extras(files):
        if not is_table(file):
            yield from _unpacked(file, allowance, depth)


def _unpacked(file: Input, allowance: Allowance | None, depth: int) -> Iterator[Input]:
    if file.kind() != "ZIP":
        yield file
        return
    allowance = allowance or Allowance.of(file)
    try:
        members = members_of(file, allowance, depth)
    except FilmError as error:
        yield Input.failed(file.name, str(error), file.path)
        return

    def parts(member: Input) -> list[str]:
        return member.name[len(file.name) + 1 :].split("/")

    members = [member for member in members if not any(map(is_junk, parts(member)))]
    members.sort(key=lambda member: [_order(part) for part in parts(member)])
    files = _contents(members, allowance, depth + 1)
    yield from _at_least_one(files, file, "The ZIP holds no films.")


def _at_least_one(files: Iterator[Input], container: Input, reason: str) -> Iterator[Input]:
    yield next(files, None) or Input.failed(container.name, reason, container.path)
    yield from files


def _order(name: str) -> tuple[bool, str]:
    return not is_index(name), name


def is_junk(name: str) -> bool:
    return (name.startswith((".", "~$")) and name not in (".", "..")) or name.casefold() in _JUNK
