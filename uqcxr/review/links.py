"""The case that a PACS's link means, as in IHE's Invoke Image Display."""

from collections.abc import Mapping

import sqlalchemy as sa

from uqcxr.errors import MissingError
from uqcxr.review import identity
from uqcxr.review.rows import details_by_case
from uqcxr.review.schema import cases
from uqcxr.review.store import Store

_COLUMNS = {
    "accession": cases.c.accession,
    "accessionnumber": cases.c.accession,
    "study": cases.c.study_uid,
    "studyuid": cases.c.study_uid,
    "studyinstanceuid": cases.c.study_uid,
}
_PATIENT = "patientid"
_FRONTAL_FIRST = (cases.c.status != "ok", cases.c.urgency.desc(), cases.c.id)


def is_link(parameters: Mapping[str, str]) -> bool:
    """Whether an address asks for a study or a patient, and so must open no other."""
    return any(name.lower() in (*_COLUMNS, _PATIENT, "requesttype") for name in parameters)


def linked_case(store: Store, parameters: Mapping[str, str]) -> int:
    """Return the study's most pressing film. MissingError never repeats the link's values."""
    given = {name.lower(): value.strip() for name, value in parameters.items() if value.strip()}
    wanted = [column == given[name] for name, column in _COLUMNS.items() if name in given]
    if not wanted:
        raise MissingError("This link names no study. It needs an accession number or a study UID.")
    if _PATIENT in given:
        # IHE writes ID^^^ISSUER.
        patient_id, _, issuer = given[_PATIENT].partition("^^^")
        wanted.append(cases.c.patient_id == patient_id)
        if issuer := issuer.partition("&")[0]:
            wanted.append(cases.c.issuer.is_(None) | (cases.c.issuer == issuer))
    in_turn = sa.select(cases.c.id).where(*wanted).order_by(*_FRONTAL_FIRST)
    with store.database.reading() as connection:
        ids = connection.scalars(in_turn).all()
        films = details_by_case(connection, *wanted)
    if not ids:
        raise MissingError("No case has the study that this link names. It may not have arrived.")
    studies = {(film.study_uid, film.patient_id) for film in films.values()}
    if len(studies) > 1 or len(set(identity.patients(films).values())) > 1:
        numbers = ", ".join(map(str, sorted(ids)[:10])) + " and more" * (len(ids) > 10)
        raise MissingError(
            f"This link fits more than one study or patient: cases {numbers}. "
            "Choose the right one on the worklist."
        )
    return int(ids[0])
