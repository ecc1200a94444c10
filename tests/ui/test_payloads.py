import json

import numpy as np
import pytest

from tests.ui.results import analysis, finding
from uqcxr.imaging.film import Film
from uqcxr.ui.payloads import analysis_payload, film_response


def as_the_viewer_reads(pixels):
    response = film_response(Film(name="a", sha256="", pixels=pixels))
    payload = json.loads(response.headers["X-Film"])
    levels = np.frombuffer(response.body, f"<u{payload['bits'] // 8}")
    black, white = payload["window"]
    shades = (levels / (2 ** payload["bits"] - 1) - black) / (white - black)
    return payload["bits"], shades.reshape(payload["height"], payload["width"])


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("turns", [0, 1])
def test_every_grey_level_arrives_in_as_few_bits_as_hold_it(bits, turns):
    levels = np.rot90(np.arange(2**bits).reshape(8, -1), turns)
    sent_in, shades = as_the_viewer_reads(np.divide(levels, 2**bits - 1, dtype=np.float32))
    assert sent_in == bits
    np.testing.assert_array_equal(np.rint(shades * (2**bits - 1)), levels)


def test_shades_past_the_files_window_arrive_too():
    pixels = np.linspace(-0.4, 1.9, 4096, dtype=np.float32).reshape(64, 64)
    np.testing.assert_allclose(as_the_viewer_reads(pixels)[1], pixels, atol=2e-5)


def test_findings_are_ordered_by_call_then_probability_and_unlearned_ones_are_named():
    payload = analysis_payload(
        analysis(
            Infiltration=finding(0.09, "negative"),
            Hernia=finding(0.01),
            Effusion=finding(0.3),
            Mass=finding(0.2, "positive"),
            Pleural_Thickening=None,
        )
    )
    names = [each["name"] for each in json.loads(json.dumps(payload, allow_nan=False))["findings"]]
    assert names == ["Mass", "Effusion", "Hernia", "Infiltration"]
    assert payload["unlearned"] == ["Pleural thickening"]
