"""Example films: two installed with the product, and NIH's, which are fetched on request."""

import csv
import hashlib
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Literal

from uqcxr.errors import DownloadError
from uqcxr.paths import ASSETS, data_folder

NIH_CREDIT = (
    "NIH Clinical Center, ChestX-ray14 (Wang et al., CVPR 2017): "
    "https://nihcc.app.box.com/v/ChestXray-NIHCC"
)
DEMO_VARIABLE = "UQCXR_DEMO_FILMS"
"""`uqcxr demo` moves the data folder, and keeps here where the fetched films are."""

FilmSet = Literal["examples", "demo", "all"]

_SOURCES = ASSETS / "examples.csv"
_PATIENCE_SECONDS = 15


class _WrongAnswerError(DownloadError):
    """One address did not give its film. The others still may."""


@dataclass(frozen=True)
class Example:
    path: Path

    @property
    def name(self) -> str:
        return self.path.name


@dataclass(frozen=True)
class NihExample(Example):
    sha256: str
    url: str
    labels: tuple[str, ...]
    """The findings that NIH gives it."""

    def is_whole(self) -> bool:
        return self.path.is_file() and (
            hashlib.sha256(self.path.read_bytes()).hexdigest() == self.sha256
        )


def is_demo() -> bool:
    return DEMO_VARIABLE in os.environ


def examples_folder() -> Path:
    return Path(os.environ.get(DEMO_VARIABLE) or data_folder() / "examples")


def offline_example() -> Example:
    """Return the PA chest radiograph in the package pydicom-data."""
    return Example(Path(str(files("data_store") / "data" / "RG1_UNCI.dcm")))


def leg_example() -> Example:
    """Return that package's radiograph of a leg, which shows a refusal."""
    return Example(offline_example().path.with_name("RG3_UNCI.dcm"))


def nih_examples(which: FilmSet = "examples") -> list[NihExample]:
    """Return a set of NIH's, fetched or not. UQCXR_EXAMPLES_MIRROR replaces their addresses."""
    folder, mirror = examples_folder(), os.environ.get("UQCXR_EXAMPLES_MIRROR", "").rstrip("/")
    return [
        NihExample(
            path=folder / row["file"],
            sha256=row["sha256"],
            url=f"{mirror}/{row['file']}" if mirror else row["url"],
            labels=tuple(name for name in row["findings"].split("|") if name != "No Finding"),
        )
        for row in csv.DictReader(_SOURCES.read_text("utf-8").splitlines())
        if which in ("all", *row["sets"].split("|"))
    ]


def available_examples() -> list[Example]:
    """Return the chest films that open with no download."""
    return [offline_example(), *(each for each in nih_examples() if each.path.is_file())]


def missing_examples(which: FilmSet = "examples") -> list[NihExample]:
    return [each for each in nih_examples(which) if not each.path.is_file()]


def fetch_examples(
    wanted: Sequence[NihExample] | None = None, on_each: Callable[[], object] = lambda: None
) -> None:
    """Download those that are missing or damaged. A film is kept only if its SHA-256 is right."""
    faults = []
    for example in nih_examples() if wanted is None else wanted:
        try:
            _fetch(example)
        except _WrongAnswerError as error:
            faults.append(error)
        on_each()
    if faults:
        others = f" {len(faults) - 1} more failed too." * (len(faults) > 1)
        raise DownloadError(f"{faults[0]}{others}")


def _fetch(example: NihExample) -> None:
    import pooch
    import requests

    pooch.get_logger().setLevel("WARNING")
    download = pooch.HTTPDownloader(timeout=_PATIENCE_SECONDS)
    failed = f"The example {example.name} could not be fetched"
    try:
        pooch.retrieve(
            example.url, example.sha256, example.name, example.path.parent, None, download
        )
    except requests.HTTPError as error:
        status = error.response.status_code if error.response is not None else "an error"
        raise _WrongAnswerError(f"{failed}: {example.url} answered with {status}.") from error
    except requests.RequestException as error:
        raise DownloadError(
            f"{failed}: this computer seems to be offline, or {example.url} is blocked. "
            "The built-in example and your own films need no internet."
        ) from error
    except ValueError as error:
        raise _WrongAnswerError(
            f"{failed}: what {example.url} sent has the wrong SHA-256, so it was not kept."
        ) from error
    except OSError as error:
        raise DownloadError(
            f"{failed}: {example.path.parent} cannot be written to. Free some space, or set "
            "UQCXR_HOME to another folder."
        ) from error
