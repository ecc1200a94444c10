"""Who may reach the server, and under which names."""

import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from uqcxr.errors import ServerError

_AUTH_SETTINGS = (
    "redirect_uri",
    "cookie_secret",
    "client_id",
    "client_secret",
    "server_metadata_url",
)
_SHORTEST_COOKIE_SECRET = 32


@dataclass(frozen=True)
class Policy:
    """With nobody listed, there is no sign-in, and the server listens on loopback only."""

    allowed: frozenset[str] = frozenset()
    """E-mail addresses, and whole domains as "@hospital.example", in lower case."""
    public_url: str | None = None

    @classmethod
    def from_settings(cls, address: str | None, secrets: Mapping[str, Any]) -> "Policy":
        """Read secrets.toml's tables, or raise ServerError if serving so would not be safe."""
        if "uqcxr" not in secrets and is_loopback(address):
            return cls()
        auth, allowed = secrets.get("auth", {}), secrets.get("uqcxr", {}).get("allow")
        missing = [f"[auth] {name}" for name in _AUTH_SETTINGS if not auth.get(name)]
        if missing := missing + ([] if allowed else ["[uqcxr] allow"]):
            what = "Sign-in" if is_loopback(address) else f"Serving on {address or 'every address'}"
            raise ServerError(
                f"{what} needs an OIDC provider and a list of who may enter, and "
                f".streamlit/secrets.toml lacks {', '.join(missing)}. See docs/deployment.md."
            )
        if not isinstance(allowed, list) or not all(map(_is_address_or_domain, allowed)):
            raise ServerError(
                "[uqcxr] allow must be a list of e-mail addresses or domains, such as "
                '["reader@hospital.example", "@radiology.example"].'
            )
        if len(str(auth["cookie_secret"])) < _SHORTEST_COOKIE_SECRET:
            raise ServerError(
                f"[auth] cookie_secret needs at least {_SHORTEST_COOKIE_SECRET} random characters: "
                "whoever guesses it can sign in as anyone."
            )
        public_url = str(auth["redirect_uri"]).removesuffix("oauth2callback")
        if public_url == auth["redirect_uri"] or not urlsplit(public_url).hostname:
            raise ServerError(
                "[auth] redirect_uri must be this server's address followed by /oauth2callback."
            )
        return cls(frozenset(entry.lower() for entry in allowed), public_url)

    @property
    def needs_sign_in(self) -> bool:
        return bool(self.allowed)

    def admits(self, claims: Mapping[str, Any]) -> bool:
        """Judge an ID token."""
        email = str(claims.get("email") or "")
        if not (email.isascii() and _is_verified(email.lower(), claims)):
            return False
        person, _, domain = email.lower().rpartition("@")
        return bool(person and self.allowed & {f"{person}@{domain}", f"@{domain}"})

    def answers_to(self, host: str) -> bool:
        """Judge a Host header. Any other name may be a stranger's, pointed at this address."""
        try:
            name = urlsplit(f"//{host}").hostname
        except ValueError:
            return False
        return bool(name) and (
            is_loopback(name) or name == urlsplit(self.public_url or "").hostname
        )


def is_loopback(address: str | None) -> bool:
    try:
        return address == "localhost" or ipaddress.ip_address(address or "").is_loopback
    except ValueError:
        return False


def _is_verified(email: str, claims: Mapping[str, Any]) -> bool:
    def says(claim: str) -> str:
        return str(claims.get(claim, "")).lower()

    # Entra ID, whose tokens name a tenant, lets a user state any address. It vouches for one only
    # in this optional claim.
    if "tid" in claims or "xms_edov" in claims:
        return says("xms_edov") in ("true", "1")
    # A private Google account keeps a work address after its owner has left that workplace.
    if says("iss").removeprefix("https://") == "accounts.google.com":
        is_managed = bool(claims.get("hd")) or email.endswith("@gmail.com")
        return is_managed and says("email_verified") == "true"
    # Some providers never say.
    return says("email_verified") != "false"


def _is_address_or_domain(entry: object) -> bool:
    return isinstance(entry, str) and "@" in entry.rstrip("@") and not {"*", " ", ","} & set(entry)
