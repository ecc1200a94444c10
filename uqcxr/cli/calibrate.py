"""`uqcxr calibrate`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from uqcxr.cli.console import BundleOption, progress_bar, tell


def calibrate(
    bundle: BundleOption = None,
    data: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Labelled films. Without, refit on the bundle's val."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A folder for the new bundle. [default: in place]"),
    ] = None,
    prevalences: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table of your site's prevalences.")
    ] = None,
    external: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=FOLDER", help="Films to score for the evidence only; may be repeated."
        ),
    ] = None,
    miss_rate: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="Of true findings, called unlikely. At first 0.1."),
    ] = None,
    false_alarm_rate: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="Of absent findings, called suspected. At first 0.02."),
    ] = None,
    review_budget: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="Of ordinary films, flagged. At first 0.3."),
    ] = None,
    unlabelled: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Your films as they come, to set the budget on."),
    ] = None,
    urgent: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="The findings that make a film critical when suspected."),
    ] = None,
    leave_out: Annotated[
        str | None, typer.Option(metavar="A,B", help="Findings to give no answer for.")
    ] = None,
) -> None:
    """Fit probabilities, calls and triage, and show before and after on held-out patients.

    With --data, it fits on the table's val split and holds out test. Without val, it fits on the
    other splits. With no splits, or only test, it holds out 30% of the patients. Films that the
    gate refuses are left out. Outlines are refitted only on as many boxes as the last fit had, and
    `abnormal` only on 100 or more second opinions.

    A bundle remembers its rates, its budget and its urgent and left-out findings, so a later run
    changes only what you name. But --data clears earlier prevalences, a run without --unlabelled
    sets the budget on val again, and the tables of `uqcxr aggregate` are dropped.

    Nothing is written until all is fitted. The shipped bundle needs --out, as does one that was
    calibrated on other films.
    """
    folders = _named_folders(external or [])

    from uqcxr.bundle import Bundle
    from uqcxr.calibration.report import report
    from uqcxr.calibration.run import calibrate_bundle
    from uqcxr.datasets.folders import read_dataset
    from uqcxr.datasets.prevalences import read_prevalences

    opened = Bundle(bundle)
    if urgent is not None:
        opened = opened.with_urgent(_names(urgent))
    left_out = None if leave_out is None else opened.findings_named(_names(leave_out))
    with progress_bar() as progress:
        result = calibrate_bundle(
            opened,
            unlabelled=unlabelled,
            data=read_dataset(data, expected=opened.findings, tell=progress.print)
            if data
            else None,
            external={
                name: read_dataset(folder, expected=opened.findings, tell=progress.print)
                for name, folder in folders.items()
            },
            choices={
                "left_out": left_out,
                "miss_rate": miss_rate,
                "false_alarm_rate": false_alarm_rate,
                "review_budget": review_budget,
                "prevalences": prevalences
                and read_prevalences(prevalences, expected=opened.findings, tell=progress.print),
            },
            out=out,
            tell=progress.print,
            progress=progress,
        )
    typer.echo(report(result.bundle, result.previous))
    tell(f"Calibrated. Use it with: uqcxr serve --bundle {shlex.quote(str(result.bundle.folder))}")


def _names(listed: str) -> list[str]:
    return [name.strip() for name in listed.split(",") if name.strip()]


def _named_folders(pairs: list[str]) -> dict[str, Path]:
    folders = {}
    for pair in pairs:
        name, _, folder = pair.partition("=")
        if not folder or name in folders:
            raise typer.BadParameter(
                f"give NAME=FOLDER, each name once, not {pair!r}", param_hint="--external"
            )
        folders[name] = Path(folder).expanduser()
    return folders
