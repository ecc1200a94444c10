"""Outputs of imaginary members, on films whose true probabilities are known."""

import numpy as np
import pandas as pd
from scipy.special import expit

from uqcxr.bundle.outputs import Outputs
from uqcxr.findings import NIH_NAMES


def simulated_outputs(films=900, members=3, *, seed=0, shift=0.0, noise=0.5):
    """Each member sees the true log-odds through noise, on a scale of its own."""
    rng = np.random.default_rng(seed)
    truth = rng.normal(np.linspace(-2.5, -4, len(NIH_NAMES)), 1.3, (films, len(NIH_NAMES)))
    seen = truth + rng.normal(0, noise, (members, *truth.shape))
    scales = np.resize([0.4, 1.0, 1.5], members)[:, None, None]
    logits = scales * seen + np.resize([0.3, 0.0, -1.0], members)[:, None, None]
    apparent = rng.normal(52, 16, films).clip(3, 90)
    sigmas = rng.uniform(2, 4, films)
    table = pd.DataFrame(
        {
            "film": [f"{seed}-{index}.png" for index in range(films)],
            "patient": [f"{seed}-{index * 2 // 3}" for index in range(films)],
            "split": "val",
            "sex": "",
            "view": "",
            "weight": rng.uniform(0.5, 1.5, films),
            "age": (apparent + 2 * sigmas * rng.normal(size=films)).clip(0),
        }
    )
    table[list(NIH_NAMES)] = (rng.random(truth.shape) < expit(truth + shift)).astype(float)
    return Outputs(
        findings=NIH_NAMES,
        films=table,
        boxes=pd.DataFrame(columns=["film", "finding", "x", "y", "w", "h"]),
        logits=logits.astype(np.float32),
        dropout_logits=(logits[0] + rng.normal(0, 0.1, (4, *truth.shape))).astype(np.float32),
        age_means=(apparent + rng.normal(0, 1, (members, films))).astype(np.float32),
        age_sigmas=np.tile(sigmas, (members, 1)).astype(np.float32),
        peaks=np.full((*truth.shape, 2), 0.5, np.float32),
        map_disagreement=np.zeros(truth.shape, np.float32),
        unfamiliarity=rng.gamma(4, 1, films).astype(np.float32),
        refused=np.zeros(films, bool),
    )
