"""Which files are one film, which films one study, and which studies one patient."""

import hashlib
import re
import unicodedata
from collections.abc import Mapping
from datetime import date
from itertools import combinations
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from uqcxr.findings import spelling_key
from uqcxr.imaging.film import FilmDetails
from uqcxr.results import Analysis

# What anonymisers and hurried staff write in place of an ID, once case and punctuation are gone.
_PLACEHOLDER = re.compile(
    r"0*|9{4,}|1{6,}|x+|12345(6|67|678|6789|67890)?"
    r"|((anon|anonymous|anonymi[sz]ed|anonyme?|unknown|unk|none|null|nil|na|no|not|available|applicable|specified|"
    r"provided|deid|deidentified|removed|redacted|hidden|empty|blank|missing|default|dummy|"
    r"placeholder|test|temp|tmp|demo|sample|emergency|trauma|patient|pat|pid|id|mrn)+0*)"
)
_APOSTROPHES = re.compile("['`\u00b4\u02bb\u02bc\u2018\u2019\u2032\uff07]")


def fingerprint(analysis: Analysis) -> str:
    """Return what two files share if they hold one film, whatever their names, UIDs or encoding.

    UIDs play no part: anonymisers give one to many films, and a PACS gives many to one. The same
    pixels filed under another patient or day stay apart, since one of the two is a filing error.
    """
    if analysis.film is None:
        return analysis.sha256 or digest(analysis.file, analysis.reason)
    pixels, details = analysis.film.pixels, analysis.film.details
    content = hashlib.sha256(np.ascontiguousarray(pixels).data).hexdigest()
    return digest(content, pixels.shape, patient_key(details), details.study_date)


def patient_key(details: FilmDetails) -> str | None:
    """Return what films with one ID share, or None for a blank or placeholder ID.

    Patients of different hospitals may share an ID: `patients` tells them apart.
    """
    stated = details.patient_id or ""
    return None if _PLACEHOLDER.fullmatch(spelling_key(stated)) else digest(stated)


def study_key(details: FilmDetails) -> str | None:
    """Return what a study's films share. Its UID is not enough, since patients may share one."""
    if not (details.study_uid and patient_key(details)):
        return None
    return digest(
        details.study_uid,
        details.patient_id,
        details.patient_name,
        details.issuer,
        details.birth_date,
        details.accession,
        details.study_date,
    )


class Person(NamedTuple):
    """What a film says of its patient besides the ID. What it leaves unsaid is empty or None."""

    name: frozenset[str]
    issuer: str | None
    birth_date: date | None
    sex: str | None

    @classmethod
    def of(cls, details: FilmDetails) -> "Person":
        words = frozenset(re.findall(r"\w+", folded(details.patient_name or "")))
        issuer = folded(details.issuer or "").strip() or None
        return cls(words, issuer, details.birth_date, details.sex if details.sex != "O" else None)

    def may_be(self, other: "Person") -> bool:
        """Whether nothing that both state differs. One name may leave out words of the other."""
        agree = all(
            a is None or b is None or a == b for a, b in zip(self[1:], other[1:], strict=True)
        )
        return agree and (self.name <= other.name or other.name <= self.name)

    def key(self) -> str:
        return digest(sorted(self.name), *self[1:])


def patients(films: Mapping[int, FilmDetails]) -> dict[int, int]:
    """Given cases with one ID, return for each the first case of its patient.

    A film that could belong to either of two patients, as a nameless one can, joins neither.
    """
    people = {case_id: Person.of(details) for case_id, details in sorted(films.items())}
    certain = dict.fromkeys(people.values())
    # The vaguest go first, so that they cast no doubt on films that say more.
    for person in sorted(certain, key=lambda it: (bool(it.name), sum(map(bool, it)), len(it.name))):
        if not all(a.may_be(b) for a, b in combinations(filter(person.may_be, certain), 2)):
            del certain[person]
    firsts: dict[Person, int] = {}
    for case_id, person in people.items():
        if person in certain and person not in firsts:
            firsts |= dict.fromkeys(filter(person.may_be, certain), case_id)
    return {case_id: firsts.get(person, case_id) for case_id, person in people.items()}


def folded(text: str) -> str:
    """Drop case and accents, so that "muller" finds "Müller"."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def searchable(text: str) -> str:
    """Fold text, and drop the apostrophes that keyboards and word processors write differently."""
    return folded(_APOSTROPHES.sub("", text))


def search_text(details: FilmDetails, file: str) -> str:
    """Return what a search finds a case by. The file's folders are left out, being unseen."""
    names = [name for name in (details.patient_name, *details.other_names) if name]
    # Ideographic names are typed without a space.
    joined = [re.sub("[, ]", "", name) for name in names if not name.isascii()]
    known = (*names, *joined, details.patient_id, details.accession, PurePath(file).name)
    return searchable(" ".join(filter(None, known)))


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii([str(part) for part in parts]).encode()).hexdigest()[:32]
