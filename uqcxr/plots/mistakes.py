"""Where the errors lie: films, and confusions between calls or findings."""

from typing import Any

import numpy as np
import pandas as pd

from uqcxr.errors import MissingEvidenceError
from uqcxr.evidence import mistakes, similarity
from uqcxr.evidence.filters import OUTCOMES, link, matching, passing_films
from uqcxr.evidence.metric_tables import pick, stack, written
from uqcxr.findings import display_name
from uqcxr.plots import marks
from uqcxr.plots.chart import Chart, View
from uqcxr.plots.forest import forest
from uqcxr.plots.style import BAD, LAYOUT, MARKERS, SECOND
from uqcxr.plots.wording import ranked, spoken
from uqcxr.presentation.palette import ACCENT, MUTED, TEXT, translucent
from uqcxr.results import CALL_WORDS, percent

_MOST_POINTS = 2000


def film_scatter(view: View) -> Chart:
    source, films = view.source, _films(view)
    # Without members, uncertainty is a function of the probability, and would only draw its curve.
    jitter = np.random.default_rng(0).uniform(-0.35, 0.35, len(films))
    heights = films["uncertainty"] if source.has_members else (films["label"] == "absent") + jitter
    places = pd.DataFrame({"x": np.sqrt(films["probability"]), "y": heights})
    counts = films["outcome"].value_counts()
    ranks = marks.axis("Members' disagreement, ranked at like probability", tickformat=".0%")
    subject = f" for {spoken(view.finding)}" if view.finding else ", each at its worst finding"
    return _points(
        view,
        films,
        places,
        f"Of these {len(films):,} films, {counts.get('missed', 0):,} are misses and "
        f"{counts.get('false_alarm', 0):,} false alarms{subject}.",
        marks.root_axis("Probability", max(films["probability"].max(), 0.05)),
        ranks if source.has_members else marks.name_axis(["Present", "Absent"]),
    )


def film_map(view: View) -> Chart:
    (plane, share), films = similarity.plane(view.source), _films(view)
    places = pd.DataFrame(plane[films.index], films.index, ["x", "y"])
    # All the source's films set the axes, so a film keeps its place as the filters change.
    margins = 0.04 * np.ptp(plane, axis=0)
    ends = np.column_stack([plane.min(0) - margins, plane.max(0) + margins]).tolist()
    return _points(
        view,
        films.join(places),
        places,
        f"Films with similar {similarity.basis(view.source)} lie together; these two directions "
        f"hold {share:.0%} of their variance.",
        marks.axis("First principal component", range=ends[0], showticklabels=False),
        marks.axis("Second principal component", range=ends[1], showticklabels=False),
    )


def _films(view: View) -> pd.DataFrame:
    films = matching(view.source, view.filters.model_copy(update={"order": "worst", "like": None}))
    if films.empty:
        raise MissingEvidenceError("No film passes these filters.")
    return films.drop(columns="film")


def _points(
    view: View, films: pd.DataFrame, places: pd.DataFrame, reading: str, *axes: dict[str, Any]
) -> Chart:
    drawn = films.iloc[:: -(-len(films) // _MOST_POINTS)]
    traces = []
    for outcome, (symbol, colour, size) in MARKERS.items():
        rows, words = drawn[drawn["outcome"] == outcome], OUTCOMES[outcome].capitalize()
        details = zip(rows["finding"], rows["probability"], strict=True)
        traces.append(
            marks.line(places["x"][rows.index], places["y"][rows.index], colour, words)
            | {"mode": "markers", "marker": {"symbol": symbol, "color": colour, "size": size}}
            | {"customdata": rows.index.tolist()}
            | marks.hover(
                f"{display_name(name)} {percent(chance)}\n{words}" for name, chance in details
            )
        )
    thinned = f"; {len(drawn):,} are drawn, evenly spread" if len(drawn) < len(films) else ""
    across, up = (axis | {"fixedrange": False} for axis in axes)
    return Chart(
        reading=reading,
        sample=f"{len(films):,} of {len(view.source.films):,} films{thinned}",
        table=films.rename_axis("row").reset_index(),
        figure=marks.figure(
            traces,
            xaxis=across,
            yaxis=up,
            dragmode="lasso",
            legend=LAYOUT["legend"] | {"itemclick": False, "itemdoubleclick": False},
        ),
        places=places,
        note="A point is a film. A lasso lists all that lie in it, drawn or not.",
    )


def confusion(view: View) -> Chart:
    view.source.need_estimable(view.finding)
    films, of_patients = passing_films(view.source, view.filters), view.filters.of_patients()
    table = mistakes.confusion(view.source, view.finding, films)
    calls, rows = table["call"].unique().tolist(), table.to_dict("records")
    wrong = {("present", "negative"): BAD, ("absent", "positive"): SECOND}
    colours = [
        wrong.get((r["label"], r["call"]), MUTED if r["call"] == "uncertain" else ACCENT)
        for r in rows
    ]
    grid = marks.cells(
        [calls.index(row["call"]) for row in rows],
        (table["label"] == "absent").astype(int),
        [translucent(colour, 0.13) for colour in colours],
        text=[
            f'<span style="font-size:26px;color:{colour}"><b>{row["count"]:,}</b></span><br>'
            + written(row, ".1%").replace(" (", "<br>(")
            for row, colour in zip(rows, colours, strict=True)
        ],
        textfont={"size": 14, "color": TEXT},
        customdata=[
            link(finding=view.finding, label=row["label"], call=row["call"], **of_patients)
            for row in rows
        ],
        hoverinfo="none",
    )
    missed, alarms = (table.set_index(["label", "call"])["count"][cell] for cell in wrong)
    return Chart(
        reading=(
            f"{f'For {spoken(view.finding)}' if view.finding else 'Over all findings'} there are "
            f"{missed:,} misses and {alarms:,} false alarms."
        ),
        sample=f"The {films.sum():,} films of the chosen group"
        if of_patients
        else view.source.sample,
        table=table,
        figure=marks.figure(
            [grid],
            xaxis=marks.column_axis([CALL_WORDS[call].capitalize() for call in calls]),
            yaxis=marks.name_axis(["Present", "Absent"]),
        ),
        note="Plain counts, then the row's weighted share with its 95% interval.",
    )


def confident_errors(view: View) -> Chart:
    table = mistakes.rates_of(view.source, "confident")
    overall = pick(table, "confident")
    return _by_finding(
        view,
        table,
        BAD,
        f"{overall['count']:,} wrong calls are confident: a miss given under "
        f"{mistakes.CONFIDENT_MISS:.0%}, or a false alarm given "
        f"{mistakes.CONFIDENT_ALARM:.0%} or more.",
        "",
    )


def label_doubts(view: View) -> Chart:
    table = mistakes.rates_of(view.source, "label_doubts")
    reading = f"{pick(table, 'label_doubts')['count']:,} labels are in doubt"
    try:
        checked = view.source.aggregate("label_doubts")
        table = stack(table, checked)
        doubted, others = checked.iloc[0], checked.iloc[1]
        reading += (
            f"; where radiologists read the film, they overrule {written(doubted, '.0%')} of such "
            f"labels and {others['value']:.0%} of the rest."
        )
    except MissingEvidenceError:
        reading += ", though only a reader can say whether the label or the model is wrong."
    note = "In doubt: a wrong call that every member puts past 90% of the other class. "
    return _by_finding(view, table, SECOND, reading, note)


def _by_finding(view: View, table: pd.DataFrame, colour: str, reading: str, note: str) -> Chart:
    kind = table["metric"].iloc[0]
    rows = ranked(table, kind)
    return Chart(
        reading=reading,
        sample=view.source.sample,
        table=table,
        figure=forest(
            {"": rows}, "Share of all calls", ".1%", colours=[colour], leads_to={"kind": kind}
        ),
        note=f"{note}Whiskers are 95% intervals.",
    )


def mistaken_for(view: View) -> Chart:
    table = mistakes.mistaken_for(view.source)
    labelled, called = table["labelled"].unique().tolist(), list(view.source.estimable)
    rows = table.to_dict("records")
    top = table.iloc[table["low"].argmax()]
    strengths = (table["value"] / max(top["high"], 0.01)).clip(0, 1) ** 0.8
    grid = marks.cells(
        [called.index(row["called"]) for row in rows],
        [labelled.index(row["labelled"]) for row in rows],
        [translucent(SECOND, round(0.03 + 0.7 * strength, 3)) for strength in strengths],
        text=[f"{100 * row['value']:.0f}" if row["value"] >= 0.005 else "" for row in rows],
        textfont={"color": TEXT},
        customdata=[
            link(finding=r["called"], labelled=r["labelled"], kind="false_alarms") for r in rows
        ],
        **marks.hover(
            f"Labelled {spoken(r['labelled'])}, wrongly called {spoken(r['called'])}\n"
            f"{written(r, '.0%')}: {r['count']:,} of {r['of']:,} films"
            for r in rows
        ),
    )
    return Chart(
        reading=(
            f"The clearest mix-up: {written(top, '.0%')} of films labelled "
            f"{spoken(top['labelled'])} get a false alarm for {spoken(top['called'])}."
        ),
        sample=view.source.sample,
        table=table,
        figure=marks.figure(
            [grid],
            barmode="overlay",
            xaxis=marks.column_axis(called) | {"title": marks.axis_title("Wrongly suspected")},
            yaxis=marks.name_axis(labelled) | {"title": marks.axis_title("Labelled")},
        ),
        note="Of 100 films with the row's label and not the column's. Point for 95% intervals.",
    )
