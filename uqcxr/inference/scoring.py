"""The members' outputs on a set of labelled films, by the path that analysis takes."""

from pathlib import Path

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from rich.progress import Progress

from uqcxr.bundle import Bundle, weights_file
from uqcxr.bundle.outputs import Outputs
from uqcxr.datasets.folders import Dataset
from uqcxr.errors import FilmError
from uqcxr.findings import FINDINGS
from uqcxr.imaging.decoding import read_film
from uqcxr.inference.ensemble import Ensemble, overlapped
from uqcxr.models.runtime import Runtime

DROPOUT_SAMPLES = 30
_BY_MEMBER = ("logits", "dropout_logits", "age_means", "age_sigmas")


def score_dataset(
    bundle: Bundle,
    dataset: Dataset,
    progress: Progress | None = None,
    *,
    runtime: Runtime | None = None,
) -> Outputs:
    """Score every film, refused or not. The bundle need not be calibrated."""
    if dataset.films.empty:
        raise FilmError("There are no films to score.")
    ensemble, dropout = Ensemble(bundle, runtime), _Dropout(bundle)

    def score(path: Path) -> dict[str, NDArray[np.generic]] | str:
        try:
            raw = ensemble.read(read_film(path))
        except FilmError as error:
            return f"{path}: {error}"
        maps = raw.heatmaps
        return {
            "logits": raw.logits,
            "dropout_logits": dropout.sample(raw.pooled_features, raw.film.sha256),
            "age_means": raw.age_means,
            "age_sigmas": raw.age_sigmas,
            "peaks": np.array([maps.peak(f) or (np.nan, np.nan) for f in FINDINGS], np.float32),
            "map_disagreement": np.array(list(map(maps.mean_disagreement, FINDINGS)), np.float32),
            "unfamiliarity": np.array(raw.gate_result.unfamiliarity, np.float32),
            "refused": np.array(raw.gate_result.refusal is not None),
        }

    scored = overlapped(score, dataset.films["path"])
    if progress:
        scored = iter(progress.track(scored, len(dataset.films), description="Scoring films"))
    results = list(scored)
    if faults := [result for result in results if isinstance(result, str)]:
        raise unreadable_films(faults)
    rows = [result for result in results if not isinstance(result, str)]
    arrays = {
        name: np.stack([row[name] for row in rows], int(name in _BY_MEMBER)) for name in rows[0]
    }
    films = dataset.films.drop(columns="path").reset_index(drop=True)
    boxes = dataset.boxes[dataset.boxes["film"].isin(films["film"])]
    return Outputs(films=films, boxes=boxes, **arrays)


def unreadable_films(faults: list[str]) -> FilmError:
    return FilmError(
        f"{len(faults)} of the films cannot be read. Mend them, or take their rows out of the "
        "labels:\n" + "\n".join(faults)
    )


class _Dropout:
    """MC dropout on the first member. Its dropout lies behind the pooling, so one pass serves."""

    def __init__(self, bundle: Bundle) -> None:
        spec = bundle.members[0]
        tensors = safetensors.numpy.load(bundle.read(weights_file(spec)))
        unlearned = np.where(np.isin(FINDINGS, spec.findings), 0, np.nan)
        self.weights = tensors["head.weight"][: len(FINDINGS)]
        self.bias = tensors["head.bias"][: len(FINDINGS)] + unlearned
        self.kept_share = 1 - spec.dropout

    def sample(self, pooled: NDArray[np.float32], sha256: str) -> NDArray[np.float32]:
        """Return (sample, finding). The film seeds it, so its place in a set changes nothing."""
        rng = np.random.default_rng(int(sha256, 16))
        kept = rng.random((DROPOUT_SAMPLES, len(pooled)), np.float32) < self.kept_share
        logits = np.einsum("sc,fc->sf", kept * pooled / self.kept_share, self.weights)
        return np.asarray(logits + self.bias, np.float32)
