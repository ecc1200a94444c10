"""The controls that a tab can ask for. Each reads its state from the URL."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import streamlit as st

from uqcxr.errors import MissingEvidenceError
from uqcxr.evaluation.subgroups import DEMOGRAPHICS
from uqcxr.evidence.filters import GROUP, Filters
from uqcxr.evidence.mistakes import KINDS
from uqcxr.evidence.operating import Bins
from uqcxr.evidence.similarity import basis
from uqcxr.evidence.source import Source
from uqcxr.findings import display_name
from uqcxr.imaging.demographics import OLDEST
from uqcxr.plots.catalogue import Control
from uqcxr.plots.chart import View
from uqcxr.plots.curves import threshold_of
from uqcxr.results import CALL_WORDS
from uqcxr.ui.evidence import address
from uqcxr.ui.text import plain

_BINS: dict[Bins, str] = {
    "fine": "Bins: fine under 10%",
    "mass": "Bins: equal mass",
    "width": "Bins: equal width",
}
_PROBABILITIES = (
    *(step / 1000 for step in (0, 1, 2, 3, 5, 7, 10, 15)),
    *(step / 100 for step in (*range(2, 20), *range(20, 50, 2), *range(50, 101, 5))),
)
_PERCENTILES = tuple(step / 100 for step in (*range(0, 100, 5), 99, 100))


def read_view(source: Source, other: Source | None) -> View:
    filters, wrong = Filters.from_query(st.query_params.to_dict(), source)
    if wrong:
        address.note_fault(
            f"Left out of this link, as it makes no sense for this source: {', '.join(wrong)}."
        )
        address.put(**dict.fromkeys(wrong))
    threshold = None
    with suppress(KeyError, ValueError):
        stated = float(st.query_params["threshold"])
        threshold = stated if 0 <= stated <= 1 else None
    named = [each for each in _BINS if each == st.query_params.get("bins")]
    bins: Bins = named[0] if named else "fine"
    column = st.query_params.get("column")
    column = column if column and column in source.groupings else None
    return View(source, other, filters, threshold, bins, column)


def show_controls(controls: tuple[Control, ...], view: View) -> None:
    if "threshold" in controls:
        with suppress(MissingEvidenceError):
            _finding(view.source, view.one_finding, every=False)
            _threshold(view)
    elif "finding" in controls:
        _finding(view.source, view.finding, every=True)
    if "bins" in controls:
        address.choice("bins", _BINS, view.bins, label="Bins", width=190)
    if "column" in controls and (extras := _extra_columns(view.source)):
        columns = {"": "Groups: sex, age and view"} | {each: f"Groups: {each}" for each in extras}
        address.choice(
            "column", columns, view.column or "", label="Groups", width=230, tab="subgroups"
        )


def show_filters(view: View) -> None:
    filters = view.filters
    calls = {call: f"Called {words}" for call, words in CALL_WORDS.items()}
    choices: dict[str, tuple[Mapping[Any, str], int]] = {
        "kind": (KINDS, 170),
        "label": ({None: "Any label", "present": "Present", "absent": "Absent"}, 120),
        "call": ({None: "Any call"} | calls, 175),
        "sex": ({None: "Any sex", "F": "Female", "M": "Male"}, 110),
        "view": ({None: "Any view", "PA": "PA", "AP": "AP"}, 115),
    }
    for name, (options, width) in choices.items():
        address.choice(name, options, getattr(filters, name), label=name.capitalize(), width=width)
    with st.popover("Ranges", icon=":material/tune:"), st.container(width=380):
        ends = filters.p_min, filters.p_max
        address.span("p", _PROBABILITIES, ends, label="Probability", percent=True)
        ends = filters.uncertainty_min, filters.uncertainty_max
        members = view.source.has_members
        kind = "Members' disagreement at like probability" if members else "Total uncertainty"
        address.span(
            "uncertainty", _PERCENTILES, ends, label=f"{kind}, as a percentile", percent=True
        )
        ends = filters.age_min, filters.age_max
        address.span("age", [*map(float, range(101)), OLDEST], ends, label="Age", percent=False)
        boxed = address.bound("boxed", filters.boxed, lambda on: {"boxed": 1 if on else None})
        st.checkbox("Only findings with a radiologist's box", **boxed)
    if extras := _extra_columns(view.source):
        with st.popover("Columns", icon=":material/view_column:"), st.container(width=300):
            for column in extras:
                groups = view.source.groupings[column].categories
                options = {"": f"Any {column}"} | {each: f"{column}: {each}" for each in groups}
                chosen = filters.groups.get(column, "")
                address.choice(GROUP + column, options, chosen, label=plain(column), width=300)
    for words, names in _hidden_filters(filters, view.source).items():
        cleared = dict.fromkeys((*names, "film"))
        st.button(
            plain(words),
            icon=":material/close:",
            icon_position="right",
            on_click=address.put,
            kwargs=cleared,
        )


def _extra_columns(source: Source) -> list[str]:
    return [column for column in source.groupings if column not in DEMOGRAPHICS]


def _finding(source: Source, chosen: str | None, *, every: bool) -> None:
    options = ({"": "All findings"} if every else {}) | {
        each: display_name(each) for each in source.findings
    }
    st.selectbox(
        "Finding",
        options,
        format_func=options.__getitem__,
        label_visibility="collapsed",
        width=180,
        **address.bound(
            "finding",
            chosen or "",
            lambda new: {"finding": new or None, "threshold": None, "film": None},
        ),
    )


def _threshold(view: View) -> None:
    threshold = threshold_of(view)
    words = {step: f"{100 * step:.3g}%" for step in (*_PROBABILITIES[1:], threshold)}
    st.caption("Threshold", width=80, text_alignment="right")
    st.select_slider(
        "Threshold",
        sorted({text: step for step, text in words.items()}.values()),
        format_func=words.__getitem__,
        label_visibility="collapsed",
        width=420,
        **address.bound("threshold", threshold, lambda new: {"threshold": new}),
    )


def _hidden_filters(filters: Filters, source: Source) -> dict[str, tuple[str, ...]]:
    """Put in words each filter that no control on screen shows, with its parameters."""
    described = {
        f"Probability {100 * filters.p_min:.3g} to {100 * filters.p_max:.3g}%": ("p_min", "p_max"),
        f"Uncertainty {filters.uncertainty_min:.0%} to {filters.uncertainty_max:.0%}": (
            "uncertainty_min",
            "uncertainty_max",
        ),
        f"Age {filters.age_min:g} to {filters.age_max:g}": ("age_min", "age_max"),
        f"Labelled {display_name(filters.labelled or '', in_sentence=True)}": ("labelled",),
        "With a box": ("boxed",),
        "Picked on a chart": ("picked",),
        "With a near-duplicate": ("copied",),
        f"Most similar first, by {basis(source)}": ("like",),
    } | {f"{column}: {group}": (GROUP + column,) for column, group in filters.groups.items()}
    chosen = filters.parameters().keys()
    return {words: names for words, names in described.items() if chosen & set(names)}
