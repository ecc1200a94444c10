"""Calibrating a bundle: score the films, fit, and write the result in one step."""

import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from rich.progress import Progress

from uqcxr.bundle import ANATOMY, ENCODER, FITTED, GATE, MANIFEST, Bundle, outputs_files
from uqcxr.bundle.fitted import Fitted, Settings
from uqcxr.bundle.manifest import make_folder
from uqcxr.bundle.outputs import Outputs
from uqcxr.bundle.patients import noting_source
from uqcxr.calibration.budget import with_budget_set_on
from uqcxr.calibration.films import divide, films_to_leave_out, without_identifiers
from uqcxr.calibration.fitting import films_digest, fit
from uqcxr.calibration.gate import fit_gate
from uqcxr.calibration.maps import fit_maps
from uqcxr.datasets.folders import Dataset
from uqcxr.datasets.tables.notices import Tell
from uqcxr.errors import CalibrationError
from uqcxr.inference.ensemble import Ensemble
from uqcxr.inference.scoring import score_with
from uqcxr.paths import DEFAULT_BUNDLE

_OWN_SPLITS = ("val", "test")


@dataclass(frozen=True)
class Calibrated:
    """A calibrated bundle, with what it replaced."""

    bundle: Bundle
    previous: Fitted | None


def calibrate_bundle(
    bundle: Bundle,
    *,
    data: Dataset | None,
    external: Mapping[str, Dataset],
    choices: Mapping[str, Any],
    out: Path | None,
    tell: Tell,
    unlabelled: Path | None = None,
    progress: Progress | None = None,
) -> Calibrated:
    """Fit on `data`, or else on the stored val outputs, and write to `out`, or else in place.

    `choices` are fields of Settings; the rest stay as the bundle has them. Nothing is written
    until all is fitted, and a bundle that was there stays whole if the writing is cut short.
    `unlabelled` holds a site's films as they come, on which the review budget is then set.
    """
    previous = bundle.fitted if bundle.is_calibrated else None
    settings = _settings(previous, choices, new_data=data is not None)
    _check_names(external)
    if data is not None:
        bundle = noting_source(bundle, data.films)
        data = divide(bundle, data, settings, tell)
    elif "val" not in bundle.output_names:
        raise CalibrationError(
            f"The bundle at {bundle.folder} holds no outputs to refit on. "
            "Give labelled films: --data FOLDER"
        )
    folder = _destination(bundle, out, previous, data)
    sets = _sets_to_score(bundle, data, external, tell)

    files: dict[str, bytes] = {}
    bundle = _with_borrowed_networks(bundle)
    if GATE not in bundle and data is not None:
        bundle = bundle.holding({GATE: fit_gate(bundle, data, progress)})
    maps, outputs = previous.maps if previous else None, {}
    if sets or unlabelled:
        ensemble = Ensemble(bundle)
        if "val" in sets:
            maps = fit_maps(ensemble, sets["val"], progress, previous=maps)
        for name, films in sets.items():
            outputs[name] = score_with(ensemble, bundle, maps, films, progress)
    val = outputs["val"] if data is not None else bundle.outputs("val")
    _tell_of_refused(val, tell)
    fitted = fit(val, settings, findings=bundle.findings, maps=maps, previous=previous)
    if unlabelled:
        fitted = with_budget_set_on(unlabelled, fitted, ensemble, progress)
    files[FITTED] = fitted.to_json()

    for name, scored in outputs.items():
        files |= outputs_files(name, scored)
    stale = ["outputs/test/"] if data is not None else []
    if any(name not in bundle or bundle.read(name) != new for name, new in files.items()):
        stale.append("aggregates/")
    dropped = dict.fromkeys(name for name in bundle.manifest.files if name.startswith(tuple(stale)))
    with _writing_to(folder):
        return Calibrated(bundle.changed({**dropped, **files}, to=folder), previous)


def _with_borrowed_networks(bundle: Bundle) -> Bundle:
    """Take from the shipped bundle what belongs to no member, and this one lacks."""
    shipped, stated = Bundle(DEFAULT_BUNDLE), bundle.manifest
    if not stated.anatomy and shipped.manifest.anatomy:
        training = stated.training | {"anatomy": shipped.manifest.training["anatomy"]}
        bundle = bundle.restated(anatomy=shipped.manifest.anatomy, training=training)
        bundle = bundle.holding({ANATOMY: shipped.read(ANATOMY)})
    # The gate needs features, which an ONNX file or a callable does not give.
    if not (stated.encoder or bundle.members[0].has_features):
        first = shipped.stored_members[0]
        bundle = bundle.restated(encoder=first.spec).holding({ENCODER: first.read_weights()})
    return bundle


def _settings(previous: Fitted | None, choices: Mapping[str, Any], *, new_data: bool) -> Settings:
    kept = previous.settings.model_dump() if previous else {}
    if new_data:
        kept.pop("prevalences", None)
    try:
        return Settings.model_validate(kept | {k: v for k, v in choices.items() if v is not None})
    except ValidationError as error:
        fault = error.errors()[0]
        name = " ".join(map(str, fault["loc"])).replace("_", " ")
        raise CalibrationError(
            f"Cannot use {fault['input']} for the {name}. {fault['msg']}; write 5% as 0.05."
        ) from error


def _check_names(external: Mapping[str, Dataset]) -> None:
    for name in external:
        if name in _OWN_SPLITS or not re.fullmatch(r"[a-z0-9][a-z0-9_-]*", name):
            raise CalibrationError(
                f"An external set cannot be named {name!r}. Use small letters, digits and "
                "hyphens, and neither val nor test."
            )


def _destination(
    bundle: Bundle, out: Path | None, previous: Fitted | None, data: Dataset | None
) -> Path:
    """Choose the folder, and find out before the long work whether it can be written."""
    if out is None and bundle.folder.resolve() == DEFAULT_BUNDLE.resolve():
        raise CalibrationError(
            "The shipped bundle stays as it is. Name a folder for the new one: --out DIR"
        )
    if out is None and previous is not None and data is not None:
        val = data.films[data.films["split"] == "val"]
        if films_digest(val["film"]) != previous.basis.digest:
            raise CalibrationError(
                f"The bundle at {bundle.folder} is calibrated on other films. "
                "Name a folder for the new one: --out DIR"
            )
    folder = out or bundle.folder
    if (folder / MANIFEST).exists() and _weights(Bundle(folder)) != _weights(bundle):
        raise CalibrationError(
            f"{folder} holds a bundle of other weights. Remove it, or give another --out."
        )
    with _writing_to(folder):
        make_folder(folder)
        tempfile.TemporaryFile(dir=folder).close()
    return folder


@contextmanager
def _writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CalibrationError(
            f"Cannot write to {folder}: {error.strerror}. Mend that and run the same command "
            "again, or give another --out."
        ) from error


def _weights(bundle: Bundle) -> list[str]:
    return [bundle.member_id(member) for member in bundle.members]


def _sets_to_score(
    bundle: Bundle, data: Dataset | None, external: Mapping[str, Dataset], tell: Tell
) -> dict[str, Dataset]:
    sets = {}
    if data is not None:
        for split, films in data.films.groupby("split"):
            if split in _OWN_SPLITS:
                sets[str(split)] = replace(data, films=films)
    for name, dataset in external.items():
        seen = films_to_leave_out(bundle, dataset.films, name, tell)
        sets[name] = replace(dataset, films=dataset.films[~seen])
    return {
        name: replace(
            each, films=without_identifiers(bundle, each.films, name), findings=bundle.findings
        )
        for name, each in sets.items()
    }


def _tell_of_refused(val: Outputs, tell: Tell) -> None:
    if len(refused := val.films["film"][val.refused]):
        tell(
            f"Left out: {len(refused):,} of {len(val.films):,} films that the input gate refuses, "
            f"such as {', '.join(refused[:3])}."
        )
