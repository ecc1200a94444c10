"""What the receiver and the sender share: timeouts, TLS and the reading of a socket."""

import ssl
import warnings
from functools import partial

from pynetdicom import AE, _config
from pynetdicom.events import Event
from pynetdicom.transport import AssociationSocket

from uqcxr.review.settings import SettingsError, Tls

SILENCE_SECONDS = 60
"""A peer that says nothing for this long is cut off."""
_OPENING_SECONDS = 10
_PDU_BYTES = 1 << 20
# Some senders pay no heed to the length that was agreed.
_MOST_PDU_BYTES = 64 * _PDU_BYTES


def application_entity(title: str) -> AE:
    # Both libraries would print values from patients' files.
    _config.LOG_HANDLER_LEVEL = "none"
    warnings.filterwarnings("ignore", module="pydicom")
    entity = AE(title)
    entity.maximum_pdu_size = _PDU_BYTES
    entity.acse_timeout = entity.connection_timeout = _OPENING_SECONDS
    entity.dimse_timeout = entity.network_timeout = SILENCE_SECONDS
    return entity


def tls_context(tls: Tls, *, server_side: bool) -> ssl.SSLContext:
    """Return TLS 1.2 or later, with a certificate asked of the peer (PS3.15 B.12)."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server_side else ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version, context.verify_mode = ssl.TLSVersion.TLSv1_2, ssl.CERT_REQUIRED
    try:
        # Without a password, OpenSSL would ask for one on the terminal.
        context.load_cert_chain(tls.certificate, tls.key, password="")
        context.load_verify_locations(tls.trusted)
    except OSError as error:
        raise SettingsError(
            f"dicom.tls needs a certificate ({tls.certificate}), its key without a password "
            f"({tls.key}) and the certificates to trust ({tls.trusted}), as PEM: {error.strerror}."
        ) from error
    return context


def prepare_socket(event: Event) -> None:
    """Handle EVT_CONN_OPEN.

    pynetdicom would wait for ever in the middle of a PDU, and reads 4 kB at a time, which under a
    busy interpreter takes seconds for a film.
    """
    transport = event.assoc.dul.socket
    assert transport is not None
    assert transport.socket is not None
    transport.socket.settimeout(SILENCE_SECONDS)
    transport.recv = partial(_receive, transport)  # type: ignore[method-assign]


def _receive(transport: AssociationSocket, nr_bytes: int) -> bytearray:
    connection, received = transport.socket, bytearray()
    if connection is None or nr_bytes > _MOST_PDU_BYTES:
        raise ConnectionAbortedError
    while len(received) < nr_bytes:
        if not (part := connection.recv(min(nr_bytes - len(received), _PDU_BYTES))):
            break
        received += part
    return received
