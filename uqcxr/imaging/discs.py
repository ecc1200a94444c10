"""A patient's CD: the films that its DICOMDIR lists, without the viewer that comes with them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from uqcxr.imaging.inputs import Input
from uqcxr.imaging.signatures import PICTURES

_MISSING = "The DICOMDIR lists this file, but it is not there. Copy the whole disc."


def is_index(name: str) -> bool:
    return _spelling(name).rpartition("/")[2] == "dicomdir"


def without_disc_extras(files: Iterable[Input]) -> Iterator[Input]:
    """Pass files on, but for a disc's programs and previews. An index must precede its files."""
    discs: list[_Disc] = []
    for file in files:
        while discs and not file.name.startswith(discs[-1].folder):
            yield from discs.pop().missing()
        if is_index(file.name):
            discs.append(_Disc.read(file))
        # Every disc is asked, so that each takes the file off its list of unseen ones.
        elif not discs or any([disc.takes(file) for disc in discs]):  # noqa: C419
            yield file
    for disc in discs:
        yield from disc.missing()


@dataclass
class _Disc:
    index: Input
    folder: str
    unseen: dict[str, str]

    @classmethod
    def read(cls, index: Input) -> "_Disc":
        folder = index.name[: index.name.rfind("/") + 1]
        return cls(index, folder, {_spelling(name): name for name in _listed(index)})

    def takes(self, file: Input) -> bool:
        name = file.name.removeprefix(self.folder)
        if self.unseen.pop(_spelling(name), None):
            return True
        # An index may be stale, and a user may put films beside it.
        kind = file.kind()
        return kind in ("DICOM", "unreadable") or ("/" not in name and kind in (*PICTURES, "ZIP"))

    def missing(self) -> Iterator[Input]:
        for name in self.unseen.values():
            yield Input.failed(self.folder + name, _MISSING, self.index.path)


def _listed(index: Input) -> list[str]:
    from uqcxr.imaging.dicom import read_header

    try:
        records = read_header(index.read()).DirectoryRecordSequence
        places = [record.get("ReferencedFileID") for record in records]
        return [each if isinstance(each, str) else "/".join(each) for each in places if each]
    except Exception:
        # The films are still found by their content.
        return []


def _spelling(name: str) -> str:
    """A mounted ISO 9660 disc may lower a name's case, and add a dot or a version."""
    return name.casefold().removesuffix(";1").removesuffix(".")
