"""What the commands share: the bundle option, messages and progress."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from uqcxr.datasets.tables.notices import printable
from uqcxr.errors import BundleError

if TYPE_CHECKING:
    from rich.progress import Progress

BundleOption = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", envvar="UQCXR_BUNDLE", help="The model; by default the one shipped."
    ),
]
NewBundleOption = Annotated[Path, typer.Option(metavar="DIR", help="A folder for the new bundle.")]


def require_new(folder: Path) -> None:
    """Refuse to write over a bundle, whose weights may be the only copy."""
    from uqcxr.bundle import MANIFEST

    if (folder / MANIFEST).exists():
        raise BundleError(f"{folder} already holds a bundle. Remove it, or give another --out.")


def show(text: str, *, err: bool = False) -> None:
    """Print lines that may hold words from a file, which a terminal must not act on."""
    lines = "\n".join(map(printable, text.split("\n")))
    # Output that is redirected on Windows has a code page, which lacks most letters.
    encoding = (sys.stderr if err else sys.stdout).encoding
    typer.echo(lines.encode(encoding, "backslashreplace").decode(encoding), err=err)


def tell(message: str) -> None:
    """Write to stderr, which leaves stdout for results."""
    show(message, err=True)


def complain(message: str) -> None:
    tell(f"uqcxr: {message}")


def progress_bar() -> "Progress":
    """Return progress bars on stderr, with the count and the time left."""
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True, markup=False, highlight=False, soft_wrap=True),
        refresh_per_second=2,
        speed_estimate_period=120,
        redirect_stdout=False,
        transient=True,
    )
