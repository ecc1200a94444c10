"""The model card, how to read the uncertainty, and credits."""

import streamlit as st

from uqcxr.ui import shell
from uqcxr.ui.evidence import about
from uqcxr.ui.evidence.page import add_styles, open_tab

TEXTS = {
    "Model card": lambda: about.card().removeprefix("# Model card"),
    "Reading the uncertainty": lambda: about.shipped_text("uncertainty"),
    "Credits": lambda: about.shipped_text("credits"),
}

shell.open_page()
add_styles()
index, tab = open_tab("About", dict.fromkeys(TEXTS, ()))
with tab, st.container(key="prose"):
    st.markdown(list(TEXTS.values())[index](), anchors=False)
