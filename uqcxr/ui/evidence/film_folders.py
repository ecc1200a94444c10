"""Finding a source's films in the user's own folders. The project holds none."""

import os
from pathlib import Path

import streamlit as st

from uqcxr.datasets.folders import find_films
from uqcxr.evidence.duplicates import copies
from uqcxr.evidence.source import Source, remembered
from uqcxr.examples import examples_folder
from uqcxr.paths import data_folder, replacing
from uqcxr.ui import access
from uqcxr.ui.text import show_error

HOW_TO_GET_FILMS = (
    "The project holds no films. Download NIH's from nihcc.app.box.com/v/ChestXray-NIHCC, then "
    "start with `uqcxr serve --films FOLDER`. `uqcxr demo --all` fetches 340 of the test films."
)


def films_at_hand(source: Source) -> dict[str, Path]:
    """Return the path of each of the source's films, and of their copies, that can be found."""
    found: dict[str, Path] = {}
    for folder in (examples_folder(), _chosen_folder(), source.film_folder):
        if folder and folder.is_dir():
            found |= _found_in(source, folder, folder.stat().st_mtime_ns)
    return found


def show_folder_setting() -> None:
    with st.popover("Film folder", icon=":material/folder:"), st.container(width=440):
        st.markdown(HOW_TO_GET_FILMS)
        if not access.is_private():
            return
        current = str(_chosen_folder() or "")
        typed = st.text_input(
            "Or name the folder here",
            current,
            help="Films match by name, whatever their extension or subfolder.",
        ).strip()
        if typed == current:
            return
        folder = Path(os.path.expanduser(typed)).absolute()  # noqa: PTH111 - Never raises.
        if typed and not os.path.isdir(folder):  # noqa: PTH112
            show_error(f"There is no folder at {typed}.")
            return
        with replacing(_setting()) as temporary:
            temporary.write_text(str(folder) if typed else "", encoding="utf-8")
        st.session_state["evidence-folder-set"] = True
        st.rerun()


def _chosen_folder() -> Path | None:
    """--films comes before a folder that was set on the page in an earlier session."""
    saved = access.is_private() and _setting().is_file() and _setting().read_text(encoding="utf-8")
    given = os.environ.get("UQCXR_FILMS")
    chosen = (saved or given) if st.session_state.get("evidence-folder-set") else (given or saved)
    return Path(chosen) if chosen else None


def _setting() -> Path:
    return data_folder() / "film-folder.txt"


@remembered
def _found_in(source: Source, folder: Path, modified: int) -> dict[str, Path]:
    return find_films(
        folder, dict.fromkeys([*source.films["film"].tolist(), *copies(source)["copy"]])
    )
