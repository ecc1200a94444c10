"""What a source holds on one film."""

import numpy as np
import pandas as pd

from uqcxr.evidence.mistakes import CALLS, NO_FINDING
from uqcxr.evidence.source import Source
from uqcxr.findings import display_name
from uqcxr.results import CALL_WORDS, Analysis, percent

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
    """Put the source's answers in place of those from analysing another copy of its film."""
    stored = source.need_scored().assessment
    findings = stored.findings(row)
    for name, result in findings.items():
        if result and (fresh := analysis.findings.get(name)):
            regions = () if fresh.regions and result.call == "negative" else fresh.regions
            findings[name] = result.model_copy(update={"peak": fresh.peak, "regions": regions})
    answers = {
        "findings": findings,
        "reasons": stored.reasons(row),
        "tier": str(stored.tiers[row]),
        "abnormal": None if stored.abnormal is None else float(stored.abnormal[row]),
    }
    return analysis.model_copy(update=answers)
