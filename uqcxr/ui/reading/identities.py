"""The "Hide identities" switch, which the browser keeps, for the evidence pages."""

import streamlit as st

from uqcxr.evidence.source import Source
from uqcxr.paths import DEFAULT_BUNDLE
from uqcxr.ui import shell
from uqcxr.ui.components import component

_ask = component("reading/identities.js")


def may_name_films(source: Source) -> bool:
    """Whether the films' names may be shown. The run stops here until the browser has said."""
    bundle, chosen = shell.bundle(), st.query_params.get("source", "test")
    is_public = bundle.folder == DEFAULT_BUNDLE and chosen in bundle.output_names
    # The worklist's cases go by their numbers.
    if is_public or "case" in source.films:
        return True
    hidden = (st.session_state.get("identities") or {}).get("hidden")
    st.html("<style>.st-key-identities { display: none; }</style>")
    _ask(key="identities", data={"heard": hidden}, on_hidden_change=lambda: None)
    if hidden is None:
        st.stop()
    return not hidden
