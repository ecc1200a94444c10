"""A film's one answer in words: its tier, and the findings and other reasons behind it."""

from typing import Literal

from uqcxr.findings import display_name, match_finding
from uqcxr.presentation.wording import ranked_findings, sentence_case
from uqcxr.results import Analysis, FindingResult, Region, Tier

Side = Literal["right", "left", "both"]
"""The patient's."""

TIER_WORDS: dict[Tier, str] = {
    "critical": "Critical",
    "actionable": "Actionable",
    "doubtful": "Doubtful",
    "routine": "Routine",
    "clear": "Probably clear",
}
_WITHOUT_SIDES = ("Cardiomegaly", "Hernia")
_PLURALS = {"mass": "masses", "nodule": "nodules"}


def tier_in_words(analysis: Analysis) -> str:
    """A case that was stored before tiers existed says only whether it was flagged."""
    if analysis.tier:
        return TIER_WORDS[analysis.tier]
    return "Flagged" if analysis.reasons else "Not flagged"


def without_suspicion(analysis: Analysis) -> str | None:
    """Say so if no finding is suspected. The product never says "normal"."""
    if any(result and result.call == "positive" for result in analysis.findings.values()):
        return None
    return "No finding is suspected." + " That rules nothing out." * (not analysis.reasons)


def named_findings(analysis: Analysis) -> dict[str, str]:
    """Return the suspected findings, then the possible urgent ones, in a few words each."""
    flagged = {flag.finding for flag in analysis.reasons if flag.kind == "urgent"}
    return {
        name: with_side(name, outlined_side(name, result))
        if result.call == "positive"
        else f"possible {with_side(name, None)}"
        for name, result in ranked_findings(analysis)
        if result.call == "positive" or name in flagged
    }


def other_reasons(analysis: Analysis) -> list[str]:
    """Return the reasons for a flag that say more than `named_findings` does."""
    others = (flag for flag in analysis.reasons if flag.kind not in ("urgent", "suspected"))
    return [sentence_case(flag.text) for flag in others]


def has_sides(finding: str) -> bool:
    return match_finding(finding) not in _WITHOUT_SIDES


def outlined_side(finding: str, result: FindingResult) -> Side | None:
    """Return the side that the model's outlines lie on, unless one of them leaves it in doubt."""
    sides = {region.side for region in result.regions or ()}
    if not (sides and has_sides(finding)):
        return None
    if {"right", "left"} <= sides:
        return "both"
    return None if None in sides else sides.pop()


def with_side(finding: str, side: Side | None) -> str:
    """Return words for the middle of a sentence, such as "bilateral effusion"."""
    name = display_name(finding, in_sentence=True)
    if side == "both":
        return f"bilateral {_PLURALS.get(name, name)}"
    return f"{side} {name}" if side else name


def place(finding: str, region: Region) -> str:
    """Return as much of "right upper zone" as is known, which may be nothing."""
    parts = (region.side, region.zone and f"{region.zone} zone") if has_sides(finding) else ()
    return " ".join(part for part in parts if part)
