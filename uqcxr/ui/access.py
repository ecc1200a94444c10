"""Signing in, and the check that comes before every page and fragment."""

from dataclasses import dataclass
from functools import cache
from weakref import WeakValueDictionary

import streamlit as st
from streamlit.errors import StreamlitSecretNotFoundError
from streamlit.runtime.scriptrunner import get_script_run_ctx

from uqcxr.errors import ServerError
from uqcxr.ui.policy import Policy
from uqcxr.ui.text import plain


@dataclass(frozen=True)
class User:
    name: str
    email: str


# By session id. Each session holds its own User, so an entry goes when the session does.
_admitted: WeakValueDictionary[str, User] = WeakValueDictionary()


@cache
def policy() -> Policy:
    """Return the rules as they were when the server started."""
    try:
        secrets = st.secrets.to_dict()
    except StreamlitSecretNotFoundError as error:
        if error.error_id != "no-secrets-found":
            raise ServerError(f"secrets.toml cannot be read. {error}") from error
        secrets = {}
    return Policy.from_settings(st.get_option("server.address"), secrets)


def is_private() -> bool:
    """Whether only this machine can connect, so that a page may take a path on it."""
    return not policy().needs_sign_in


def signed_in() -> User | None:
    """Return who is here, or None on a server without sign-in."""
    if is_private() or not st.user.get("is_logged_in") or not policy().admits(st.user):
        return None
    return User(str(st.user.get("name") or st.user["email"]), str(st.user["email"]))


def require_entry() -> None:
    """Stop the run at the sign-in screen, unless this visitor may enter."""
    if is_private():
        return
    if (user := signed_in()) and (context := get_script_run_ctx()):
        _admitted[context.session_id] = st.session_state.setdefault("admitted_user", user)
        return
    st.session_state.clear()
    with st.container(key="sign-in", border=True, width=420):
        if st.user.get("is_logged_in"):
            who = plain(st.user.get("email") or "This account")
            st.subheader("You may not enter", anchor=False)
            st.markdown(f"{who} is not on this server's list, or its address is not verified.")
            st.button("Use another account", on_click=st.logout)
        else:
            st.subheader("Sign in to uqcxr", anchor=False)
            st.markdown("This server holds patients' films. Use your organisation's account.")
            st.button("Sign in", on_click=st.login, type="primary")
    st.stop()


def may_upload(session_id: str) -> bool:
    return is_private() or session_id in _admitted
