"""Example films: one installed with the product, and NIH's, which are fetched on request."""

import csv
import os
from collections.abc import Callable
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from uqcxr.errors import DownloadError
from uqcxr.paths import ASSETS, data_folder

NIH_CREDIT = (
    "NIH Clinical Center, ChestX-ray14 (Wang et al., CVPR 2017): "
    "https://nihcc.app.box.com/v/ChestXray-NIHCC"
)

_SOURCES = ASSETS / "examples.csv"
_PATIENCE_SECONDS = 15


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


def examples_folder() -> Path:
    return data_folder() / "examples"


def offline_example() -> Example:
    """Return the PA chest radiograph in the package pydicom-data."""
    return Example(Path(str(files("data_store") / "data" / "RG1_UNCI.dcm")))


def nih_examples() -> list[NihExample]:
    """Return all of NIH's, fetched or not. UQCXR_EXAMPLES_MIRROR replaces their addresses."""
    mirror = os.environ.get("UQCXR_EXAMPLES_MIRROR", "").rstrip("/")
    return [
        NihExample(
            path=examples_folder() / row["file"],
            sha256=row["sha256"],
            url=f"{mirror}/{row['file']}" if mirror else row["url"],
        )
        for row in csv.DictReader(_SOURCES.read_text("utf-8").splitlines())
    ]


def available_examples() -> list[Example]:
    """Return those that open with no download."""
    return [offline_example(), *(each for each in nih_examples() if each.path.is_file())]


def missing_examples() -> list[NihExample]:
    return [each for each in nih_examples() if not each.path.is_file()]


def fetch_examples(on_each: Callable[[], object] = lambda: None) -> None:
    """Download those that are missing or damaged. A film is kept only if its SHA-256 is right."""
    for example in nih_examples():
        _fetch(example)
        on_each()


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
        raise DownloadError(f"{failed}: {example.url} answered with {status}.") from error
    except requests.RequestException as error:
        raise DownloadError(
            f"{failed}: this computer seems to be offline, or {example.url} is blocked. "
            "The built-in example and your own films need no internet."
        ) from error
    except ValueError as error:
        raise DownloadError(
            f"{failed}: what {example.url} sent has the wrong SHA-256, so it was not kept."
        ) from error
    except OSError as error:
        raise DownloadError(
            f"{failed}: {example.path.parent} cannot be written to. Free some space, or set "
            "UQCXR_HOME to another folder."
        ) from error
