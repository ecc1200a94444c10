import io
import shutil
import socket
import threading
from pathlib import Path
from types import SimpleNamespace

import pydicom
import pytest
from pynetdicom import AE, evt
from pynetdicom.pdu import P_DATA_TF

from tests.pacs.peers import dcmtk, eventually
from tests.review.made_up import FlaggingAnalyzer, analysis_of, dicom, pixels
from tests.review.programs import run
from uqcxr.errors import ServerError
from uqcxr.imaging import limits
from uqcxr.pacs.inbox import Inbox
from uqcxr.pacs.status import read_status
from uqcxr.review.exports.files import dicom_files
from uqcxr.review.listing import CaseFilter, case_ids
from uqcxr.review.settings import SettingsError
from uqcxr.review.store import Store, open_store

SUCCESS = "Store Response (Success)"


@pytest.fixture
def push(port, tmp_path):
    def pushed(data, *options, **titles):
        (tmp_path / "pushed.dcm").write_bytes(data)
        return dcmtk("storescu", port, tmp_path / "pushed.dcm", *options, **titles)

    return pushed


def settled_cases():
    eventually(lambda: not Inbox().waiting())
    return case_ids(open_store(), CaseFilter(state="all", blind=True))


@pytest.mark.parametrize(
    ("converter", "proposal", "syntax"),
    [
        (["dcmconv", "+ti"], "-xi", pydicom.uid.ImplicitVRLittleEndian),
        (["dcmconv", "+tb"], "-xb", pydicom.uid.ExplicitVRBigEndian),
        (["dcmconv", "+td"], "-xd", pydicom.uid.DeflatedExplicitVRLittleEndian),
        (["dcmcrle"], "-xr", pydicom.uid.RLELossless),
        (["dcmcjpeg"], "-xs", pydicom.uid.JPEGLosslessSV1),
        (["dcmcjpeg", "+eb"], "-xy", pydicom.uid.JPEGBaseline8Bit),
        (["dcmcjpls"], "-xt", pydicom.uid.JPEGLSLossless),
    ],
)
def test_a_film_in_any_syntax_becomes_a_case(serve, push, tmp_path, converter, proposal, syntax):
    (tmp_path / "a.dcm").write_bytes(dicom(1))
    run(*converter, tmp_path / "a.dcm", tmp_path / "b.dcm")
    serve()
    assert SUCCESS in push((tmp_path / "b.dcm").read_bytes(), proposal)
    store, (case_id,) = open_store(), settled_cases()
    assert (
        pydicom.dcmread(io.BytesIO(store.original(case_id))).file_meta.TransferSyntaxUID == syntax
    )
    assert store.film(store.case(case_id)).pixels * 255 == pytest.approx(pixels(1), abs=40)


@pytest.mark.parametrize(
    "syntax",
    [
        pydicom.uid.JPEG2000Lossless,
        pydicom.uid.JPEG2000,
        pydicom.uid.HTJ2KLossless,
        pydicom.uid.HTJ2KLosslessRPCL,
        pydicom.uid.HTJ2K,
    ],
)
def test_a_film_in_jpeg_2000_becomes_a_case(serve, port, syntax):
    """DCMTK writes neither kind. blotches.j2c is `pixels(1)` in HTJ2K, written by OpenJPH."""
    film, entity = pydicom.dcmread(io.BytesIO(dicom(1))), AE("PACS")
    film.compress(pydicom.uid.JPEG2000Lossless)
    if "High-Throughput" in syntax.name:
        codestream = Path(__file__).with_name("blotches.j2c").read_bytes()
        film.PixelData = pydicom.encaps.encapsulate([codestream])
    film.file_meta.TransferSyntaxUID = syntax
    serve()
    entity.add_requested_context(film.SOPClassUID, syntax)
    association = entity.associate("127.0.0.1", port, ae_title="UQCXR")
    assert association.send_c_store(film).Status == 0
    association.release()
    store, (case_id,) = open_store(), settled_cases()
    assert store.film(store.case(case_id)).pixels * 255 == pytest.approx(pixels(1), abs=0.01)


def test_a_sender_never_waits_for_the_model_and_a_film_sent_twice_is_one_case(serve, push):
    is_loaded = threading.Event()
    serve(lambda: is_loaded.wait() and FlaggingAnalyzer())
    answers = [push(dicom(seed)) for seed in (1, 2, 1)]
    status = read_status(open_store())
    shared = {it.stat().st_mode & 0o077 for it in (Inbox().folder, *Inbox().waiting())}
    is_loaded.set()
    assert shared == {0}
    assert all(SUCCESS in answer for answer in answers)
    assert status.backlog == 3
    assert settled_cases() == [1, 2]
    assert open_store().case(2).received_at < status.last_film


def test_other_modalities_and_own_results_make_no_case(serve, push, tmp_path):
    store = open_store()
    case = store.case(store.add(analysis_of(dicom(1)), dicom(1)).case_id)
    ct = dicom(2, Modality="CT", SOPClassUID=pydicom.uid.CTImageStorage)
    unwanted = [*dicom_files(store, case).values(), ct, dicom(3, Modality="XA")]
    (tmp_path / "folder").mkdir()
    for number, data in enumerate([*unwanted, dicom(4, AccessionNumber="LAST")]):
        (tmp_path / "folder" / f"{number}.dcm").write_bytes(data)
    serve(folders=[tmp_path / "folder"])
    assert all(SUCCESS in push(data) for data in unwanted)
    eventually(lambda: case_ids(store, CaseFilter(search="LAST")))
    assert settled_cases() == [1, 2]


def test_only_a_listed_title_from_its_own_address_is_heard(serve, port, push):
    serve(dicom={"senders": ["PACS@127.0.0.0/8", "FAR@192.0.2.1"]})
    assert "Echo Response (Success)" in dcmtk("echoscu", port)
    for caller in ("STRANGER", "FAR"):
        assert "Calling AE Title Not Recognized" in push(dicom(1), caller=caller)
    assert "Called AE Title Not Recognized" in push(dicom(1), called="OTHER")
    assert settled_cases() == []


def test_a_full_disk_answers_out_of_resources_and_warns(serve, push, monkeypatch):
    serve()
    with monkeypatch.context() as full:
        full.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
        assert "Refused: OutOfResources" in push(dicom(1))
        eventually(lambda: "Films are being refused" in "".join(open_store().warnings()))
    assert settled_cases() == []
    assert SUCCESS in push(dicom(1))
    eventually(lambda: "refused, since" not in "".join(open_store().warnings()))


def test_a_file_past_a_limit_or_without_an_image_is_refused(serve, push, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 200_000)
    serve()
    assert "Refused: OutOfResources" in push(dicom(1, side=1024))
    assert "Refused: OutOfResources" in push(dicom(1, Rows=10_000, Columns=10_000))
    empty = pydicom.dcmread(io.BytesIO(dicom(1)))
    del empty.Rows
    empty.save_as(saved := io.BytesIO())
    assert "CannotUnderstand" in push(saved.getvalue())
    assert SUCCESS in push(dicom(2))
    assert settled_cases() == [1]


def test_a_cut_association_keeps_nothing(serve, port, push):
    serve()
    entity, film, sent = AE("PACS"), pydicom.dcmread(io.BytesIO(dicom(1, side=2048))), []

    def cut(event):
        sent.append(isinstance(event.pdu, P_DATA_TF))
        if sum(sent) == 2:
            event.assoc.dul.socket.socket.shutdown(socket.SHUT_RDWR)

    entity.add_requested_context(film.SOPClassUID)
    handlers = [(evt.EVT_PDU_SENT, cut)]
    association = entity.associate("127.0.0.1", port, ae_title="UQCXR", evt_handlers=handlers)
    assert "Status" not in association.send_c_store(film)
    assert list(Inbox().folder.iterdir()) == []
    assert SUCCESS in push(dicom(2))
    assert settled_cases() == [1]


def test_a_film_that_cannot_be_kept_stays_and_holds_no_other_up(serve, push, monkeypatch):
    add, is_mended = Store.add, threading.Event()

    def failing(store, analysis, *rest, **options):
        if analysis.film.details.accession == "ACC1" and not is_mended.is_set():
            raise ValueError("Doe, Jane")
        return add(store, analysis, *rest, **options)

    monkeypatch.setattr(Store, "add", failing)
    serve()
    push(dicom(1)), push(dicom(2))
    eventually(lambda: case_ids(open_store(), CaseFilter(search="ACC2")))
    assert "Doe" not in "".join(eventually(open_store().warnings))
    is_mended.set()
    assert settled_cases() == [1, 2]


def test_a_port_in_use_is_named(serve, port):
    with socket.create_server(("127.0.0.1", port)), pytest.raises(ServerError, match=str(port)):
        serve()


def test_tls_serves_both_ways_and_only_trusted_peers(serve, port, push, tmp_path):
    def certificate(name):
        files = tmp_path / f"{name}.key", tmp_path / f"{name}.pem"
        made = ("-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", files[0], "-out", files[1])
        run(
            "openssl",
            "req",
            *made,
            "-subj",
            f"/CN={name}",
            "-addext",
            "subjectAltName=IP:127.0.0.1",
        )
        return files

    (key, own), stranger = certificate("own"), certificate("stranger")
    tls = {"certificate": own, "key": key, "trusted": own}
    with pytest.raises(SettingsError, match=r"dicom\.tls"):
        serve(dicom={"tls": tls | {"key": stranger[0]}})
    serve(dicom={"tls": tls, "send_to": [f"UQCXR@127.0.0.1:{port}"]})
    # A peer that connects and says nothing must hold nobody up.
    with socket.create_connection(("127.0.0.1", port)):
        assert SUCCESS not in push(dicom(1))
        assert SUCCESS not in push(dicom(2), "+tls", *stranger, "+cf", own)
        assert SUCCESS in push(dicom(3), "+tls", key, own, "+cf", own)
    assert settled_cases() == [1]
    eventually(lambda: read_status(open_store()).unsent == 0)
