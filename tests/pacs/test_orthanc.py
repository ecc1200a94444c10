"""The whole way, with the real command and model: from a PACS, past a reader, and back."""

import io
import json
import urllib.error

import pydicom
import pytest

from tests.browser.driving import Server, small_dicom
from tests.pacs.peers import Orthanc, eventually, fetch, reran_on_loopback_alone
from tests.review.made_up import sign
from tests.review.programs import assert_valid_dicom, installed
from uqcxr.pacs.inbox import Inbox
from uqcxr.pacs.status import read_status
from uqcxr.review.links import linked_case
from uqcxr.review.listing import CaseFilter, case_ids
from uqcxr.review.store import open_store


def test_a_forwarded_study_gets_its_results_and_then_its_signed_report(tmp_path, home, port):
    installed("Orthanc")
    if reran_on_loopback_alone("-m", "pytest", "-q", f"--basetemp={tmp_path / 'rerun'}", __file__):
        return
    store, film = open_store(), small_dicom(AccessionNumber="A7")
    with Orthanc(tmp_path / "pacs", port) as pacs:
        flags = ("--dicom-port", port, "--send-to", pacs.address)
        study = pacs.ask("instances", film)["ParentStudy"]
        with Server(tmp_path, *flags, home=home).wait():
            assert pacs.forward(study)["FailedInstancesCount"] == 0
        # It was killed as soon as it had answered, while its model was loading.
        with Server(tmp_path, *flags, home=home).wait() as server:
            eventually(lambda: len(pacs.files(study)) == 3)
            case_id = linked_case(store, {"accessionNumber": "A7"})
            sign(store, case_id, "Dr A")
            eventually(lambda: len(pacs.files(study)) == 4 and not read_status(store).unsent)
            assert pacs.forward(study)["InstancesCount"] == 4
            eventually(lambda: not Inbox().waiting())
            files = pacs.files(study)
            assert case_ids(store, CaseFilter(state="all")) == [case_id]

            pacs.stop()
            sign(store, case_id, "Dr A", Mass="present")
            eventually(lambda: "not going out" in "".join(store.warnings()))
            with pytest.raises(urllib.error.HTTPError, match="503") as answer:
                fetch(f"{server.url}/health")
            assert json.load(answer.value)["failed"] == 1
            assert "Traceback" not in server.log

    results = {data: pydicom.dcmread(io.BytesIO(data)) for data in files if b"uqcxr" in data}
    flags = sorted(each.get("VerificationFlag", "") for each in results.values())
    assert flags == ["", "UNVERIFIED", "VERIFIED"]
    for data, result in results.items():
        assert result.ContentQualification == "RESEARCH"
        assert_valid_dicom(data, tmp_path)
