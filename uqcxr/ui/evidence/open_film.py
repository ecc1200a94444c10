"""The Errors page's open film, in the viewer, with its source's numbers."""

from dataclasses import replace
from functools import lru_cache, partial
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from uqcxr.evidence.one_film import answers_on, labels_on, with_stored_answers
from uqcxr.evidence.source import Source, remembered
from uqcxr.findings import display_name
from uqcxr.plots import markup
from uqcxr.results import Analysis, stated_age
from uqcxr.ui import access, shell
from uqcxr.ui.evidence import address
from uqcxr.ui.evidence.film_folders import HOW_TO_GET_FILMS
from uqcxr.ui.film_view import Box, film_view
from uqcxr.ui.text import plain


def film_details(name: str, film: "dict[Any, Any] | pd.Series[Any]") -> str:
    age = "" if np.isnan(film["age"]) else stated_age(film["age"])
    details = (name, film["sex"], age, film["view"])
    return " · ".join(each for each in details if pd.notna(each) and each)


def show_film(source: Source, row: int, name: str, finding: str, paths: dict[str, Path]) -> None:
    film = source.films.iloc[row]
    details = escape(film_details(name, film))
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
        return _opened_case(int(source.cases[row]))
    if path is None or not path.is_file():
        return None
    shell.analyzer()
    return _analysed(path, path.stat().st_mtime_ns)


def _opened_case(case_id: int) -> Analysis:
    # Other sources never open the database.
    from uqcxr.review.access_log import log_opened
    from uqcxr.review.store import open_store

    store = open_store()
    analysis = store.analysis(case_id)
    log_opened(store, access.account(), case_id)
    if analysis.film is None:
        return analysis.model_copy(update={"reason": " ".join(store.case(case_id).notices)})
    return analysis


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
