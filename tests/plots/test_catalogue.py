"""Every chart, on every kind of source."""

import re
from contextlib import suppress
from dataclasses import replace
from urllib.parse import parse_qsl

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest

from tests.evidence.made_up import (
    OWN_FINDINGS,
    own_tables,
    small_source,
    source_of,
    write_bundle,
    write_reads,
)
from uqcxr.errors import MissingEvidenceError
from uqcxr.evidence import aggregating
from uqcxr.evidence.duplicates import COLUMNS
from uqcxr.evidence.filters import Filters, matching
from uqcxr.evidence.loading import from_bundle
from uqcxr.findings import NIH_NAMES
from uqcxr.plots import calibration, causes, curves, mistakes, outlines, performance, uncertainty
from uqcxr.plots.catalogue import COMPARISONS, PAGES
from uqcxr.plots.chart import View, inside_lasso, table_name

TABS = [tab for page, tabs in PAGES.items() for tab in (*tabs, COMPARISONS[page])]
PANELS = [panel for tab in TABS for panel in tab.panels]
BY_FINDING = [panel for tab in TABS if "finding" in tab.controls for panel in tab.panels]
NO_NUMBER = re.compile(r"\b(nan|inf)\b")
COMPARED = ("side-by-side", "the-difference")
FROM_LABELS = {
    *("the-paper-s-table-iii-extended", "do-the-probabilities-come-true", "every-film"),
    *("where-the-probabilities-lie", "confident-errors", "likely-label-errors"),
    *(
        f"{metric}-{how}"
        for metric in ("brier", "ece", "nll", "total-uncertainty")
        for how in COMPARED
    ),
}
NEED_BOTH_LABELS = {
    *("in-short", "what-it-finds", "auroc-by-finding", "roc", "precision-and-recall"),
    *("misses-against-false-alarms", "in-1-000-films", "reliability-of-each-finding"),
    *("better-than-the-prevalence", "uncertainty-against-auroc", "error-as-films-are-deferred"),
    *("labels-against-calls", "which-findings-are-mistaken-for-which"),
    *(
        f"{metric}-{how}"
        for metric in ("auroc", "auprc", "sensitivity", "specificity")
        for how in COMPARED
    ),
}
NEED_COLUMNS = {
    "where-it-does-worst",
    "shortcuts",
    "auroc-by-group",
    "misses-by-group",
    "false-alarms-by-group",
}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return aggregated(tmp_path_factory.mktemp("charts"), NIH_NAMES)


def aggregated(folder, findings):
    bundle = write_bundle(folder / "bundle", findings=findings)
    write_reads(from_bundle(bundle), folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(aggregating, "MOST_SAMPLES", 50)
        tables = aggregating.compute_aggregates(bundle, folder, lambda _: None)
    source = from_bundle(bundle)
    pair = pd.DataFrame([(source.films["film"][0], "test", "a.png", "train", 1)], columns=COLUMNS)
    return replace(source, aggregates=tables, samples=50, duplicates=pair)


def films_behind(source, query):
    filters, wrong = Filters.from_query(dict(parse_qsl(query)), source)
    assert not wrong
    return matching(source, filters)


def check(chart):
    assert chart.tiles or re.search(r"\d.*\.$", chart.reading)
    assert not NO_NUMBER.search(f"{chart.reading} {chart.tiles}")
    assert re.search(r"\d", chart.sample)
    saved = chart.table.select_dtypes("number").to_numpy(float).ravel()
    for number, digits in re.findall(r"(-?\d+\.(\d+))", chart.reading):
        gaps = np.abs(np.array([saved, 100 * saved]) - float(number))
        assert np.nanmin(gaps) <= 0.501 / 10 ** len(digits), f"{number} is not in the table"


def drawn(view, panels):
    """Return the charts by their keys, leaving out those that say why they cannot be drawn."""
    charts = {}
    for panel in panels:
        with suppress(MissingEvidenceError):
            charts[panel.key] = panel.draw(view)
            check(charts[panel.key])
    return charts


@pytest.mark.parametrize(
    ("panel", "finding"),
    [(panel, None) for panel in PANELS] + [(panel, "Mass") for panel in BY_FINDING],
    ids=lambda each: getattr(each, "key", each),
)
def test_a_chart_has_a_reading_a_sample_a_table_and_a_valid_figure(source, panel, finding):
    view = View(source, source.external[0], Filters(finding=finding))
    if panel.draw is causes.slices:  # These films have no bad slice. Those of `own_tables` do.
        with pytest.raises(MissingEvidenceError, match="none does worse"):
            panel.draw(view)
        return
    chart = panel.draw(view)
    check(chart)
    if chart.figure is not None:
        assert {trace.type for trace in chart.figure.data} <= {
            "scatter",
            "bar",
        }  # The pages' build.
        go.Figure(chart.figure.to_dict())  # Raises on any setting that Plotly does not know.


def test_every_chart_follows_the_bundles_own_findings(tmp_path):
    own = aggregated(tmp_path, OWN_FINDINGS)
    charts = drawn(View(own, own.external[0]), PANELS)
    assert {panel.key for panel in PANELS} - set(charts) == {"where-it-does-worst"}
    assert_no_other_findings(charts)


def assert_no_other_findings(charts):
    for chart in charts.values():
        shown = f"{chart.reading} {chart.sample} {chart.table.to_csv()} {chart.figure}".lower()
        assert not [n for n in set(NIH_NAMES) - set(OWN_FINDINGS) if n.lower() in shown]
        assert "doe" not in re.findall(r"\w+", shown)


def test_every_chart_follows_the_sources_own_findings():
    own = source_of(*own_tables())
    charts = drawn(View(own, own, column="site"), PANELS)
    assert set(charts) == FROM_LABELS | NEED_BOTH_LABELS | NEED_COLUMNS | {
        "against-the-paper",
        "map-of-the-films",
    }
    assert_no_other_findings(charts)
    assert "ET tube" in charts["auroc-by-finding"].figure.layout.yaxis.ticktext
    assert set(drawn(View(own, filters=Filters(finding="ET tube")), BY_FINDING)) == set(charts) & {
        panel.key for panel in BY_FINDING
    }


def test_a_model_without_maps_gets_no_score_for_them(source):
    outputs = replace(
        source.scored.outputs, peaks=np.full_like(source.scored.outputs.peaks, np.nan)
    )
    mapless = View(replace(source, scored=replace(source.scored, outputs=outputs)))
    for draw in (outlines.pointing, outlines.overlap, uncertainty.against_heatmaps):
        with pytest.raises(MissingEvidenceError, match="gives no heatmaps"):
            draw(mapless)


def test_panels_have_their_own_keys():
    assert len({panel.key for panel in PANELS}) == len(PANELS)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("labels", "members"),
    [
        ([1], [[0.3]]),
        ([1, 0], [[0.3, 0.1], [0.4, 0.2]]),
        ([0] * 40, [np.linspace(0, 0.5, 40)]),
        ([0, 1] * 20, [[0.5] * 40] * 2),
        ([0, 1, 1, 0] * 10, [[0, 1, 0, 1] * 10]),
    ],
    ids=["one film", "two films", "no positives", "one probability", "yes or no"],
)
def test_thin_evidence_gives_a_chart_or_a_reason(labels, members):
    thin = small_source(labels, members)
    expected = FROM_LABELS | NEED_BOTH_LABELS if len(set(labels)) > 1 else FROM_LABELS
    if len(labels) < 5:
        expected = expected - {"do-the-probabilities-come-true"}
    for finding, panels in ((None, PANELS), ("Effusion", BY_FINDING)):
        charts = drawn(View(thin, thin, Filters(finding=finding)), panels)
        assert set(charts) >= expected & {panel.key for panel in panels}


def test_guessing_is_averaged_over_the_findings_that_auprc_is():
    source = source_of(*(table.assign(Mass=0) for table in own_tables(300)))
    prevalence = source.films[["Edema", "ET tube"]].to_numpy().mean()
    assert f"guessing scores {prevalence:.3f}" in curves.precision_recall(View(source)).reading


def test_a_lasso_takes_the_films_that_are_not_drawn_too():
    chances = np.random.default_rng(0).random(5000)
    chart = mistakes.film_scatter(View(small_source(np.arange(5000) % 2, [chances])))
    rows = inside_lasso(chart.places, [0.5, 2, 2, 0.5], [-1, -1, 0.5, 0.5])
    assert sum(len(trace.x) for trace in chart.figure.data) < 2000
    assert sorted(rows) == np.flatnonzero((chances > 0.25) & (np.arange(5000) % 2)).tolist()


def test_a_slice_leads_to_exactly_its_films():
    own = source_of(*own_tables())
    films = films_behind(own, causes.slices(View(own)).figure.data[0].customdata[0])
    assert sorted(films.index) == np.flatnonzero(own.films["site"] == "C").tolist()


def test_tables_of_different_views_have_different_names(source):
    views = [
        View(source),
        View(source.external[0]),
        View(source, source.external[0]),
        View(source, bins="mass"),
        View(source, threshold=0),
        *(
            View(source, filters=Filters(**f))
            for f in ({"finding": "Mass"}, {"sex": "F"}, {"sex": "M"})
        ),
    ]
    assert table_name(views[0], "roc") == "test-films-roc.csv"
    assert len({table_name(view, "roc") for view in views}) == len(views)


@pytest.mark.parametrize("bins", ["fine", "mass", "width"])
def test_a_reliability_bin_leads_to_exactly_its_films(source, bins):
    chart = calibration.reliability(View(source, filters=Filters(finding="Mass"), bins=bins))
    points = chart.figure.data[-1]
    found = [f"{len(films_behind(source, query)):,}" for query in points.customdata]
    assert found == list(points.text)


def test_a_confusion_cell_leads_to_exactly_its_films_in_the_chosen_group(source):
    chart = mistakes.confusion(View(source, filters=Filters(finding="Mass", sex="F")))
    found = [len(films_behind(source, query)) for query in chart.figure.data[0].customdata]
    assert found == chart.table["count"].tolist()
    assert sum(found) == (source.films["sex"] == "F").sum()


def test_a_film_at_the_threshold_is_counted_and_listed_as_found():
    source = small_source([1, 1, 0, 0], [[0.5, 0.2, 0.7, 0.1]])
    chart = curves.thousand_films(View(source, threshold=0.5))
    cells = [films_behind(source, dots.customdata[0]).index.tolist() for dots in chart.figure.data]
    assert cells == [[0], [1], [2], [3]]
    assert [len(dots.x) for dots in chart.figure.data] == [250] * 4


def test_rounded_counts_still_make_a_thousand():
    chart = curves.thousand_films(View(small_source([1, 1, 0], [[0.9, 0.2, 0.7]]), threshold=0.5))
    assert sorted(np.isfinite(dots.x).sum() for dots in chart.figure.data) == [0, 333, 333, 334]


def test_the_plain_words_are_the_datas():
    source = small_source(
        [1] * 10 + [0] * 10, [[0.9] * 7 + [0.1] * 13], stated_thresholds=np.array([0.5])
    )
    reading = performance.of_a_hundred(View(source)).reading
    assert re.fullmatch(r"Of 100 films with effusion it finds 70 \(.*\) and misses 30 .*", reading)
