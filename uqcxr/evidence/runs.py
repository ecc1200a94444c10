"""Evaluations saved in the user's data folder, one ZIP each, for the pages to open."""

import json
import re
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors.numpy
from pydantic import BaseModel

from uqcxr import __version__
from uqcxr.bundle.fitted import Fitted
from uqcxr.bundle.outputs import Outputs, read_stored_csv
from uqcxr.datasets.labels import finding_columns
from uqcxr.errors import MissingEvidenceError, RunError
from uqcxr.evidence import causes, decisions, mistakes, operating, scores
from uqcxr.evidence.source import Scored, Source, remember
from uqcxr.findings import NIH_NAMES
from uqcxr.paths import data_folder, replacing

FORMAT = 1
_NAME = re.compile(r"\w[\w .+-]{0,63}")
_Call = tuple[Callable[..., pd.DataFrame], tuple[str | None, ...]]
_TABLES_FILE = f"tables-{__version__}.json"


class _About(BaseModel):
    """run.json. A field added later needs a default."""

    format: int = FORMAT
    findings: tuple[str, ...] = NIH_NAMES
    labelled: tuple[str, ...] = NIH_NAMES
    """The columns of films.csv that are findings."""
    member_names: tuple[str, ...] = ()
    thresholds: tuple[float | None, ...] | None = None
    notes: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()
    film_folder: Path | None = None


def run_path(name: str) -> Path:
    if not _NAME.fullmatch(name):
        raise RunError(
            f"{name!r} cannot name a run. Use up to 64 letters, digits, spaces, dots and dashes."
        )
    return _folder() / f"{name}.zip"


def saved_runs() -> list[str]:
    return sorted(path.stem for path in _folder().glob("*.zip") if _NAME.fullmatch(path.stem))


def check_unused(name: str) -> None:
    if run_path(name).exists():
        raise RunError(
            f"A run named {name} exists. Choose another name, or delete {run_path(name)}."
        )


def save_run(source: Source, name: str) -> Path:
    """Save all that the pages need, so that the run outlives its bundle and its tables."""
    check_unused(name)
    thresholds = source.stated_thresholds
    about = _About(
        findings=source.findings,
        labelled=finding_columns(source.films),
        member_names=source.member_names,
        thresholds=None if thresholds is None else tuple(thresholds),
        notes=source.notes,
        cautions=source.cautions,
        film_folder=source.film_folder,
    )
    files = {"run.json": about.model_dump_json(indent=1).encode()}
    if source.scored:
        files |= source.scored.outputs.to_files() | {"fitted.json": source.scored.fitted.to_json()}
    else:
        members = {"members": np.ascontiguousarray(source.members)}
        files["films.csv"] = source.films.to_csv(index=False).encode()
        files["members.safetensors"] = safetensors.numpy.save(members)
    for file, table in {"unscored": source.unscored, "duplicates": source.duplicates}.items():
        if table is not None:
            files[f"{file}.csv"] = table.to_csv(index=False).encode()
    if source.resamples.samples >= source.page_samples:
        files[_TABLES_FILE] = _computed(source)
    # Runs name patients' films, so only their owner may read them.
    data_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    _folder().mkdir(mode=0o700, exist_ok=True)
    with (
        replacing(run_path(name)) as temporary,
        zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for file, data in files.items():
            archive.writestr(file, data)
    return run_path(name)


def open_run(name: str) -> Source:
    try:
        with zipfile.ZipFile(run_path(name)) as archive:
            files = {file: archive.read(file) for file in archive.namelist()}
        about = _About.model_validate_json(files["run.json"])
        if about.format > FORMAT:
            raise RunError(f"The run {name} was saved by a newer uqcxr. Upgrade to open it.")
        source = _source(name, about, files)
        stored = json.loads(files.get(_TABLES_FILE, "{}"))
        for key, (function, args) in _slow_tables(source).items():
            if key in stored:
                remember(source, function, args, pd.DataFrame(stored[key]))
        return source
    except (OSError, KeyError, ValueError, zipfile.BadZipFile) as error:
        raise RunError(
            f"The run {name} is missing or damaged. Save it again with `uqcxr evaluate --save`."
        ) from error


def _slow_tables(source: Source) -> dict[str, _Call]:
    """Return what a page would wait for on a large run. Another release computes it anew."""
    metrics = ("auroc", "auprc", "ece", "prevalence", "total")
    whole = (
        *(
            decisions.call_rates,
            operating.all_curves,
            scores.brier_gains,
            scores.pooled_calibration,
        ),
        *(causes.tested_slices, causes.shortcuts, mistakes.mistaken_for),
    )
    calls: list[_Call] = [
        *((function, ()) for function in whole),
        *((scores.by_finding, (metric,)) for metric in metrics),
        *((operating.reliability, (finding, "fine")) for finding in (None, *source.findings)),
    ]
    return {f"{function.__name__}{args}": (function, args) for function, args in calls}


def _computed(source: Source) -> bytes:
    tables = {}
    for key, (function, args) in _slow_tables(source).items():
        with suppress(MissingEvidenceError):
            if len(table := function(source, *args)):
                tables[key] = table.to_dict("list")
    return json.dumps(tables).encode()


def _source(name: str, about: _About, files: dict[str, bytes]) -> Source:
    details: dict[str, Any] = about.model_dump(
        exclude={"format", "findings", "labelled", "thresholds"}
    ) | {
        "title": name,
        "stated_thresholds": about.thresholds and np.array(about.thresholds, np.float64),
    }
    for table, numbers in {"unscored": about.labelled, "duplicates": ("correlation",)}.items():
        if stored := files.get(f"{table}.csv"):
            details[table] = read_stored_csv(stored, numbers)
    if "fitted.json" in files:
        fitted = Fitted.model_validate_json(files["fitted.json"])
        return Source.from_scored(Scored(Outputs.from_files(files), fitted), **details)
    films = read_stored_csv(files["films.csv"], about.labelled)
    members = safetensors.numpy.load(files["members.safetensors"])["members"]
    return Source(findings=about.findings, films=films, members=members, **details)


def _folder() -> Path:
    return data_folder() / "runs"
