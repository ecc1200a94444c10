"""NIH's 14 findings, in the order of every array in this package."""

FINDINGS = (
    "Atelectasis",
    "Cardiomegaly",
    "Effusion",
    "Infiltration",
    "Mass",
    "Nodule",
    "Pneumonia",
    "Pneumothorax",
    "Consolidation",
    "Edema",
    "Emphysema",
    "Fibrosis",
    "Pleural_Thickening",
    "Hernia",
)


def spelling_key(name: str) -> str:
    """Reduce a name to what survives differences of case, spacing and punctuation."""
    return "".join(character for character in name.casefold() if character.isalnum())


_SPELLINGS = {spelling_key(finding): finding for finding in FINDINGS} | {
    "infiltrate": "Infiltration",
    "pleuraleffusion": "Effusion",
    "oedema": "Edema",
}


def match_finding(name: str) -> str | None:
    """Return the finding that a name means, however it is spelled, or None."""
    return _SPELLINGS.get(spelling_key(name))


def display_name(finding: str) -> str:
    """Return a finding as a reader would write it."""
    return finding.replace("_", " ").capitalize()
