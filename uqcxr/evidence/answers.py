"""The paper's three open questions, each answered in a sentence from its table of metrics."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pandas as pd

from uqcxr.errors import MissingEvidenceError
from uqcxr.evidence import uncertainty
from uqcxr.evidence.metric_tables import pick, rows_of, written
from uqcxr.evidence.source import Source

_WEAK = 0.2


def all_answers(source: Source) -> list[str]:
    """Answer each question that this source can."""
    questions: list[Callable[[], str]] = [
        lambda: on_other_films(uncertainty.epistemic_elsewhere(source)),
        lambda: with_heatmaps(uncertainty.heatmap_correlation(source)),
        lambda: with_radiologists(source.aggregate("disputes")),
    ]
    sentences = []
    for answer in questions:
        with suppress(MissingEvidenceError):
            sentences.append(answer())
    return sentences


def direction(row: "pd.Series[Any]", null: float = 0) -> int:
    """Return 1 or -1 if the whole interval lies above or below the null, and otherwise 0."""
    return int(row["low"] > null) - int(row["high"] < null)


def on_other_films(table: pd.DataFrame) -> str:
    ratios = rows_of(table, "ratio")
    if ratios.empty:
        return "There are no other films to set beside the test films."
    groups: dict[int, list[str]] = {1: [], 0: [], -1: []}
    for _, row in ratios.iterrows():
        groups[direction(row, 1)].append(f"{row['name']} {written(row, '.1f')}")
    words = {1: "higher", 0: "not clearly different", -1: "lower"}
    clauses = [f"{words[key]} on {', '.join(sets)}" for key, sets in groups.items() if sets]
    rising = [
        row["name"] for _, row in rows_of(table, "rank_rise").iterrows() if direction(row) > 0
    ]
    return (
        f"As a multiple of the test films', epistemic uncertainty is {'; '.join(clauses)}; at like "
        f"probability it is higher on {', '.join(rising) or 'none of them'}."
    )


def with_heatmaps(table: pd.DataFrame) -> str:
    plain, partial = pick(table, "correlation"), pick(table, "partial_correlation")
    if pd.isna(partial["value"]):
        return "These films are too few to say whether uncertainty follows the heatmaps."
    how = "only weakly with" if abs(partial["value"]) < _WEAK else "with"
    verdicts = {1: f"rises {how}", 0: "does not clearly follow", -1: f"falls {how}"}
    verdict = verdicts[direction(partial)]
    return (
        f"At a given probability, epistemic uncertainty {verdict} the heatmaps' disagreement: "
        f"rank correlation {written(partial)}, and {written(plain)} if probability is left free."
    )


def with_radiologists(table: pd.DataFrame) -> str:
    partial = pick(table, "partial_correlation")
    verdict = {
        1: f"adds {'a little' if partial['value'] < _WEAK else 'more'}",
        0: "adds nothing clear",
        -1: "points the wrong way",
    }[direction(partial)]
    return (
        f"For telling where radiologists split, aleatoric uncertainty has AUROC "
        f"{written(pick(table, 'auroc_aleatoric'))} and the probability "
        f"{pick(table, 'auroc_probability')['value']:.3f}; beyond the probability it {verdict}: "
        f"partial correlation {written(partial)}."
    )
