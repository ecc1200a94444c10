"""A folder of films with their labels."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from uqcxr.datasets.film_names import EXTENSIONS, candidates
from uqcxr.datasets.labels import (
    BOX_COLUMNS,
    extra_columns,
    finding_columns,
    is_labels_header,
    read_boxes,
    read_labels,
    split_named,
)
from uqcxr.datasets.opinions import read_opacities, read_opinions, with_opacities
from uqcxr.datasets.tables.notices import Tell, counted, printable, some_of, warn
from uqcxr.datasets.tables.reading import header_fit
from uqcxr.datasets.vocabulary import Expected, Vocabulary
from uqcxr.errors import TableError
from uqcxr.findings import NIH_FINDINGS, Finding
from uqcxr.imaging.sources import Input, files_under, is_junk, is_table

_NIH_TABLES = ("data_entry_2017_v2020", "data_entry_2017")
_BOX_TABLES = ("boxes", "bbox_list_2017")
_OPINIONS, _OPACITIES = "second_opinions", "opacity_boxes"
# NIH leaves the choice of val to its users, so training draws that from "train".
_NIH_SPLIT_LISTS = {"train_val_list.txt": "train", "test_list.txt": "test"}
_MOST_LISTED = 50


@dataclass(frozen=True)
class Dataset:
    """Labelled films on disk."""

    films: pd.DataFrame
    """As `read_labels` gives it, with each film's `path`."""
    boxes: pd.DataFrame
    """As `read_boxes` gives it, with film names spelled as in `films`; may be empty."""
    findings: tuple[Finding, ...] = NIH_FINDINGS
    """Each is a column of `films`."""
    opinions: pd.DataFrame | None = None
    """As `read_opinions` gives it, indexed by film as spelled in `films`. It may lack some."""
    opacities: pd.DataFrame | None = None
    """Boxes that name no finding."""

    @property
    def finding_names(self) -> tuple[str, ...]:
        return tuple(finding.name for finding in self.findings)

    @property
    def extras(self) -> tuple[str, ...]:
        """The labels' other columns, as text."""
        return extra_columns(self.films)

    def boxes_with_opacities(self) -> pd.DataFrame:
        if self.opacities is None:
            return self.boxes
        return with_opacities(self.boxes, self.opacities, self.films, self.finding_names)


def read_dataset(place: Path, *, expected: Expected = (), tell: Tell = warn) -> Dataset:
    """Find the labels, the boxes and every film in a folder, or in that of a table of labels."""
    if not place.exists():
        raise TableError(f"There is no folder {place}.")
    folder = place if place.is_dir() else place.parent
    beside = (path for path in folder.iterdir() if not is_junk(path.name))
    tables = sorted(path for path in beside if is_table(Input.from_path(path)))
    vocabulary = Vocabulary(expected)
    chosen = _label_tables(folder, tables, vocabulary, tell) if place.is_dir() else {place: ""}
    films = _labels_in(chosen, vocabulary, tell)
    if (films["split"] == "").all():
        films["split"] = _official_splits(folder, films["film"].tolist(), tell)
    films["path"] = pd.Series(_paths_of(films["film"].tolist(), folder, tell))
    findings = tuple(map(vocabulary.finding, finding_columns(films)))
    names, opinions, opacities = films["film"].tolist(), None, None
    if table := _named(tables, (_OPINIONS,)):
        opinions = _of_films(read_opinions(table, tell=tell), names, table, tell).set_index("film")
        if len(twice := opinions.index[opinions.index.duplicated()]):
            raise TableError(f"{table} names a film in two ways: {some_of(twice)}. Keep one row.")
    if table := _named(tables, (_OPACITIES,)):
        opacities = _of_films(read_opacities(table), names, table, tell)
    return Dataset(films, _boxes_in(tables, names, findings, tell), findings, opinions, opacities)


def find_films(folder: Path, names: Iterable[str]) -> dict[str, Path]:
    """Return those of the films that lie under a folder; of several copies, the largest file."""
    names, (paths, relative) = list(names), _files_in(folder)
    found = {}
    for name, places in zip(names, candidates(names, relative), strict=True):
        if copies := [paths[place] for place in places if paths[place].is_file()]:
            found[name] = max(copies, key=lambda path: path.stat().st_size)
    return found


def _stem(table: Path) -> str:
    return table.name.casefold().partition(".")[0]


def _named(tables: list[Path], stems: tuple[str, ...]) -> Path | None:
    return next((table for stem in stems for table in tables if _stem(table) == stem), None)


def _label_tables(
    folder: Path, tables: list[Path], vocabulary: Vocabulary, tell: Tell
) -> dict[Path, str]:
    """Return the tables of labels, each with the split that its name gives, or ""."""
    if usual := _named(tables, ("labels", *_NIH_TABLES)):
        others = [it.name for it in tables if _stem(it) in ("labels", *_NIH_TABLES) and it != usual]
        if others or _stem(usual) in _NIH_TABLES:
            rest = f", not from {some_of(others)}. To use that, give its path" if others else ""
            tell(f"{folder}: the labels are from {usual.name}{rest}.")
        return {usual: ""}
    tables = [
        table for table in tables if _stem(table) not in (*_BOX_TABLES, _OPINIONS, _OPACITIES)
    ]
    if not tables:
        raise TableError(f"{folder} holds no table of labels. Put labels.csv in it.")
    fits = [header_fit(table, partial(is_labels_header, vocabulary=vocabulary)) for table in tables]
    tables = [table for table, fit in zip(tables, fits, strict=True) if fit == max(fits)]
    # If none has the header, reading the first says what it lacks.
    if len(tables) == 1 or not any(fits):
        return {tables[0]: ""}
    splits = [split_named(_stem(table).replace("labels", "").strip("_- ")) for table in tables]
    if not all(splits):
        raise TableError(
            f"{folder} holds several tables that may be its labels: "
            f"{some_of(table.name for table in tables)}. Give the one that is, not the folder."
        )
    return dict(zip(tables, map(str, splits), strict=True))


def _labels_in(tables: dict[Path, str], vocabulary: Vocabulary, tell: Tell) -> pd.DataFrame:
    parts: list[pd.DataFrame] = []
    expected: Expected = vocabulary.expected.values()
    # The train split's table says what the findings are, and how they are spelled.
    for table, split in sorted(tables.items(), key=lambda each: each[1] != "train"):
        part = read_labels(table, expected=expected, tell=tell)
        parts.append(part.assign(split=split) if split else part)
        expected = tuple(map(vocabulary.finding, finding_columns(part)))
    films = pd.concat(parts, ignore_index=True)
    if len(twice := films["film"][films["film"].duplicated()]):
        raise TableError(f"{table.parent}: in the tables of two splits: {some_of(twice)}.")
    return films.fillna(dict.fromkeys(extra_columns(films), ""))


def _official_splits(folder: Path, films: list[str], tell: Tell) -> list[str]:
    split_of = {
        film: split
        for name, split in _NIH_SPLIT_LISTS.items()
        if (folder / name).is_file()
        for film in (folder / name).read_text("utf-8-sig", "replace").split()
    }
    if not split_of:
        return [""] * len(films)
    listed = list(split_of)
    splits = [split_of[listed[places[0]]] if places else "" for places in candidates(films, listed)]
    if unlisted := [film for film, split in zip(films, splits, strict=True) if not split]:
        tell(f"NIH's split lists lack {counted(len(unlisted), 'film')}: {some_of(unlisted)}.")
    return splits


def _files_in(folder: Path) -> tuple[list[Path], list[str]]:
    """Return every file under a folder, and its name from there."""
    paths, above = list(files_under(folder)), len(folder.parts)
    return paths, ["/".join(path.parts[above:]) for path in paths]


def _paths_of(films: list[str], folder: Path, tell: Tell) -> list[Path]:
    paths, relative = _files_in(folder)
    found: list[Path] = []
    missing, doubtful = [], []
    for film, places in zip(films, candidates(films, relative), strict=True):
        # A table may give a path that leads out of its folder.
        if (film.startswith("..") or Path(film).is_absolute()) and (folder / film).is_file():
            found.append(folder / film)
        elif len(places) == 1:
            found.append(paths[places[0]])
        elif places:
            doubtful.append(f"{film}: {some_of(relative[place] for place in places)}")
        else:
            missing.append(film)
    if missing:
        packed = any(name.endswith((".tar.gz", ".zip")) for name in relative)
        raise _listing(
            f"{folder} is missing {len(missing):,} of the {len(films):,} labelled films. "
            f"{'Unpack its archives' if packed else 'Add them'}, or take their rows out",
            missing,
        )
    if doubtful:
        raise _listing(f"{folder} has several files of a film's name. Give its path", doubtful)
    uses = Counter(found)
    if len(uses) < len(found):
        shared = [film for film, path in zip(films, found, strict=True) if uses[path] > 1]
        raise _listing("The labels have duplicates: names of one and the same file", shared)
    unused = (name for name, path in zip(relative, paths, strict=True) if path not in uses)
    if spare := [name for name in unused if name.rpartition(".")[2].casefold() in EXTENSIONS]:
        tell(f"{folder}: left out {counted(len(spare), 'film')} with no labels: {some_of(spare)}.")
    return found


def _listing(fault: str, lines: list[str]) -> TableError:
    rest = [f"and {len(lines) - _MOST_LISTED:,} more"] if len(lines) > _MOST_LISTED else []
    return TableError("\n".join([f"{fault}:", *map(printable, lines[:_MOST_LISTED]), *rest]))


def _boxes_in(
    tables: list[Path], films: list[str], findings: tuple[Finding, ...], tell: Tell
) -> pd.DataFrame:
    if not (table := _named(tables, _BOX_TABLES)):
        return pd.DataFrame(columns=BOX_COLUMNS)
    boxes = read_boxes(table, expected=findings)
    labelled = boxes["finding"].isin([finding.name for finding in findings])
    if not labelled.all():
        others = some_of(boxes["finding"][~labelled].unique())
        tell(f"{table}: left out the boxes of {others}, which the labels lack.")
    return _of_films(boxes[labelled], films, table, tell)


def _of_films(rows: pd.DataFrame, films: list[str], table: Path, tell: Tell) -> pd.DataFrame:
    """Keep the rows of labelled films, and spell their names as the labels do."""
    places = candidates(rows["film"].tolist(), films)
    known = pd.Series([len(fitting) == 1 for fitting in places], rows.index, bool)
    if not known.all():
        strays = rows["film"][~known].unique()
        tell(f"{table}: left out the rows of {counted(len(strays), 'unlabelled film')}.")
    spelled = [films[fitting[0]] for fitting in places if len(fitting) == 1]
    return rows[known].assign(film=spelled).reset_index(drop=True)
