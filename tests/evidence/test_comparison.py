import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest

from tests.evidence.made_up import source_of, tables
from uqcxr.evidence.comparison import compare, pair_up
from uqcxr.evidence.metric_tables import ALL, pick
from uqcxr.evidence.scores import by_finding


def test_a_source_differs_from_its_shuffled_renamed_copy_by_nothing(source):
    copy = source.take(np.random.default_rng(0).permutation(len(source.films))[:500])
    renamed = copy.films.assign(film="x/" + copy.films["film"].str.replace(".png", ".JPG"))
    pair = pair_up(source, replace(copy, films=renamed))
    gap = pick(compare(pair, "auroc"), "difference")
    assert pair.paired
    assert len(pair.first.films) == 500
    assert gap[["value", "low", "high"]].tolist() == pytest.approx([0, 0, 0])


def test_pairing_tells_apart_what_overlapping_intervals_do_not(source):
    one_member = replace(source.take(np.arange(700)), members=source.members[:1], stated_parts=None)
    table = compare(pair_up(source, one_member), "auroc")
    first, second, gap = (pick(table, metric) for metric in ("first", "second", "difference"))
    assert first["low"] < second["high"]
    assert gap["low"] > 0


def test_a_table_without_weights_takes_the_others_in_either_order(source):
    predictions, labels = tables(source)
    upload = source_of(
        predictions[["film", "Mass", "Edema"]], labels.drop(columns=["weight", "patient"])
    )
    expected = pick(by_finding(source, "auroc"), "auroc", "Mass")["value"]
    for pair in (pair_up(source, upload), pair_up(upload, source)):
        table = compare(pair, "auroc")
        assert set(table["name"]) == {"Mass", "Edema", ALL}
        assert [
            pick(table, side, "Mass")["value"] for side in ("first", "second")
        ] == pytest.approx([expected] * 2)
        assert pair.first.resamples.patients == source.resamples.patients


def test_other_films_are_compared_unpaired(source):
    pair = pair_up(source, source.external[0])
    table = compare(pair, "auroc")
    first, second, gap = (
        pick(table, metric)["high"] - pick(table, metric)["low"]
        for metric in ("first", "second", "difference")
    )
    assert "unpaired" in pair.sample
    assert gap == pytest.approx(np.hypot(first, second), rel=0.2)


def test_a_comparison_does_not_keep_an_upload_alive(source):
    upload = source.take(np.arange(100))
    pair = weakref.ref(pair_up(source, upload))
    assert pair() is pair_up(source, upload)
    del upload
    gc.collect()
    assert pair() is None
