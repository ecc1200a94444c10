"""Whether the model looks in the right place: peaks, regions and the anatomy's outlines."""

import numpy as np
import pandas as pd

from uqcxr.errors import MissingEvidenceError
from uqcxr.evaluation.bootstrap import mean
from uqcxr.evaluation.intervals import shares
from uqcxr.evaluation.localisation import Boxes
from uqcxr.evaluation.metrics import macro
from uqcxr.evidence.metric_tables import ALL, exact, stack, tabulate
from uqcxr.evidence.scores import with_macro
from uqcxr.evidence.source import Source, remembered
from uqcxr.uncertainty.conformal import NEGATIVE
from uqcxr.uncertainty.stored import Mask

RATIO = "Cardiothoracic ratio"
SHOWN = (
    "A region is shown only for a finding whose outlines proved right on val, and not where it is "
    "called unlikely."
)
ORGANS = {"right_lung": "Right lung", "left_lung": "Left lung", "heart": "Heart"}


@remembered
def boxed(source: Source) -> Mask:
    """Return (film, finding): where there is both a radiologist's box and a probability."""
    if source.scored is None:
        return np.zeros(source.labels.shape, bool)
    return ~np.isnan(_boxes(source).hits(source.scored.outputs.peaks) + source.probability)


@remembered
def pointing(source: Source) -> pd.DataFrame:
    """Return how often the consensus map's peak is in the box. Each boxed film counts once."""
    peaks, among = source.need_maps().peaks, _need_boxes(source)
    resamples, tables = source.unweighted().resamples, []
    for metric, points in {"pointing": peaks, "centre": np.full_like(peaks, 0.5)}.items():
        inside = np.where(among, _boxes(source).hits(points), np.nan)
        table = shares(resamples, inside == 1, among, name=source.findings, metric=metric)
        overall = tabulate({metric: macro(mean(resamples, inside))}, [ALL])
        table = table[table["of"] > 0]
        # Where each finding's peaks all hit or all miss, resampling would show no doubt.
        if table["value"].isin([0, 1]).all():
            overall = overall.assign(low=table["low"].mean(), high=table["high"].mean())
        tables += [table, overall.assign(of=among.sum())]
    return stack(*tables)


@remembered
def overlap(source: Source) -> pd.DataFrame:
    """Return the IoU of each box with the best region that is shown, and with the best of any."""
    scored = source.need_scored()
    if (regions := scored.outputs.region_boxes) is None:
        raise MissingEvidenceError("This bundle cannot show regions: its members draw none.")
    source.need_maps()
    among, resamples = _need_boxes(source), source.unweighted().resamples
    best = np.where(among, _boxes(source).overlaps(regions), np.nan)
    shown = np.isin(source.findings, scored.fitted.outlined) & (source.calls != NEGATIVE)
    cells = {"overlap": best * shown, "overlap_any": best}
    draws = {metric: with_macro(mean(resamples, each)) for metric, each in cells.items()}
    return tabulate(draws, source.names).dropna().assign(of=among.sum())


def anatomy(source: Source) -> pd.DataFrame:
    """Return the anatomy network's scores on masks that were held out of its training."""
    if not (held_out := source.training.get("anatomy")):
        raise MissingEvidenceError(
            "No scores for outlines of the lungs and heart: only a bundle that draws them has any."
        )
    dice = np.array([held_out["dice"][organ] for organ in ORGANS])
    return stack(
        exact({"dice": dice}, list(ORGANS.values())),
        exact({"ratio_error": np.array([held_out["ratio_error"]])}, [RATIO]),
    ).assign(films=held_out["held_out_films"], outlined=held_out["outlined_films"])


def anatomy_sample(table: pd.DataFrame) -> str:
    first = table.iloc[0]
    return f"The {first['outlined']:,} that it outlined of {first['films']:,} held-out films"


def _boxes(source: Source) -> Boxes:
    return Boxes(source.need_scored().outputs.boxes, source.films["film"], source.findings)


def _need_boxes(source: Source) -> Mask:
    if not boxed(source).any():
        raise MissingEvidenceError("These films have no radiologist's boxes.")
    return boxed(source)
