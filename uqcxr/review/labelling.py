"""Verdicts as labels, with weights that undo the choice of which films were read."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields

import numpy as np
import pandas as pd
import sqlalchemy as sa
from numpy.typing import NDArray

from uqcxr.imaging.film import FilmDetails
from uqcxr.review import identity
from uqcxr.review.cases import Case, RecordedAction, agreed_marks, standing
from uqcxr.review.listing import LISTED
from uqcxr.review.rows import details_by_case, findings_by_bundle, histories, read_cases
from uqcxr.review.schema import cases
from uqcxr.review.store import Store
from uqcxr.uncertainty.decomposition import Decomposition

FILM_COLUMNS = ("film", "patient", "weight", "age", "sex", "view")
_BATCH = 500
# Flagged films are weighted in bands of like priority, each with this many that are signed.
_SIGNED_IN_A_BAND = 10


@dataclass(frozen=True, eq=False)
class Weighting:
    """How the signed films stand for all that were analysed."""

    weights: NDArray[np.float64]
    """(film,): how many films each stands for; 0 for one that is not signed."""
    gap: float
    """The most films that one gap in the reading can hide.

    A threshold that may miss one positive film in n needs positives that weigh n - 1 such gaps.
    """
    caveat: str | None


def weigh(queues: NDArray[np.str_], is_signed: NDArray[np.bool_]) -> Weighting:
    """Weigh films that are given in order of priority, the highest first.

    Readers take flagged films from the top, so an unread one is like those near it in priority.
    An unflagged film that a reader chose to open is no random draw, and stands for itself alone.
    """
    weights = np.zeros(len(queues))
    flagged, audit = queues == "flagged", is_signed & (queues == "audit")
    chosen = is_signed & (queues == "unflagged")
    rest = int(np.sum(np.isin(queues, ("audit", "unflagged")) & ~chosen))
    audit_weight = rest / max(int(audit.sum()), 1)
    weights[chosen], weights[audit] = 1, audit_weight

    read = is_signed[flagged]
    last_band = max(int(read.sum()) // _SIGNED_IN_A_BAND - 1, 0)
    band = np.minimum((np.cumsum(read) - read) // _SIGNED_IN_A_BAND, last_band)
    weights[flagged] = read * (np.bincount(band) / np.bincount(band, read).clip(min=1))[band]
    longest_unread = np.diff(np.flatnonzero([True, *read, True])).max() - 1
    gap = max(audit_weight, longest_unread, weights.max(initial=1))
    return Weighting(
        weights,
        float(gap),
        caveat_on(Counter(zip(queues.tolist(), is_signed.tolist(), strict=True))),
    )


def caveat_on(counts: Counter[tuple[str, bool]]) -> str | None:
    """Say what the reading so far leaves out, from the films by queue and whether signed."""
    caveats, read, unread = [], counts["flagged", True], counts["flagged", False]
    if counts["audit", False] + counts["unflagged", False] and not counts["audit", True]:
        caveats.append("No audit film is signed yet, so the unflagged films are under-represented.")
    if unread:
        caveats.append(
            f"{read:,} of {read + unread:,} flagged films are signed. The others are "
            "taken to be like the signed films nearest in priority."
        )
    return " ".join(caveats) or None


@dataclass(frozen=True, kw_only=True)
class Labelled:
    """A case with what its readers made of it."""

    case: Case
    history: list[RecordedAction]
    patient: str
    """A pseudonym, or "" where the file names no patient."""
    weight: float | None
    """None for a case that gives no labels, since it is unsigned, damaged or was not analysed."""

    @property
    def is_damaged(self) -> bool:
        return self.case.is_damaged or any(action.is_damaged for action in self.history)

    def row(self) -> dict[str, object]:
        """Return the columns that `read_labels` knows. What is missing is None, or left out."""
        details = self.case.details
        age = None if details.age_years is None else round(details.age_years, 1)
        known = (self.case.export_name, self.patient, self.weight, age, details.sex, details.view)
        labels = labels_of(standing(self.history) if self.weight else [])
        return {**labels, **dict(zip(FILM_COLUMNS, known, strict=True))}


class Labelling:
    """The worklist's verdicts and weights at one moment."""

    def __init__(self, store: Store) -> None:
        self._store = store
        by_priority = sa.select(cases.c.id, cases.c.queue, cases.c.is_signed).where(LISTED)
        with store.database.reading() as connection:
            rows = connection.execute(
                by_priority.order_by(cases.c.urgency.desc(), cases.c.id)
            ).all()
            self._histories = histories(connection)
            self.findings = findings_in_use(connection, self._histories.values())
        queues = np.array([row.queue for row in rows], np.str_)
        self.weighting = weigh(queues, np.array([row.is_signed for row in rows], np.bool_))
        weights = self.weighting.weights.tolist()
        self._weights = {row.id: weight for row, weight in zip(rows, weights, strict=True)}

    def cases(self, *, usable_only: bool) -> Iterator[Labelled]:
        """Yield cases in order of arrival.

        No transaction stays open meanwhile, since that would keep a deleted case in the file.
        """
        ids = sorted(it for it, weight in self._weights.items() if weight or not usable_only)
        for start in range(0, len(ids), _BATCH):
            with self._store.database.reading() as connection:
                batch = read_cases(connection, ids[start : start + _BATCH])
                patients = _patients(connection, batch)
            for case in batch:
                yield Labelled(
                    case=case,
                    history=self._histories[case.id],
                    patient=f"patient-{patients[case.id]:06d}" if case.patient_key else "",
                    weight=None if case.is_damaged else self._weights[case.id] or None,
                )


def findings_in_use(
    connection: sa.Connection, by_case: Iterable[Sequence[RecordedAction]]
) -> tuple[str, ...]:
    """Return the findings of every bundle that scored a case, then others that readers marked."""
    scored = (
        each.name for findings in findings_by_bundle(connection).values() for each in findings
    )
    marked = (name for history in by_case for action in history for name in action.marks)
    return tuple(name for name in dict.fromkeys((*scored, *marked)) if name not in FILM_COLUMNS)


def _patients(connection: sa.Connection, batch: Sequence[Case]) -> dict[int, int]:
    same_ids = cases.c.patient_key.in_({case.patient_key for case in batch} - {None})
    details = details_by_case(connection, same_ids)
    by_id: defaultdict[str, dict[int, FilmDetails]] = defaultdict(dict)
    for row in connection.execute(sa.select(cases.c.id, cases.c.patient_key).where(same_ids)):
        by_id[row.patient_key][row.id] = details[row.id]
    return {it: first for films in by_id.values() for it, first in identity.patients(films).items()}


def labels_of(verdicts: Sequence[RecordedAction]) -> dict[str, int]:
    """Return 1 or 0 by majority, leaving out a finding that is unmarked, unsure or tied."""
    marks = agreed_marks(verdicts).items()
    return {finding: int(mark == "present") for finding, mark in marks if mark != "unsure"}


@dataclass(frozen=True, kw_only=True, eq=False)
class SiteVerdicts:
    """The analysed cases that are signed, beside the predictions that they showed."""

    findings: tuple[str, ...]
    films: pd.DataFrame
    """As `read_labels` gives it, with `case`, `bundle` and `flagged`. It holds no identities."""
    parts: Decomposition
    """As the cases showed them, NaN for a finding that the bundle lacked."""
    members: NDArray[np.float64]
    """(member, film, finding), padded with NaN where bundles differ in size."""
    calls: NDArray[np.str_]
    """(film, finding), "" for a finding that the bundle lacked."""
    caveat: str | None


def site_verdicts(store: Store) -> SiteVerdicts:
    """Return the site's verdicts as evidence on the model."""
    rows, parts, calls, members = [], [], [], []
    names = [field.name for field in fields(Decomposition)]
    labelling = Labelling(store)
    findings = labelling.findings
    for each in filter(lambda it: it.weight, labelling.cases(usable_only=True)):
        case, found = each.case, list(map(each.case.analysis.findings.get, findings))
        origin = {"case": case.id, "bundle": case.analysis.bundle}
        rows.append(each.row() | origin | {"flagged": case.queue == "flagged"})
        parts.append([[getattr(result, name, np.nan) for name in names] for result in found])
        calls.append([result.call if result else "" for result in found])
        members.append([result.members if result else () for result in found])
    most = max((len(values) for film in members for values in film), default=1)
    padded = [values + (np.nan,) * (most - len(values)) for film in members for values in film]
    films = pd.DataFrame(rows, columns=[*FILM_COLUMNS, *findings, "case", "bundle", "flagged"])
    films = films.astype(dict.fromkeys(("weight", "age", *findings), float))
    films = films.fillna({"sex": "", "view": ""}).assign(split="")
    films["patient"] = films["patient"].where(films["patient"] != "", films["film"])
    shape = (len(films), len(findings))
    return SiteVerdicts(
        findings=findings,
        films=films,
        parts=Decomposition(*np.array(parts).reshape(*shape, len(names)).transpose(2, 0, 1)),
        members=np.array(padded, np.float64).reshape(*shape, most).transpose(2, 0, 1),
        calls=np.array(calls, np.str_).reshape(shape),
        caveat=labelling.weighting.caveat,
    )
