"""The cases that wait to be read, and the way in for new films."""

import streamlit as st

from uqcxr.paths import ASSETS
from uqcxr.ui import shell
from uqcxr.ui.reading.board import show_board
from uqcxr.ui.reading.intake import show_uploader

shell.open_page()
shell.fill_window()
st.html(ASSETS / "reading" / "uploader.css")
with st.container(key="intake"):
    show_uploader()
show_board()
