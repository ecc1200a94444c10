"""Orthanc and DCMTK on loopback, for the tests and the benchmark."""

import json
import os
import shutil
import socket
import struct
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress

from tests.browser.driving import PATIENCE_SECONDS, free_port
from tests.review.programs import installed, run

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
_ALONE = "UQCXR_TEST_OWN_NETWORK"
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


def eventually(probe, seconds=PATIENCE_SECONDS):
    """Return the probe's first answer that is true."""
    deadline = time.monotonic() + seconds
    while not (answer := probe()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.05)
    return answer


def reran_on_loopback_alone(*arguments):
    """Run Python in a network of its own, since Orthanc has no setting for where it listens.

    Return False in that run, and where the system gives no such network.
    """
    unshare = ["unshare", "--map-root-user", "--net"]
    if os.environ.get(_ALONE):
        import fcntl

        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
        return False
    if not shutil.which("unshare") or subprocess.call([*unshare, "true"]):
        return False
    subprocess.check_call([*unshare, sys.executable, *arguments], env=os.environ | {_ALONE: "1"})
    return True


def fetch(url, body=None):
    with _DIRECT.open(url, body, timeout=PATIENCE_SECONDS) as answer:
        return answer.read()


def dcmtk(program, port, *words, caller="PACS", called="UQCXR"):
    """Run a client against loopback, and return its log."""
    return run(program, "-v", "-aet", caller, "-aec", called, "127.0.0.1", port, *words)


class Orthanc:
    """A PACS with its own folder and ports, which knows uqcxr at `node_port`."""

    def __init__(self, folder, node_port):
        self.port, web_port = free_port(), free_port()
        self.address, self._url = f"PACS@127.0.0.1:{self.port}", f"http://127.0.0.1:{web_port}"
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        settings = {
            "StorageDirectory": str(folder / "files"),
            "IndexDirectory": str(folder / "files"),
            "SyncStorageArea": False,
            "HttpPort": web_port,
            "RemoteAccessAllowed": False,
            "DicomAet": "PACS",
            "DicomPort": self.port,
            "DicomCheckCalledAet": True,
            # Outside a network of its own it can be reached, so it takes nothing from other hosts.
            "DicomAlwaysAllowStore": False,
            "DicomAlwaysAllowEcho": False,
            "DicomCheckModalityHost": True,
            "DicomModalities": {"uqcxr": ["UQCXR", "127.0.0.1", node_port]},
        }
        (folder / "orthanc.json").write_text(json.dumps(settings))

    def start(self):
        with (self._folder / "log").open("a") as log:
            command = [installed("Orthanc"), self._folder / "orthanc.json"]
            self._process = subprocess.Popen(command, stdout=log, stderr=log)

        def answers():
            assert self._process.poll() is None, (self._folder / "log").read_text()
            with suppress(OSError):
                return self.ask("system")

        eventually(answers)
        return self

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def ask(self, path, body=None):
        return json.loads(fetch(f"{self._url}/{path}", body))

    def forward(self, study):
        return self.ask("modalities/uqcxr/store", study.encode())

    def files(self, study):
        ids = [each["ID"] for each in self.ask(f"studies/{study}/instances")]
        return [fetch(f"{self._url}/instances/{each}/file") for each in ids]

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
