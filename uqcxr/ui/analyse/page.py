"""Shows the Analyse page, which then talks to its routes."""

import streamlit as st

from uqcxr.ui import shell
from uqcxr.ui.analyse.file_list import FileList
from uqcxr.ui.components import show_page


def show_analyse() -> None:
    if "file_list" not in st.session_state:
        st.session_state["file_list"] = FileList(shell.analyzer())
    show_page("analyse", token=st.session_state["file_list"].token)
