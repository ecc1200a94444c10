"""What a source holds on one film."""

from dataclasses import fields

import numpy as np
import pandas as pd

from uqcxr.evidence.filters import uncertainty_ranks
from uqcxr.evidence.mistakes import CALLS, NO_FINDING
from uqcxr.evidence.source import Source
from uqcxr.findings import display_name
from uqcxr.presentation.wording import percent
from uqcxr.results import CALL_WORDS, Analysis
from uqcxr.uncertainty.decomposition import Decomposition

_CALL_OF = {number: call for call, number in CALLS.items()}


def labels_on(source: Source, row: int) -> str:
    """Return the findings that a film is labelled with, and those that its labels leave open."""
    labels = source.stated_labels.iloc[row].rename(display_name)
    present, unsure = (", ".join(labels.index[each]) for each in (labels == 1, labels.isna()))
    return "; ".join(filter(None, (present, unsure and f"unsure or blank: {unsure}"))) or NO_FINDING


def answers_on(source: Source, row: int) -> pd.DataFrame:
    """Return one film's label and answer for each finding, likeliest first, as text."""
    parts, table = source.parts, {}
    for index in np.argsort(-source.probability[row]):
        cell = row, index
        if np.isnan(source.probability[cell]):
            continue
        table[display_name(source.findings[index])] = {
            "Label": {1: "present", 0: "absent"}.get(source.labels[cell], ""),
            "Call": CALL_WORDS[_CALL_OF[source.calls[cell]]],
            "Probability": percent(source.probability[cell]),
            "Members": f"{percent(parts.low[cell])} to {percent(parts.high[cell])}",
            "Aleatoric": f"{parts.aleatoric[cell]:.3f}",
            "Epistemic": f"{parts.epistemic[cell]:.4f}",
        }
    return pd.DataFrame(table).T.iloc[:, : None if source.has_members else 3]


def with_stored_answers(analysis: Analysis, source: Source, row: int) -> Analysis:
    """Put the source's numbers in place of those from analysing another copy of its film."""
    findings = dict(analysis.findings)
    for index, name in enumerate(source.findings):
        if result := findings.get(name):
            members, cell = source.members[:, row, index], (row, index)
            stored = {
                f.name: float(getattr(source.parts, f.name)[cell]) for f in fields(Decomposition)
            }
            findings[name] = result.model_copy(
                update=stored
                | {
                    "members": tuple(members[~np.isnan(members)].tolist()),
                    "call": _CALL_OF[source.calls[cell]],
                }
                | {"disagreement_rank": float(uncertainty_ranks(source)[cell])}
            )
    return analysis.model_copy(update={"findings": findings})
