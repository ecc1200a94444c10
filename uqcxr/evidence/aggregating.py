"""Computing a bundle's aggregates from a folder of films and tables that it may not hold."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from rich.progress import Progress

from uqcxr.bundle import Bundle
from uqcxr.datasets.folders import Dataset
from uqcxr.datasets.labels import is_labels_header, read_labels
from uqcxr.datasets.predictions import pair_with_labels, read_predictions
from uqcxr.datasets.tables.notices import Tell
from uqcxr.datasets.tables.reading import read_table
from uqcxr.errors import MissingEvidenceError, RunError
from uqcxr.evaluation.bootstrap import MOST_SAMPLES
from uqcxr.evaluation.intervals import shares
from uqcxr.evidence import uncertainty
from uqcxr.evidence.comparison import compare, pair_up
from uqcxr.evidence.decisions import refusals
from uqcxr.evidence.loading import from_bundle, from_outputs
from uqcxr.evidence.metric_tables import stack
from uqcxr.evidence.radiologists import against_radiologists
from uqcxr.evidence.source import Source
from uqcxr.imaging.sources import files_under
from uqcxr.inference.scoring import score_dataset

MAJORITY = "nih/radiologist_labels.csv"
READS = "nih/radiologist_reads.csv"
CHEXNET = "nih/chexnet_predictions.csv"
OUT_OF_SCOPE = "out_of_scope"


def compute_aggregates(
    bundle: Bundle, data: Path, tell: Tell, progress: Progress | None = None
) -> dict[str, pd.DataFrame]:
    """Return every table that the folder allows, and tell of each part that it lacks."""
    parts = (MAJORITY, READS, CHEXNET, OUT_OF_SCOPE)
    lacking = [part for part in parts if not (data / part).exists()]
    if len(lacking) == len(parts):
        raise RunError(f"{data} holds none of {', '.join(parts)}.")
    for part in lacking:
        tell(f"There is no {data / part}, so the metrics from it are left out.")
    test = replace(from_bundle(bundle), samples=MOST_SAMPLES)
    tables: dict[str, pd.DataFrame] = {}
    if MAJORITY not in lacking:
        reads = [] if READS in lacking else _each_reader(data / READS, test.findings)
        majority = read_labels(data / MAJORITY, expected=(*test.findings, "Abnormal"), tell=tell)
        tables |= against_radiologists(test, majority, reads)
    if CHEXNET not in lacking:
        tables["chexnet"] = _against_chexnet(test, data / CHEXNET, tell)
    folders = sorted(path for path in (data / OUT_OF_SCOPE).glob("[!.]*") if path.is_dir())
    unlabelled = [_score_unlabelled(bundle, folder, progress) for folder in folders]
    if unlabelled:
        tables["out_of_scope"] = stack(*map(_gate_metrics, unlabelled))
    if test.has_members:
        sets = {each.title: each for each in (test, *test.external, *unlabelled)}
        tables["epistemic"] = uncertainty.epistemic_by_set(sets)
        with suppress(MissingEvidenceError):
            tables["heatmaps"] = uncertainty.heatmap_correlation(test).assign(films=len(test.films))
    return tables


def _each_reader(path: Path, findings: tuple[str, ...]) -> list[pd.DataFrame]:
    table = read_table(path, is_labels_header, "columns of films, readers and findings")
    readers = table.text(table.need("readerid", "reader"))
    sheets = (
        rows.to_csv(index=False, header=table.headings) for _, rows in table.cells.groupby(readers)
    )
    # The majority's table has the same other columns, and has told of them.
    return [
        read_labels(sheet.encode(), name=path.name, expected=findings, tell=lambda _: None)
        for sheet in sheets
    ]


def _against_chexnet(test: Source, path: Path, tell: Tell) -> pd.DataFrame:
    stated, films = pair_with_labels(
        read_predictions(path, expected=test.findings, tell=tell), test.films, tell=tell
    )
    chexnet = Source(
        title="CheXNet",
        findings=test.findings,
        films=films,
        members=stated.probabilities[..., : len(test.findings)],
    )
    table = compare(pair_up(test, chexnet), "auroc")
    renamed = table["metric"].replace({"first": "auroc", "second": "chexnet"})
    return table.assign(metric=renamed, films=len(films))


def _score_unlabelled(bundle: Bundle, folder: Path, progress: Progress | None) -> Source:
    paths = list(files_under(folder))
    names = [str(path.relative_to(folder)) for path in paths]
    films = pd.DataFrame({"film": names, "patient": names, "path": paths}).assign(
        split="",
        weight=1.0,
        sex="",
        view="",
        **dict.fromkeys(("age", *bundle.finding_names), np.nan),
    )
    boxes = pd.DataFrame(columns=["film", "finding", "x", "y", "w", "h"])
    outputs = score_dataset(bundle, Dataset(films, boxes, bundle.findings), progress)
    return from_outputs(bundle, outputs, folder.name.replace("_", " ").capitalize())


def _gate_metrics(source: Source) -> pd.DataFrame:
    child = source.need_scored().assessment.flags["child"][:, None]
    as_child = shares(source.resamples, child, 1, name=source.title, metric="flagged_as_child")
    return stack(refusals(source), as_child)
