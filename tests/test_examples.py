import hashlib
import socket
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from typer.testing import CliRunner

from uqcxr import examples
from uqcxr.cli import app
from uqcxr.errors import DownloadError
from uqcxr.imaging.decoding import read_film

FILMS = {"a.png": b"first", "b.png": b"second"}


@pytest.fixture
def serve(monkeypatch):
    """Serve a folder on this machine as the mirror, and return the paths that it is asked for."""
    servers, asked = [], []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    def start(folder):
        servers.append(server := HTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("UQCXR_EXAMPLES_MIRROR", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        return asked

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def asked(tmp_path, monkeypatch, serve):
    rows = [f"{name},{hashlib.sha256(data).hexdigest()}," for name, data in FILMS.items()]
    (tmp_path / "sources.csv").write_text("\n".join(["file,sha256,url", *rows]))
    monkeypatch.setattr(examples, "_SOURCES", tmp_path / "sources.csv")
    for name, data in FILMS.items():
        (tmp_path / name).write_bytes(data)
    return serve(tmp_path)


def kept():
    return {path.name: path.read_bytes() for path in examples.examples_folder().iterdir()}


def test_the_built_in_example_is_a_pa_chest_film():
    details = read_film(examples.offline_example().path).details
    assert details.view == "PA"


def test_twelve_nih_films_are_listed_with_their_hashes():
    assert [len(each.sha256) for each in examples.missing_examples()] == [64] * 12


def test_the_command_fetches_lists_and_credits_the_films(asked):
    result = CliRunner().invoke(app, ["examples"])
    assert result.stdout.splitlines() == [str(each.path) for each in examples.available_examples()]
    assert (result.exit_code, kept(), examples.missing_examples()) == (0, FILMS, [])
    assert "NIH Clinical Center" in result.stderr


def test_listing_fetches_nothing(asked):
    result = CliRunner().invoke(app, ["examples", "--offline"])
    assert result.stdout == f"{examples.offline_example().path}\n"
    assert asked == []


def test_only_what_is_missing_or_damaged_is_fetched_again(asked):
    examples.fetch_examples()
    (examples.examples_folder() / "b.png").write_bytes(b"sec")
    examples.fetch_examples()
    assert kept() == FILMS
    assert asked == ["/a.png", "/b.png", "/b.png"]


@pytest.mark.parametrize(("sent", "cause"), [(b"<html>", "wrong SHA-256"), (None, "404")])
def test_a_wrong_answer_is_not_kept(asked, tmp_path, sent, cause):
    (tmp_path / "b.png").write_bytes(sent) if sent else (tmp_path / "b.png").unlink()
    with pytest.raises(DownloadError, match=f"b.png.*{cause}"):
        examples.fetch_examples()
    assert kept() == {"a.png": b"first"}


def test_being_offline_is_said_plainly(asked, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("UQCXR_EXAMPLES_MIRROR", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        result = CliRunner().invoke(app, ["examples"])
    assert (result.exit_code, result.stdout) == (1, "")
    assert "offline" in result.stderr


def test_a_data_folder_that_cannot_be_written_is_named(asked, home):
    home.write_text("a file in the folder's place")
    with pytest.raises(DownloadError, match="cannot be written"):
        examples.fetch_examples()
