"""What every page shares: the access check, the model, and how errors are shown."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from typing import TYPE_CHECKING, ParamSpec

import streamlit as st

from uqcxr.errors import UqcxrError
from uqcxr.ui import access
from uqcxr.ui.text import show_error

if TYPE_CHECKING:
    from uqcxr.bundle import Bundle
    from uqcxr.inference.analyzer import Analyzer

_Arguments = ParamSpec("_Arguments")
_loading = threading.Lock()


def open_page() -> None:
    """Every page calls this first, so that none relies on the router for its access check."""
    access.require_entry()


@cache
def bundle() -> "Bundle":
    """Return the bundle that the server was started with, without loading its members."""
    from uqcxr.bundle import Bundle

    return Bundle()


def analyzer() -> "Analyzer":
    """Return the one Analyzer that all browsers share, saying so while it is being prepared."""
    if _analyzer.cache_info().currsize:
        return _analyzer()
    with (
        st.container(key="preparing"),
        st.spinner(
            "Loading the model. The first start also prepares it for this processor, "
            "which takes a minute or two.",
            show_time=True,
        ),
    ):
        return load_analyzer()


def load_analyzer() -> "Analyzer":
    """Do as `analyzer` does, from any thread and in silence."""
    with _loading:
        return _analyzer()


@cache
def _analyzer() -> "Analyzer":
    from uqcxr.inference.analyzer import Analyzer
    from uqcxr.review.settings import site_settings

    return Analyzer(site_settings().applied_to(bundle()))


@contextmanager
def explaining_errors() -> Iterator[None]:
    """Show an error that is meant for the user, and keep it out of the log: it may name a file."""
    try:
        yield
    except UqcxrError as error:
        show_error(error)


def fragment(function: Callable[_Arguments, None]) -> Callable[_Arguments, None]:
    """`st.fragment` with the access check, since a fragment reruns without its page."""

    @wraps(function)
    def guarded(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> None:
        access.require_entry()
        with explaining_errors():
            function(*args, **kwargs)

    return st.fragment(guarded)
