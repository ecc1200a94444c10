"""The members' outputs on a set of labelled films, by the path that analysis takes."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from rich.progress import Progress

from uqcxr.bundle import Bundle
from uqcxr.bundle.maps import MapSettings
from uqcxr.bundle.outputs import BY_MEMBER, Outputs
from uqcxr.datasets.folders import Dataset
from uqcxr.errors import FilmError
from uqcxr.imaging.chest import corners_of
from uqcxr.imaging.decoding import read_film
from uqcxr.imaging.geometry import Orientation
from uqcxr.imaging.heatmaps import MOST_REGIONS, Heatmaps
from uqcxr.inference.ensemble import Ensemble, RawAnswer
from uqcxr.inference.objections import notices_for, objection_to
from uqcxr.inference.overlapping import overlapped, unreadable_films
from uqcxr.models.runtime import Runtime
from uqcxr.models.spec import POOLED_SHARE

DROPOUT_SAMPLES = 30
_Result = TypeVar("_Result")


def read_films(
    ensemble: Ensemble,
    paths: list[Path],
    keep: Callable[[RawAnswer], _Result],
    progress: Progress | None = None,
) -> list[_Result]:
    """Return what `keep` takes from each film's answer. All the unreadable are named at once."""

    def one(path: Path) -> _Result | FilmError:
        try:
            return keep(ensemble.read(read_film(path)))
        except FilmError as error:
            return FilmError(f"{path}: {error}")

    scored: Iterator[_Result | FilmError] = overlapped(one, paths)
    results = list(
        progress.track(scored, len(paths), description="Scoring films") if progress else scored
    )
    if faults := [str(result) for result in results if isinstance(result, FilmError)]:
        raise unreadable_films(faults)
    return [result for result in results if not isinstance(result, FilmError)]


def score_dataset(
    bundle: Bundle,
    dataset: Dataset,
    progress: Progress | None = None,
    *,
    runtime: Runtime | None = None,
) -> Outputs:
    """Score every film, refused or not. The bundle need not be calibrated."""
    maps = bundle.fitted.maps if bundle.is_calibrated else None
    return score_with(Ensemble(bundle, runtime), bundle, maps, dataset, progress)


def score_with(
    ensemble: Ensemble,
    bundle: Bundle,
    maps: MapSettings | None,
    dataset: Dataset,
    progress: Progress | None = None,
) -> Outputs:
    """Score with networks that are loaded, and with map settings that may not be stored yet."""
    if dataset.films.empty:
        raise FilmError("There are no films to score.")
    dropout, names = _Dropout(bundle), bundle.finding_names

    def keep(raw: RawAnswer) -> dict[str, Any]:
        heatmaps, check = maps.weighted(raw.heatmaps) if maps else raw.heatmaps, raw.check
        row = raw.scores._asdict() | {
            "dropout_logits": dropout.sample(raw),
            "peaks": np.array([heatmaps.peak(name) or (np.nan, np.nan) for name in names], "f4"),
            "map_disagreement": np.array(list(map(heatmaps.mean_disagreement, names)), "f4"),
            "orientation": raw.film.orientation,
            "refused": objection_to(raw)[0] is not None,
            "noticed": bool(notices_for(raw, scored=True)),
            "ctr": np.float32(check.chest.cardiothoracic_ratio if check.chest else np.nan),
        }
        del row["stated_age"]  # That of the labels counts.
        if ensemble.gate:
            row["features"] = ensemble.gate.describe(raw.features)
        return row | ({"region_boxes": _region_boxes(heatmaps, maps)} if maps else {})

    rows = read_films(ensemble, list(dataset.films["path"]), keep, progress)
    orientations = dict(
        zip(dataset.films["film"], (row.pop("orientation") for row in rows), strict=True)
    )
    arrays: dict[str, Any] = {
        name: np.stack([row[name] for row in rows], int(name in BY_MEMBER)) for name in rows[0]
    }
    films = dataset.films.drop(columns="path").reset_index(drop=True)
    if dataset.opinions is not None:
        arrays["abnormal_labels"] = (
            dataset.opinions["abnormal"].reindex(films["film"]).to_numpy("f4")
        )
    boxes = upright_boxes(dataset.boxes, orientations)
    return Outputs(films=films, findings=names, boxes=boxes, **arrays)


def upright_boxes(boxes: pd.DataFrame, orientations: Mapping[str, Orientation]) -> pd.DataFrame:
    """Return these films' boxes, moved from the file's picture to the film that the maps are of."""
    boxes = boxes[boxes["film"].isin(list(orientations))].copy()
    for row, film in zip(boxes.index, boxes["film"], strict=True):
        if orientations[film].quarter_turns:
            x, y, width, height = (boxes.at[row, side] for side in "xywh")
            ends = orientations[film].move(np.array([[x, y], [width, height]], float).cumsum(0))
            boxes.loc[row, list("xywh")] = np.append(ends.min(0), np.ptp(ends, axis=0))
    return boxes


def _region_boxes(heatmaps: Heatmaps, maps: MapSettings) -> NDArray[np.float32]:
    boxes = np.full((len(heatmaps.findings), MOST_REGIONS, 4), np.nan, np.float32)
    for index, finding in enumerate(heatmaps.findings):
        if maps.boxed_films[index]:
            for rank, mask in enumerate(maps.regions(heatmaps, finding)):
                boxes[index, rank] = corners_of(mask)
    return boxes


class _Dropout:
    """MC dropout on the first member. Its dropout lies behind the pooling, so one pass serves."""

    def __init__(self, bundle: Bundle) -> None:
        spec = bundle.members[0]
        share = POOLED_SHARE if spec.dense else 1
        self.weights = share * bundle.pooled_head(spec) if spec.kind == "timm" else None
        self.kept_share = 1 - spec.dropout

    def sample(self, raw: RawAnswer) -> NDArray[np.float32]:
        """Return (sample, finding). The film seeds it, so its place in a set changes nothing."""
        if self.weights is None:
            return raw.scores.logits[:0]
        rng = np.random.default_rng(int(raw.film.sha256, 16))
        pooled = raw.member_features[0].mean((1, 2))
        kept = rng.random((DROPOUT_SAMPLES, len(pooled)), np.float32) < self.kept_share
        changes = np.einsum("sc,fc->sf", (kept / self.kept_share - 1) * pooled, self.weights)
        return np.asarray(raw.scores.logits[0] + changes, np.float32)
