"""A case and its verdicts, as the rest of the product sees them."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import PurePath
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from uqcxr.findings import FINDINGS, display_name
from uqcxr.imaging.film import FilmDetails
from uqcxr.results import Analysis, FindingResult

NOT_ANALYSED = "Not analysed: read manually"
LONGEST_NOTE = 2000
LONGEST_READER = 100

Queue = Literal["flagged", "manual", "audit", "unflagged", "joined"]
"""Why a case is where it is. A lateral that has joined its study is no case to read by itself."""
QUEUED: tuple[Queue, ...] = ("flagged", "manual", "audit")

Mark = Literal["present", "absent", "unsure"]
MARKS: tuple[Mark, ...] = ("present", "unsure", "absent")


@dataclass(frozen=True, kw_only=True)
class Case:
    """One film in the worklist."""

    id: int
    file: str = field(repr=False)
    is_dicom: bool
    received_at: datetime
    queue: Queue
    urgency: float
    is_signed: bool
    details: FilmDetails
    patient_key: str | None
    study_key: str | None
    analysis: Analysis = field(repr=False)
    """As it was when the film arrived, without the film and heatmaps."""
    thumbnail: bytes | None = field(repr=False)
    """A JPEG, or None if the file could not be read."""

    @property
    def export_name(self) -> str:
        return f"case-{self.id:06d}"

    @property
    def has_dicom_export(self) -> bool:
        return self.is_dicom and self.analysis.status == "ok"

    @property
    def reasons(self) -> list[str]:
        """Why it is in its queue, in plain words."""
        if self.analysis.status != "ok":
            return [NOT_ANALYSED, self.analysis.reason or ""]
        if self.queue == "audit":
            return ["Not flagged: drawn at random as an audit"]
        return [text[:1].upper() + text[1:] for text in self.analysis.flags] or ["Not flagged"]

    def heading(self, *, hide_identities: bool) -> str:
        """Return the patient's name, or else what best tells this case from the others."""
        if hide_identities:
            return f"Case {self.id}"
        return self.details.patient_name or PurePath(self.file).name

    def particulars(self, *, hide_identities: bool) -> dict[str, str]:
        """Return those of the ID, age, sex, accession, date and view that the file has."""
        details = self.details
        stated = {
            "ID": None if hide_identities else details.patient_id,
            "Age": None if details.age_years is None else _age_in_words(details.age_years),
            "Sex": details.sex,
            "Accession": None if hide_identities else details.accession,
            "Date": None if hide_identities else details.study_date,
            "View": details.view,
        }
        return {name: str(value) for name, value in stated.items() if value}

    def ranked_findings(self) -> list[tuple[str, FindingResult]]:
        """Return what the model scored: the flag's findings first, then by call and probability."""
        named = [flag.finding for flag in self.analysis.reasons if flag.finding]
        scored = [(name, result) for name, result in self.analysis.findings.items() if result]
        calls = ("positive", "uncertain", "negative")
        return sorted(
            scored,
            key=lambda it: (
                [*named, it[0]].index(it[0]),
                calls.index(it[1].call),
                -it[1].probability,
            ),
        )


class Entry(BaseModel):
    """What a reader did with a case: a read before seeing the model, a signature, or an undo."""

    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    token: Annotated[str, StringConstraints(pattern=r"^[\w-]{1,64}$")]
    """Chosen by the sender, so that an entry which is sent twice is recorded once."""
    case_id: int = Field(ge=1, lt=2**31)
    kind: Literal["first", "unblinded", "signed", "undone"]
    """A read committed in "read first" is "unblinded" if the reader had already seen the model."""
    reader: Annotated[
        str, StringConstraints(strip_whitespace=True, min_length=1, max_length=LONGEST_READER)
    ]
    marks: dict[str, Mark] = {}
    """A finding that the reader left unmarked is not here."""
    note: str = Field(default="", max_length=LONGEST_NOTE, repr=False)
    undoes: str | None = None
    """The token of the signature that this entry takes back."""

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.marks.keys() - set(FINDINGS):
            raise ValueError("only the 14 findings can be marked")
        if (self.kind == "undone") != (self.undoes is not None):
            raise ValueError("an undo, and nothing else, names a signature")
        if self.kind != "undone" and not (self.marks or self.note.strip()):
            raise ValueError("a read needs a mark or a note")
        return self


class Verdict(Entry):
    """An entry as it was recorded."""

    recorded_at: datetime
    bundle: str
    """The bundle whose answer the case shows."""

    def in_words(self) -> str:
        """Return the marks as a sentence or three, with what is absent last and in brief."""
        parts: list[str] = []
        for mark in MARKS:
            names = [display_name(each) for each in FINDINGS if self.marks.get(each) == mark]
            if mark == "absent" and len(names) > 3 and len(self.marks) == len(FINDINGS):
                parts.append("The rest absent." if parts else "All 14 findings absent.")
            elif names:
                parts.append(f"{mark.capitalize()}: {', '.join(names).lower()}.")
        return " ".join(parts) or "No finding marked."


def standing(history: Iterable[Verdict]) -> list[Verdict]:
    """From one case's history, oldest first, return each reader's last signature not undone."""
    history = list(history)
    undone = {verdict.undoes for verdict in history}
    signed = (each for each in history if each.kind == "signed" and each.token not in undone)
    return list({verdict.reader: verdict for verdict in signed}.values())


def first_read(history: Iterable[Verdict], reader: str) -> Verdict | None:
    """Return what the reader committed before seeing the model, if they read first."""
    return next((each for each in history if (each.kind, each.reader) == ("first", reader)), None)


def to_stored(analysis: Analysis) -> str:
    # Pydantic's own JSON would turn NaN into null, and refuses a file name that is not Unicode.
    return json.dumps(analysis.model_dump(), separators=(",", ":"))


def from_stored(text: str) -> Analysis:
    return Analysis.model_validate_json(text)


def _age_in_words(years: float) -> str:
    if years >= 2:
        return f"{int(years)} y"
    return f"{int(years * 12 + 1e-6)} mo" if years >= 1 / 6 else f"{round(years * 365.25)} d"
