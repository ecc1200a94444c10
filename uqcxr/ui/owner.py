"""Whether a loopback connection comes from the account that runs the server."""

import ipaddress
import os
import sys
from contextlib import suppress
from pathlib import Path

import psutil

Address = tuple[str, int]

_ESTABLISHED = "01"
# A browser makes all its connections from one process, which is therefore asked first.
_last_found = 0


def is_own_connection(client: Address, server: Address) -> bool:
    if sys.platform == "linux":
        return _socket_owner(client, server) == os.geteuid()
    return is_held_by_own_process(client, server)


def _socket_owner(client: Address, server: Address) -> int | None:
    """Read the client's row in the kernel's tables of sockets, as proc_net(5) describes them."""
    for table in (Path("/proc/net/tcp"), Path("/proc/net/tcp6")):
        for row in table.read_text().splitlines()[1:] if table.exists() else ():
            _, local, remote, state, _, _, _, uid, *_ = row.split()
            if state == _ESTABLISHED and _is(local, client) and _is(remote, server):
                return int(uid)
    return None


def _is(written: str, address: Address) -> bool:
    host, port = written.split(":")
    if int(port, 16) != address[1]:
        return False
    words = (int(host[at : at + 8], 16).to_bytes(4, sys.byteorder) for at in range(0, len(host), 8))
    found = ipaddress.ip_address(b"".join(words))
    return str(getattr(found, "ipv4_mapped", None) or found) == address[0]


def is_held_by_own_process(client: Address, server: Address) -> bool:
    """Ask this account's processes, since macOS lists all connections for root alone."""
    global _last_found
    account = psutil.Process().username()
    for process in sorted(psutil.process_iter(), key=lambda each: each.pid != _last_found):
        with suppress(psutil.Error):
            if process.username() == account and any(
                (each.laddr, each.raddr) == (client, server)
                for each in process.net_connections("tcp")
            ):
                _last_found = process.pid
                return True
    return False
