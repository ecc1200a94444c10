"""The switches that the browser keeps, for pages that Python draws."""

from typing import TYPE_CHECKING, Literal

import streamlit as st

from uqcxr.paths import DEFAULT_BUNDLE
from uqcxr.ui import shell
from uqcxr.ui.components import component

if TYPE_CHECKING:
    from uqcxr.evidence.source import Source


def is_on(switch: Literal["hideIdentities", "readFirst"]) -> bool:
    """The run stops here until the browser has said, and runs again when the switch changes."""
    key = f"switch-{switch}"
    heard = (st.session_state.get(key) or {}).get("on")
    st.html(f"<style>.st-key-{key} {{ display: none; }}</style>")
    ask = component("shared/switches.js")
    ask(key=key, data={"name": switch, "heard": heard}, on_on_change=lambda: None)
    if heard is None:
        st.stop()
    return bool(heard)


def may_name_films(source: "Source") -> bool:
    """Whether the films' names may be shown."""
    bundle, chosen = shell.bundle(), st.query_params.get("source", "test")
    is_public = bundle.folder == DEFAULT_BUNDLE and chosen in bundle.output_names
    # The worklist's cases go by their numbers.
    return is_public or source.cases is not None or not is_on("hideIdentities")
