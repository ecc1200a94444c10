"""An OpenID Connect provider on loopback, which signs in whoever its form names."""

import json
import secrets
import threading
import time
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import KeySet, RSAKey

CLIENT = "uqcxr"


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.key = RSAKey.generate_key(2048, {"kid": "only"})
        self.grants = {}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def secrets_toml(self, app_url, allow):
        return f"""
            [auth]
            redirect_uri = "{app_url}/oauth2callback"
            cookie_secret = "{secrets.token_hex(32)}"
            client_id = "{CLIENT}"
            client_secret = "{secrets.token_hex(8)}"
            server_metadata_url = "{self.url}/metadata"

            [uqcxr]
            allow = {json.dumps(allow)}
        """


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address, url = urlsplit(self.path), self.server.url
        query = dict(parse_qsl(address.query))
        if address.path == "/metadata":
            self._send_json(
                issuer=url,
                authorization_endpoint=f"{url}/authorize",
                token_endpoint=f"{url}/token",
                jwks_uri=f"{url}/keys",
            )
        elif address.path == "/keys":
            self._send_json(**KeySet([self.server.key]).as_dict(private=False))
        elif "email" in query:
            code = secrets.token_hex(8)
            self.server.grants[code] = query
            back = urlencode({"code": code, "state": query["state"]})
            self._send(302, "", Location=f"{query['redirect_uri']}?{back}")
        else:
            kept = "".join(
                f'<input type="hidden" name="{escape(name)}" value="{escape(value)}">'
                for name, value in query.items()
            )
            self._send(200, f'<!doctype html><form>{kept}<input name="email"></form>')

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        grant, now = self.server.grants.pop(form["code"]), int(time.time())
        claims = {"iss": self.server.url, "aud": CLIENT, "iat": now, "exp": now + 600}
        claims |= {"sub": grant["email"], "email": grant["email"], "nonce": grant["nonce"]}
        token = jwt.encode({"alg": "RS256", "kid": "only"}, claims, self.server.key)
        self._send_json(access_token="unused", token_type="Bearer", id_token=token)

    def _send_json(self, **content):
        self._send(200, json.dumps(content), **{"Content-Type": "application/json"})

    def _send(self, status, body, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass
