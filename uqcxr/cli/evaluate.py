"""`uqcxr evaluate`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from uqcxr.cli.console import BundleOption, progress_bar, show, tell
from uqcxr.errors import RunError

if TYPE_CHECKING:
    import pandas as pd

    from uqcxr.evidence.source import Source

_WIDTH = 100
# Films times resamples: the bootstrap holds that many numbers, at worst.
_DEFAULT_BUDGET, _LARGEST_BUDGET = 45_000_000, 250_000_000


def evaluate(
    bundle: BundleOption = None,
    data: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Score these labelled films.")
    ] = None,
    predictions: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Any model's probabilities: a row a film (and member)."),
    ] = None,
    labels: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The labels for --predictions.")
    ] = None,
    split: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Of the bundle's outputs: test, val or openi. Of labels: a split, or all.",
        ),
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="For F1, sensitivity and specificity. [default: best F1]"),
    ] = None,
    samples: Annotated[
        int | None,
        typer.Option(min=20, max=100_000, help="Bootstrap samples. [default: up to 1000]"),
    ] = None,
    duplicates: Annotated[
        bool, typer.Option(help="With --data, read every split's films to find copies among them.")
    ] = True,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the charts as one HTML file.")
    ] = None,
    save: Annotated[
        str | None, typer.Option(metavar="NAME", help="Keep the run, for the pages to open.")
    ] = None,
) -> None:
    """Score a bundle's stored test outputs, a labelled folder, or any model's predictions.

    The metrics include the paper's Tables I to V. With --data, the default split is test, if there
    is one. With --predictions, --bundle names the model whose training patients to warn of.

    A saved run lies in runs/ in the data folder, outlives its bundle and is never written over;
    delete its file to remove it. A report needs no network and names no film.
    """
    if (predictions is None) != (labels is None):
        raise RunError("--predictions and --labels go together.")
    if predictions and data:
        raise RunError("Give --data, or --predictions with --labels, and not both.")
    if report and (report.suffix.lower() not in {".html", ".htm"} or report.is_dir()):
        raise RunError(f"--report writes one HTML file, so {report} must be a name ending .html.")

    from uqcxr.evidence import runs, summary

    if save is not None:
        runs.check_unused(save)
    source = _load(bundle, data, predictions, labels, split, duplicates)
    source = _with_options(source, threshold, samples)
    for note in (*source.notes, *source.warnings):
        tell(note)
    if save is not None:
        tell(f"Saved as {runs.save_run(source, save)}. The pages now offer it as a source.")
    if as_json:
        typer.echo(json.dumps(summary.to_json(source), allow_nan=False))
    else:
        show("\n".join(_lines(source)))
    if report:
        from uqcxr.plots.report import write_report

        write_report(source, report)
        tell(f"Wrote {report}.")


def _load(
    bundle: Path | None,
    data: Path | None,
    predictions: Path | None,
    labels: Path | None,
    split: str | None,
    duplicates: bool,
) -> "Source":
    from uqcxr.bundle import Bundle
    from uqcxr.evidence import loading

    if predictions and labels:
        return loading.from_predictions(
            predictions, labels, split, Bundle(bundle) if bundle else None
        )
    if data:
        with progress_bar() as progress:
            return loading.from_folder(
                Bundle(bundle), data, split, progress, seek_duplicates=duplicates
            )
    return loading.from_bundle(Bundle(bundle), split or "test")


def _with_options(source: "Source", threshold: float | None, samples: int | None) -> "Source":
    from dataclasses import replace

    import numpy as np

    from uqcxr.evaluation.bootstrap import affordable_samples

    films = len(source.films)
    if samples and films * samples > _LARGEST_BUDGET:
        most = _LARGEST_BUDGET // films
        raise RunError(f"With {films:,} films, memory allows --samples up to {most:,}.")
    if threshold is not None:
        source = replace(source, stated_thresholds=np.full(source.labels.shape[1], threshold))
    return replace(source, samples=samples or affordable_samples(films, _DEFAULT_BUDGET))


def _lines(source: "Source") -> Iterator[str]:
    from uqcxr.evidence import answers, causes, summary
    from uqcxr.evidence.metric_tables import ALL, widened
    from uqcxr.results import NOT_A_DEVICE

    yield f"{source.title}: {source.sample}."
    yield f"In brackets, 95% intervals from {source.resamples.samples:,} resamples of patients."
    yield from filter(None, (summary.threshold_note(source), summary.scarcity_note(source)))
    for section in summary.sections(source):
        yield f"\n== {section.title}"
        table = widened(section.table, source.findings)
        yield _as_text(table.T.rename(columns={ALL: ""}) if len(table) == 1 else table)
    worse, tested = causes.slices(source), causes.tested_slices(source)
    yield f"\n== Slices where a finding does worse: {len(worse):,} of {len(tested):,} tested"
    if len(worse):
        yield from (causes.DISCOVERIES, _as_text(causes.slice_cells(worse)))
    if len(shortcuts := causes.shortcuts(source)):
        yield "\n== Shortcuts: the AUROC of a column alone, and the model's within its groups"
        yield _as_text(causes.shortcut_cells(shortcuts))
    if (pairs := source.duplicates) is not None:
        yield f"\n== Near-duplicates across splits: {len(pairs):,}"
        if len(pairs):
            yield pairs[: causes.MOST_SHOWN].to_string(index=False)
        if len(pairs) > causes.MOST_SHOWN:
            yield "--json lists them all."
    if sentences := answers.all_answers(source):
        yield "\n== The open questions"
        yield from sentences
    if source.external and isinstance(source.aggregates, str):
        yield f"\nNo metrics against radiologists or CheXNet. {source.aggregates}"
    yield f"\n{NOT_A_DEVICE}"


def _as_text(table: "pd.DataFrame") -> str:
    text = table.to_string(line_width=_WIDTH, header=any(table.columns))
    return "\n".join(line.rstrip(" \\") for line in text.splitlines())
