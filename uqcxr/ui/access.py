"""Signing in, and the check that comes before every page and fragment."""

import json
from functools import cache
from typing import Any

import streamlit as st
from streamlit.errors import StreamlitSecretNotFoundError
from streamlit.web.server.starlette.starlette_server_config import USER_COOKIE_NAME
from streamlit.web.server.starlette.starlette_websocket import _get_signed_cookie_with_chunks

from uqcxr.errors import ServerError
from uqcxr.ui.policy import Policy
from uqcxr.ui.text import plain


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
    """Whether only the server's own account can connect, so that a page may take a path."""
    return not policy().needs_sign_in


def account() -> str:
    """Return the e-mail address of this session's visitor, if they are signed in and may enter."""
    return _admitted(st.user.to_dict())


def account_of(cookies: dict[str, str]) -> str:
    """Do as `account` does for a request. Streamlit has no public way to read its cookie."""
    return _admitted(json.loads(_get_signed_cookie_with_chunks(cookies, USER_COOKIE_NAME) or "{}"))


def _admitted(claims: dict[str, Any]) -> str:
    return str(claims["email"]) if claims.get("is_logged_in") and policy().admits(claims) else ""


def require_entry() -> None:
    """Stop the run at the sign-in screen, unless this visitor may enter."""
    if is_private() or account():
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
