"""The files in a ZIP, read in place and within limits. Nothing is unpacked to disk."""

import io
import threading
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePosixPath
from typing import IO
from weakref import WeakKeyDictionary

from uqcxr.errors import FilmError
from uqcxr.imaging import limits
from uqcxr.imaging.inputs import Input

# Bits of a member's flags, from the ZIP format's APPNOTE 4.4.4.
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800
_UNPACK_IT = "Unpack it, and give the folder."

_inner_zips: WeakKeyDictionary[Input, bytes] = WeakKeyDictionary()
_inner_zips_lock = threading.RLock()


@dataclass
class Allowance:
    """What a ZIP and all the ZIPs inside it may still unpack to."""

    size: int
    files: int = limits.MAX_ZIP_FILES

    @classmethod
    def of(cls, archive: Input) -> "Allowance":
        return cls(max(limits.ZIP_ALLOWANCE, limits.MAX_ZIP_RATIO * archive.size))

    def spend(self, members: list[zipfile.ZipInfo]) -> None:
        size = sum(member.file_size for member in members)
        if len(members) > self.files:
            raise _too_many_files()
        if size > self.size:
            raise FilmError(
                f"The ZIP is too large: it would unpack to {size / limits.MEGABYTE:,.0f} MB, and "
                f"the limit for it is {self.size / limits.MEGABYTE:,.0f} MB. {_UNPACK_IT}"
            )
        self.size -= size
        self.files -= len(members)


def members_of(archive: Input, allowance: Allowance, depth: int) -> list[Input]:
    """List a ZIP's files from its index. `depth` counts the ZIPs around it."""
    if depth >= limits.MAX_ZIP_NESTING:
        raise FilmError(
            f"ZIPs are nested too deep: the limit is {limits.MAX_ZIP_NESTING}. {_UNPACK_IT}"
        )
    if depth:
        archive = replace(archive, opener=partial(_open_inner_zip, archive))
    with archive.open() as stream:
        if _index_bytes(stream) > limits.MAX_ZIP_INDEX_BYTES:
            raise _too_many_files()
        try:
            index = [each for each in zipfile.ZipFile(stream).infolist() if each.filename]
        except (ValueError, NotImplementedError) as error:
            raise zipfile.BadZipFile from error
    members = [member for member in index if not _name_of(member).endswith("/")]
    allowance.spend(members)
    names = told_apart(f"{archive.name}/{_name_of(member)}" for member in members)
    return [
        Input(name, member.file_size, partial(_open_member, archive, member), archive.path)
        for name, member in zip(names, members, strict=True)
    ]


def told_apart(names: Iterable[str]) -> Iterator[str]:
    """Number the later files of one name: `a.png`, `a (2).png`."""
    seen: Counter[str] = Counter()
    for name in names:
        unique, ending = name, PurePosixPath(name).suffix
        while unique in seen:
            seen[name] += 1
            unique = f"{name.removesuffix(ending)} ({seen[name]}){ending}"
        seen[unique] = 1
        yield unique


def _open_inner_zip(archive: Input) -> IO[bytes]:
    """A compressed stream cannot seek, so the few inner ZIPs last used are held in memory."""
    with _inner_zips_lock:
        data = _inner_zips.pop(archive, None) or archive.read()
        _inner_zips[archive] = data
        for older in list(_inner_zips)[: -limits.MAX_ZIP_NESTING]:
            del _inner_zips[older]
    return io.BytesIO(data)


def _open_member(archive: Input, member: zipfile.ZipInfo) -> IO[bytes]:
    """Open a member with no ZipFile, which would hold the archive open or read its index again."""
    if member.flag_bits & _ENCRYPTED:
        raise FilmError(f"The ZIP is locked with a password. {_UNPACK_IT}")
    # zipfile cannot bound what the other methods unpack to.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise FilmError(f"The ZIP is compressed by another method than Deflate. {_UNPACK_IT}")
    if not 0 <= member.header_offset < archive.size:
        raise zipfile.BadZipFile
    stream = archive.opener()
    stream.seek(member.header_offset)
    header = stream.read(30)
    stream.seek(_number(header[26:28]) + _number(header[28:30]), io.SEEK_CUR)
    return zipfile.ZipExtFile(stream, "r", member, None, True)  # type: ignore[return-value]


def _index_bytes(stream: IO[bytes]) -> int:
    """Read the index's size from the ZIP's last records (APPNOTE 4.3.14 and 4.3.16)."""
    stream.seek(max(stream.seek(0, io.SEEK_END) - 2**17, 0))
    before, found, record = stream.read().rpartition(b"PK\x05\x06")
    if before[-76:].startswith(b"PK\x06\x06"):
        return _number(before[-36:-28])
    return _number(record[8:12]) if found else 0


def _number(field: bytes) -> int:
    return int.from_bytes(field, "little")


def _name_of(member: zipfile.ZipInfo) -> str:
    name = member.filename
    if not member.flag_bits & _UTF8_NAME:
        # macOS writes UTF-8 names without the flag that says so.
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return name.replace("\\", "/").lstrip("/")


def _too_many_files() -> FilmError:
    return FilmError(
        f"The ZIP holds too many files: the limit is {limits.MAX_ZIP_FILES:,}. {_UNPACK_IT}"
    )
