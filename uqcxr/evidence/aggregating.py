"""Computing a bundle's aggregates from a folder of films and tables that it may not hold."""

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
from uqcxr.errors import RunError
from uqcxr.evaluation.bootstrap import MOST_SAMPLES
from uqcxr.evaluation.intervals import shares
from uqcxr.evidence import doubt
from uqcxr.evidence.comparison import compare, pair_up
from uqcxr.evidence.decisions import refusals
from uqcxr.evidence.figures import stack
from uqcxr.evidence.loading import from_bundle, from_outputs
from uqcxr.evidence.radiologists import against_radiologists
from uqcxr.evidence.source import Source
from uqcxr.findings import FINDINGS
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
        tell(f"There is no {data / part}, so the figures from it are left out.")
    test = replace(from_bundle(bundle), samples=MOST_SAMPLES)
    tables: dict[str, pd.DataFrame] = {}
    if MAJORITY not in lacking:
        reads = [] if READS in lacking else _each_reader(data / READS)
        tables |= against_radiologists(test, read_labels(data / MAJORITY, tell=tell), reads)
    if CHEXNET not in lacking:
        tables["chexnet"] = _beside_chexnet(test, data / CHEXNET, tell)
    folders = sorted(path for path in (data / OUT_OF_SCOPE).glob("[!.]*") if path.is_dir())
    strangers = [_score_unlabelled(bundle, folder, progress) for folder in folders]
    if strangers:
        tables["out_of_scope"] = stack(*map(_gate_figures, strangers))
    if test.has_members:
        sets = {each.title: each for each in (test, *test.external, *strangers)}
        tables["epistemic"] = doubt.epistemic_by_set(sets)
        tables["heatmaps"] = doubt.heatmap_correlation(test).assign(films=len(test.films))
    return tables


def _each_reader(path: Path) -> list[pd.DataFrame]:
    table = read_table(path, is_labels_header, "columns of films, readers and findings")
    readers = table.text(table.need("readerid", "reader"))
    sheets = (
        rows.to_csv(index=False, header=table.headings) for _, rows in table.cells.groupby(readers)
    )
    # The majority's table has the same other columns, and has told of them.
    return [read_labels(sheet.encode(), name=path.name, tell=lambda _: None) for sheet in sheets]


def _beside_chexnet(test: Source, path: Path, tell: Tell) -> pd.DataFrame:
    stated, films = pair_with_labels(read_predictions(path, tell=tell), test.films, tell=tell)
    chexnet = Source(title="CheXNet", films=films, members=stated.probabilities)
    table = compare(pair_up(test, chexnet), "auroc")
    figures = table["figure"].replace({"first": "auroc", "second": "chexnet"})
    return table.assign(figure=figures, films=len(films))


def _score_unlabelled(bundle: Bundle, folder: Path, progress: Progress | None) -> Source:
    paths = list(files_under(folder))
    names = [str(path.relative_to(folder)) for path in paths]
    films = pd.DataFrame({"film": names, "patient": names, "path": paths}).assign(
        split="", weight=1.0, sex="", view="", **dict.fromkeys(("age", *FINDINGS), np.nan)
    )
    boxes = pd.DataFrame(columns=["film", "finding", "x", "y", "w", "h"])
    outputs = score_dataset(bundle, Dataset(films, boxes), progress)
    return from_outputs(bundle, outputs, folder.name.replace("_", " ").capitalize())


def _gate_figures(source: Source) -> pd.DataFrame:
    child = source.need_scored().assessment.flags["child"][:, None]
    as_child = shares(source.resamples, child, 1, name=source.title, figure="flagged_as_child")
    return stack(refusals(source), as_child)
