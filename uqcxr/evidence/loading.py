"""Making a source of a bundle's stored outputs, a labelled folder, or a table of predictions."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from uqcxr.bundle import Bundle
from uqcxr.bundle.outputs import Outputs
from uqcxr.calibration.films import seen_in_training
from uqcxr.datasets.folders import read_dataset
from uqcxr.datasets.labels import read_labels
from uqcxr.datasets.predictions import pair_with_labels, read_predictions
from uqcxr.datasets.tables.notices import Tell
from uqcxr.errors import RunError
from uqcxr.evidence.aggregates import read_aggregates
from uqcxr.evidence.comparison import shared_films
from uqcxr.evidence.duplicates import copies, find_duplicates
from uqcxr.evidence.source import Scored, Source

if TYPE_CHECKING:
    from rich.progress import Progress

EVERY_SPLIT = "all"
_TITLES = {"test": "Test films", "val": "Validation films", "openi": "Open-i"}
_UNKNOWN_PATIENTS = (
    "The model's training patients are unknown. If any are among these, every metric flatters it."
)


def set_title(name: str) -> str:
    return _TITLES.get(name, name)


def from_bundle(bundle: Bundle, name: str = "test") -> Source:
    """Return one of the sets of films whose outputs the bundle holds."""
    if name not in bundle.output_names:
        bundle.fitted  # noqa: B018 - An uncalibrated bundle has the more useful complaint.
        raise RunError(
            f"The bundle holds no outputs on {name}. It has: {', '.join(bundle.output_names)}. "
            "To score other films, give --data FOLDER."
        )
    source = from_outputs(bundle, bundle.outputs(name), set_title(name))
    source = replace(source, cautions=_unlisted(bundle), training=bundle.manifest.training)
    if bundle.fitted.settings.prevalences:
        note = (
            "The bundle is set to a site's own prevalences, and these films have others, so they "
            "do not show how well it is calibrated at that site."
        )
        source = replace(source, cautions=(*source.cautions, note))
    if name == "val":
        note = "The calibration was fitted on these films, so their metrics flatter it."
        return replace(source, stated_thresholds=None, val=None, cautions=(*source.cautions, note))
    if name != "test":
        return source
    others = [each for each in bundle.output_names if each not in {"val", "test"}]
    return replace(
        source,
        aggregates=read_aggregates(bundle),
        external=tuple(from_bundle(bundle, each) for each in others),
    )


def from_outputs(bundle: Bundle, outputs: Outputs, title: str) -> Source:
    val = None
    if "val" in bundle.output_names:
        val = _scored(bundle, bundle.outputs("val"), set_title("val"))
    thresholds = val.thresholds if val else None
    return replace(_scored(bundle, outputs, title), stated_thresholds=thresholds, val=val)


def _scored(bundle: Bundle, outputs: Outputs, title: str) -> Source:
    names = tuple(member.name for member in bundle.members)
    return Source.from_scored(Scored(outputs, bundle.fitted), title=title, member_names=names)


def from_folder(
    bundle: Bundle,
    folder: Path,
    split: str | None = None,
    progress: "Progress | None" = None,
    *,
    seek_duplicates: bool = True,
) -> Source:
    """Score a labelled folder: by default its test split if it has one, or else every film."""
    from uqcxr.inference.scoring import score_dataset  # The runtime is slow to import.

    bundle.fitted  # noqa: B018 - Refuse an uncalibrated bundle before scoring anything.
    notes: list[str] = []
    dataset = read_dataset(folder, expected=bundle.findings, tell=notes.append)
    if split is None and (dataset.films["split"] == "test").any():
        split = "test"
    films = dataset.films
    outputs = score_dataset(
        bundle, replace(dataset, films=_in_split(films, split, notes.append)), progress
    )
    if refused := int(outputs.refused.sum()):
        notes.append(f"The input gate would refuse {refused:,} of the films; they are scored too.")
    duplicates = None
    if seek_duplicates and len(set(films["split"]) - {""}) > 1:
        duplicates = find_duplicates(films, notes.append, progress)
    source = replace(
        from_outputs(bundle, outputs, folder.resolve().name),
        notes=tuple(notes),
        unscored=_unscored(films.drop(columns="path"), outputs.films),
        duplicates=duplicates,
        film_folder=(folder if folder.is_dir() else folder.parent).resolve(),
    )
    return replace(source, cautions=(*_overlaps(bundle, outputs.films), *_copied(source)))


def from_predictions(
    predictions: Path | tuple[str, bytes],
    labels: Path | tuple[str, bytes],
    split: str | None = None,
    bundle: Bundle | None = None,
) -> Source:
    """Pair any model's predictions with labels. Each is a path, or a name and its bytes.

    `bundle` is the model that made the predictions, if that is known.
    """
    notes: list[str] = []
    (title, table), (labels_name, labels_table) = (
        (given.name, given) if isinstance(given, Path) else given for given in (predictions, labels)
    )
    stated = read_predictions(table, name=title, expected=(), tell=notes.append)
    listed = read_labels(
        labels_table, name=labels_name, expected=stated.findings, tell=notes.append
    )
    stated, films = pair_with_labels(
        stated, _in_split(listed, split, notes.append), tell=notes.append
    )
    source = Source(
        title=title,
        findings=stated.findings,
        films=films,
        members=stated.probabilities,
        member_names=stated.members,
        unscored=_unscored(listed, films),
        notes=tuple(notes),
        cautions=_overlaps(bundle, films) if bundle else (_UNKNOWN_PATIENTS,),
    )
    if pd.isna(source.labels).all():
        raise RunError(
            f"No finding has both a probability in {title} and a label in {labels_name}."
        )
    return source


def _unscored(listed: pd.DataFrame, scored: pd.DataFrame) -> pd.DataFrame | None:
    if len(listed) == len(scored):
        return None
    return listed[~listed["film"].isin(scored["film"])].reset_index(drop=True)


def _copied(source: Source) -> tuple[str, ...]:
    if not (count := copies(source).index.nunique()):
        return ()
    return (f"Films with a near-duplicate in another split: {count:,} of {len(source.films):,}.",)


def _overlaps(bundle: Bundle, films: pd.DataFrame) -> tuple[str, ...]:
    """Say if the bundle has met these patients or films before."""
    notes = list(_unlisted(bundle))
    if (seen := seen_in_training(bundle, films)).any():
        notes.append(
            f"{seen.sum():,} of the {len(films):,} films are of patients in the bundle's training "
            f"set ({films['patient'][seen].nunique():,} of them), so these metrics flatter it."
        )
    if "val" in bundle.output_names:
        fitted_on, _ = shared_films(films, bundle.outputs("val").films)
        if len(fitted_on):
            notes.append(
                f"{len(fitted_on):,} of the films have the names of films that the bundle was "
                "calibrated on, which would flatter its calibration."
            )
    return tuple(notes)


def _unlisted(bundle: Bundle) -> tuple[str, ...]:
    return () if bundle.patients.get("train") else (_UNKNOWN_PATIENTS,)


def _in_split(films: pd.DataFrame, split: str | None, tell: Tell) -> pd.DataFrame:
    if split in {None, EVERY_SPLIT}:
        return films
    kept = films[films["split"] == split]
    if kept.empty:
        found = ", ".join(sorted(set(films["split"]) - {""})) or "none"
        raise RunError(f"No film is in the split {split}. The labels' splits are: {found}.")
    if len(kept) < len(films):
        tell(f"Only the {split} split is scored: {len(kept):,} of {len(films):,} films.")
    return kept.reset_index(drop=True)
