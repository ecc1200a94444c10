"""A stand-in on this machine for the addresses of NIH's films."""

import hashlib
import threading
from contextlib import contextmanager
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler


def write_films(folder, films):
    """Write {name: (bytes, sets, findings)} and their list, which gives no address. Return that."""
    folder.mkdir(exist_ok=True)
    rows = ["file,sets,findings,sha256,url"]
    for name, (data, sets, findings) in films.items():
        (folder / name).write_bytes(data)
        rows.append(f"{name},{sets},{findings},{hashlib.sha256(data).hexdigest()},")
    (folder / "sources.csv").write_text("\n".join(rows))
    return folder / "sources.csv"


@contextmanager
def mirror(folder):
    """Serve a folder. Yield the variables that lead there, and the paths that it is asked for."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def log_request(self, *_):
            asked.append(self.path)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        address = f"http://127.0.0.1:{server.server_port}/"
        try:
            yield {"UQCXR_EXAMPLES_MIRROR": address, "no_proxy": "127.0.0.1"}, asked
        finally:
            server.shutdown()
