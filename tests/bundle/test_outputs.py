from dataclasses import replace

import numpy as np
import pandas as pd

from tests.uncertainty.simulated import simulated_outputs
from uqcxr.bundle.outputs import Outputs


def test_outputs_come_back_from_their_files_with_text_as_text():
    outputs = simulated_outputs(4)
    films = outputs.films.assign(patient=["NA", "007", "7", "null"], sex="", age=np.nan)
    back = Outputs.from_files(replace(outputs, films=films).to_files())
    pd.testing.assert_frame_equal(back.films, films[back.films.columns], check_dtype=False)
    np.testing.assert_array_equal(back.logits, outputs.logits)


def test_own_findings_and_further_arrays_come_back_and_follow_their_films():
    outputs = simulated_outputs(4)
    own = replace(
        outputs,
        findings=("Chest tube", *outputs.findings[1:]),
        films=outputs.films.rename(columns={"Atelectasis": "Chest tube"}).assign(ward="07"),
        abnormal_logits=outputs.age_means,
        incomplete=np.array([False, True, False, False]),
        dropout_logits=outputs.dropout_logits[:0],
    )
    back = Outputs.from_files(own.to_files()).take(np.array([False, True, True, False]))
    assert (back.findings, back.ctr, set(back.films["ward"])) == (own.findings, None, {"07"})
    np.testing.assert_array_equal(back.labels, outputs.labels[1:3])
    np.testing.assert_array_equal(back.abnormal_logits, outputs.age_means[:, 1:3])
    assert (back.incomplete.tolist(), back.dropout_logits.shape) == ([True, False], (0, 2, 14))
