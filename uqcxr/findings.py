"""What a finding is. A bundle carries its own list; NIH's 14 are the list of the shipped one."""

import unicodedata
from collections.abc import Iterable
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field


class Code(NamedTuple):
    """A coded concept, as DICOM writes one."""

    value: str
    scheme: str
    meaning: str


class Finding(BaseModel):
    """Something that a film can show."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str = Field(min_length=1)
    spellings: tuple[str, ...] = ()
    """Other names for it in tables. Case, spacing and punctuation never matter."""
    code: Code | None = None
    tier: Literal["critical", "actionable"] = "actionable"
    """A film's tier when this is suspected. The critical findings are the urgent ones."""
    urgency: float = Field(default=1.0, gt=0, le=1)
    """If critical but only possible, its probability times this is its claim on the budget."""


def _snomed(name: str, code: str, meaning: str, **rest: object) -> Finding:
    return Finding.model_validate({"name": name, "code": (code, "SCT", meaning), **rest})


NIH_FINDINGS = (
    _snomed("Atelectasis", "46621007", "Atelectasis"),
    _snomed("Cardiomegaly", "8186001", "Cardiomegaly"),
    _snomed("Effusion", "60046008", "Pleural effusion", spellings=["Pleural effusion"]),
    _snomed("Infiltration", "409609008", "Radiologic infiltrate of lung", spellings=["Infiltrate"]),
    _snomed("Mass", "309529002", "Lung mass"),
    _snomed("Nodule", "786838002", "Nodule of lung"),
    _snomed("Pneumonia", "233604007", "Pneumonia"),
    _snomed("Pneumothorax", "36118008", "Pneumothorax", tier="critical"),
    _snomed("Consolidation", "95436008", "Lung consolidation", tier="critical", urgency=0.3),
    _snomed(
        "Edema", "19242006", "Pulmonary edema", spellings=["Oedema"], tier="critical", urgency=0.4
    ),
    _snomed("Emphysema", "87433001", "Pulmonary emphysema"),
    _snomed("Fibrosis", "51615001", "Fibrosis of lung"),
    Finding(name="Pleural_Thickening"),
    _snomed("Hernia", "39839004", "Diaphragmatic hernia"),
)
NIH_NAMES = tuple(finding.name for finding in NIH_FINDINGS)


def spelling_key(name: str) -> str:
    """Reduce a name to what survives differences of case, spacing and punctuation."""
    return "".join(
        character
        for character in unicodedata.normalize("NFKC", name).casefold()
        if character.isalnum()
    )


def match_finding(name: str, among: Iterable[Finding] = NIH_FINDINGS) -> str | None:
    """Return the name of the finding that `name` means, however it is spelled, or None."""
    key = spelling_key(name)
    matches = (each for each in among if key in map(spelling_key, (each.name, *each.spellings)))
    return next((each.name for each in matches), None)


def finding_named(name: str) -> Finding:
    """Return NIH's finding of that name or spelling, or else a new one that keeps the name."""
    known = match_finding(name)
    return NIH_FINDINGS[NIH_NAMES.index(known)] if known else Finding(name=name)


def display_name(finding: str, *, in_sentence: bool = False) -> str:
    """Return a finding as a reader would write it."""
    # An abbreviation, as in "ET tube", keeps its capitals.
    words = " ".join(w if w.isupper() else w.lower() for w in finding.replace("_", " ").split(" "))
    return words if in_sentence else words[:1].upper() + words[1:]
