"""The one selector that sets the evidence for every page."""

from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache

import numpy as np
import streamlit as st

from uqcxr.errors import MissingEvidenceError, UqcxrError
from uqcxr.evidence import loading, runs
from uqcxr.evidence.filters import Filters
from uqcxr.evidence.mistakes import CALLS
from uqcxr.evidence.source import Source
from uqcxr.plots.catalogue import PAGES
from uqcxr.plots.chart import View
from uqcxr.ui import shell
from uqcxr.ui.evidence import address

_VERDICTS = "verdicts"
_MOST_UPLOADS = 8


def choose_sources() -> tuple[str, str | None]:
    """Show the selectors, and return the keys of the source and of the one to compare it with."""
    options = _options()
    source = _chosen("source", options) or next(iter(options))
    others = {key: f"Against: {title}" for key, title in options.items() if key != source}
    against = _chosen("against", options)
    against = against if against in others else None
    if not against:
        address.put(against=None)
    _selector("source", "Source", options, source)
    _selector("against", "Compare with", {"": "Compare with…"} | others, against or "")
    _uploader(source)
    return source, against


def open_source(key: str) -> Source:
    kind, _, name = key.partition(":")
    if kind == "upload":
        return _uploads()[key]
    if kind == "run":
        return _run(name, runs.run_path(name).stat().st_mtime_ns)
    if kind == _VERDICTS:
        from uqcxr.review.store import open_store  # Other sources never open the database.

        return _verdicts(open_store().version())
    return stored_source(key)


@cache
def stored_source(name: str) -> Source:
    return loading.from_bundle(shell.bundle(), name)


def warm_up() -> None:
    """Do ahead of the first visit what would make it slow: the imports, and the charts' tables."""
    if "test" in shell.bundle().output_names:
        view = View(stored_source("test"))
        for tabs in PAGES.values():
            for panel in (panel for tab in tabs for panel in tab.panels):
                with suppress(MissingEvidenceError):
                    panel.draw(view)


def _options() -> dict[str, str]:
    names = sorted(shell.bundle().output_names, key=lambda name: (name != "test", name == "val"))
    return (
        {name: loading.set_title(name) for name in names}
        | {_VERDICTS: "This site's verdicts"}
        | {f"run:{name}": f"Run: {name}" for name in runs.saved_runs()}
        | {key: each.title for key, each in _uploads().items()}
    )


def _chosen(name: str, options: dict[str, str]) -> str | None:
    key = st.query_params.get(name)
    if key and key not in options:
        address.note_fault(
            "This link names a source that is not here, so the page leaves it out. An upload "
            "lasts only for its session."
        )
        address.put(**{name: None})
        return None
    return key


def _selector(name: str, label: str, options: dict[str, str], value: str) -> None:
    def parameters(new: str) -> dict[str, object]:
        if name == "source":
            return _changed_to(new)
        return {name: new or None, "tab": "comparison" if new else None}

    st.selectbox(
        label,
        options,
        format_func=options.__getitem__,
        label_visibility="collapsed",
        width=190,
        **address.bound(name, value, parameters),
    )


def _changed_to(key: str) -> dict[str, object]:
    """Drop in the same step what the new source cannot follow, so that Back undoes both."""
    query, lost = st.query_params.to_dict(), ["film", "picked", "like"]
    with suppress(UqcxrError, OSError):  # The page then opens it too, and says what is wrong.
        lost += Filters.from_query(query, open_source(key))[1]
    if query.get("against") == key:
        lost.append("against")
    return {"source": key, **dict.fromkeys(lost)}


def _uploader(chosen: str) -> None:
    number = st.session_state.setdefault("evidence-upload-count", 1)
    # A new key closes the popover and empties its fields once an upload has been read.
    with (
        st.popover("Upload", icon=":material/upload:", key=f"upload-{number}"),
        st.container(width=420),
    ):
        st.caption(
            "Any model's predictions: a row a film and a column a finding. With a `member` column, "
            "a row a film and member. Nothing is stored."
        )
        if chosen in _uploads():
            st.button("Remove the open upload", on_click=_remove_upload, args=(chosen,))
        if len(_uploads()) >= _MOST_UPLOADS:
            st.info(f"A session holds {_MOST_UPLOADS} uploads. Open one and remove it to add more.")
            return
        predictions = st.file_uploader("Predictions", key=f"predictions-{number}")
        labels = st.file_uploader("Labels", key=f"labels-{number}")
        if predictions is None or labels is None:
            return
        with shell.explaining_errors():
            source = loading.from_predictions(
                (predictions.name, predictions.getvalue()), (labels.name, labels.getvalue())
            )
            key = f"upload:{number}"
            _uploads()[key] = replace(source, title=f"Upload {number}: {source.title}")
            st.session_state["evidence-upload-count"] += 1
            address.put(**_changed_to(key))
            st.rerun()


def _remove_upload(key: str) -> None:
    del _uploads()[key]
    address.put(**_changed_to(next(iter(_options()))))


def _uploads() -> dict[str, Source]:
    uploads: dict[str, Source] = st.session_state.setdefault("evidence-uploads", {})
    return uploads


@lru_cache(maxsize=3)
def _run(name: str, modified: int) -> Source:
    return runs.open_run(name)


@lru_cache(maxsize=1)
def _verdicts(version: tuple[object, ...]) -> Source:
    from uqcxr.review.labelling import site_verdicts
    from uqcxr.review.store import open_store

    verdicts = site_verdicts(open_store())
    if verdicts.films.empty:
        raise MissingEvidenceError(
            "No verdict has been signed yet. Cases signed on the Reading page become evidence here."
        )
    calls = np.select([verdicts.calls == call for call in CALLS], list(CALLS.values()))
    return Source(
        title="This site's verdicts",
        findings=verdicts.findings,
        films=verdicts.films.drop(columns="case"),
        cases=verdicts.films["case"].to_numpy(np.intp),
        members=verdicts.members,
        stated_parts=verdicts.parts,
        stated_calls=calls.astype(np.int8),
        cautions=(verdicts.caveat,) if verdicts.caveat else (),
    )
