"""Laterals, which leave the queue for as long as their study has a frontal film."""

import sqlalchemy as sa

from uqcxr.review import arrival
from uqcxr.review.cases import Queue
from uqcxr.review.incomplete import UNREAD
from uqcxr.review.schema import cases


def queued(queue: Queue) -> dict[str, object]:
    return {"queue": queue, "urgency": arrival.URGENCY[queue]}


def join_laterals(connection: sa.Connection, study: str) -> None:
    """Take a study's laterals out of the queue once it has a frontal film, whichever came first."""
    if connection.execute(sa.select(cases.c.id).filter_by(study_key=study, status="ok")).first():
        laterals = cases.update().filter_by(study_key=study, is_lateral=True).where(UNREAD)
        connection.execute(laterals.values(queued("joined")))


def dependent_laterals(case_id: int) -> sa.Select[int]:
    """Select the laterals that have joined this case's study, if it has no other frontal film."""
    own, other = cases.alias(), cases.alias()
    study = sa.select(own.c.study_key).filter_by(id=case_id, status="ok").scalar_subquery()
    rest = (other.c.study_key == cases.c.study_key, other.c.status == "ok", other.c.id != case_id)
    joined = sa.select(cases.c.id).filter_by(study_key=study, queue="joined")
    return joined.where(~sa.exists().where(*rest))
