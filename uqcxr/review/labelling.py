"""Verdicts as labels, with weights that undo the selection by flag."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import sqlalchemy as sa
from numpy.typing import NDArray

from uqcxr.findings import FINDINGS
from uqcxr.review.cases import Case, Queue, Verdict, standing
from uqcxr.review.schema import cases
from uqcxr.review.store import Store, histories, read_cases

LABEL_COLUMNS = ("film", "patient", "weight", "age", "sex", "view", *FINDINGS)
_BATCH = 500


@dataclass(frozen=True)
class Weighting:
    """How many analysed films each labelled one stands for, by the queue that it came from."""

    weights: dict[Queue, float]
    caveat: str | None


@dataclass(frozen=True, kw_only=True)
class Labelled:
    """A case with what its readers made of it."""

    case: Case
    history: list[Verdict]
    patient: str
    """A pseudonym, or "" where the file names no patient."""
    weight: float | None
    """None for a case that gives no labels, since it is unsigned or was not analysed."""

    def row(self) -> dict[str, object]:
        """Return the columns that `read_labels` knows. What is missing is None."""
        details = self.case.details
        labels = labels_of(standing(self.history) if self.weight else [])
        age = None if details.age_years is None else round(details.age_years, 1)
        known = (self.case.export_name, self.patient, self.weight, age, details.sex, details.view)
        return dict(zip(LABEL_COLUMNS, (*known, *labels), strict=True))


@dataclass(frozen=True, kw_only=True, eq=False)
class SiteVerdicts:
    """The analysed cases that are signed, beside the predictions that they showed."""

    films: pd.DataFrame
    """As `read_labels` gives it, with `case`, `bundle` and `flagged`. It holds no identities."""
    probabilities: NDArray[np.float64]
    """(film, finding), NaN for a finding that the bundle lacked."""
    members: NDArray[np.float64]
    """(member, film, finding), padded with NaN where bundles differ in size."""
    calls: NDArray[np.str_]
    """(film, finding), "" for a finding that the bundle lacked."""
    caveat: str | None


def labels_of(signed: Sequence[Verdict]) -> list[int | None]:
    """Return 1, 0, or None for a finding that is unmarked, unsure, or evenly disputed."""
    labels: list[int | None] = []
    for finding in FINDINGS:
        marks = [verdict.marks.get(finding) for verdict in signed]
        lead = marks.count("present") - marks.count("absent")
        labels.append(int(lead > 0) if lead else None)
    return labels


def weigh(total: Counter[Queue], signed: Counter[Queue]) -> Weighting:
    """Scale each queue's signed films up to the films that they were drawn from.

    An unflagged film that a reader chose to open is no random draw, and stands for itself alone.
    """
    unseen = total["audit"] + total["unflagged"] - signed["unflagged"]
    weights: dict[Queue, float] = {
        "flagged": total["flagged"] / max(signed["flagged"], 1),
        "audit": unseen / max(signed["audit"], 1),
        "unflagged": 1.0,
    }
    caveats = []
    if unseen and not signed["audit"]:
        caveats.append("No audit film is signed yet, so the unflagged films are under-represented.")
    if signed["flagged"] < total["flagged"]:
        caveats.append(
            f"{signed['flagged']:,} of {total['flagged']:,} flagged films are signed; those read "
            "first tend to be the most ill."
        )
    return Weighting(weights, " ".join(caveats) or None)


def weighting(connection: sa.Connection) -> Weighting:
    total: Counter[Queue] = Counter()
    signed: Counter[Queue] = Counter()
    groups = (cases.c.queue, cases.c.is_signed)
    for queue, is_signed, count in connection.execute(
        sa.select(*groups, sa.func.count()).group_by(*groups)
    ):
        total[queue] += count
        signed[queue] += count * is_signed
    return weigh(total, signed)


def labelled_cases(connection: sa.Connection, *, usable_only: bool) -> Iterator[Labelled]:
    """Yield cases in order of arrival, a batch in memory at a time."""
    weights, history = weighting(connection).weights, histories(connection)
    first_cases = sa.select(cases.c.patient_key, sa.func.min(cases.c.id))
    firsts = dict(connection.execute(first_cases.group_by(cases.c.patient_key)).all())
    usable = cases.c.is_signed & cases.c.queue.in_(weights)
    wanted = sa.select(cases.c.id).where(usable if usable_only else cases.c.queue != "joined")
    ids = connection.scalars(wanted.order_by(cases.c.id)).all()
    for start in range(0, len(ids), _BATCH):
        for case in read_cases(connection, ids[start : start + _BATCH]):
            yield Labelled(
                case=case,
                history=history[case.id],
                patient=f"patient-{firsts[case.patient_key]:06d}" if case.patient_key else "",
                weight=weights.get(case.queue) if case.is_signed else None,
            )


def site_verdicts(store: Store) -> SiteVerdicts:
    """Return the site's verdicts as evidence on the model."""
    rows, probabilities, calls, members = [], [], [], []
    with store.database.reading() as connection:
        caveat = weighting(connection).caveat
        for each in labelled_cases(connection, usable_only=True):
            case, found = each.case, [each.case.analysis.findings[name] for name in FINDINGS]
            origin = {"case": case.id, "bundle": case.analysis.bundle}
            rows.append(each.row() | origin | {"flagged": case.queue == "flagged"})
            probabilities.append([result.probability if result else np.nan for result in found])
            calls.append([result.call if result else "" for result in found])
            members.append([result.members if result else () for result in found])
    most = max((len(values) for film in members for values in film), default=1)
    padded = [values + (np.nan,) * (most - len(values)) for film in members for values in film]
    films = pd.DataFrame(rows, columns=[*LABEL_COLUMNS, "case", "bundle", "flagged"])
    films = films.astype(dict.fromkeys(("weight", "age", *FINDINGS), float))
    films = films.fillna({"sex": "", "view": ""}).assign(split="")
    films["patient"] = films["patient"].where(films["patient"] != "", films["film"])
    shape = (len(films), len(FINDINGS))
    return SiteVerdicts(
        films=films,
        probabilities=np.array(probabilities, np.float64).reshape(shape),
        members=np.array(padded, np.float64).reshape(*shape, most).transpose(2, 0, 1),
        calls=np.array(calls, np.str_).reshape(shape),
        caveat=caveat,
    )
