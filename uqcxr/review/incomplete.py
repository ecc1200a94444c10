"""Cases made from a file, ZIP or CD that had not wholly arrived, which go once it has.

A name does not show that it has, since senders reuse names: the content must continue too.
"""

import hashlib
import io
import os
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path, PurePosixPath
from typing import IO

import sqlalchemy as sa

from uqcxr.imaging.discs import is_index
from uqcxr.imaging.sources import Input
from uqcxr.review.database import Database
from uqcxr.review.identity import digest
from uqcxr.review.schema import actions, awaited_files, cases, films

UNREAD = ~sa.exists().where(actions.c.case_id == cases.c.id)
FAILED_AND_UNREAD = (cases.c.status == "error") & UNREAD
"""Worth another try: there was too little memory, say, or the file was still being written."""

# An empty file or a failed upload has no content to go by, so only one that follows soon is its.
_SOON = timedelta(hours=1)
_BLOCK = 1 << 16
# What a copying program adds to a name until it is done, and what a mounted disc may add.
_NAME_ENDING = re.compile(r"(\.(part|partial|filepart|crdownload|tmp)|\.?(;1)?)$")


def drop_beginnings(connection: sa.Connection, case_id: int, file: str, original: bytes) -> None:
    """Erase unread cases of this name whose file is the beginning of this one."""
    named = sa.select(cases.c.id).where(cases.c.file == file, cases.c.id != case_id, UNREAD)
    for copy in connection.scalars(named.order_by(cases.c.id.desc()).limit(3)).all():
        start = connection.scalar(sa.select(films.c.original).filter_by(case_id=copy)) or b""
        # Some writers reserve a file's whole length as zeros before they fill it.
        if (written := start.rstrip(b"\0")) and original.startswith(written):
            connection.execute(cases.delete().filter_by(id=copy))


def await_file(database: Database, case_id: int, each: Input, data: bytes | None) -> None:
    """Note what there is of an input that failed: its bytes, its ZIP so far or its disc's index."""
    length, proof, path = 0, None, each.path
    if data:
        length = len(data.rstrip(b"\0"))
        proof = _content(io.BytesIO(data), length)
    elif path and os.path.isfile(path):  # noqa: PTH113 (never raises)
        try:
            with path.open("rb") as file:
                length = _written_length(file)
                proof = _content(file, length) if length else _inode(path)
        except OSError:
            proof = _status(path)
    index = str(path.absolute()) if path and is_index(path.name) else None
    row = {"name_key": _name_keys(each)[0], "disc_index": index, "length": length, "proof": proof}
    with database.writing() as connection:
        connection.execute(awaited_files.delete().filter_by(case_id=case_id))
        if connection.scalar(sa.select(cases.c.id).filter_by(id=case_id)):
            connection.execute(awaited_files.insert(), row | {"case_id": case_id})


def drop_awaiting(database: Database, case_id: int, each: Input, data: bytes | None) -> None:
    """Erase the unread cases that awaited this input, which is now that case, or its ZIP."""
    named = awaited_files.c.name_key.in_(_name_keys(each))
    awaiting = sa.select(awaited_files, cases.c.received_at).join(cases)
    with database.reading() as connection:
        rows = connection.execute(awaiting.where(named, cases.c.id != case_id, UNREAD)).all()
    arrived = []
    for row in rows:
        is_soon = data and row.received_at and datetime.now(UTC) - row.received_at < _SOON
        proofs: list[str | None] = [None] if is_soon else []
        if data and row.length:
            proofs.append(_content(io.BytesIO(data), row.length))
        path = Path(row.disc_index) if row.disc_index else each.path
        if path and os.path.isfile(path):  # noqa: PTH113
            with suppress(OSError), path.open("rb") as file:
                proofs += [_content(file, row.length) if row.length else _status(path)]
                proofs += [_inode(path)] if is_soon else []
        if row.proof in proofs:
            arrived.append(row.case_id)
    if arrived:
        with database.writing() as connection:
            connection.execute(cases.delete().where(cases.c.id.in_(arrived), FAILED_AND_UNREAD))


def _name_keys(each: Input) -> list[str]:
    """Return keys for an input's name, then for each folder or ZIP around it."""
    whole = Path(each.name).absolute().as_posix() if each.path else each.name
    parts = [_NAME_ENDING.sub("", part) for part in PurePosixPath(whole.casefold()).parts]
    return [digest(*parts[:count]) for count in range(len(parts), 0, -1)] or [digest()]


def _written_length(file: IO[bytes]) -> int:
    """Return a file's length without the zeros that end it."""
    for start in reversed(range(0, file.seek(0, os.SEEK_END), _BLOCK)):
        file.seek(start)
        if written := file.read(_BLOCK).rstrip(b"\0"):
            return start + len(written)
    return 0


def _content(file: IO[bytes], length: int) -> str:
    """Hash both ends of a file's first bytes, which is quick on a ZIP of any size."""
    ends = hashlib.sha256()
    for start in (0, max(length - _BLOCK, 0)):
        file.seek(start)
        ends.update(file.read(min(length, _BLOCK)))
    return ends.hexdigest()


def _inode(path: Path) -> str:
    return digest(path.stat().st_ino)


def _status(path: Path) -> str:
    status = path.stat()
    return digest(status.st_ino, status.st_size, status.st_mtime_ns)
