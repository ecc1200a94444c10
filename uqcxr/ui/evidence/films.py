"""The Errors page's list of films, with the chosen one in the viewer."""

from functools import lru_cache, partial
from html import escape
from pathlib import Path

import numpy as np
import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from uqcxr.errors import MissingEvidenceError
from uqcxr.evidence.filters import answers_on, matching
from uqcxr.evidence.source import Source
from uqcxr.findings import FINDINGS, display_name
from uqcxr.plots import markup
from uqcxr.plots.chart import View, spreadsheet
from uqcxr.results import CALL_WORDS, Analysis
from uqcxr.tables.notices import counted
from uqcxr.ui import shell
from uqcxr.ui.downloads import download_button
from uqcxr.ui.evidence import address
from uqcxr.ui.evidence.film_folders import HOW_TO_GET_FILMS, films_at_hand, show_folder_setting
from uqcxr.ui.film_view import Box, film_view
from uqcxr.ui.text import plain

_MOST_ROWS = 2000
_WORDS = {str(call): words for call, words in CALL_WORDS.items()}


def show_films(view: View, toolbar: DeltaGenerator) -> None:
    source = view.source
    paths = films_at_hand(source)
    at_hand = source.films["film"].isin(paths).to_numpy() | ("case" in source.films)
    only = st.query_params.get("at_hand") == "1"
    with toolbar:
        show_folder_setting()
        state = address.bound(
            "at_hand", only, lambda on: {"at_hand": 1 if on else None, "film": None}
        )
        st.toggle(f"Only the {counted(int(at_hand.sum()), 'film')} at hand", **state)
    try:
        films = matching(source, view.filters, at_hand if only else None)
    except MissingEvidenceError as error:
        st.info(plain(error))
        return
    if films.empty:
        st.info("No film passes these filters." + f" {HOW_TO_GET_FILMS}" * (only and not paths))
        return
    listed = films[:_MOST_ROWS]
    row = _opened(listed, at_hand)
    with st.container(horizontal=True, gap="xsmall", wrap=False, key="films"):
        with st.container(key="film-list", gap="xxsmall", width=440):
            _show_list(listed, row, source)
            _show_count(films, source)
        with st.container(key="film", gap="xxsmall"):
            _show_film(source, row, str(listed["finding"][row]), paths)


def _opened(films: pd.DataFrame, at_hand: np.ndarray) -> int:
    """Return the row that the URL names, or else the first with a film to show."""
    named = st.query_params.get("film", "")
    if named in set(films.index.astype(str)):
        return int(named)
    return int(films.index[at_hand[films.index].argmax()])


def _show_list(films: pd.DataFrame, row: int, source: Source) -> None:
    def open_chosen() -> None:
        chosen = st.session_state["film-table"]["selection"]
        if places := [place for place, _ in chosen["cells"]] or chosen["rows"]:
            address.put(film=films.index[places[0]])

    shown = pd.DataFrame(
        {
            "Film": films["film"],
            "Finding": films["finding"].map(display_name),
            "Label": films["label"],
            "Model": 100 * films["probability"],
            "Call": films["call"].map(_WORDS),
            "Doubt": 100 * films["doubt"],
            **{name.capitalize(): films[name] for name in ("sex", "age", "view")},
        }
    )
    percent = partial(st.column_config.NumberColumn, width=58)
    kind = "Epistemic" if source.has_members else "Total"
    st.session_state["film-table"] = {
        "selection": {"rows": [films.index.get_loc(row)], "cells": []}
    }
    st.dataframe(
        shown,
        hide_index=True,
        height="stretch",
        row_height=28,
        column_config={
            "Model": percent(format="%.1f%%", help="The model's probability"),
            "Doubt": percent(format="%.0f", help=f"{kind} uncertainty, as a percentile"),
        },
        key="film-table",
        on_select=open_chosen,
        selection_mode=("single-row", "single-cell"),
    )


def _show_count(films: pd.DataFrame, source: Source) -> None:
    words = f"{len(films):,} of {counted(len(source.films), 'film')}, the worst errors first."
    if len(films) > _MOST_ROWS:
        words += f" {_MOST_ROWS:,} are listed; the table has all."
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.html(f'<p class="footnote film-count">{words}</p>')
        download_button(
            "Table", partial(spreadsheet, films), "films.csv", key="table-films", type="tertiary"
        )


def _show_film(source: Source, row: int, finding: str, paths: dict[str, Path]) -> None:
    film = source.films.iloc[row]
    labelled = [display_name(each) for each in FINDINGS if film[each] == 1] or ["No finding"]
    age = "" if np.isnan(film["age"]) else f"{film['age']:.0f} y"
    details = " · ".join(filter(None, (film["film"], film["sex"], age, film["view"])))
    heading = f"Labelled: <b>{', '.join(labelled)}</b> <span>· {escape(details)}</span>"
    st.html(f'<p class="film-heading">{heading}</p>')
    analysis = _analysis(source, row, paths.get(film["film"]))
    if analysis is None or analysis.film is None:
        st.info(
            plain(analysis.reason) if analysis else f"This film is not at hand. {HOW_TO_GET_FILMS}"
        )
        st.html(markup.table(answers_on(source, row)))
        return
    if source.scored is None and "case" not in source.films:
        st.caption(
            "The heatmaps and probabilities below are this bundle's; the list has the source's."
        )
    film_view(
        analysis.film, analysis, key="errors-film", finding=finding, boxes=_boxes(source, row)
    )


def _analysis(source: Source, row: int, path: Path | None) -> Analysis | None:
    if "case" in source.films:
        from uqcxr.review.store import open_store  # Other sources never open the database.

        return open_store().analysis(int(source.films["case"].iloc[row]))
    if path is None or not path.is_file():
        return None
    shell.analyzer()
    return _analysed(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=8)
def _analysed(path: Path, modified: int) -> Analysis:
    return shell.load_analyzer().analyze(path, force=True)


def _boxes(source: Source, row: int) -> list[Box]:
    if source.scored is None:
        return []
    boxes = source.scored.outputs.boxes
    own = boxes[boxes["film"] == source.films["film"].iloc[row]]
    rows = own[["finding", "x", "y", "w", "h"]].itertuples(index=False)
    return [Box(display_name(finding), *sides) for finding, *sides in rows]
