"""C-ECHO and C-STORE. A film is answered for once it is on disk, and analysed later."""

import ipaddress
from contextlib import suppress
from weakref import WeakSet

from pydicom import Dataset
from pynetdicom import ALL_TRANSFER_SYNTAXES, AllStoragePresentationContexts, evt
from pynetdicom.association import Association
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from uqcxr.errors import FilmError, ServerError
from uqcxr.imaging import limits
from uqcxr.imaging.dicom import read_header
from uqcxr.imaging.dicom_frames import READABLE_SYNTAXES
from uqcxr.pacs.inbox import Inbox
from uqcxr.pacs.network import application_entity, prepare_socket, tls_context
from uqcxr.review.ingest import is_unwanted
from uqcxr.review.settings import Dicom

# PS3.4 B.2.3.
SUCCESS, OUT_OF_RESOURCES, CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xC000
MOST_ASSOCIATIONS = 32
# PS3.8 9.3.4: permanently, by the service user, calling AE title not recognised.
_UNKNOWN_CALLER = (1, 1, 3)


class Receiver:
    """Listens from its creation until `close`."""

    def __init__(self, settings: Dicom, inbox: Inbox) -> None:
        assert settings.port is not None
        self._senders, self._inbox = settings.senders, inbox
        self._tls = tls_context(settings.tls, server_side=True) if settings.tls else None
        self._overlong: WeakSet[Association] = WeakSet()
        self.fault: str | None = None
        """Why the last film could not be kept."""
        self._entity = entity = application_entity(settings.title)
        entity.require_called_aet, entity.maximum_associations = True, MOST_ASSOCIATIONS
        entity.add_supported_context(Verification, ALL_TRANSFER_SYNTAXES)
        # Every class is taken, or a PACS that forwards whole studies would try them for ever.
        for context in AllStoragePresentationContexts:
            entity.add_supported_context(str(context.abstract_syntax), list(READABLE_SYNTAXES))
        try:
            entity.start_server(
                (str(settings.host), settings.port),
                block=False,
                evt_handlers=[
                    (evt.EVT_CONN_OPEN, self._open),
                    (evt.EVT_REQUESTED, self._check_sender),
                    (evt.EVT_PDU_RECV, self._limit_size),
                    (evt.EVT_C_STORE, self._store),
                ],
            )
        except OSError as error:
            raise ServerError(
                f"Cannot listen for DICOM on port {settings.port} of {settings.host}: "
                f"{error.strerror}. Give another --dicom-port."
            ) from error

    def close(self) -> None:
        self._entity.shutdown()

    def _open(self, event: evt.Event) -> None:
        """pynetdicom would shake hands in the one thread that accepts every connection."""
        prepare_socket(event)
        transport = event.assoc.dul.socket
        if self._tls and transport and (plain := transport.socket):
            try:
                transport.socket = self._tls.wrap_socket(plain, server_side=True)
            except OSError:
                plain.close()

    def _check_sender(self, event: evt.Event) -> None:
        # pynetdicom goes on after an error in this handler, so an error must mean a stranger.
        is_allowed = False
        with suppress(Exception):
            is_allowed = self._is_allowed(event.assoc)
        if not is_allowed:
            event.assoc.acse.send_reject(*_UNKNOWN_CALLER)
            event.assoc.kill()

    def _is_allowed(self, association: Association) -> bool:
        request, address = association.requestor.primitive, association.requestor.address
        assert request is not None
        place = ipaddress.ip_address(address)
        place = getattr(place, "ipv4_mapped", None) or place
        if not self._senders:
            return place.is_loopback
        title = request.calling_ae_title.strip()
        return any(title == each.title and place in each.network for each in self._senders)

    def _limit_size(self, event: evt.Event) -> None:
        """Throw away what comes past the limit, and still hear the sender out to answer it."""
        message = event.assoc.dimse.message
        if message and message.data_set and message.data_set.tell() > limits.MAX_BYTES:
            self._overlong.add(event.assoc)
            message.data_set.seek(0)
            message.data_set.truncate()

    def _store(self, event: evt.Event) -> int | Dataset:
        data, is_overlong = event.encoded_dataset(), event.assoc in self._overlong
        self._overlong.discard(event.assoc)
        if is_overlong or len(data) > limits.MAX_BYTES:
            return _failure(OUT_OF_RESOURCES, f"Over {limits.MAX_BYTES // limits.MEGABYTE} MB")
        try:
            header = read_header(data)
            if is_unwanted(header):
                return SUCCESS
            pixels = header.Rows * header.Columns
        except (FilmError, AttributeError, TypeError):
            return _failure(CANNOT_UNDERSTAND, "The header is damaged, or describes no image")
        if pixels > limits.MAX_PIXELS:
            return _failure(OUT_OF_RESOURCES, f"Over {limits.MAX_PIXELS:,} pixels")
        try:
            self._inbox.put(data)
        except OSError as error:
            self.fault = f"Films are being refused, since they cannot be kept: {error.strerror}."
            return _failure(OUT_OF_RESOURCES, "The disk is full or cannot be written")
        self.fault = None
        return SUCCESS


def _failure(status: int, comment: str) -> Dataset:
    answer = Dataset()
    answer.Status, answer.ErrorComment = status, comment
    return answer
