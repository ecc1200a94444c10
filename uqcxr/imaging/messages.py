"""What passes between the product and its decoding processes: JSON and plain bytes, no pickle."""

import json
from dataclasses import asdict
from datetime import date, time
from typing import IO, Any

import numpy as np

from uqcxr.errors import FilmError, NotAFilmError
from uqcxr.imaging.film import FilmDetails, PixelSpacing
from uqcxr.imaging.raster import Raster, Values


def send_file(stream: IO[bytes], data: bytes, seconds: float) -> None:
    _send(stream, {"bytes": len(data), "seconds": seconds}, data)


def receive_file(stream: IO[bytes]) -> tuple[bytes, float]:
    """Return a file's bytes, and the seconds allowed for it."""
    request = _receive(stream)
    return stream.read(request["bytes"]), request["seconds"]


def send_result(stream: IO[bytes], result: Raster | FilmError) -> None:
    head: dict[str, Any] = {"details": result.details and asdict(result.details)}
    if isinstance(result, FilmError):
        _send(stream, head | {"error": str(result), "refused": isinstance(result, NotAFilmError)})
        return
    arrays = [np.ascontiguousarray(a) for a in (result.values, result.shades) if a is not None]
    head["rest"] = (result.colourfulness, result.spacing, result.notices)
    head["arrays"] = [(array.shape, array.dtype.str) for array in arrays]
    _send(stream, head, *(array.data for array in arrays))


def receive_result(stream: IO[bytes]) -> Raster | FilmError:
    """Raise EOFError if the other process died first."""
    head = _receive(stream)
    details = None
    if fields := head["details"]:
        for name, kind in (("study_date", date), ("birth_date", date), ("study_time", time)):
            fields[name] = fields[name] and kind.fromisoformat(fields[name])
        details = FilmDetails(**fields)
    if "error" in head:
        error = (NotAFilmError if head["refused"] else FilmError)(head["error"])
        error.details = details
        return error
    values, *shades = (_receive_array(stream, *each) for each in head["arrays"])
    colourfulness, spacing, notices = head["rest"]
    return Raster(
        values,
        next(iter(shades), None),
        colourfulness,
        details or FilmDetails(),
        spacing and PixelSpacing(*spacing),
        tuple(notices),
    )


def _send(stream: IO[bytes], head: dict[str, Any], *bodies: bytes | memoryview) -> None:
    for part in (json.dumps(head, default=str).encode() + b"\n", *bodies):
        stream.write(part)
    stream.flush()


def _receive(stream: IO[bytes]) -> dict[str, Any]:
    if not (line := stream.readline()).endswith(b"\n"):
        raise EOFError
    return dict(json.loads(line))


def _receive_array(stream: IO[bytes], shape: list[int], dtype: str) -> Values:
    array = np.empty(shape, dtype)
    if stream.readinto(array.data) < array.nbytes:  # type: ignore[attr-defined]
        raise EOFError
    return array
