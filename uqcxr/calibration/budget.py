"""Setting the review budget on a site's own films, which need no labels."""

from pathlib import Path

import numpy as np
from rich.progress import Progress

from uqcxr.bundle.fitted import Fitted
from uqcxr.calibration.fitting import with_triage_for
from uqcxr.errors import CalibrationError, FilmError
from uqcxr.imaging.decoding import read_film
from uqcxr.imaging.sources import Input, find_inputs
from uqcxr.inference.ensemble import Ensemble, Scores, assess
from uqcxr.inference.objections import objection_to
from uqcxr.inference.overlapping import overlapped

LEAST_FILMS = 100


def with_budget_set_on(
    folder: Path, fitted: Fitted, ensemble: Ensemble, progress: Progress | None = None
) -> Fitted:
    """Return the fit with triage's limits from the films that would be scored in this folder."""

    def scores(file: Input) -> Scores | None:
        try:
            raw = ensemble.read(read_film(file.read(), name=file.name))
        except FilmError:
            return None
        return None if objection_to(raw)[0] else raw.scores

    read = overlapped(scores, find_inputs([folder]))
    films = list(
        filter(None, progress.track(read, description="Scoring films") if progress else read)
    )
    if len(films) < LEAST_FILMS:
        raise CalibrationError(
            f"Setting the review budget takes at least {LEAST_FILMS} frontal films as they come, "
            f"and {folder} holds {len(films)}."
        )
    return with_triage_for(fitted, assess(fitted, films), np.ones(len(films)))
