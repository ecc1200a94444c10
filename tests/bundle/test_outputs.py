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
