"""Sending one destination what waits for it."""

import io
import threading
from contextlib import suppress

from pydicom import dcmread, uid
from pynetdicom import evt
from pynetdicom.association import Association
from pynetdicom.status import STATUS_SUCCESS, STATUS_WARNING, code_to_category

from uqcxr.errors import StoreError, UqcxrError
from uqcxr.pacs.inbox import Inbox
from uqcxr.pacs.network import application_entity, prepare_socket, tls_context
from uqcxr.pacs.outbox import Delivery, Outbox
from uqcxr.review.exports.dicom import DicomExport
from uqcxr.review.settings import Destination, Dicom
from uqcxr.review.store import Store

RECONNECT_SECONDS = 5.0
_IDLE_SECONDS = 0.5
_CLASSES = {"report": uid.ComprehensiveSRStorage, "picture": uid.SecondaryCaptureImageStorage}


class Sender:
    def __init__(
        self, store: Store, settings: Dicom, destination: Destination, stopping: threading.Event
    ) -> None:
        self._store, self._to, self._stopping = store, destination, stopping
        self._outbox = Outbox(store, destination.title, Inbox().is_busy)
        self._tls = tls_context(settings.tls, server_side=False) if settings.tls else None
        self._entity = application_entity(settings.title)
        for sop_class in _CLASSES.values():
            syntaxes = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]
            self._entity.add_requested_context(sop_class, syntaxes)
        self._was_reached = False

    def send_due(self) -> float:
        """Send all that is due on one association, and return the seconds until the next call."""
        if not self._outbox.has_due():
            return _IDLE_SECONDS
        association = self._associate()
        try:
            if association and not self._was_reached:
                self._outbox.reached()
            self._was_reached = association is not None
            while association and association.is_established and not self._stopping.is_set():
                if (delivery := self._outbox.claim()) is None:
                    return 0
                with self._outbox.holding(delivery):
                    if (error := self._send(association, delivery)) is None:
                        self._note_sent(delivery)
                if error:
                    self._outbox.failed(delivery, error)
        finally:
            if association:
                association.release()
        return RECONNECT_SECONDS

    def close(self) -> None:
        self._entity.shutdown()

    def _associate(self) -> Association | None:
        to = self._to
        try:
            association = self._entity.associate(
                to.host,
                to.port,
                ae_title=to.title,
                tls_args=(self._tls, to.host) if self._tls else None,
                evt_handlers=[(evt.EVT_CONN_OPEN, prepare_socket)],
            )
        except (OSError, UnicodeError):
            fault = "has a host name that cannot be found"
        else:
            if association.is_established:
                return association
            fault = "does not answer" + " over TLS with a trusted certificate" * bool(self._tls)
            if association.is_rejected:
                fault = f"rejects calls from {self._entity.ae_title} to that AE title"
            elif association.rejected_contexts:
                fault = "accepts neither reports nor pictures"
        self._outbox.unreachable(f"{to.title} at {to.host}:{to.port} {fault}.")
        return None

    def _send(self, association: Association, delivery: Delivery) -> str | None:
        """Return what went wrong, in words that hold nothing of the patient."""
        title, accepted = self._to.title, association.accepted_contexts
        if all(context.abstract_syntax != _CLASSES[delivery.kind] for context in accepted):
            return f"{title} does not accept {_CLASSES[delivery.kind].name}."
        try:
            export = DicomExport(self._store, self._store.case(delivery.case_id), delivery.history)
            is_report = delivery.kind == "report"
            data = export.report(delivery.replaces) if is_report else export.picture()
            answer = association.send_c_store(dcmread(io.BytesIO(data)))
        except Exception as error:
            cause = (
                error if isinstance(error, UqcxrError) else f"It failed ({type(error).__name__})."
            )
            return f"The {delivery.kind} of case {delivery.case_id} was not sent. {cause}"
        if "Status" not in answer:
            return f"{title} broke off before it answered."
        if code_to_category(answer.Status) in (STATUS_SUCCESS, STATUS_WARNING):
            return None
        return f"{title} refused a {delivery.kind} with status 0x{answer.Status:04X}."

    def _note_sent(self, delivery: Delivery) -> None:
        """Keep trying, since it would otherwise be sent again."""
        while True:
            with suppress(StoreError):
                return self._outbox.sent(delivery)
            if self._stopping.wait(1):
                return None
