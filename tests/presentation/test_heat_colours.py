import numpy as np
import pytest
from PIL import Image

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


def test_a_map_tints_the_film_only_where_it_is_high():
    cells = np.tile([0.3, 0.3, 1, 1], (4, 1))
    shown = np.asarray(
        heat_colours.over(Image.new("L", (8, 8), 100), cells, finding(0.9, "positive"))
    )
    assert shown[0, 0].tolist() == [100] * 3
    np.testing.assert_allclose(shown[0, -1], 50 + 0.5 * np.array(heat_colours.EVIDENCE[-1]), atol=1)


def test_the_legend_is_clear_where_members_agree_and_not_white_where_they_differ():
    first, *_, last = heat_colours.legend(finding(0.9, "positive"), heat_colours.DISAGREEMENT)
    assert first.endswith("00")
    assert np.ptp(list(bytes.fromhex(last[1:7]))) > 150
