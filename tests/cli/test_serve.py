import shutil
import signal
import socket
import subprocess
import tomllib

import pytest

from tests.browser.driving import ROOT, STREAMLIT, Server, free_port
from uqcxr.presentation import palette


def refusal(folder, *args, **options):
    server = Server(folder, *args, **options)
    try:
        assert server.process.wait(120) != 0
    finally:
        server.kill()
    assert "Traceback" not in server.log
    return server.log


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Cannot listen on port {port}" in refusal(tmp_path, port=port)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_being_stopped_is_no_failure(tmp_path, stop):
    with Server(tmp_path, "--dicom-port", free_port()).wait() as server:
        server.process.send_signal(stop)
        assert server.process.wait(120) == 0
    assert "Aborted" not in server.log
    assert "Traceback" not in server.log


def test_a_missing_bundle_is_named(tmp_path):
    assert "No bundle at nowhere" in refusal(tmp_path, "--bundle", "nowhere")


@pytest.mark.parametrize(
    ("option", "how"), [("--host", {}), ("--server.address", {"command": STREAMLIT})]
)
def test_it_will_not_serve_beyond_loopback_without_sign_in(tmp_path, option, how):
    log = refusal(tmp_path, option, "0.0.0.0", **how)
    assert "needs an OIDC provider and a list of who may enter" in log


def test_broken_secrets_stop_the_start_rather_than_turn_sign_in_off(tmp_path):
    (tmp_path / ".streamlit").mkdir()
    (tmp_path / ".streamlit" / "secrets.toml").write_text('[uqcxr]\nallow = ["a@b.example"')
    assert "secrets.toml cannot be read" in refusal(tmp_path)


def test_streamlits_theme_has_the_palettes_colours():
    theme = tomllib.loads((ROOT / ".streamlit" / "config.toml").read_text())["theme"]
    names = ("background", "secondaryBackground", "border", "text", "link")
    colours = [palette.BACKGROUND, palette.RAISED, palette.BORDER, palette.TEXT, palette.ACCENT]
    assert [theme[f"{name}Color"] for name in names] == colours


def test_a_clone_with_autocrlf_converts_no_file_of_the_bundle(tmp_path):
    def git(*words):
        settings = ("-c", "core.autocrlf=true")
        subprocess.run(["git", *settings, *words], cwd=tmp_path, check=True, capture_output=True)

    shutil.copy(ROOT / ".gitattributes", tmp_path)
    (fitted := tmp_path / "fitted.json").write_bytes(b"{\n}\n")
    git("init")
    git("add", ".")
    fitted.unlink()
    git("checkout-index", "fitted.json")
    assert fitted.read_bytes() == b"{\n}\n"
