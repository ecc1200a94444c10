"""Regions, anatomy and the film's check, with the networks' outputs given by the test."""

import base64
import io
import re
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from tests.generated import ellipse, parts
from tests.imaging.saving import chest
from tests.models.untrained import bundle_of, untrained
from tests.uncertainty.simulated import simulated_outputs
from uqcxr.bundle import FITTED
from uqcxr.bundle.maps import MapSettings
from uqcxr.calibration.fitting import fit
from uqcxr.findings import NIH_NAMES
from uqcxr.imaging.film import Film
from uqcxr.imaging.heatmaps import GRID, Heatmaps
from uqcxr.imaging.preprocessing import Crop
from uqcxr.inference import ensemble
from uqcxr.inference.analyzer import Analyzer
from uqcxr.inference.film_check import FilmCheck
from uqcxr.inference.objections import objection_to
from uqcxr.models.spec import CHECKS

MASS = NIH_NAMES.index("Mass")
WHOLE = np.ones((64, 64), bool)


def checked(*faults, film=WHOLE, crop=None):
    maps = np.float32(16 * np.array([*parts(64), film]) - 8)
    return FilmCheck.from_outputs([maps, np.where(np.isin(CHECKS, faults), 9, -9)], crop or Crop())


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    maps = MapSettings(
        weights=np.ones((1, 14)),
        levels=np.full(14, 0.5),
        boxed_films=(9,) * 14,
        hit_shares=np.ones(14),
        outlined=("Mass", "Nodule"),
    )
    member = untrained(preprocessing={"size": 64, "crop_to_lungs": True})
    bundle = bundle_of(tmp_path_factory.mktemp("bundle"), member, anatomy=True)
    fitted = fit(simulated_outputs(600, members=1), maps=maps)
    return Analyzer(bundle.holding({FITTED: fitted.to_json()}), "torch")


@pytest.fixture
def analyze(model, monkeypatch):
    """Analyse a film with this check, on which three masses are suspected and all else unlikely."""
    read = ensemble.Ensemble.read
    places = {1: (0.25, 0.25), 0.9: (0.75, 0.65), 0.8: (0.5, 0.45)}
    cam = sum(height * ellipse(*place, 0.06, 0.06, GRID) for height, place in places.items())

    def with_masses(self, film):
        raw, logits = read(self, film), np.where(np.arange(14) == MASS, 3, -6)[None]
        heatmaps = Heatmaps((np.float32([cam] * 14),), (Crop(),), NIH_NAMES)
        return replace(raw, scores=raw.scores._replace(logits=logits), heatmaps=heatmaps)

    def run(check):
        monkeypatch.setattr(FilmCheck, "from_outputs", lambda *_: check)
        monkeypatch.setattr(ensemble.Ensemble, "read", with_masses)
        return model.analyze(chest())

    return run


def places(analysis):
    return [(region.side, region.zone) for region in analysis.findings["Mass"].regions]


def test_regions_have_the_patients_side_and_a_zone(analyze):
    analysis = analyze(checked())
    assert (analysis.tier, analysis.notices) == ("actionable", ())
    assert places(analysis) == [("right", "upper"), ("left", "lower"), (None, "middle")]
    outline = np.array(analysis.findings["Mass"].regions[0].outline)
    np.testing.assert_allclose(np.hypot(*(outline - 0.25).T), 0.06, atol=0.012)
    assert (analysis.findings["Nodule"].regions, analysis.findings["Edema"].regions) == ((), None)
    assert analysis.ctr == pytest.approx(0.45, abs=0.02)
    assert max(x for x, _ in analysis.anatomy.right_lung) < 0.5 < min(analysis.anatomy.left_lung)[0]


def test_a_mirrored_film_says_so_and_states_no_side(analyze):
    analysis = analyze(checked("mirrored"))
    assert "mirrored or dextrocardia" in analysis.notices[0]
    assert places(analysis) == [(None, None)] * 3


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("apices_cut", "apices"),
        ("bases_cut", "bases"),
        ("side_cut", "side"),
        ("covered", "covered"),
        ("no_frontal", "frontal"),
    ],
)
def test_part_of_the_lungs_gives_a_notice_and_neither_unlikely_nor_a_ratio(analyze, fault, words):
    analysis = analyze(checked(fault))
    (notice,) = analysis.notices
    assert words in notice
    assert {result.call for result in analysis.findings.values()} == {"positive", "uncertain"}
    assert (analysis.anatomy, analysis.ctr) == (None, None)
    assert "incomplete" in {reason.kind for reason in analysis.reasons}


def test_a_film_that_lost_its_end_says_so():
    assert checked(crop=Crop(0, 0, 1, 0.66)).notices == ["The bottom 34% of the picture is blank."]
    assert not checked(crop=Crop(0, 0.2, 1, 0.6)).notices


def test_members_see_the_film_without_its_surround_and_the_lungs_if_they_ask(model, monkeypatch):
    film = np.pad(WHOLE[:48, :32], ((16, 0), (32, 0)))
    looks = [checked("photo", "bases_cut", film=film), checked(crop=Crop(0.5, 0.25, 0.5, 0.75))]
    lungs = looks[1].chest.lungs_with_margin
    monkeypatch.setattr(FilmCheck, "from_outputs", lambda *_: looks.pop(0))
    analysis = model.analyze(chest())
    assert vars(analysis.heatmaps.crops[0]) == pytest.approx(vars(lungs), abs=0.01)
    (notice,) = analysis.notices
    assert "photograph" in notice


@pytest.mark.parametrize(
    ("gates", "faults", "refusal", "words"),
    [
        (None, ["two_views"], "two_views", "two views"),
        ("orientation", ["two_views", "side_cut"], "two_views", "two views"),
        ("lateral", ["bases_cut"], "incomplete", "bases are cut off"),
        ("lateral", ["bases_cut", "no_frontal"], "lateral", "lateral"),
        ("lateral", ["photo"], "photo", "photograph"),
        ("not_a_chest", ["two_views", "covered"], "not_a_chest", "not look like a chest"),
    ],
)
def test_a_refusal_names_the_true_cause(gates, faults, refusal, words):
    film, check = Film(name="", sha256="", pixels=chest()), checked(*faults)
    unused = dict.fromkeys(("scores", "heatmaps", "features", "member_features"))
    given, reason = objection_to(
        ensemble.RawAnswer(film=film, refusal=gates, check=check, **unused)
    )
    assert given == refusal
    assert words in reason


def test_in_a_notebook_it_shows_the_film_and_keeps_text_as_text(analyze, model):
    analysis = analyze(checked()).model_copy(update={"file": "<script>a</script>"})
    html = analysis._repr_html_()
    assert "&lt;script&gt;" in html
    assert "<script>" not in html
    assert html.count("<tr>") == 15
    assert html.index("Where the model sees mass") < html.index("Suspected mass")
    data = base64.b64decode(re.search(r'src="data:image/jpeg;base64,(.*?)"', html)[1])
    shown = np.asarray(Image.open(io.BytesIO(data)), float)
    colour = np.ptp(shown, axis=2)
    assert colour[round(0.25 * len(shown)), round(0.25 * shown.shape[1])] > 40 > colour[-9:].max()
    assert "The file is empty." in model.analyze(b"")._repr_html_()
