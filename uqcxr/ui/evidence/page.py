"""The frame of an evidence page: the source, the tabs and their controls."""

from collections.abc import Callable, Container, Mapping

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from uqcxr.errors import MissingEvidenceError
from uqcxr.paths import ASSETS
from uqcxr.plots import markup
from uqcxr.plots.catalogue import COMPARISONS, PAGES, Tab
from uqcxr.plots.chart import View
from uqcxr.ui.evidence import address, controls, sources
from uqcxr.ui.evidence.panels import show_panels
from uqcxr.ui.reading.identities import may_name_films
from uqcxr.ui.text import plain

_FILMS = Tab("Films", ("finding", "filters"), {})


def show_page(
    page: str, show_films: Callable[[View, DeltaGenerator, bool], None] | None = None
) -> None:
    """Draw a page of the catalogue, after a tab of films if there is one to show them."""
    address.carry_choices(page)
    section = st.query_params.get("tab")
    for other, listed in PAGES.items():
        if other != page and any(section in tab.sections for tab in listed):
            st.switch_page(f"pages/{other.lower()}.py", query_params=st.query_params.to_dict())
    add_styles()
    toolbar = st.container(
        horizontal=True, vertical_alignment="center", gap="xsmall", key="toolbar"
    )
    with toolbar:
        source, against = sources.choose_sources()
    try:
        view = controls.read_view(
            sources.open_source(source), sources.open_source(against) if against else None
        )
    except MissingEvidenceError as error:
        st.space("small")
        st.info(plain(error))
        return
    address.remember_choices(source)
    tabs = [
        *([_FILMS] if show_films else []),
        *PAGES[page],
        *([COMPARISONS[page]] if against else []),
    ]
    index, body = open_tab(page, {tab.title: tab.sections for tab in tabs})
    tab = tabs[index]
    with toolbar:
        controls.show_controls(tab.controls, view)
        named = bool(tab is _FILMS or view.source.notes) and may_name_films(view.source)
        if named:
            _show_notes(view)
    with body:
        others = view.other.warnings if view.other else ()
        if cautions := (*address.take_faults(), *view.source.warnings, *others):
            st.html(markup.cautions(cautions))
        if "filters" in tab.controls:
            with st.container(
                horizontal=True, vertical_alignment="center", gap="xsmall", key="filters"
            ):
                controls.show_filters(view)
        if show_films and tab is _FILMS:
            show_films(view, toolbar, named)
        show_panels(tab.starting_at(section), view)


def add_styles() -> None:
    own = (ASSETS / "evidence" / "pages.css").read_text(encoding="utf-8")
    st.html(f"<style>{markup.styles()}{own}</style>")


def open_tab(page: str, sections: Mapping[str, Container[str]]) -> tuple[int, DeltaGenerator]:
    """Show tabs, and return the one that the URL names or has a section of. Only it is computed."""
    titles, wanted = list(sections), st.query_params.get("tab", "")
    keys = {title: title.lower().replace(" ", "-") for title in titles}
    index = next((i for i, t in enumerate(titles) if wanted == keys[t] or wanted in sections[t]), 0)
    state = address.bound(
        f"tab-{page}",
        titles[index],
        lambda new: {"tab": None if new == titles[0] else keys[new]},
    )
    return index, st.tabs(titles, **state)[index]


def _show_notes(view: View) -> None:
    if notes := view.source.notes:
        with st.popover(f"{len(notes)} note{'s' * (len(notes) > 1)}", icon=":material/info:"):
            for note in notes:
                st.markdown(plain(note))
