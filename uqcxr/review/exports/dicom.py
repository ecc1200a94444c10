"""A case as a Structured Report and Secondary Captures, filed in its study as research."""

import hashlib
import io
import re
from collections.abc import Sequence
from typing import Any

import highdicom as hd
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from uqcxr.errors import ExportError
from uqcxr.findings import Finding, display_name
from uqcxr.presentation.wording import ranked_findings
from uqcxr.results import CALL_WORDS, NOT_A_DEVICE, Analysis, Call, FindingResult
from uqcxr.review.cases import Case, RecordedAction, standing
from uqcxr.review.exports.dicom_source import Origin, derived_uid, origin_of, without_warnings
from uqcxr.review.exports.pictures import caption, picture

_SCHEME = "99UQCXR"
_REPORT_SERIES, _CAPTURE_SERIES = 9901, 9902
_CAPTURE_PIXELS, _MOST_CAPTURES = 1024, 4
_PRESENCE: dict[Call, Code] = {
    "negative": Code("410593006", "SCT", "Probably not present"),
    "uncertain": codes.SCT.Undetermined,
    "positive": Code("415684004", "SCT", "Suspected"),
}


@without_warnings()
def case_dicom(
    case: Case,
    analysis: Analysis,
    findings: Sequence[Finding],
    history: Sequence[RecordedAction],
    original: bytes | None,
) -> dict[str, bytes]:
    """Return files by name: the report, and a heatmap for each flagged or suspected finding."""
    if not case.has_dicom_export or original is None:
        raise ExportError("Only an analysed DICOM film can be exported as DICOM.")
    origin = origin_of(original)
    ranked, named = ranked_findings(analysis), {flag.finding for flag in analysis.reasons}
    shown = [name for name, result in ranked if name in named or result.call == "positive"]
    instances = {"report": _report(case, findings, history, origin.reference)}
    for number, finding in enumerate(shown[:_MOST_CAPTURES] or [ranked[0][0]], 1):
        # A site names its own findings, and a name must not become a path.
        name = "heatmap-" + re.sub(r"\W+", "_", finding.lower())
        instances[name] = _capture(analysis, finding, number, origin)
    files = {}
    for name, instance in instances.items():
        # Set last, since highdicom's checks would refuse an odd value, or write it to the log.
        instance.update(origin.identifiers)
        written = io.BytesIO()
        instance.save_as(written, enforce_file_format=True)
        files[f"{case.export_name}-{name}.dcm"] = written.getvalue()
    return files


def _report(
    case: Case, findings: Sequence[Finding], history: Sequence[RecordedAction], source: Dataset
) -> Dataset:
    """TID 1500, with a measurement group for each finding."""
    bundle, named = case.analysis.bundle, {finding.name: finding for finding in findings}
    groups = [_group(named[name], it, source) for name, it in ranked_findings(case.analysis)]
    device = hd.sr.DeviceObserverIdentifyingAttributes(
        uid=derived_uid("bundle", bundle), name="uqcxr", model_name=f"bundle {bundle}"
    )
    report = hd.sr.MeasurementReport(
        observation_context=hd.sr.ObservationContext(
            observer_device_context=hd.sr.ObserverContext(codes.DCM.Device, device)
        ),
        procedure_reported=Code("399208008", "SCT", "Plain chest X-ray"),
        imaging_measurements=groups,
        title=codes.DCM.ImagingMeasurementReport,
    )
    remarks = [NOT_A_DEVICE, *case.reasons, *case.analysis.notices]
    for verdict in standing(history):
        signature = f"Signed by {verdict.reader}, {verdict.acted_at:%Y-%m-%d %H:%M} UTC."
        remarks.append(f"{signature} {verdict.in_words()} {verdict.note}")
    contains = hd.sr.RelationshipTypeValues.CONTAINS
    section = hd.sr.ContainerContentItem(
        Code("C0034375", "UMLS", "Qualitative Evaluations"), relationship_type=contains
    )
    section.ContentSequence = hd.sr.ContentSequence(
        [hd.sr.TextContentItem(codes.DCM.Comment, _plain(text), contains) for text in remarks]
    )
    report[0].ContentSequence.append(section)
    scheme = hd.coding_schemes.CodingSchemeIdentificationItem(_SCHEME, name="uqcxr")
    return hd.sr.ComprehensiveSR(
        evidence=[source],
        content=report[0],
        is_complete=True,
        coding_schemes=[scheme],
        **_series(source, bundle, _REPORT_SERIES, 1, "report"),
    )


def _group(
    finding: Finding, result: FindingResult, source: Dataset
) -> hd.sr.MeasurementsAndQualitativeEvaluations:
    """A group's Finding (121071) says that it is there, so only a suspected one has that item."""
    code = _code(finding)
    shares = {
        codes.DCM.CertaintyOfFinding: result.probability,
        Code("LOW", _SCHEME, "Lowest member's probability"): result.low,
        Code("HIGH", _SCHEME, "Highest member's probability"): result.high,
    }
    call = Code(result.call.upper(), _SCHEME, CALL_WORDS[result.call].capitalize())
    return hd.sr.MeasurementsAndQualitativeEvaluations(
        tracking_identifier=hd.sr.TrackingIdentifier(hd.UID(), display_name(finding.name)),
        finding_type=code if result.call == "positive" else None,
        measurements=[
            hd.sr.Measurement(name, round(100 * share, 2), Code("%", "UCUM", "Percent"))
            for name, share in shares.items()
        ],
        qualitative_evaluations=[
            hd.sr.QualitativeEvaluation(code, _PRESENCE[result.call]),
            hd.sr.QualitativeEvaluation(Code("CALL", _SCHEME, "Call"), call),
        ],
        source_images=[
            hd.sr.SourceImageForMeasurementGroup(source.SOPClassUID, source.SOPInstanceUID)
        ],
    )


def _code(finding: Finding) -> Code:
    if finding.code:
        return Code(*finding.code)
    # The first release wrote this private code. A code's value holds 16 characters.
    value = {"Pleural_Thickening": "PLEURAL_THICK"}.get(finding.name)
    value = value or hashlib.sha256(finding.name.encode()).hexdigest()[:16].upper()
    return Code(value, _SCHEME, display_name(finding.name)[:64])


def _plain(text: str) -> str:
    """Drop the control characters that PS3.5 6.2 bars from text."""
    return re.sub(r"[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f]", "", text.replace("\t", " ")).strip()


def _capture(analysis: Analysis, finding: str, number: int, origin: Origin) -> Dataset:
    words, source = caption(analysis, finding), origin.reference
    image = picture(analysis, finding, _CAPTURE_PIXELS)
    captioned = Image.new("RGB", (max(image.width, 640), image.height + 56))
    captioned.paste(image, ((captioned.width - image.width) // 2, 0))
    ImageDraw.Draw(captioned).multiline_text(
        (10, image.height + 6), f"{words}\n{NOT_A_DEVICE}", font=ImageFont.load_default(17)
    )
    capture = hd.sc.SCImage.from_ref_dataset(
        source,
        np.asarray(captioned),
        photometric_interpretation="RGB",
        bits_allocated=8,
        coordinate_system="PATIENT",
        patient_orientation=("L", "F"),
        **_series(source, analysis.bundle, _CAPTURE_SERIES, number, "heatmaps"),
    )
    # The film is never mirrored, so which side is the patient's left is not known here.
    capture.PatientOrientation = []
    capture.ConversionType = "WSD"
    capture.BodyPartExamined = "CHEST"
    capture.ImageComments = words
    capture.update(origin.pixel_history)
    reference = Dataset()
    reference.ReferencedSOPClassUID = source.SOPClassUID
    reference.ReferencedSOPInstanceUID = source.SOPInstanceUID
    capture.SourceImageSequence = [reference]
    return capture


def _series(source: Dataset, bundle: str, series: int, instance: int, what: str) -> dict[str, Any]:
    return {
        "series_instance_uid": derived_uid(
            source.StudyInstanceUID, source.SOPInstanceUID, bundle, what
        ),
        "series_number": series,
        "series_description": f"RESEARCH ONLY: uqcxr {what}",
        "content_qualification": "RESEARCH",
        "sop_instance_uid": hd.UID(),
        "instance_number": instance,
        "manufacturer": "uqcxr",
        "software_versions": f"bundle {bundle}",
        "specific_character_set": "ISO_IR 192",
    }
