"""Every chart, on every kind of source."""

import re
from dataclasses import replace
from urllib.parse import parse_qsl

import numpy as np
import plotly.graph_objects as go
import pytest

from tests.evidence.made_up import small_source, write_bundle, write_reads
from uqcxr.errors import MissingEvidenceError
from uqcxr.evidence import aggregating
from uqcxr.evidence.filters import Filters, matching
from uqcxr.evidence.loading import from_bundle
from uqcxr.plots import calibration, curves, mistakes, performance
from uqcxr.plots.catalogue import COMPARISONS, PAGES
from uqcxr.plots.chart import View

TABS = [tab for page, tabs in PAGES.items() for tab in (*tabs, COMPARISONS[page])]
PANELS = [panel for tab in TABS for panel in tab.panels]
BY_FINDING = [panel for tab in TABS if "finding" in tab.controls for panel in tab.panels]
NO_NUMBER = re.compile(r"\b(nan|inf)\b")


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("charts")
    bundle = write_bundle(folder / "bundle")
    write_reads(from_bundle(bundle), folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(aggregating, "MOST_SAMPLES", 50)
        tables = aggregating.compute_aggregates(bundle, folder, lambda _: None)
    return replace(from_bundle(bundle), aggregates=tables, samples=50)


def films_behind(source, query):
    filters, wrong = Filters.from_query(dict(parse_qsl(query)))
    assert not wrong
    return matching(source, filters)


@pytest.mark.parametrize(
    ("panel", "finding"),
    [(panel, None) for panel in PANELS] + [(panel, "Mass") for panel in BY_FINDING],
    ids=lambda each: getattr(each, "key", each),
)
def test_a_chart_has_a_reading_a_sample_a_table_and_a_valid_figure(source, panel, finding):
    chart = panel.draw(View(source, source.external[0], Filters(finding=finding)))
    assert chart.tiles or re.search(r"\d.*\.$", chart.reading)
    assert not NO_NUMBER.search(chart.reading)
    assert re.search(r"\d", chart.sample)
    assert len(chart.table)
    if chart.figure is not None:
        go.Figure(chart.figure.to_dict())  # Raises on any setting that Plotly does not know.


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
    thin, drawn = small_source(labels, members), 0
    for finding, panels in ((None, PANELS), ("Hernia", BY_FINDING)):
        for panel in panels:
            try:
                chart = panel.draw(View(thin, thin, Filters(finding=finding)))
            except MissingEvidenceError:
                continue
            assert not NO_NUMBER.search(f"{chart.reading} {chart.tiles}"), panel.title
            drawn += 1
    assert drawn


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
        [1] * 10 + [0] * 10, [[0.9] * 7 + [0.1] * 13], stated_thresholds=np.full(14, 0.5)
    )
    reading = performance.of_a_hundred(View(source)).reading
    assert re.fullmatch(r"Of 100 films with effusion it finds 70 \(.*\) and misses 30 .*", reading)
