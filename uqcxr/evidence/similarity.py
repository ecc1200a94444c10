"""Which films the model sees as alike.

Alike means near in the first member's features. On their plane of two principal components, films
that are far apart differ, while neighbours may not be alike.
"""

import numpy as np
from numpy.typing import NDArray

from uqcxr.errors import MissingEvidenceError
from uqcxr.evidence.source import Source, remembered
from uqcxr.uncertainty.decomposition import logit, member_mean
from uqcxr.uncertainty.stored import Floats


def basis(source: Source) -> str:
    """Say what `distances` and `plane` go by."""
    return "probabilities" if source.features is None else "features"


def distances(source: Source, row: int) -> NDArray[np.float32]:
    """Return each film's squared distance from this one, which itself gets -1 to come first."""
    places = _places(source)
    gaps = places - places[row]
    squares: NDArray[np.float32] = np.einsum("fc,fc->f", gaps, gaps)
    squares[row] = -1
    return squares


@remembered
def plane(source: Source) -> tuple[Floats, float]:
    """Return the first two principal components, (film, 2), and their share of the variance."""
    places = _places(source)
    variances, directions = np.linalg.eigh((places.T @ places).astype(np.float64))
    if len(variances) < 2 or variances[-2] <= 1e-6 * variances[-1]:
        raise MissingEvidenceError(f"These films' {basis(source)} vary too little to fill a map.")
    share = float(variances[-2:].sum() / variances.sum())
    return places @ directions[:, :-3:-1], share


@remembered
def _places(source: Source) -> NDArray[np.float32]:
    """Return (film, component), centred. Without features, the log-odds stand in."""
    values = logit(source.probability) if source.features is None else source.features
    return np.nan_to_num(values - member_mean(values)).astype(np.float32)
