"""Showing users' text as text, where Streamlit would read it as Markdown."""

import re
import string

import streamlit as st

_PUNCTUATION = re.compile(f"[{re.escape(string.punctuation)}]")
# Links, emoji, icons and arrows are found after escapes are undone. A word joiner, which
# cannot be seen, breaks them: after a colon, before an @, after www, and inside -> or <=.
_JOINTS = re.compile(r"(?<=:)(?=\S)|(?<=\S)(?=@)|(?<=www)(?=\.)|(?<=[-<>~])(?=[->=])", re.I)


def plain(text: object) -> str:
    """Return Markdown that shows exactly this text, for any label, caption or message."""
    escaped = _PUNCTUATION.sub(r"\\\g<0>", _JOINTS.sub("\u2060", str(text)))
    return "  \n".join(line.strip() for line in escaped.splitlines())


def show_error(error: Exception | str) -> None:
    st.error(plain(error))
