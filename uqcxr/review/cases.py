"""A case and its verdicts, as the rest of the product sees them."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import PurePath
from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, StringConstraints, model_validator

from uqcxr.imaging.film import FilmDetails
from uqcxr.presentation.answer import Side, outlined_side, tier_in_words, with_side
from uqcxr.presentation.wording import ranked_findings, sentence_case
from uqcxr.results import Analysis, Flag, percent, stated_age
from uqcxr.review.observations import (
    MOST_FINDINGS,
    FindingName,
    Observations,
    Report,
)

NOT_ANALYSED = "Not analysed: read manually"
LONGEST_NOTE = 2000
LONGEST_READER = 100

Queue = Literal["flagged", "manual", "audit", "unflagged", "joined"]
"""Why a case is where it is. A lateral that has joined its study is no case to read by itself."""
QUEUED: tuple[Queue, ...] = ("flagged", "manual", "audit")

Mark = Literal["present", "absent", "unsure"]
MARKS: tuple[Mark, ...] = ("present", "unsure", "absent")

REPORTED = ("signed", "undone", "told")
"""The kinds of action that change a case's DICOM report, and so give it a new UID."""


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
    is_damaged: bool = False
    """Whether its row cannot be read. Its analysis is then an error that says so."""
    open_since: datetime | None = None
    """When a critical finding was signed, until it is recorded who was told."""
    purged_at: datetime | None = None
    """When its film, heatmaps and thumbnail were erased."""

    @property
    def export_name(self) -> str:
        return f"case-{self.id:06d}"

    @property
    def has_dicom_export(self) -> bool:
        has_answer = self.analysis.status == "ok" or self.is_signed
        return self.is_dicom and has_answer and self.purged_at is None

    @property
    def suspected(self) -> dict[str, Side | None]:
        """Every suspected finding, the most pressing first, with its side where that is known."""
        ranked = ranked_findings(self.analysis)
        return {name: outlined_side(name, it) for name, it in ranked if it.call == "positive"}

    @property
    def answer_in_words(self) -> str:
        """The tier and the reasons, as sentences."""
        said = filter(None, (self.analysis.tier and tier_in_words(self.analysis), *self.reasons))
        return " ".join(f"{text.rstrip('.')}." for text in said)

    @property
    def notices(self) -> tuple[str, ...]:
        if self.purged_at is None:
            return self.analysis.notices
        return (*self.analysis.notices, f"The film was purged on {self.purged_at:%Y-%m-%d}.")

    @property
    def reasons(self) -> list[str]:
        """Why it is in its queue, in plain words."""
        if self.analysis.status != "ok":
            return [NOT_ANALYSED, self.analysis.reason or ""]
        if self.queue == "audit":
            return ["Not flagged: drawn at random as an audit"]
        return [sentence_case(self._sided(it)) for it in self.analysis.reasons] or ["Not flagged"]

    def _sided(self, flag: Flag) -> str:
        name = flag.finding or ""
        result = self.analysis.findings.get(name)
        if result and result.call == "positive" and (side := outlined_side(name, result)):
            return f"suspected {with_side(name, side)} ({percent(result.probability)})"
        return flag.text

    def heading(self, *, hide_identities: bool) -> str:
        """Return the patient's name, or else what best tells this case from the others."""
        if hide_identities:
            return f"Case {self.id}"
        return self.details.patient_name or PurePath(self.file).name

    def particulars(self, *, hide_identities: bool) -> dict[str, str]:
        """Return those of the ID, age, sex, accession, date and view that the file has."""
        details = self.details
        taken = str(details.study_date or "")
        if taken and details.study_time is not None:
            taken += f" {details.study_time:%H:%M}"
        stated = {
            "ID": None if hide_identities else details.patient_id,
            "Age": None if details.age_years is None else stated_age(details.age_years),
            "Sex": details.sex,
            "Accession": None if hide_identities else details.accession,
            "Date": None if hide_identities else taken,
            "View": details.view,
        }
        return {name: str(value) for name, value in stated.items() if value}


class Action(BaseModel):
    """What a reader did with a case: read it blind, signed, undid that, or told somebody."""

    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    token: Annotated[str, StringConstraints(pattern=r"^[\w-]{1,64}$")]
    """Chosen by the sender, so that an action which is sent twice is recorded once."""
    case_id: int = Field(ge=1, lt=2**31)
    kind: Literal["first", "unblinded", "signed", "undone", "told"]
    """A read committed in "read first" is "unblinded" if the reader had already seen the model."""
    reader: Annotated[
        str, StringConstraints(strip_whitespace=True, min_length=1, max_length=LONGEST_READER)
    ]
    acted_at: AwareDatetime | None = None
    """When the reader did it, which may be long before it arrives. None means now."""
    findings: tuple[FindingName, ...] = Field(default=(), max_length=MOST_FINDINGS)
    """Those that the reader could mark; by default, those that the case was scored on."""
    marks: dict[FindingName, Mark] = Field(default={}, max_length=MOST_FINDINGS)
    """A finding that the reader left unmarked is not here."""
    note: str = Field(default="", max_length=LONGEST_NOTE, repr=False)
    """For "told": who was told of the critical findings that were signed before."""
    observations: Observations = Observations()
    report: Report | None = None
    """A signature without one is kept with the draft. Only the first release's have none."""
    undoes: str | None = None
    """The token of the signature that this action takes back."""

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if (self.kind == "undone") != (self.undoes is not None):
            raise ValueError("an undo, and nothing else, names a signature")
        if self.kind == "told" and not self.note.strip():
            raise ValueError("say who was told")
        written = self.note + (self.report.findings + self.report.impression if self.report else "")
        if self.kind != "undone" and not (self.marks or written.strip()):
            raise ValueError("a read needs a mark or a note")
        return self


class RecordedAction(Action):
    """An action in a case's history. One of the kind "signed" is a verdict."""

    acted_at: AwareDatetime
    """By the server's clock."""
    recorded_at: AwareDatetime
    bundle: str
    """The bundle whose answer the case shows."""
    is_damaged: bool = False
    """Whether its row cannot be read. It then has no marks."""

    def in_words(self) -> str:
        """Return the marks as a sentence or three, with what is absent last and in brief."""
        if self.is_damaged:
            return "This read is damaged in the database."
        parts: list[str] = []
        marked = [
            name for name in dict.fromkeys((*self.findings, *self.marks)) if name in self.marks
        ]
        is_complete = self.findings and set(self.findings) <= self.marks.keys()
        for mark in MARKS:
            sides = {} if mark == "absent" else self.observations.sides
            names = [with_side(it, sides.get(it)) for it in marked if self.marks[it] == mark]
            if mark == "absent" and len(names) > 3 and is_complete:
                parts.append("The rest absent." if parts else f"All {len(names)} findings absent.")
            elif names:
                parts.append(f"{mark.capitalize()}: {', '.join(names)}.")
        return " ".join(parts) or "No finding marked."


def standing(history: Sequence[RecordedAction]) -> list[RecordedAction]:
    """From one case's history, oldest first, return each reader's last verdict not undone."""
    undone = {action.undoes for action in history}
    signed = (each for each in history if each.kind == "signed" and each.token not in undone)
    return list({verdict.reader: verdict for verdict in signed}.values())


def disputed(verdicts: Sequence[RecordedAction]) -> list[str]:
    """Return the findings that these verdicts mark differently. An unmarked one says nothing."""
    marked = dict.fromkeys(name for verdict in verdicts for name in verdict.marks)
    return [name for name in marked if len({it.marks.get(name) for it in verdicts} - {None}) > 1]


def agreed_marks(verdicts: Iterable[RecordedAction]) -> dict[str, Mark]:
    """Return each marked finding's mark by majority. A tie is unsure."""
    leads: defaultdict[str, int] = defaultdict(int)
    for verdict in verdicts:
        for finding, mark in verdict.marks.items():
            leads[finding] += (mark == "present") - (mark == "absent")
    return {
        finding: "present" if lead > 0 else "absent" if lead else "unsure"
        for finding, lead in leads.items()
    }


def untold(history: Sequence[RecordedAction], urgent: Collection[str]) -> dict[str, datetime]:
    """Return the urgent findings that stand as present and that nobody was told of, since when."""
    undone = {action.undoes for action in history}
    signed: dict[str, datetime] = {}
    pending: set[str] = set()
    told: set[str] = set()
    for action in history:
        if action.kind == "told":
            told |= pending
        elif action.kind == "signed":
            present = _present(action)
            pending |= present
            if action.token not in undone:
                signed = dict.fromkeys(present, action.acted_at) | signed
    stands = {name for verdict in standing(history) for name in _present(verdict)}
    return {name: signed[name] for name in sorted(stands - told) if name in urgent}


def _present(action: Action) -> set[str]:
    return {name for name, mark in action.marks.items() if mark == "present"}


def first_read(history: Iterable[RecordedAction], reader: str) -> RecordedAction | None:
    """Return what the reader committed before seeing the model, if they read first."""
    return next((each for each in history if (each.kind, each.reader) == ("first", reader)), None)


def to_stored(analysis: Analysis) -> str:
    # Pydantic's own JSON would turn NaN into null, and refuses a file name that is not Unicode.
    return json.dumps(analysis.model_dump(), separators=(",", ":"))
