"""The shipped anatomy network, on a real film that is spoiled as people spoil films."""

import numpy as np
import pytest

from tests.imaging.saving import chest

FILM = chest(480, 512)


def surrounded():
    picture = np.random.default_rng(0).normal(12, 4, (700, 680)).clip(0).astype(np.uint8)
    picture[40:552, 30:510] = FILM
    return picture


def test_the_whole_film_gets_no_notice_and_a_ratio(analyzer):
    analysis = analyzer.analyze(FILM)
    assert analysis.notices == ()
    assert 0.35 < analysis.ctr < 0.6
    assert analyzer.analyze(surrounded()).ctr == pytest.approx(analysis.ctr, abs=0.03)


@pytest.mark.parametrize(
    ("spoiled", "cause"),
    [
        (FILM[:300], "bases are cut off"),
        (FILM[150:], "apices are cut off"),
        (FILM[:, ::-1], "mirrored"),
        (np.hstack([FILM, chest(380, 512)]), "two views"),
        (surrounded(), "surround"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_notice_or_a_refusal_names_the_cause(analyzer, spoiled, cause):
    analysis = analyzer.analyze(spoiled)
    assert cause in " ".join([analysis.reason or "", *analysis.notices])
    if "cut off" in cause:
        assert all(result.call != "negative" for result in analysis.findings.values())
