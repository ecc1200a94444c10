"""Controls whose state lives in the URL, so that a view can be shared."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn
from urllib.parse import parse_qsl

import streamlit as st

SOURCES = ("source", "against")
_CARRIED = (*SOURCES, "finding")
_FORMER_NAMES = {"doubt_min": "uncertainty_min", "doubt_max": "uncertainty_max"}


def put(**parameters: object) -> None:
    """Set parameters, as one step of the browser's history. None takes one away."""
    before = st.query_params.to_dict()
    after = {name: str(value) for name, value in (before | parameters).items() if value is not None}
    if after != before:
        st.query_params.from_dict(after)


def carry_choices(page: str) -> None:
    """The menu empties the URL, so bring along the sources and the finding of the last page.

    Going back to that empty URL gives what it gave on arrival, so Back undoes a later choice.
    """
    state, query = st.session_state, st.query_params.to_dict()
    # Streamlit forgets a widget while another page is open.
    if f"control-tab-{page}" not in state:
        state[f"evidence-arrival-{page}"] = {} if query else state.get("evidence-choices", {})
    query = query or state.get(f"evidence-arrival-{page}", {})
    query = {_FORMER_NAMES.get(name, name): value for name, value in query.items()}
    if query.get("order") == "doubtful":
        query["order"] = "uncertain"
    if query != st.query_params.to_dict():
        st.query_params.from_dict(query)


def remember_choices(source: str) -> None:
    """The source is always named, so that clearing the finding leaves no empty URL."""
    chosen = {name: st.query_params[name] for name in _CARRIED if name in st.query_params}
    st.session_state["evidence-choices"] = chosen and {"source": source} | chosen


def note_fault(words: str) -> None:
    """Keep what is wrong with this link, for the page to say above its charts."""
    st.session_state.setdefault("evidence-link-faults", []).append(words)


def take_faults() -> list[str]:
    return list(st.session_state.pop("evidence-link-faults", []))


def bound(
    name: str, value: object, to_parameters: Callable[[Any], Mapping[str, object]]
) -> dict[str, Any]:
    """Return the arguments that make a widget show `value` and write its changes to the URL."""
    key = f"control-{name}"
    st.session_state[key] = value
    return {"key": key, "on_change": lambda: put(**to_parameters(st.session_state[key]))}


def choice(
    name: str, options: Mapping[Any, str], value: object, *, label: str, width: int, **also: str
) -> None:
    """Show a choice whose first option is the default, which the URL leaves unsaid.

    A change sets the parameters in `also` too.
    """
    keys = {str(option): words for option, words in options.items()}
    default = next(iter(keys))
    st.selectbox(
        label,
        keys,
        format_func=keys.__getitem__,
        label_visibility="collapsed",
        width=width,
        **bound(
            name,
            str(value),
            lambda new: {name: None if new == default else new, "film": None, **also},
        ),
    )


def span(
    name: str, steps: Sequence[float], ends: tuple[float, float], *, label: str, percent: bool
) -> None:
    """Show a range, kept as `name_min` and `name_max`. A link may set ends between the steps."""

    def parameters(new: tuple[float, float]) -> dict[str, object]:
        return {
            f"{name}_min": None if new[0] == steps[0] else new[0],
            f"{name}_max": None if new[1] == steps[-1] else new[1],
            "film": None,
        }

    words = {step: f"{100 * step:.3g}%" if percent else f"{step:g}" for step in (*steps, *ends)}
    # Two options may not read alike, so an end takes the place of the step that it rounds to.
    options = sorted({text: step for step, text in words.items()}.values())
    nearest = tuple(min(options, key=lambda step: abs(step - end)) for end in sorted(ends))
    st.select_slider(
        label, options, nearest, format_func=words.__getitem__, **bound(name, nearest, parameters)
    )


def show_films(query: str) -> NoReturn:
    """Go to the films that a query leads to, in the same source."""
    kept = {name: st.query_params[name] for name in (*SOURCES, "layout") if name in st.query_params}
    st.switch_page("pages/errors.py", query_params=kept | dict(parse_qsl(query)))
