"""The Errors page's list of films, with the chosen one in the viewer."""

from dataclasses import replace
from functools import lru_cache, partial
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from uqcxr.datasets.tables.notices import counted
from uqcxr.errors import MissingEvidenceError
from uqcxr.evidence.filters import ORDERS, OUTCOMES, film_token, matching, row_of
from uqcxr.evidence.one_film import answers_on, labels_on, with_stored_answers
from uqcxr.evidence.source import Source, remembered
from uqcxr.findings import display_name
from uqcxr.plots import markup
from uqcxr.plots.chart import View, spreadsheet, table_name
from uqcxr.results import Analysis, percent, stated_age
from uqcxr.ui import shell
from uqcxr.ui.components import component
from uqcxr.ui.downloads import download_button
from uqcxr.ui.evidence import address
from uqcxr.ui.evidence.film_folders import HOW_TO_GET_FILMS, films_at_hand, show_folder_setting
from uqcxr.ui.film_view import Box, film_view
from uqcxr.ui.text import plain

_MOST_ROWS = 2000
_list = component("evidence/film-list.js", "evidence/film-list.css")


def show_films(view: View, toolbar: DeltaGenerator, named: bool) -> None:
    """Unless `named`, a film goes by its place in the source."""
    source = view.source
    paths = films_at_hand(source)
    at_hand = source.films["film"].isin(paths).to_numpy() | (source.cases is not None)
    only = st.query_params.get("at_hand") == "1"
    with toolbar:
        address.choice("order", ORDERS, view.filters.order, label="Order", width=190)
        show_folder_setting()
        state = address.bound(
            "at_hand", only, lambda on: {"at_hand": 1 if on else None, "film": None}
        )
        st.toggle(f"Only films at hand ({at_hand.sum():,})", **state)
    try:
        films = matching(source, view.filters, at_hand if only else None)
    except MissingEvidenceError as error:
        st.info(plain(error))
        return
    if films.empty:
        st.info("No film passes these filters." + f" {HOW_TO_GET_FILMS}" * (only and not paths))
        return
    if not named:
        films = films.assign(film=[f"Film {row + 1}" for row in films.index])
    if (row := _opened(source, films, at_hand)) is None:
        st.info("This link's film is not among these. It may be of another source, or deleted.")
        st.button("Show the list", on_click=address.put, kwargs={"film": None})
        return
    listed = films[(np.arange(len(films)) < _MOST_ROWS) | (films.index == row)]
    with st.container(horizontal=True, gap="xsmall", wrap=False):
        with st.container(gap="xxsmall", width=300):
            _show_list(source, listed, row, at_hand)
            _show_count(films, view)
        with st.container(gap="xxsmall"):
            _show_film(source, row, str(films["film"][row]), str(films["finding"][row]), paths)


def _opened(source: Source, films: pd.DataFrame, at_hand: np.ndarray) -> int | None:
    """Return the row that the URL names, or if it names none, the first with a film to show."""
    if named := st.query_params.get("film"):
        row = row_of(source, named)
        return row if row in films.index else None
    return int(films.index[int(at_hand[films.index].argmax())])


def _show_list(source: Source, films: pd.DataFrame, opened: int, at_hand: np.ndarray) -> None:
    rows = [
        (
            film_token(source, row),
            display_name(film["finding"]),
            film["outcome"],
            OUTCOMES[film["outcome"]],
            percent(film["probability"]),
            _details(film["film"], film),
            bool(at_hand[row]),
        )
        for row, film in zip(films.index.tolist(), films.to_dict("records"), strict=True)
    ]
    _list(
        key="film-list",
        data={"id": str(hash(tuple(rows))), "films": rows, "opened": film_token(source, opened)},
        on_opened_change=lambda: address.put(film=st.session_state["film-list"]["opened"]["row"]),
    )


def _details(name: str, film: "dict[Any, Any] | pd.Series[Any]") -> str:
    age = "" if np.isnan(film["age"]) else stated_age(film["age"])
    details = (name, film["sex"], age, film["view"])
    return " · ".join(each for each in details if pd.notna(each) and each)


def _show_count(films: pd.DataFrame, view: View) -> None:
    words = f"{len(films):,} of {counted(len(view.source.films), 'film')}"
    words += f", {_MOST_ROWS:,} listed" if len(films) > _MOST_ROWS else ". J and K step."
    with st.container(horizontal=True, vertical_alignment="center", wrap=False, key="foot-films"):
        st.html(f'<p class="footnote film-count">{words}</p>')
        download_button(
            "Table",
            partial(spreadsheet, films),
            table_name(view, "films"),
            key="table-films",
            type="tertiary",
        )


def _show_film(source: Source, row: int, name: str, finding: str, paths: dict[str, Path]) -> None:
    film = source.films.iloc[row]
    details = escape(_details(name, film))
    heading = f"Labelled: <b>{escape(labels_on(source, row))}</b> <span>· {details}</span>"
    top = st.container(horizontal=True, vertical_alignment="center")
    top.html(f'<p class="film-heading">{heading}</p>')
    analysis = _analysis(source, row, paths.get(film["film"]))
    if analysis is None or analysis.film is None:
        absent = f"This film is not at hand. {HOW_TO_GET_FILMS}"
        _show_answers(source, row, plain(analysis.reason) if analysis else absent)
        return
    view = partial(
        film_view,
        # A case's own file may be named after its patient.
        replace(analysis.film, name=name),
        key="errors-film",
        finding=finding,
        boxes=[] if analysis.quarter_turns else _boxes(source, row),
        height="calc(var(--chart-height) - 54px)",
    )
    if source.cases is not None:
        view(analysis)
    elif _is_of_this_bundle(source):
        view(with_stored_answers(analysis, source, row))
        st.caption("The numbers are the source's, and the maps are of your copy of the film.")
    else:
        asked = st.query_params.get("ours") == "1"
        state = address.bound("ours", asked, lambda on: {"ours": 1 if on else None})
        top.toggle(f"Show another model's answer: uqcxr {analysis.bundle}", **state)
        with st.container(horizontal=True, gap="xsmall", wrap=False):
            with st.container():
                view(analysis if asked else None)
            if not asked:
                _show_answers(source, row, plain(source.title), width=330)


def _show_answers(source: Source, row: int, caption: str, width: int | None = None) -> None:
    with st.container(border=True, key="panel-answers", gap="xsmall", width=width or "stretch"):
        st.caption(caption)
        st.html(markup.table(answers_on(source, row)))


@remembered
def _is_of_this_bundle(source: Source) -> bool:
    """Only the same members, fitted on the same films, have the same calibration."""
    if source.scored is None:
        return False
    theirs, ours = source.scored.fitted.calibration, shell.bundle().fitted.calibration
    return theirs.model_dump_json() == ours.model_dump_json()


def _analysis(source: Source, row: int, path: Path | None) -> Analysis | None:
    if source.cases is not None:
        from uqcxr.review.store import open_store  # Other sources never open the database.

        return open_store().analysis(int(source.cases[row]))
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
