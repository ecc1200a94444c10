"""Choosing films by finding, kind of error, confidence and patient, in terms that fit in a URL."""

import base64
import hashlib
import zlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Literal, NamedTuple
from urllib.parse import urlencode

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from uqcxr.errors import MissingEvidenceError
from uqcxr.evidence.duplicates import copies
from uqcxr.evidence.mistakes import CALLS, LABELS, NO_FINDING, Kind, cells_of, films_labelled
from uqcxr.evidence.outlines import boxed
from uqcxr.evidence.similarity import distances
from uqcxr.evidence.source import Source, remembered
from uqcxr.imaging.demographics import OLDEST
from uqcxr.uncertainty.conformal import POSITIVE
from uqcxr.uncertainty.disagreement import fit_disagreement
from uqcxr.uncertainty.stored import Floats, Mask

Order = Literal["worst", "likeliest", "uncertain"]
ORDERS: dict[Order, str] = {
    "worst": "Worst errors first",
    "likeliest": "Likeliest first",
    "uncertain": "Most uncertain first",
}
OUTCOMES = {
    "absent": "absent",
    "present": "present",
    "found": "found",
    "false_alarm": "false alarm",
    "missed": "missed",
}
"""What came of a film's label and call, and its name on screen."""
_Share = Annotated[float, Field(ge=0, le=1)]
_Years = Annotated[float, Field(ge=0, le=OLDEST)]
_OF_PATIENTS = {"sex", "view", "age_min", "age_max", "labelled", "picked", "groups", "copied"}
GROUP = "group."
"""Before a column's name, the parameter that holds one of its groups."""
_PATIENT = ("sex", "age", "view", "weight")
_MOST_PICKED_BYTES = 1 << 20


class Filters(BaseModel):
    """Each field is a parameter of the Errors page's URL. Ranges include both ends."""

    model_config = ConfigDict(frozen=True)

    finding: str | None = None
    kind: Kind = "any"
    label: Literal["present", "absent"] | None = None
    call: Literal["negative", "uncertain", "positive"] | None = None
    labelled: str | None = None
    """Another finding that the film is labelled with."""
    p_min: _Share = 0
    p_max: _Share = 1
    uncertainty_min: _Share = 0
    """As `uncertainty_ranks` gives it."""
    uncertainty_max: _Share = 1
    sex: Literal["F", "M"] | None = None
    age_min: _Years = 0
    age_max: _Years = OLDEST
    view: Literal["PA", "AP"] | None = None
    groups: dict[str, str] = {}
    """For each chosen column of `Source.groupings`, one group."""
    boxed: bool = False
    picked: str | None = None
    """Films chosen on a chart, as `pack_rows` writes them."""
    copied: bool = False
    """Only films with a near-duplicate in another split."""
    order: Order = "worst"
    like: str | None = None
    """A film, as `film_token` writes it. In place of `order`, the most similar come first."""

    def parameters(self, only: set[str] | None = None) -> dict[str, object]:
        """Return those that are set, as a URL holds them."""
        chosen = self.model_dump(include=only, exclude_defaults=True)
        groups = {GROUP + column: group for column, group in chosen.pop("groups", {}).items()}
        return chosen | groups

    def of_patients(self) -> dict[str, object]:
        """Return those that are set and that ask about the film, and not about its answers."""
        return self.parameters(_OF_PATIENTS)

    @classmethod
    def from_query(cls, query: Mapping[str, str], source: Source) -> tuple["Filters", list[str]]:
        """Return the filters in a URL, and the names of those that make no sense for the source."""

        def is_known(name: str, value: str) -> bool:
            if name.startswith(GROUP):
                grouping = source.groupings.get(name.removeprefix(GROUP))
                return grouping is not None and value in grouping.categories
            choices = {"finding": source.findings, "labelled": (*source.findings, NO_FINDING)}
            return name != "groups" and value in choices.get(name, [value])

        wrong = [name for name, value in query.items() if not is_known(name, value)]
        try:
            cls.model_validate({k: v for k, v in query.items() if k not in wrong})
        except ValidationError as error:
            wrong += [str(fault["loc"][0]) for fault in error.errors()]
        kept = {name: value for name, value in query.items() if name not in wrong}
        groups = {k.removeprefix(GROUP): v for k, v in kept.items() if k.startswith(GROUP)}
        return cls.model_validate(kept | {"groups": groups}), wrong


def link(**filters: object) -> str:
    """Return the query that leads to these films."""
    return urlencode({name: value for name, value in filters.items() if value is not None})


class Cells(NamedTuple):
    """Films, each with one of its findings. It indexes any (film, finding) array."""

    rows: NDArray[np.intp]
    findings: NDArray[np.intp]

    def part(self, places: slice) -> "Cells":
        return Cells(self.rows[places], self.findings[places])


def matching(source: Source, filters: Filters) -> pd.DataFrame:
    """Return a row for each film that passes. The index is the film's row."""
    return with_uncertainty(source, passing(source, filters))


def passing(source: Source, filters: Filters, at_hand: Mask | None = None) -> Cells:
    """Return the films that pass, in order, each with its foremost finding that does."""
    cells = _cells(source, filters) & passing_films(source, filters)[:, None]
    if at_hand is not None:
        cells &= at_hand[:, None]
    rows = np.flatnonzero(cells.any(1))
    standing = np.where(cells, _standing(source, filters.order), -1)
    findings = standing.argmax(1)[rows]
    places = -standing[rows, findings]
    if filters.like:
        if (row := row_of(source, filters.like)) is None:
            raise MissingEvidenceError("This link compares with a film that is not in this source.")
        places = distances(source, row)[rows]
    order = np.argsort(places, kind="stable")
    return Cells(rows[order], findings[order])


def with_uncertainty(source: Source, cell: Cells) -> pd.DataFrame:
    """Do as `described` does, with the uncertainty, which is slow to rank on a large source."""
    table, kind = described(source, cell), "epistemic" if source.has_members else "total"
    table.insert(6, kind, _uncertainty(source)[cell])
    table.insert(7, "uncertainty", uncertainty_ranks(source)[cell])
    return table


def described(source: Source, cell: Cells) -> pd.DataFrame:
    """Return each film's name, label, answer and patient. The index is its row."""
    films, present = source.films[["film", *_PATIENT]].iloc[cell.rows], source.labels[cell] == 1
    outcomes = {
        "missed": source.missed[cell],
        "false_alarm": source.false_alarms[cell],
        "found": source.calls[cell] == POSITIVE,
        "present": present,
    }
    answers = {
        "film": films["film"].to_numpy(),
        "finding": np.array(source.findings)[cell.findings],
        "label": np.where(present, "present", "absent"),
        "call": np.array(list(CALLS))[source.calls[cell] - min(CALLS.values())],
        "probability": source.probability[cell],
        "outcome": np.select(list(outcomes.values()), list(outcomes), "absent"),
    }
    patients = {column: films[column].to_numpy() for column in _PATIENT}
    return pd.DataFrame(answers | patients, index=cell.rows)


@remembered
def uncertainty_ranks(source: Source) -> Floats:
    """Return (film, finding): the share of films that are less uncertain.

    Members' disagreement grows with the probability, so it is ranked among films of like
    probability: val's where the source has a calibration, and otherwise its own.
    """
    if not source.has_members:
        return pd.DataFrame(_uncertainty(source)).rank(pct=True).to_numpy()
    if source.scored:
        ranks = source.scored.assessment.disagreement_rank
    else:
        usual = fit_disagreement(source.parts, source.weights)
        ranks = usual.rank(usual.excess(source.parts))
    return np.nan_to_num(ranks)


def film_token(source: Source, row: int) -> str:
    """Write a film for a URL, without its name, so that it can never be read as another."""
    return f"{_fingerprint(source)}-{_numbers(source)[row]}"


def row_of(source: Source, token: str) -> int | None:
    """Return the row of the film that `film_token` wrote, if it is in this source."""
    fingerprint, _, number = token.rpartition("-")
    # Older links hold a bare row, which among a site's cases may by now be another patient's.
    is_ours = fingerprint == _fingerprint(source) or (not fingerprint and source.cases is None)
    if not (is_ours and number.isdecimal()):
        return None
    return next(iter(np.flatnonzero(_numbers(source) == int(number[:12])).tolist()), None)


def pack_rows(source: Source, rows: ArrayLike) -> str:
    """Do as `film_token` does, for many films."""
    chosen = np.zeros(_numbers(source).max() + 1, bool)
    chosen[_numbers(source)[np.asarray(rows, np.intp)]] = True
    packed = base64.urlsafe_b64encode(zlib.compress(np.packbits(chosen).tobytes(), 9))
    return _fingerprint(source) + packed.decode().rstrip("=")


def unpack_rows(source: Source, token: str) -> Mask:
    packed, inflating = token.removeprefix(_fingerprint(source)), zlib.decompressobj()
    with suppress(ValueError, zlib.error):
        bits = inflating.decompress(base64.urlsafe_b64decode(packed + "=="), _MOST_PICKED_BYTES)
        if packed != token and inflating.eof:
            chosen = np.flatnonzero(np.unpackbits(np.frombuffer(bits, np.uint8)))
            return np.isin(_numbers(source), chosen)
    raise MissingEvidenceError("This link picks films from another source, or is cut short.")


def _cells(source: Source, filters: Filters) -> Mask:
    cells = cells_of(source, filters.kind).copy()
    if filters.finding:
        cells &= np.array(source.findings) == filters.finding
    if filters.label:
        cells &= source.labels == LABELS[filters.label]
    if filters.call:
        cells &= source.calls == CALLS[filters.call]
    if filters.boxed:
        cells &= boxed(source)
    cells &= _between(source.probability, filters.p_min, filters.p_max)
    if (filters.uncertainty_min, filters.uncertainty_max) != (0, 1):
        cells &= _between(
            uncertainty_ranks(source), filters.uncertainty_min, filters.uncertainty_max
        )
    return cells


def passing_films(source: Source, filters: Filters) -> Mask:
    """Return the films that pass the filters of `Filters.of_patients`."""
    films, kept = source.films, np.ones(len(source.films), bool)
    for column in ("sex", "view"):
        if wanted := getattr(filters, column):
            kept &= (films[column] == wanted).to_numpy(bool)
    if (filters.age_min, filters.age_max) != (0, OLDEST):
        kept &= _between(
            np.floor(films["age"].to_numpy(np.float64)), filters.age_min, filters.age_max
        )
    for column, group in filters.groups.items():
        kept &= source.groupings[column] == group
    if filters.labelled:
        kept &= films_labelled(source, filters.labelled)
    if filters.copied:
        kept &= films.index.isin(copies(source).index)
    if filters.picked:
        kept &= unpack_rows(source, filters.picked)
    return kept


def _between(values: Floats, least: float, most: float) -> Mask:
    return (values >= least) & (values <= most)


def _uncertainty(source: Source) -> Floats:
    return source.parts.epistemic if source.has_members else source.parts.total


@remembered
def _standing(source: Source, order: Order) -> Floats:
    """Return (film, finding): what an order puts first is highest, and nothing is negative."""
    if order == "worst":
        return np.asarray(cells_of(source, "errors") + np.abs(source.labels - source.probability))
    return source.probability if order == "likeliest" else _uncertainty(source)


@remembered
def _numbers(source: Source) -> NDArray[np.intp]:
    """A case keeps its number as others are signed or deleted. Other sources never change."""
    return np.arange(len(source.films)) if source.cases is None else source.cases


@remembered
def _fingerprint(source: Source) -> str:
    if source.cases is not None:
        return "case"
    return hashlib.sha256("\n".join(source.films["film"].tolist()).encode()).hexdigest()[:6]
