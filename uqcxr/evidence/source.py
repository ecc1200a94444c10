"""One model's answers on one set of labelled films: what every table is computed from."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from uqcxr.bundle.fitted import Assessment, Fitted
from uqcxr.bundle.outputs import Outputs
from uqcxr.datasets.labels import extra_columns, finding_columns
from uqcxr.datasets.tables.notices import counted
from uqcxr.errors import MissingEvidenceError
from uqcxr.evaluation.bootstrap import Resamples, affordable_samples
from uqcxr.evaluation.metrics import decide
from uqcxr.evaluation.subgroups import Grouping, clusters, groupings
from uqcxr.evaluation.thresholds import cross_fitted_answers, f1_thresholds
from uqcxr.evidence.metric_tables import ALL
from uqcxr.uncertainty.conformal import NEGATIVE, POSITIVE
from uqcxr.uncertainty.decomposition import Decomposition, decompose
from uqcxr.uncertainty.sample import effective_size
from uqcxr.uncertainty.stored import Floats, Mask

NONE_STORED = (
    "`uqcxr aggregate --data FOLDER` computes them, from films and tables that the bundle may not "
    "hold."
)
CLUSTER = "cluster of features"
_PAGE_BUDGET = 4_500_000
_FEW_PATIENTS, _FEW_POSITIVES = 30, 5
_P = ParamSpec("_P")
_T = TypeVar("_T")


@dataclass(frozen=True, eq=False)
class Scored:
    """A bundle's own outputs, and what its calibration makes of them."""

    outputs: Outputs
    fitted: Fitted

    @cached_property
    def assessment(self) -> Assessment:
        return self.fitted.assess_outputs(self.outputs)


@dataclass(frozen=True, kw_only=True, eq=False)
class Source:
    """Arrays follow the rows of `films`. What has a default may be lacking."""

    title: str
    findings: tuple[str, ...]
    """The model's. Each is a column of `films`, which may have labels for others too."""
    films: pd.DataFrame
    """As `read_labels` gives it."""
    members: Floats
    """(member, film, finding): probabilities. A model without members counts as one."""
    member_names: tuple[str, ...] = ()
    stated_parts: Decomposition | None = None
    """Where the model's answer is not its members' plain mean."""
    stated_calls: NDArray[np.int8] | None = None
    """(film, finding), where the model makes the three calls."""
    stated_thresholds: Floats | None = None
    """(finding,): for yes-or-no metrics, chosen without these films."""
    scored: Scored | None = None
    val: "Source | None" = None
    """The same members on the films that thresholds are chosen on."""
    aggregates: Mapping[str, pd.DataFrame] | str = "They belong to the bundle's own test films."
    """Tables from films that the bundle does not hold, or the reason why there are none."""
    training: Mapping[str, Any] = field(default_factory=dict)
    """What the bundle's manifest says of its training."""
    external: tuple["Source", ...] = ()
    """The same model on other hospitals' films."""
    notes: tuple[str, ...] = ()
    """How the tables were read, such as which rows were left out. They may name films."""
    cautions: tuple[str, ...] = ()
    """Why the metrics may mislead."""
    film_folder: Path | None = None
    unscored: pd.DataFrame | None = None
    """The labels' other rows, such as the train split's."""
    duplicates: pd.DataFrame | None = None
    """As `find_duplicates` gives them, if they were sought."""
    cases: NDArray[np.intp] | None = None
    """(film,): the numbers of this site's cases."""
    samples: int | None = None
    """Bootstrap resamples; by default as many as a page can afford."""
    seed: int = 0
    _memory: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def from_scored(cls, scored: Scored, **details: Any) -> "Source":
        return cls(
            findings=scored.outputs.findings,
            films=scored.outputs.films,
            stated_parts=scored.assessment,
            members=scored.assessment.members,
            stated_calls=scored.assessment.calls,
            scored=scored,
            **details,
        )

    @property
    def names(self) -> tuple[str, ...]:
        """The rows of a table by finding."""
        return (*self.findings, ALL)

    @cached_property
    def parts(self) -> Decomposition:
        return self.stated_parts or decompose(self.members)

    @cached_property
    def probability(self) -> Floats:
        return self.members[0] if len(self.members) == 1 else self.parts.probability

    @cached_property
    def labels(self) -> Floats:
        """(film, finding): 1, 0, or NaN where the label or the probability is missing."""
        labels = self.films[list(self.findings)].to_numpy(np.float64)
        return np.where(np.isnan(self.probability), np.nan, labels)

    @cached_property
    def stated_labels(self) -> pd.DataFrame:
        """Every finding that any film has a label for, whether the model learned it or not."""
        return self.films[list(finding_columns(self.films))].dropna(axis=1, how="all")

    @cached_property
    def healthy(self) -> Mask:
        """(film,): every finding is labelled absent. One that is unsure is not."""
        return self.stated_labels.eq(0).all(axis=1).to_numpy(bool)

    @cached_property
    def groupings(self) -> dict[str, Grouping]:
        """The films' groups by sex, age, view, each extra column, and the members' features."""
        columns = groupings(self.films, extra_columns(self.films))
        if self.features is not None:
            columns[CLUSTER] = clusters(self.features)
        return columns

    @property
    def features(self) -> NDArray[np.float32] | None:
        return self.scored.outputs.features if self.scored else None

    @cached_property
    def patients(self) -> NDArray[np.intp]:
        return pd.factorize(self.films["patient"])[0]

    @cached_property
    def weights(self) -> Floats:
        return self.films["weight"].to_numpy(np.float64)

    @cached_property
    def resamples(self) -> Resamples:
        return Resamples(self.patients, self.weights, self.samples or self.page_samples, self.seed)

    @property
    def page_samples(self) -> int:
        return affordable_samples(len(self.films), _PAGE_BUDGET)

    @cached_property
    def thresholds(self) -> Floats:
        if self.stated_thresholds is not None:
            return self.stated_thresholds
        return f1_thresholds(self.labels, self.probability, self.weights)

    @property
    def has_one_threshold(self) -> bool:
        return self.stated_thresholds is not None and bool(np.ptp(self.stated_thresholds) == 0)

    @cached_property
    def answers(self) -> Floats:
        """(film, finding): yes or no, at thresholds that were not fitted to the film's patient."""
        if self.stated_thresholds is not None:
            return decide(self.probability, self.stated_thresholds)
        return cross_fitted_answers(self.labels, self.probability, self.weights, self.patients)

    @cached_property
    def calls(self) -> NDArray[np.int8]:
        """(film, finding): the model's own calls, or else its yes-or-no answers."""
        if self.stated_calls is not None:
            return self.stated_calls
        return np.where(self.answers == 1, POSITIVE, NEGATIVE).astype(np.int8)

    @cached_property
    def missed(self) -> Mask:
        return np.asarray((self.labels == 1) & (self.calls == NEGATIVE))

    @cached_property
    def false_alarms(self) -> Mask:
        return np.asarray((self.labels == 0) & (self.calls == POSITIVE))

    @cached_property
    def estimable(self) -> tuple[str, ...]:
        """The findings that some films have and some lack."""
        both = (self.labels == 1).any(0) & (self.labels == 0).any(0)
        return tuple(finding for finding, kept in zip(self.findings, both, strict=True) if kept)

    @property
    def has_members(self) -> bool:
        return len(self.members) > 1

    @cached_property
    def sample(self) -> str:
        """The sample size, in words."""
        size = (
            f"{counted(len(self.films), 'film')} of {counted(self.resamples.patients, 'patient')}"
        )
        if np.ptp(self.weights) == 0:
            return size
        return f"{size}, weighted (effective size {effective_size(self.weights):,.0f})"

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        """The cautions, and one more where resampling is too thin to show its own error."""
        if (count := self.resamples.patients) >= _FEW_PATIENTS:
            return self.cautions
        thin = (
            f"With only {counted(count, 'patient')}, trust neither the metrics nor their intervals."
        )
        return (*self.cautions, thin)

    @cached_property
    def scarce(self) -> tuple[str, ...]:
        """The findings that so few patients have that resampling them understates the error."""
        patients = (len(np.unique(self.patients[rows])) for rows in (self.labels == 1).T)
        counts = zip(self.findings, patients, strict=True)
        return tuple(finding for finding, count in counts if 0 < count < _FEW_POSITIVES)

    def take(self, rows: NDArray[np.intp]) -> "Source":
        """Keep these films' probabilities and calls, in this order."""
        parts = self.stated_parts and Decomposition(
            *(getattr(self.stated_parts, part.name)[rows] for part in fields(Decomposition))
        )
        return Source(
            title=self.title,
            findings=self.findings,
            films=self.films.iloc[rows].reset_index(drop=True),
            members=self.members[:, rows],
            stated_parts=parts,
            stated_calls=None if self.stated_calls is None else self.stated_calls[rows],
            stated_thresholds=self.stated_thresholds,
            samples=self.samples,
        )

    def columns_of(self, finding: str | None) -> slice:
        """Select one finding's column, keeping the axis, or all of them."""
        index = self.findings.index(finding) if finding else None
        return slice(None) if index is None else slice(index, index + 1)

    def unweighted(self) -> "Source":
        return replace(self, films=self.films.assign(weight=1.0))

    def need_members(self) -> None:
        if not self.has_members:
            raise MissingEvidenceError(
                "This source has one probability a film and finding, so it has no members to "
                "compare. Predictions need a `member` column for that."
            )

    def need_scored(self) -> Scored:
        if self.scored is None:
            raise MissingEvidenceError(
                "This needs a bundle's raw outputs, and this source holds only probabilities. "
                "`uqcxr evaluate --data FOLDER --save NAME` scores labelled films with the bundle."
            )
        return self.scored

    def need_maps(self) -> Outputs:
        outputs = self.need_scored().outputs
        if np.isnan(outputs.peaks).all():
            raise MissingEvidenceError("This model gives no heatmaps.")
        return outputs

    def need_estimable(self, finding: str | None = None) -> None:
        if not self.estimable or (finding and finding not in self.estimable):
            raise MissingEvidenceError(
                "Not estimable: that needs films with the finding and films without it."
            )

    def aggregate(self, name: str) -> pd.DataFrame:
        if isinstance(self.aggregates, str):
            raise MissingEvidenceError(f"No such metrics for this source. {self.aggregates}")
        if name not in self.aggregates:
            raise MissingEvidenceError(f"The bundle holds no such metrics. {NONE_STORED}")
        return self.aggregates[name]


def remembered(
    compute: Callable[Concatenate[Source, _P], _T],
) -> Callable[Concatenate[Source, _P], _T]:
    """Keep a function's result for as long as its source lives. Callers must not change it."""

    @wraps(compute)
    def recall(source: Source, /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        key = recall, args, tuple(kwargs.items())
        if key not in source._memory:
            source._memory[key] = compute(source, *args, **kwargs)
        return cast("_T", source._memory[key])

    return recall


def remember(
    source: Source, function: Callable[..., _T], args: tuple[Hashable, ...], result: _T
) -> None:
    """Give a `remembered` function a result that was computed earlier."""
    source._memory[function, args, ()] = result
