"""Small films and analyses for the worklist's tests, which need no model."""

import hashlib
import io
import secrets
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
from PIL import Image
from pydicom import Dataset
from pydicom.config import disable_value_validation
from pydicom.uid import ComputedRadiographyImageStorage

from uqcxr.errors import FilmError
from uqcxr.findings import NIH_FINDINGS, NIH_NAMES
from uqcxr.imaging.decoding import read_film
from uqcxr.imaging.film import FilmDetails
from uqcxr.imaging.heatmaps import Heatmaps
from uqcxr.imaging.preprocessing import Crop
from uqcxr.results import Age, Analysis, FindingResult, Flag, Region
from uqcxr.review.arrival import queue_of
from uqcxr.review.cases import Action
from uqcxr.review.identity import fingerprint
from uqcxr.review.settings import settings_file

ALL_ABSENT = dict.fromkeys(NIH_NAMES, "absent")


def pixels(seed, side=128):
    """Smooth blotches, which the decoder takes for a picture and not for noise."""
    coarse = np.random.default_rng(seed).integers(20, 235, (6, 6), np.uint8)
    return np.asarray(Image.fromarray(coarse).resize((side, side), Image.Resampling.BICUBIC))


def picture(seed, format="PNG"):
    saved = io.BytesIO()
    Image.fromarray(pixels(seed)).save(saved, format)
    return saved.getvalue()


def dicom(seed, side=128, *, image=None, **tags):
    """Return a CR file. A tag given as None is left out, as anonymisers do."""
    dataset = Dataset()
    usual = {
        "SpecificCharacterSet": "ISO_IR 192",
        "SOPClassUID": ComputedRadiographyImageStorage,
        "SOPInstanceUID": f"1.2.826.0.1.3680043.8.498.3.{seed}",
        "SeriesInstanceUID": f"1.2.826.0.1.3680043.8.498.2.{seed}",
        "StudyInstanceUID": f"1.2.826.0.1.3680043.8.498.1.{seed}",
        "Modality": "CR",
        "PatientName": "Doe^Jane",
        "PatientID": "P4711",
        "PatientSex": "F",
        "PatientAge": "061Y",
        "AccessionNumber": f"ACC{seed}",
        "StudyDate": "20200203",
        "ViewPosition": "PA",
    }
    grey = pixels(seed, side) if image is None else image
    dataset.set_pixel_data(grey, "MONOCHROME2", 8 * grey.itemsize, generate_instance_uid=False)
    with disable_value_validation():
        dataset.update({name: it for name, it in (usual | tags).items() if it is not None})
    dataset.preamble, saved = bytes(128), io.BytesIO()
    dataset.save_as(saved)
    return saved.getvalue()


def result(probability, members=2):
    call = "positive" if probability >= 0.4 else "uncertain" if probability >= 0.05 else "negative"
    spread = tuple(np.linspace(0.9 * probability, 1.1 * probability, members).tolist())
    return FindingResult(
        probability=probability,
        low=min(spread),
        high=max(spread),
        members=spread,
        call=call,
        total=0.3,
        aleatoric=0.28,
        epistemic=0.02,
        peak=(0.3, 0.3),
        negative_below=0.05,
        positive_above=0.4,
        present_share=0.5,
        disagreement_rank=0.5,
    )


def analysis_of(
    data,
    *,
    name="a.png",
    priority=0.5,
    finding="Effusion",
    members=2,
    among=NIH_NAMES,
    tier=None,
    **details,
):
    """With a priority, the film is flagged for the finding, which is suspected."""
    film = read_film(data, name=name)
    if details:
        film = replace(film, details=FilmDetails(**details))
    cams = np.zeros((len(among), 4, 4), np.float32)
    cams[:, 1, 1] = 1
    flag = Flag(kind="urgent", text=f"suspected {finding.lower()} (60%)", finding=finding)
    return Analysis(
        file=name,
        status="ok",
        reasons=(flag,) if priority else (),
        priority=priority,
        tier=tier,
        findings={
            each: result(0.6 if priority and each == finding else 0.01, members) for each in among
        },
        age=Age(mean=50, low=38, high=62),
        sha256=film.sha256,
        bundle="first",
        film=film,
        heatmaps=Heatmaps((cams,) * members, (Crop(),) * members, tuple(among)),
    )


def with_regions(analysis, finding, *sides):
    """Give a finding a square outline for each side."""
    square = ((0.2, 0.5), (0.4, 0.5), (0.4, 0.7), (0.2, 0.7))
    regions = tuple(Region(outline=square, side=side) for side in sides)
    outlined = {finding: analysis.findings[finding].model_copy(update={"regions": regions})}
    tier = "actionable" if analysis.reasons else "routine"
    return analysis.model_copy(update={"findings": analysis.findings | outlined, "tier": tier})


def write_settings(text):
    settings_file().parent.mkdir(parents=True, exist_ok=True)
    settings_file().write_bytes(text.encode())


def as_lateral(analysis):
    refused = {"status": "refused", "refusal": "lateral", "reason": "A lateral view."}
    unscored = {"findings": {}, "reasons": (), "priority": 0.0, "heatmaps": None, "age": None}
    return analysis.model_copy(update=refused | unscored)


def add(store, seed, *, lateral=False, received_at=None, **options):
    """Add a film, and return its case's number."""
    data = picture(seed)
    analysis = analysis_of(data, **{"name": f"film{seed}.png"} | options)
    analysis = as_lateral(analysis) if lateral else analysis
    return store.add(analysis, data, expected_flag_rate=0.2, received_at=received_at).case_id


def unflagged_seeds(queue, count):
    """Return seeds whose films, if unflagged, are drawn into this queue."""
    found, seed = [], 1000
    while len(found) < count:
        analysis = analysis_of(picture(seed), priority=0)
        if queue_of(analysis, fingerprint(analysis)) == queue:
            found.append(seed)
        seed += 1
    return found


def sign(store, case_id, reader="A", *, kind="signed", note="", acted_at=None, **marks):
    """Record a read, by default of all absent, and return its token."""
    token, read = secrets.token_hex(8), {"marks": marks or ALL_ABSENT, "findings": NIH_NAMES}
    who = {"reader": reader, "acted_at": acted_at}
    store.record(Action(token=token, case_id=case_id, kind=kind, note=note, **who, **read))
    return token


def undo(store, case_id, token, reader="A"):
    store.record(
        Action(token=f"undo-{token}", case_id=case_id, kind="undone", reader=reader, undoes=token)
    )


class FlaggingAnalyzer:
    """Decodes for real, and flags every film."""

    bundle = SimpleNamespace(
        id="first",
        findings=NIH_FINDINGS,
        fitted=SimpleNamespace(triage=SimpleNamespace(expected_rate=0.2)),
    )

    def __init__(self):
        self.analysed = []

    def analyze(self, data, *, name):
        self.analysed.append(name)
        try:
            return analysis_of(data, name=name)
        except FilmError as error:
            digest = hashlib.sha256(data).hexdigest()
            return Analysis(
                file=name, status="error", reason=str(error), sha256=digest, bundle="first"
            )
