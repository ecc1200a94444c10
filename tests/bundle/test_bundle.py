import json
from pathlib import Path

import pytest

import uqcxr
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
        (lambda bundle: restate(bundle, format=2), "format 2.*Upgrade"),
        (lambda bundle: restate(bundle, members=[]), "damaged.*members"),
        (lambda bundle: restate(bundle, findings=["Mass"]), "14 findings"),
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


def test_a_write_that_is_cut_short_leaves_the_bundle_as_it_was(bundle, monkeypatch):
    def full_disk(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_text", full_disk)
    with pytest.raises(OSError, match="No space"):
        bundle.changed({weights_file(MEMBER): b"others"})
    assert Bundle(bundle.folder).read(weights_file(MEMBER)) == b"weights"
