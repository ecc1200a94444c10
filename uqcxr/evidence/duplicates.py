"""Films that are one picture in two splits, such as a resized or recompressed copy.

The members' features cannot tell these from another film of the same chest, so pixels are compared.

A copy that was mirrored, turned, or cropped by about 1% a side is missed. In NIH's train and val
films, 31,444 pairs of one patient's different films correlated at 0.71 at most, and 60 films at
0.86 or more with their own copies at 128 pixels or JPEG quality 20. The limit lies between.
"""

from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from uqcxr.datasets.tables.notices import Tell, counted
from uqcxr.errors import FilmError, MissingEvidenceError
from uqcxr.evaluation.intervals import shares
from uqcxr.evidence.source import Source, remembered
from uqcxr.imaging.decoding import read_film
from uqcxr.imaging.preprocessing import Preprocessing, Views

if TYPE_CHECKING:
    from rich.progress import Progress

COLUMNS = ["film", "split", "copy", "copy_split", "correlation"]
_ROUGH_SIDE, _FINE_SIDE = 32, 64
"""All pairs are compared at the first size, and the likely ones again at the second."""
_LEAST_ROUGH, _LEAST_FINE = 0.8, 0.8
_VIEWS, _BLOCK = 2, 2048


def signature(pixels: NDArray[np.float32], side: int) -> NDArray[np.float32]:
    """Return (view, cell): the film's detail, of length 1. All chests share the broad shapes."""
    views, details = Views(pixels), []
    # A copy may have gained a border, or lose a little more to trimming, so both are tried.
    for trim in (False, True):
        settings = Preprocessing(
            size=2 * side, working_size=2 * side, clahe_clip=None, trim_borders=trim
        )
        grey = views.prepare(settings).pixels.astype(np.float32)
        fine = cv2.GaussianBlur(grey, (0, 0), 0.8) - cv2.GaussianBlur(grey, (0, 0), 1.6)
        # Divided by its local size, so that a caption or a collimator's edge counts no more.
        fine /= np.sqrt(cv2.GaussianBlur(fine * fine, (0, 0), 2) + 1)
        cells = cv2.resize(fine, (side, side), interpolation=cv2.INTER_AREA).ravel()
        details.append(cells / (np.linalg.norm(cells) or 1))
    return np.array(details)


def find_duplicates(
    films: pd.DataFrame, tell: Tell, progress: "Progress | None" = None
) -> pd.DataFrame:
    """Return a row for each pair, the most alike first. `films` is a `Dataset`'s."""
    from uqcxr.inference.overlapping import overlapped  # The runtime is slow to import.

    films = films[films["split"] != ""]
    signatures = np.zeros((len(films), _VIEWS, _ROUGH_SIDE**2), np.float16)
    read = overlapped(partial(_signature_of, side=_ROUGH_SIDE), films["path"])
    tracked = progress.track(read, len(films), description="Comparing splits") if progress else read
    for row, each in enumerate(tracked):
        signatures[row] = each
    if unread := int((~signatures.any((1, 2))).sum()):
        tell(f"Could not read {counted(unread, 'film')} in the search for near-duplicates.")
    names, splits, paths = (films[column].to_numpy() for column in ("film", "split", "path"))
    fine, pairs = lru_cache(_BLOCK)(partial(_signature_of, side=_FINE_SIDE)), []
    for one, other in combinations(sorted(set(splits), key=["test", "val", "train"].index), 2):
        for row, copy in _alike(signatures, *(np.flatnonzero(splits == it) for it in (one, other))):
            correlation = float(np.abs((fine(paths[row]) * fine(paths[copy])).sum(1)).max())
            if correlation >= _LEAST_FINE:
                pairs.append((names[row], one, names[copy], other, round(correlation, 3)))
    table = pd.DataFrame(pairs, columns=COLUMNS)
    return table.sort_values("correlation", ascending=False, kind="stable", ignore_index=True)


@remembered
def copies(source: Source) -> pd.DataFrame:
    """Return `copy` and `copy_split` for each copy of the source's films, by the film's row."""
    if (pairs := source.duplicates) is None:
        return pd.DataFrame(columns=["copy", "copy_split"], index=np.arange(0))
    turned = pairs.assign(film=pairs["copy"], copy=pairs["film"], copy_split=pairs["split"])
    pairs = pd.concat([pairs, turned])
    rows = pd.Index(source.films["film"]).get_indexer(pd.Index(pairs["film"]))
    return pairs[["copy", "copy_split"]].set_index(rows).iloc[np.flatnonzero(rows >= 0)]


def copied_shares(source: Source) -> pd.DataFrame:
    """Return the share of the source's films that have a copy in each other split."""
    if source.duplicates is None:
        raise MissingEvidenceError(
            "This needs the films of every split. `uqcxr evaluate --data FOLDER --save NAME` "
            "compares them."
        )
    found = copies(source)
    splits = list(found["copy_split"].unique())
    if not splits:
        raise MissingEvidenceError("None of these films has a near-duplicate in another split.")
    rows = np.arange(len(source.films))
    hits = [np.isin(rows, found.index[found["copy_split"] == split]) for split in splits]
    return shares(source.resamples, np.column_stack(hits), 1, name=splits, metric="share")


def _signature_of(path: Path, side: int) -> NDArray[np.float32]:
    try:
        return signature(read_film(path).pixels, side)
    except FilmError:
        return np.zeros((_VIEWS, side**2), np.float32)


def _alike(
    signatures: NDArray[np.float16], rows: NDArray[np.intp], others: NDArray[np.intp]
) -> Iterator[tuple[int, int]]:
    """Compare all with all, in blocks. A negative copy correlates at -1."""
    ours = signatures[rows].astype(np.float32).transpose(1, 0, 2)
    for block in np.array_split(others, -(-len(others) // _BLOCK)):
        theirs = signatures[block].astype(np.float32).transpose(1, 2, 0)
        for start in range(0, len(rows), _BLOCK):
            correlations = np.abs(ours[:, start : start + _BLOCK] @ theirs).max(0)
            for row, other in np.argwhere(correlations >= _LEAST_ROUGH):
                yield rows[start + row], block[other]
