"""The web app. Start it with `uqcxr serve` or `streamlit run app.py`."""

import streamlit as st

from uqcxr.ui import router, server


def main() -> None:
    """Streamlit looks for pages/ beside the file that defines this function."""
    router.show_page()


app = st.App(main, routes=server.routes(), middleware=server.middleware(), lifespan=server.lifespan)
