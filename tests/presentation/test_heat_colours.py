import numpy as np
import pytest

from tests.ui.results import finding
from uqcxr.presentation import heat_colours


@pytest.mark.parametrize("scale", [heat_colours.EVIDENCE, heat_colours.DISAGREEMENT])
def test_the_scales_rise_in_lightness_so_they_need_no_colour_vision(scale):
    table = heat_colours.colour_table(finding(0.9, "positive"), scale).astype(float)
    luminance = (table[::8, :3] / 255) ** 2.2 @ [0.2126, 0.7152, 0.0722]
    assert (np.diff(luminance) > 0).all()
    assert (table[0, 3], table[-1, 3]) == (0, 255)


@pytest.mark.parametrize("probability", [0, 0.01, 0.29])
def test_an_unlikely_findings_map_is_faint_and_blue(probability):
    red, _, blue, alpha = heat_colours.colour_table(finding(probability, "negative")).T.astype(int)
    assert (blue > 3 * red).all()
    assert alpha.max() < 140
