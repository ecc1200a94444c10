"""A case as a Structured Report and Secondary Captures, filed in its study as research."""

import io
from collections.abc import Sequence
from typing import Any

import highdicom as hd
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from uqcxr.errors import ExportError
from uqcxr.findings import display_name
from uqcxr.results import CALL_WORDS, NOT_A_DEVICE, Analysis, FindingResult
from uqcxr.review.cases import Case, Verdict, standing
from uqcxr.review.exports.dicom_source import derived_uid, plain, source_of
from uqcxr.review.exports.pictures import caption, picture

_SCHEME = "99UQCXR"
_REPORT_SERIES, _CAPTURE_SERIES = 9901, 9902
_CAPTURE_PIXELS, _MOST_CAPTURES = 1024, 4
_FINDING_CODES = {
    "Atelectasis": Code("46621007", "SCT", "Atelectasis"),
    "Cardiomegaly": Code("8186001", "SCT", "Cardiomegaly"),
    "Effusion": Code("60046008", "SCT", "Pleural effusion"),
    "Infiltration": Code("409609008", "SCT", "Radiologic infiltrate of lung"),
    "Mass": Code("309529002", "SCT", "Lung mass"),
    "Nodule": Code("786838002", "SCT", "Nodule of lung"),
    "Pneumonia": Code("233604007", "SCT", "Pneumonia"),
    "Pneumothorax": Code("36118008", "SCT", "Pneumothorax"),
    "Consolidation": Code("95436008", "SCT", "Lung consolidation"),
    "Edema": Code("19242006", "SCT", "Pulmonary edema"),
    "Emphysema": Code("87433001", "SCT", "Pulmonary emphysema"),
    "Fibrosis": Code("51615001", "SCT", "Fibrosis of lung"),
    "Pleural_Thickening": Code("PLEURAL_THICK", _SCHEME, "Pleural thickening"),
    "Hernia": Code("39839004", "SCT", "Diaphragmatic hernia"),
}


def case_dicom(
    case: Case, analysis: Analysis, history: Sequence[Verdict], original: bytes | None
) -> dict[str, bytes]:
    """Return files by name: the report, and a heatmap for each flagged or suspected finding."""
    if not case.has_dicom_export or original is None:
        raise ExportError("Only an analysed DICOM film can be exported as DICOM.")
    source, names = source_of(original)
    ranked, named = case.ranked_findings(), {flag.finding for flag in analysis.reasons}
    shown = [name for name, result in ranked if name in named or result.call == "positive"]
    instances = {"report": _report(case, history, source)}
    for number, finding in enumerate(shown[:_MOST_CAPTURES] or [ranked[0][0]], 1):
        instances[f"heatmap-{finding.lower()}"] = _capture(analysis, finding, number, source)
    files = {}
    for name, instance in instances.items():
        # Set last, since highdicom's checks would write a name that they dislike to the log.
        instance.update(names)
        written = io.BytesIO()
        instance.save_as(written, enforce_file_format=True)
        files[f"{case.export_name}-{name}.dcm"] = written.getvalue()
    return files


def _report(case: Case, history: Sequence[Verdict], source: Dataset) -> Dataset:
    """TID 1500, with a measurement group for each finding."""
    bundle = case.analysis.bundle
    device = hd.sr.DeviceObserverIdentifyingAttributes(
        uid=derived_uid("bundle", bundle), name="uqcxr", model_name=f"bundle {bundle}"
    )
    report = hd.sr.MeasurementReport(
        observation_context=hd.sr.ObservationContext(
            observer_device_context=hd.sr.ObserverContext(codes.DCM.Device, device)
        ),
        procedure_reported=Code("399208008", "SCT", "Plain chest X-ray"),
        imaging_measurements=[_group(*each, source) for each in case.ranked_findings()],
        title=codes.DCM.ImagingMeasurementReport,
    )
    remarks = [NOT_A_DEVICE, *case.reasons, *case.analysis.notices]
    for verdict in standing(history):
        signature = f"Signed by {verdict.reader}, {verdict.recorded_at:%Y-%m-%d %H:%M} UTC."
        remarks.append(f"{signature} {verdict.in_words()} {verdict.note}")
    contains = hd.sr.RelationshipTypeValues.CONTAINS
    section = hd.sr.ContainerContentItem(
        Code("C0034375", "UMLS", "Qualitative Evaluations"), relationship_type=contains
    )
    section.ContentSequence = hd.sr.ContentSequence(
        [hd.sr.TextContentItem(codes.DCM.Comment, plain(text), contains) for text in remarks]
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
    finding: str, result: FindingResult, source: Dataset
) -> hd.sr.MeasurementsAndQualitativeEvaluations:
    figures = {
        codes.DCM.CertaintyOfFinding: result.probability,
        Code("LOW", _SCHEME, "Lowest member's probability"): result.low,
        Code("HIGH", _SCHEME, "Highest member's probability"): result.high,
    }
    call = Code(result.call.upper(), _SCHEME, CALL_WORDS[result.call].capitalize())
    return hd.sr.MeasurementsAndQualitativeEvaluations(
        tracking_identifier=hd.sr.TrackingIdentifier(hd.UID(), display_name(finding)),
        finding_type=_FINDING_CODES[finding],
        measurements=[
            hd.sr.Measurement(name, round(100 * share, 2), Code("%", "UCUM", "Percent"))
            for name, share in figures.items()
        ],
        qualitative_evaluations=[hd.sr.QualitativeEvaluation(Code("CALL", _SCHEME, "Call"), call)],
        source_images=[
            hd.sr.SourceImageForMeasurementGroup(source.SOPClassUID, source.SOPInstanceUID)
        ],
    )


def _capture(analysis: Analysis, finding: str, number: int, source: Dataset) -> Dataset:
    words = caption(analysis, finding)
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
