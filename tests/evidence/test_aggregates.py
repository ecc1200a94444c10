from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics as oracle

from tests.evidence.made_up import outputs, write_bundle, write_reads
from uqcxr.bundle import FITTED
from uqcxr.bundle.fitted import Settings
from uqcxr.calibration.fitting import fit
from uqcxr.errors import MissingEvidenceError, RunError
from uqcxr.evidence import aggregating, answers
from uqcxr.evidence.aggregates import write_aggregates
from uqcxr.evidence.card import headlines
from uqcxr.evidence.loading import from_bundle
from uqcxr.evidence.metric_tables import ALL, pick
from uqcxr.findings import NIH_NAMES

MASS = NIH_NAMES.index("Mass")


@pytest.fixture(scope="module")
def aggregated(tmp_path_factory, source):
    folder = tmp_path_factory.mktemp("aggregated")
    bundle, reads = write_bundle(folder / "bundle"), write_reads(source, folder)
    (folder / "out_of_scope/knee").mkdir(parents=True)
    knees = replace(outputs(40, 9, noise=2.0), refused=np.arange(40) > 0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(aggregating, "score_dataset", lambda *_: knees)
        patch.setattr(aggregating, "MOST_SAMPLES", 100)
        tables = aggregating.compute_aggregates(bundle, folder, lambda _: None)
    return write_aggregates(bundle, tables), reads


def test_radiologists_and_chexnet_agree_with_scikit_learn(aggregated, source):
    bundle, reads = aggregated
    test, majority = from_bundle(bundle), np.median(reads[:3], axis=0)
    assert pick(test.aggregate("radiologists"), "auroc")["value"] == pytest.approx(
        oracle.roc_auc_score(majority, source.probability), abs=1e-4
    )
    assert pick(test.aggregate("chexnet"), "chexnet")["value"] == pytest.approx(
        oracle.roc_auc_score(source.labels, source.members[0], sample_weight=source.weights),
        abs=1e-4,
    )


def test_any_abnormality_is_scored_against_the_majority(aggregated, source):
    bundle, reads = aggregated
    ill, stored = np.median(reads[:3], axis=0).any(1), source.scored.assessment
    table = from_bundle(bundle).aggregate("abnormal").set_index("metric")["value"]
    assert table["auroc"] == pytest.approx(oracle.roc_auc_score(ill, stored.abnormal), abs=1e-4)
    assert table["films_cleared"] == (ill & (stored.tiers == "clear")).sum()
    assert None not in {
        text for title, text in headlines(from_bundle(bundle)).items() if "'s box" not in title
    }


def test_only_readers_outside_the_majority_are_compared_with_the_model(aggregated, source):
    bundle, reads = aggregated
    table, truth = from_bundle(bundle).aggregate("readers"), np.median(reads[:3], axis=0)[:, MASS]
    alarms, found, _ = oracle.roc_curve(truth, source.probability[:, MASS], drop_intermediate=False)
    for (_, rows), read in zip(table.groupby("reader"), reads[3:, :, MASS], strict=True):
        ours = [pick(rows, key, "Mass")["value"] for key in ("sensitivity", "model_sensitivity")]
        matched = found[alarms <= read[truth == 0].mean() + 1e-9].max()
        assert ours == pytest.approx([read[truth == 1].mean(), matched], abs=1e-4)


def test_the_open_questions_come_out_as_simulated(aggregated):
    """Other films have noisier members; heatmaps and readers' slips are independent of them."""
    test = from_bundle(aggregated[0])
    other_films, heatmaps, readers = answers.all_answers(test)
    assert "higher on Open-i" in other_films
    assert "does not clearly follow" in heatmaps
    assert "nothing clear" in readers
    assert pick(test.aggregate("out_of_scope"), "refused", "Knee")["count"] == 39


def test_aggregates_name_no_film(aggregated):
    bundle, _ = aggregated
    stored = [bundle.read(name) for name in bundle.manifest.files if name.startswith("aggregates/")]
    assert ALL.encode() in b"".join(stored)
    assert b".png" not in b"".join(stored)


def test_aggregates_of_an_earlier_calibration_are_not_shown(aggregated, tmp_path):
    bundle, _ = aggregated
    refitted = fit(bundle.outputs("val"), Settings(miss_rate=0.2)).to_json()
    with pytest.raises(MissingEvidenceError, match="before the bundle last changed"):
        from_bundle(bundle.changed({FITTED: refitted}, to=tmp_path)).aggregate("chexnet")


def test_a_folder_with_nothing_to_aggregate_is_refused(bundle, tmp_path):
    with pytest.raises(RunError, match="holds none of"):
        aggregating.compute_aggregates(bundle, tmp_path, print)
