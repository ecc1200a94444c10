"""What `uqcxr demo` adds to the pages: a banner with the tour, and NIH's labels."""

import threading
from collections.abc import Iterable
from functools import cache

import streamlit as st

from uqcxr import examples
from uqcxr.findings import display_name
from uqcxr.results import Analysis
from uqcxr.ui.components import WEB, component

_STATEMENT = "These films were chosen to illustrate, and do not measure accuracy. No case is kept."
_visited = threading.Event()


def show_banner(*, is_home: bool) -> None:
    """In a demo, put the banner under the page, and take the first visitor to the worklist."""
    if not examples.is_demo():
        return
    from uqcxr.review.store import open_store
    from uqcxr.ui.tour import tour

    if not _visited.is_set():
        _visited.set()
        if is_home:
            st.switch_page("pages/worklist.py")
    missing = len(examples.missing_examples("demo"))
    data = {
        "statement": _STATEMENT,
        "shortfall": how_to_fetch(missing) if missing else None,
        "steps": tour(open_store()),
        "run": open_store().database.place,
    }
    st.html(f"<style>{(WEB / 'demo/frame.css').read_text(encoding='utf-8')}</style>")
    with st.container(key="demo"):
        mount = component("demo/banner.js", "demo/banner.css")
        shown = mount(key="banner", data=data, on_go_change=lambda: None)
    if shown.go:
        st.switch_page(f"pages/{shown.go['page']}.py", query_params=shown.go["query"])


def how_to_fetch(missing: int) -> str:
    films = "1 film is" if missing == 1 else f"{missing} films are"
    return f"{films} not fetched yet: run `uqcxr demo` with the internet on."


def labels_of(analysis: Analysis) -> tuple[str, ...] | None:
    """Return NIH's findings for a film of the demo. It is known by its bytes, not by its name."""
    return _labels().get(analysis.sha256 or "") if examples.is_demo() else None


def is_missed(analysis: Analysis) -> bool:
    """Whether NIH labels a finding on a film that the model does not flag."""
    return bool(labels_of(analysis)) and analysis.status == "ok" and not analysis.reasons


def reference(analysis: Analysis) -> dict[str, str] | None:
    """Give NIH's labels, and how the model's answer differs from them."""
    if (labels := labels_of(analysis)) is None:
        return None
    scored = {name: result.call for name, result in analysis.findings.items() if result}
    suspected = [name for name, call in scored.items() if call == "positive"]
    unsuspected = _listed(name for name in labels if name in scored and name not in suspected)
    unlabelled = _listed(name for name in suspected if name not in labels)
    differences = [
        unsuspected and f"The model does not suspect {unsuspected}.",
        unlabelled and f"NIH does not label {unlabelled}.",
    ]
    comparison = " ".join(filter(None, differences))
    return {
        "labels": f"NIH's labels: {_listed(labels) or 'no finding'}",
        "comparison": "A miss: the film is not flagged." if is_missed(analysis) else comparison,
    }


def _listed(names: Iterable[str]) -> str:
    return ", ".join(display_name(name, in_sentence=True) for name in names)


@cache
def _labels() -> dict[str, tuple[str, ...]]:
    return {each.sha256: each.labels for each in examples.nih_examples("all")}
