"""Choosing films by finding, kind of error, confidence and patient, in terms that fit in a URL."""

import base64
import binascii
import hashlib
import zlib
from collections.abc import Mapping
from typing import Annotated, Literal
from urllib.parse import urlencode

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from uqcxr.errors import MissingEvidenceError
from uqcxr.evidence.mistakes import CALLS, LABELS, Kind, cells_of, films_labelled
from uqcxr.evidence.source import Source, remembered
from uqcxr.findings import FINDINGS, display_name
from uqcxr.imaging.demographics import OLDEST
from uqcxr.results import CALL_WORDS
from uqcxr.uncertainty.conformal import POSITIVE
from uqcxr.uncertainty.disagreement import fit_disagreement
from uqcxr.uncertainty.stored import Floats, Mask

Order = Literal["worst", "likeliest", "doubtful"]
ORDERS: dict[Order, str] = {
    "worst": "Worst errors first",
    "likeliest": "Likeliest first",
    "doubtful": "Most uncertain first",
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
_FINDING = "|".join(FINDINGS)
_OF_PATIENTS = {"sex", "view", "age_min", "age_max", "labelled", "picked"}
_MARK = 6


class Filters(BaseModel):
    """Each field is a parameter of the Errors page's URL. Ranges include both ends."""

    model_config = ConfigDict(frozen=True)

    finding: str | None = Field(default=None, pattern=f"^({_FINDING})$")
    kind: Kind = "any"
    label: Literal["present", "absent"] | None = None
    call: Literal["negative", "uncertain", "positive"] | None = None
    labelled: str | None = Field(default=None, pattern=f"^({_FINDING}|No finding)$")
    """Another finding that the film is labelled with."""
    p_min: _Share = 0
    p_max: _Share = 1
    doubt_min: _Share = 0
    """As `doubt_ranks` gives it."""
    doubt_max: _Share = 1
    sex: Literal["F", "M"] | None = None
    age_min: _Years = 0
    age_max: _Years = OLDEST
    view: Literal["PA", "AP"] | None = None
    boxed: bool = False
    picked: str | None = None
    """Films chosen on a chart, as `pack_rows` writes them."""
    order: Order = "worst"

    def of_patients(self) -> dict[str, object]:
        """Return those that are set and that ask about the film, and not about its answers."""
        return self.model_dump(include=_OF_PATIENTS, exclude_defaults=True)

    @classmethod
    def from_query(cls, query: Mapping[str, str]) -> tuple["Filters", list[str]]:
        """Return the filters in a URL, and the names of those whose values make no sense."""
        try:
            return cls.model_validate(query), []
        except ValidationError as error:
            wrong = [str(fault["loc"][0]) for fault in error.errors()]
            return cls.model_validate({k: v for k, v in query.items() if k not in wrong}), wrong


def link(**filters: object) -> str:
    """Return the query that leads to these films."""
    return urlencode({name: value for name, value in filters.items() if value is not None})


def matching(source: Source, filters: Filters, at_hand: Mask | None = None) -> pd.DataFrame:
    """Return a row for each film that passes, with its foremost finding that does.

    The index is the film's row.
    """
    cells = _cells(source, filters) & passing_films(source, filters)[:, None]
    if at_hand is not None:
        cells &= at_hand[:, None]
    rows = np.flatnonzero(cells.any(1))
    standing = np.where(cells[rows], _standing(source, filters.order)[rows], -1)
    order = np.argsort(-standing.max(1), kind="stable")
    cell = rows[order], standing.argmax(1)[order]
    films, present = source.films.iloc[cell[0]], source.labels[cell] == 1
    outcomes = {
        "missed": source.missed[cell],
        "false_alarm": source.false_alarms[cell],
        "found": source.calls[cell] == POSITIVE,
        "present": present,
    }
    answers = {
        "film": films["film"].to_numpy(),
        "finding": np.array(FINDINGS)[cell[1]],
        "label": np.where(present, "present", "absent"),
        "call": np.array(list(CALLS))[source.calls[cell] - min(CALLS.values())],
        "probability": source.probability[cell],
        "outcome": np.select(list(outcomes.values()), list(outcomes), "absent"),
        "epistemic" if source.has_members else "total": _doubt(source)[cell],
        "doubt": doubt_ranks(source)[cell],
    }
    patients = {column: films[column].to_numpy() for column in ("sex", "age", "view", "weight")}
    return pd.DataFrame(answers | patients, index=cell[0])


def answers_on(source: Source, row: int) -> pd.DataFrame:
    """Return one film's label and answer for each finding, likeliest first, as text."""
    words = {number: CALL_WORDS[call] for call, number in CALLS.items()}
    parts, table = source.parts, {}
    for index in np.argsort(-source.probability[row]):
        cell = row, index
        if np.isnan(source.probability[cell]):
            continue
        table[display_name(FINDINGS[index])] = {
            "Label": {1: "present", 0: "absent"}.get(source.labels[cell], ""),
            "Call": words[source.calls[cell]],
            "Probability": f"{source.probability[cell]:.1%}",
            "Members": f"{parts.low[cell]:.1%} to {parts.high[cell]:.1%}",
            "Aleatoric": f"{parts.aleatoric[cell]:.3f}",
            "Epistemic": f"{parts.epistemic[cell]:.4f}",
        }
    return pd.DataFrame(table).T.iloc[:, : None if source.has_members else 3]


@remembered
def doubt_ranks(source: Source) -> Floats:
    """Return (film, finding): the share of films that are less uncertain.

    Members' disagreement grows with the probability, so it is ranked among films of like
    probability: val's where the source has a calibration, and otherwise its own.
    """
    if not source.has_members:
        return pd.DataFrame(_doubt(source)).rank(pct=True).to_numpy()
    if source.scored:
        ranks = source.scored.assessment.disagreement_rank
    else:
        usual = fit_disagreement(source.parts, source.weights)
        ranks = usual.rank(usual.excess(source.parts))
    return np.nan_to_num(ranks)


def pack_rows(source: Source, rows: ArrayLike) -> str:
    """Write films for a URL by their places, since their names may identify patients."""
    chosen = np.zeros(len(source.films), bool)
    chosen[np.asarray(rows, np.intp)] = True
    packed = base64.urlsafe_b64encode(zlib.compress(np.packbits(chosen).tobytes(), 9))
    return _fingerprint(source) + packed.decode().rstrip("=")


def unpack_rows(source: Source, token: str) -> Mask:
    count = len(source.films)
    try:
        bits = zlib.decompressobj().decompress(
            base64.urlsafe_b64decode(token[_MARK:] + "=="), count
        )
    except (binascii.Error, zlib.error, ValueError):
        bits = b""
    if token[:_MARK] != _fingerprint(source) or len(bits) != -(-count // 8):
        raise MissingEvidenceError("This link picks films from another source, or is cut short.")
    return np.unpackbits(np.frombuffer(bits, np.uint8), count=count).astype(bool)


def _cells(source: Source, filters: Filters) -> Mask:
    cells = cells_of(source, filters.kind).copy()
    if filters.finding:
        cells &= np.array(FINDINGS) == filters.finding
    if filters.label:
        cells &= source.labels == LABELS[filters.label]
    if filters.call:
        cells &= source.calls == CALLS[filters.call]
    if filters.boxed:
        cells &= _boxed(source)
    cells &= _between(source.probability, filters.p_min, filters.p_max)
    cells &= _between(doubt_ranks(source), filters.doubt_min, filters.doubt_max)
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
    if filters.labelled:
        kept &= films_labelled(source, filters.labelled)
    if filters.picked:
        kept &= unpack_rows(source, filters.picked)
    return kept


def _between(values: Floats, least: float, most: float) -> Mask:
    return (values >= least) & (values <= most)


def _boxed(source: Source) -> Mask:
    if source.scored is None:
        return np.zeros(source.labels.shape, bool)
    boxes, names = source.scored.outputs.boxes, source.films["film"]
    return np.column_stack([names.isin(boxes["film"][boxes["finding"] == f]) for f in FINDINGS])


def _doubt(source: Source) -> Floats:
    return source.parts.epistemic if source.has_members else source.parts.total


@remembered
def _standing(source: Source, order: Order) -> Floats:
    """Return (film, finding): what an order puts first is highest, and nothing is negative."""
    if order == "worst":
        return np.asarray(cells_of(source, "errors") + np.abs(source.labels - source.probability))
    return source.probability if order == "likeliest" else _doubt(source)


@remembered
def _fingerprint(source: Source) -> str:
    return hashlib.sha256("\n".join(source.films["film"]).encode()).hexdigest()[:_MARK]
