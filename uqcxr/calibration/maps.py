"""Fitting the consensus map and its outlines to radiologists' boxes, by cross-validation."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from rich.progress import Progress

from uqcxr.bundle.maps import MapSettings
from uqcxr.datasets.folders import Dataset
from uqcxr.imaging.chest import corners_of
from uqcxr.imaging.heatmaps import peak_of, regions_of, weighted_map
from uqcxr.inference.ensemble import Ensemble
from uqcxr.inference.scoring import read_films, upright_boxes
from uqcxr.uncertainty.sample import Sample
from uqcxr.uncertainty.stored import Floats, Mask

LEAST_BOXED_FILMS = 5
LEAST_HIT_SHARE = 0.5
_FOLDS = 5
_LEVELS = (0.35, 0.45, 0.55, 0.65, 0.75)
_USUAL_LEVEL = 0.5
# How sharply weight follows a member's merit; 0 weighs all alike.
_SHARPNESSES = (0, 4, 8, 16)
# A finding's own films count against this many imagined ones that have all findings' mean.
_PRIOR_FILMS = 8


@dataclass(frozen=True, eq=False)
class BoxedFinding:
    """One finding on one film."""

    finding: int
    patient: int
    maps: NDArray[np.float32]
    """(member, row, column)."""
    boxes: Floats
    """(box, 4): left, top, right and bottom."""

    def hit(self, cells: NDArray[np.float32]) -> bool:
        """Whether the map's peak is in a box."""
        peak = peak_of(cells) or (np.nan, np.nan)
        return bool(((self.boxes[:, :2] <= peak) & (peak <= self.boxes[:, 2:])).all(1).any())

    def overlap(self, cells: NDArray[np.float32], level: float = _USUAL_LEVEL) -> float:
        """Return the best intersection over union of a box and a region's box."""
        found = np.array(list(map(corners_of, regions_of(cells, level)))).reshape(-1, 1, 4)
        start = np.maximum(found[..., :2], self.boxes[:, :2])
        shared = (np.minimum(found[..., 2:], self.boxes[:, 2:]) - start).clip(0).prod(-1)
        own, given = ((each[..., 2:] - each[..., :2]).prod(-1) for each in (found, self.boxes))
        return float((shared / (own + given - shared)).max(initial=0))

    def merit(self, cells: NDArray[np.float32]) -> float:
        return 0.0 if np.isnan(cells[0, 0]) else self.hit(cells) / 2 + self.overlap(cells)


def fit_maps(
    ensemble: Ensemble,
    val: Dataset,
    progress: Progress | None = None,
    *,
    previous: MapSettings | None = None,
) -> MapSettings | None:
    """Fit to val's boxes, unless they are too few, or fewer than the previous fit had."""
    if not any(member.has_maps for member in ensemble.specs):
        return None
    boxes = val.boxes_with_opacities()
    boxes = boxes[boxes["finding"].isin(ensemble.findings)]
    films = val.films[val.films["film"].isin(boxes["film"])]
    count = len(boxes[boxes["film"].isin(films["film"])].drop_duplicates(["film", "finding"]))
    if count < max(LEAST_BOXED_FILMS, sum(previous.boxed_films) if previous else 0):
        return previous
    read = read_films(
        ensemble, list(films["path"]), lambda raw: (raw.heatmaps, raw.film.orientation), progress
    )
    cases = []
    for film, patient in zip(films["film"], films["patient"].factorize()[0], strict=True):
        maps, orientation = read.pop(0)
        for finding, rows in upright_boxes(boxes, {film: orientation}).groupby("finding"):
            corners = rows[["x", "y", "w", "h"]].to_numpy(np.float64, copy=True)
            corners[:, 2:] += corners[:, :2]
            index, own = ensemble.findings.index(finding), maps.of_every_member(str(finding)).copy()
            cases.append(BoxedFinding(index, patient, own, corners))
    return choose_settings(cases, ensemble.findings)


def choose_settings(cases: list[BoxedFinding], findings: tuple[str, ...]) -> MapSettings:
    of_finding = np.array([case.finding for case in cases])[:, None] == np.arange(len(findings))
    merits = np.array([[case.merit(cells) for cells in case.maps] for case in cases])
    patients = np.array([case.patient for case in cases])
    folds = Sample(merits, np.ones(len(cases)), patients).folds(_FOLDS)

    def weights(rows: Mask, sharpness: float) -> Floats:
        shares = np.exp(sharpness * _shrunk_means(merits[rows], of_finding[rows]))
        return np.asarray(shares / shares.sum(0))

    def held_out_maps(sharpness: float) -> list[NDArray[np.float32]]:
        """Each case's consensus, with weights that were fitted on other patients."""
        fitted = [weights(~held, sharpness) for held in folds]
        pairs = zip(cases, np.argmax(folds, 0), strict=True)
        return [weighted_map(case.maps, fitted[fold][:, case.finding]) for case, fold in pairs]

    tried = {sharpness: held_out_maps(sharpness) for sharpness in _SHARPNESSES}
    sharpness = max(tried, key=lambda each: sum(map(BoxedFinding.merit, cases, tried[each])))
    pairs = list(zip(cases, tried[sharpness], strict=True))
    overlaps = np.array(
        [[case.overlap(cells, level) for level in _LEVELS] for case, cells in pairs]
    )
    counts = of_finding.sum(0)
    hit_shares = np.array([case.hit(cells) for case, cells in pairs], float) @ of_finding
    hit_shares /= np.where(counts, counts, np.nan)
    proved = (counts >= LEAST_BOXED_FILMS) & (hit_shares >= LEAST_HIT_SHARE)
    return MapSettings(
        weights=weights(np.ones(len(cases), bool), sharpness).round(6),
        levels=np.take(_LEVELS, _shrunk_means(overlaps, of_finding).argmax(0)),
        boxed_films=tuple(counts.tolist()),
        hit_shares=hit_shares.round(4),
        outlined=tuple(np.array(findings)[proved].tolist()),
    )


def _shrunk_means(values: Floats, of_finding: Mask) -> Floats:
    """From (case, option), return each finding's mean, (option, finding), shrunk to the whole's."""
    overall = values.sum(0)[:, None] / max(len(values), 1)
    return np.asarray(
        (values.T @ of_finding + _PRIOR_FILMS * overall) / (of_finding.sum(0) + _PRIOR_FILMS)
    )
