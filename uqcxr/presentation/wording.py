"""An analysis in plain words, and the order of its findings."""

import math

from uqcxr.results import CALL_WORDS, Analysis, FindingResult, percent, stated_age

_UNUSUAL_RANK = 0.9


def ranked_findings(analysis: Analysis) -> list[tuple[str, FindingResult]]:
    """Return what was scored: by call, then those that a flag names, then by probability."""
    calls = list(reversed(CALL_WORDS))
    named = [flag.finding for flag in analysis.reasons]

    def rank(item: tuple[str, FindingResult]) -> tuple[int, int, float]:
        name, result = item
        return calls.index(result.call), [*named, name].index(name), -result.probability

    return sorted(((name, it) for name, it in analysis.findings.items() if it), key=rank)


def sentence_case(text: str) -> str:
    return text[:1].upper() + text[1:]


def track_record(result: FindingResult, patients: int | None = None) -> str:
    """Say how often this call, for this finding, was right, and on how many patients that rests."""
    if result.present_share is None:
        return "Too few validation films had this call to say how often it is right."
    basis = f" ({patients} patients)" if patients else ""
    if result.call == "uncertain":
        return f"In validation, {_in_100(result.present_share)} with this call had it{basis}."
    right = result.present_share if result.call == "positive" else 1 - result.present_share
    return f"In validation, {_in_100(right)} such calls were right{basis}."


def thresholds(result: FindingResult) -> str:
    limits = {"Unlikely below": result.negative_below, "Suspected above": result.positive_above}
    return " ".join(f"{words} {percent(at)}." for words, at in limits.items() if at is not None)


def targets(miss_rate: float, false_alarm_rate: float) -> str:
    return (
        f"Target rates: miss {miss_rate * 100:g}% of true findings, "
        f"suspect {false_alarm_rate * 100:g}% of absent ones."
    )


def spread(result: FindingResult) -> str | None:
    if len(result.members) == 1:
        return None
    return (
        f"The {len(result.members)} members give {percent(result.low)} to {percent(result.high)}."
    )


def aleatoric(result: FindingResult) -> str:
    share = result.aleatoric / math.log(2)
    degree = "hard to call" if share > 0.7 else "in some doubt" if share > 0.3 else "fairly clear"
    return f"Doubt that more training would not remove. Films like this are {degree}."


def epistemic(result: FindingResult) -> str:
    if len(result.members) == 1:
        return "Doubt from the model's own ignorance. One member alone cannot measure it."
    meaning, rank = "Doubt because the members disagree.", result.disagreement_rank
    if rank is None:
        return meaning
    if rank >= _UNUSUAL_RANK:
        return f"{meaning} Unusual here: more than on {min(rank, 0.99):.0%} of similar films."
    return f"{meaning} Here it is {'less than' if rank < 0.25 else 'about as'} usual."


def estimated_age(analysis: Analysis) -> str | None:
    if (estimate := analysis.age) is None:
        return None
    interval = f"95% interval {estimate.low:.0f} to {estimate.high:.0f}"
    words = f"Looks {estimate.mean:.0f} years old ({interval})"
    stated = analysis.film.details.age_years if analysis.film else None
    words += "" if estimate.reliable else ", a weak estimate"
    return words + ("." if stated is None else f"; stated {stated_age(stated)}.")


def figures(analysis: Analysis) -> list[str]:
    """Return the figures of the whole film, as sentences."""
    sentences = [estimated_age(analysis)]
    if analysis.abnormal is not None:
        sentences.append(f"Any abnormality: {percent(analysis.abnormal)}.")
    if analysis.reasons:
        sentences.append(f"Priority {analysis.priority:.2f}.")
    return [sentence for sentence in sentences if sentence]


def limits(analysis: Analysis) -> list[str]:
    """Say what the bundle that answered cannot show."""
    counts = [len(result.members) for result in analysis.findings.values() if result]
    outlined = any(it and it.regions is not None for it in analysis.findings.values())
    lacking = {
        "One member: no spread, epistemic uncertainty or disagreement map.": set(counts) == {1},
        "This model does not estimate age.": bool(counts) and analysis.age is None,
        "This model draws no outlines.": bool(counts) and not outlined,
        "This case was stored before films had tiers.": bool(counts) and analysis.tier is None,
    }
    return [sentence for sentence, applies in lacking.items() if applies]


def _in_100(share: float) -> str:
    if share < 0.01:
        return "under 1 in 100"
    return "over 99 in 100" if share > 0.99 else f"{share * 100:.0f} in 100"
