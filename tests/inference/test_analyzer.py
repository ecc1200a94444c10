"""The shipped bundle, through the Python interface."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy.special import logit

from tests.generated import write_data
from tests.models.untrained import bundle_of, untrained
from uqcxr.errors import BundleError, FilmError
from uqcxr.examples import offline_example
from uqcxr.findings import NIH_NAMES
from uqcxr.imaging.decoding import read_film
from uqcxr.imaging.preprocessing import resize
from uqcxr.imaging.sources import find_inputs
from uqcxr.inference.analyzer import Analyzer


@pytest.fixture(scope="module")
def example():
    film = read_film(offline_example().path)
    return replace(film, pixels=resize(film.pixels, 480, 512))


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    return sorted(write_data(tmp_path_factory.mktemp("films"), train=6, val=0).glob("*.png"))


def probabilities(analysis):
    return np.array([analysis.findings[finding].probability for finding in NIH_NAMES])


def test_an_answer_is_whole_and_consistent(analyzer, example):
    analysis = analyzer.analyze(example)
    assert tuple(analysis.findings) == NIH_NAMES
    weights = analyzer.bundle.fitted.calibration.weights
    for index, (finding, result) in enumerate(analysis.findings.items()):
        shares = None if weights is None else weights[:, index]
        assert result.probability == pytest.approx(np.average(result.members, weights=shares))
        assert (result.low, result.high) == (min(result.members), max(result.members))
        assert result.total == pytest.approx(result.aleatoric + result.epistemic, abs=1e-5)
        assert result.peak == analysis.heatmaps.peak(finding)
        assert len(analysis.heatmaps.members(finding)) == len(analyzer.bundle.members)
    assert analysis.age.low < analysis.age.mean < analysis.age.high


def test_the_stored_outputs_are_those_of_the_stored_weights(analyzer, real_data):
    names = analyzer.bundle.outputs("val").films["film"][:12]
    paths = [real_data / "nih" / "images" / name for name in names]
    stored = analyzer.bundle.fitted.assess_outputs(analyzer.bundle.outputs("val")).probability
    now = [probabilities(analyzer.analyze(path, force=True)) for path in paths]
    np.testing.assert_allclose(logit(now), logit(stored[: len(paths)]), atol=0.15)


def test_threads_and_batches_get_the_answer_of_each_film_alone(analyzer, paths):
    alone = [analyzer.analyze(path, name=str(path)) for path in paths]
    with ThreadPoolExecutor(4) as pool:
        threaded = list(pool.map(lambda path: analyzer.analyze(path, name=str(path)), paths))
    for together in (threaded, analyzer.analyze_all(find_inputs(paths))):
        for expected, got in zip(alone, together, strict=True):
            assert got.to_dict() == expected.to_dict()
            assert got.heatmaps.to_bytes() == expected.heatmaps.to_bytes()


def test_the_fast_path_agrees_with_float32_torch(analyzer, example):
    fast, exact = (each.analyze(example) for each in (analyzer, Analyzer(analyzer.bundle, "torch")))
    np.testing.assert_allclose(logit(probabilities(fast)), logit(probabilities(exact)), atol=0.1)
    likeliest = NIH_NAMES[probabilities(exact).argmax()]
    maps = [each.heatmaps.consensus(likeliest) for each in (fast, exact)]
    np.testing.assert_allclose(*maps, atol=0.03)


def test_grad_cam_plus_plus_lies_near_grad_cam(analyzer, example):
    analysis = analyzer.analyze(example)
    likeliest = NIH_NAMES[probabilities(analysis).argmax()]
    both = (analysis.heatmaps, analyzer.grad_cam_plus_plus(analysis.film, likeliest))
    assert np.corrcoef([maps.consensus(likeliest).ravel() for maps in both])[0, 1] > 0.5


@pytest.mark.parametrize("inverted", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_a_turned_or_negative_film_is_set_right_and_says_so(analyzer, example, turns, inverted):
    pixels = np.rot90(1 - example.pixels if inverted else example.pixels, turns)
    analysis = analyzer.analyze(replace(example, pixels=np.ascontiguousarray(pixels)))
    assert (analysis.quarter_turns, analysis.inverted) == (-turns % 4, inverted)
    assert len(analysis.notices) == bool(turns) + inverted + len(analyzer.analyze(example).notices)
    np.testing.assert_allclose(analysis.film.pixels, example.pixels, atol=1e-6)


def test_a_mirrored_film_is_left_as_it_is(analyzer, example):
    mirrored = replace(example, pixels=example.pixels[:, ::-1].copy())
    analysis = analyzer.analyze(mirrored)
    assert analysis.status == "ok"
    np.testing.assert_array_equal(analysis.film.pixels, mirrored.pixels)


def test_a_leg_gets_no_score_unless_forced(analyzer):
    leg = read_film(offline_example().path.with_name("RG3_UNCI.dcm"))
    refused, forced = analyzer.analyze(leg), analyzer.analyze(leg, force=True)
    assert (refused.status, refused.findings, refused.heatmaps) == ("refused", {}, None)
    assert (forced.status, forced.refusal) == ("ok", refused.refusal)
    assert "do not trust" in forced.notices[-1]


def test_embed_gives_a_members_pooled_features_which_tell_films_apart(analyzer, example, paths):
    first, *_, last = (member.name for member in analyzer.bundle.members)
    features = analyzer.embed(example)
    np.testing.assert_array_equal(analyzer.embed(example, first), features)
    assert analyzer.embed(example, last).ndim == features.ndim == 1
    dimmer, leg = 0.9 * example.pixels, offline_example().path.with_name("RG3_UNCI.dcm")
    near, far = (np.linalg.norm(analyzer.embed(each) - features) for each in (dimmer, leg))
    assert near < far / 3
    with pytest.raises(BundleError, match=f"'lost' has no features.*{last}"):
        analyzer.embed(example, "lost")
    with pytest.raises(FilmError, match="empty"):
        analyzer.embed(b"")


def test_an_array_or_an_image_gets_its_files_answer(analyzer, paths):
    expected = analyzer.analyze(paths[0]).findings
    with Image.open(paths[0]) as image:
        assert analyzer.analyze(image).findings == expected
        assert analyzer.analyze(np.asarray(image)).findings == expected
    wrong = analyzer.analyze(np.zeros((2, 200, 200)), name="batch")
    assert (wrong.file, wrong.status) == ("batch", "error")
    assert "(2, 200, 200)" in wrong.reason


def test_a_film_tagged_lateral_is_refused_whatever_it_looks_like(analyzer, example):
    tagged = replace(example, details=replace(example.details, view="LL"))
    assert analyzer.analyze(tagged).refusal == "lateral"


WATCHED = """
import sys

def forbid(event, arguments):
    if event in {"socket.connect", "socket.getaddrinfo", "socket.sendto", "urllib.Request"}:
        print("network:", event, flush=True)
        raise OSError("no network")
    if event in {"os.fork", "os.posix_spawn"} or (
        event == "subprocess.Popen" and "telemetry" in str(arguments)
    ):
        print("process:", event, flush=True)
        raise OSError("no process")

sys.addaudithook(forbid)
import numpy as np
from uqcxr.bundle import Bundle
from uqcxr.inference.analyzer import Analyzer
from uqcxr.inference.ensemble import Ensemble
from uqcxr.imaging.film import Film

pixels = np.random.default_rng(0).random((64, 64), np.float32)
Ensemble(Bundle(sys.argv[1])).read(Film(name="", sha256="", pixels=pixels))
watched = {"torch", "pandas", "scipy", "sklearn", "openvino_telemetry"}
print(*sorted(name for name in watched if sys.modules.get(name)))
"""


def test_compiling_and_running_send_nothing_and_a_second_start_needs_no_torch(tmp_path):
    bundle = bundle_of(tmp_path / "bundle", untrained())
    # OpenVINO keeps its telemetry quiet where CI is set, and its consent in the home folder.
    environment = {key: value for key, value in os.environ.items() if key != "CI"}
    environment |= {"HOME": str(tmp_path), "UQCXR_CACHE": str(tmp_path / "cache")}
    first, second = (
        subprocess.run(
            [sys.executable, "-c", WATCHED, bundle.folder],
            env=environment | {"UQCXR_RUNTIME": "openvino-float32"},
            capture_output=True,
            text=True,
            check=True,
        )
        for _ in range(2)
    )
    assert "Preparing" in first.stderr
    assert not any(word in first.stdout for word in ("network", "process", "telemetry"))
    assert not (tmp_path / "intel").exists()
    assert (second.stdout, second.stderr) == ("\n", "")
