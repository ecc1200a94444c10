import json
import sys
from pathlib import Path

import pytest

import uqcxr
from tests.bundle.disks import full_at_the_manifest
from uqcxr.bundle import MANIFEST, Bundle, weights_file
from uqcxr.errors import BundleError
from uqcxr.models.spec import MemberSpec

MEMBER = MemberSpec(name="only", backbone="densenet121")


@pytest.fixture
def bundle(tmp_path):
    return Bundle.write(tmp_path / "bundle", [MEMBER], {}, {weights_file(MEMBER): b"weights"})


def restate(bundle, **changes):
    path = bundle.folder / MANIFEST
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (lambda bundle: restate(bundle, format=3), "format 3.*Upgrade"),
        (lambda bundle: restate(bundle, members=[]), "damaged.*members"),
        (lambda bundle: restate(bundle, findings=["Mass"]), "each of the members' findings"),
        (lambda bundle: restate(bundle, files={"../secret": "0" * 64}), "damaged.*files"),
        (lambda bundle: (bundle.folder / MANIFEST).write_text('{"form'), "not JSON"),
        (lambda bundle: (bundle.folder / MANIFEST).unlink(), "No bundle at"),
        (lambda bundle: next(bundle.folder.glob("members/*")).write_text("weigh"), "checksum"),
        (lambda bundle: next(bundle.folder.glob("members/*")).unlink(), "damaged.*No such file"),
    ],
)
def test_a_damaged_or_newer_bundle_says_so(bundle, harm, cause):
    harm(bundle)
    with pytest.raises(BundleError, match=cause):
        Bundle(bundle.folder).read(weights_file(MEMBER))


def test_an_uncalibrated_bundle_gives_no_answers(bundle):
    with pytest.raises(BundleError, match=r"not calibrated.*uqcxr calibrate"):
        uqcxr.load(bundle.folder)


def test_the_id_follows_what_can_change_an_answer(bundle):
    assert bundle.changed({"aggregates/a.json": b"{}"}).id == bundle.id
    assert bundle.changed({weights_file(MEMBER): b"others"}).id != bundle.id
    assert len(list(bundle.folder.glob("members/*"))) == 1
    assert bundle.with_urgent(["mass"]).id != bundle.id
    assert bundle.with_urgent(["Oedema", "pneumothorax", "consolidation"]).id == bundle.id


def test_urgent_findings_must_be_the_bundles(bundle):
    with pytest.raises(BundleError, match="'Free air' is none of the bundle's findings: Atel"):
        bundle.with_urgent(["Free air"])


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such modes")
def test_only_its_owner_can_read_a_bundle_even_in_a_folder_that_was_there(bundle, tmp_path):
    (tmp_path / "there").mkdir(0o755)
    copy = bundle.changed({"outputs/val/films.csv": b"names"}, to=tmp_path / "there")
    files = [path for path in copy.folder.rglob("*") if path.is_file()]
    assert len(files) == 3
    assert not any(path.stat().st_mode & 0o077 for path in (bundle.folder, *files))


def test_a_write_that_is_cut_short_leaves_the_bundle_as_it_was(bundle, monkeypatch):
    monkeypatch.setattr(Path, "write_bytes", full_at_the_manifest)
    with pytest.raises(OSError, match="No space"):
        bundle.changed({weights_file(MEMBER): b"others"})
    assert Bundle(bundle.folder).read(weights_file(MEMBER)) == b"weights"
