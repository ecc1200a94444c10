"""A case's Structured Report, by TID 1500: the model's alone, or verified by its readers."""

import hashlib
import re
from collections.abc import Iterator, Sequence

import highdicom as hd
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.uid import ComprehensiveSRStorage

from uqcxr.findings import Finding, display_name, finding_named
from uqcxr.presentation.answer import Side, tier_in_words
from uqcxr.presentation.wording import ranked_findings
from uqcxr.results import CALL_WORDS, NOT_A_DEVICE, Call, FindingResult
from uqcxr.review.cases import (
    REPORTED,
    Case,
    Mark,
    RecordedAction,
    agreed_marks,
    disputed,
    standing,
)
from uqcxr.review.exports.dicom_source import derived_uid, instance_options
from uqcxr.review.observations import Length
from uqcxr.review.settings import site_settings

_SCHEME = "99UQCXR"
_SERIES = 9901
_CONTAINS = hd.sr.RelationshipTypeValues.CONTAINS
_PRESENCE: dict[Call | Mark, Code] = {
    "negative": Code("410593006", "SCT", "Probably not present"),
    "uncertain": codes.SCT.Undetermined,
    "positive": Code("415684004", "SCT", "Suspected"),
    "absent": Code("2667000", "SCT", "Absent"),
    "unsure": codes.SCT.Undetermined,
    "present": Code("52101004", "SCT", "Present"),
}
_SIDES: dict[Side, Code] = {
    "right": codes.SCT.Right,
    "left": codes.SCT.Left,
    "both": Code("51440002", "SCT", "Bilateral"),
}
_REVIEWS = {"present": "Accepted", "absent": "Rejected", "unsure": "Left in doubt"}
_UNITS = {"mm": codes.UCUM.Millimeter, "px": Code("{pixels}", "UCUM", "pixels")}

_Group = hd.sr.MeasurementsAndQualitativeEvaluations


def structured_report(
    case: Case,
    findings: Sequence[Finding],
    history: Sequence[RecordedAction],
    source: Dataset,
    replaces: Sequence[str | None] = (),
) -> Dataset:
    """Report a history. `replaces` names earlier reports by their last action's token."""
    bundle, verdicts = case.analysis.bundle, standing(history)
    device = hd.sr.DeviceObserverIdentifyingAttributes(
        uid=derived_uid("bundle", bundle), name="uqcxr", model_name=f"bundle {bundle}"
    )
    content = hd.sr.MeasurementReport(
        observation_context=hd.sr.ObservationContext(
            observer_device_context=hd.sr.ObserverContext(codes.DCM.Device, device)
        ),
        procedure_reported=Code("399208008", "SCT", "Plain chest X-ray"),
        imaging_measurements=[_group("Film", source)],
        title=codes.DCM.ImagingMeasurementReport,
    )[0]
    section = hd.sr.ContainerContentItem(
        Code("C0034375", "UMLS", "Qualitative Evaluations"), relationship_type=_CONTAINS
    )
    texts = ((name, _plain(text)) for name, text in _texts(case, history))
    section.ContentSequence = hd.sr.ContentSequence(
        [hd.sr.TextContentItem(name, text, _CONTAINS) for name, text in texts if text]
    )
    content.ContentSequence.append(section)
    recorded = sorted(history, key=lambda action: action.recorded_at)
    versions = [action.token for action in recorded if action.kind in REPORTED]
    options = instance_options(case, source, _SERIES, "report", *versions[-1:])
    report = hd.sr.ComprehensiveSR(
        evidence=[source],
        content=content,
        is_complete=True,
        coding_schemes=[hd.coding_schemes.CodingSchemeIdentificationItem(_SCHEME, name="uqcxr")],
        instance_number=len(versions) + 1,
        **options,
    )
    # They go in last, since highdicom would take as long again to copy and search them.
    if groups := list(_groups(case, findings, verdicts, source)):
        measurements = codes.DCM.ImagingMeasurements
        container = next(item for item in report.ContentSequence if item.name == measurements)
        container.ContentSequence = [group[0] for group in groups]
    if verdicts:
        report.VerificationFlag, report.PreliminaryFlag = "VERIFIED", "FINAL"
        report.VerifyingObserverSequence = list(map(_verifier, verdicts))
    if replaces:
        report.PredecessorDocumentsSequence = [_predecessors(case, source, replaces)]
    return report


def _groups(
    case: Case, findings: Sequence[Finding], verdicts: Sequence[RecordedAction], source: Dataset
) -> Iterator[_Group]:
    """A group's Finding (121071) says that it is there. Once signed, only readers say so."""
    known = {finding.name: finding for finding in site_settings().offered(findings)}
    results, marks = dict(ranked_findings(case.analysis)), agreed_marks(verdicts)
    observed = [verdict.observations for verdict in verdicts]
    lengths = [length for each in observed for length in each.lengths]
    names = dict.fromkeys([*results, *marks])
    for name in names:
        code, result = _code(known.get(name) or finding_named(name)), results.get(name)
        said = result.call if result and not verdicts else marks.get(name, "unsure")
        evaluations = [(code, _PRESENCE[said])]
        if result and not verdicts:
            evaluations.append((_private("Call"), _private(CALL_WORDS[result.call], result.call)))
        elif result and result.call == "positive":
            review = _REVIEWS.get(marks.get(name, ""), "Not reviewed")
            evaluations.append(
                (_private("Review of the model's finding", "REVIEW"), _private(review))
            )
        sides = {each.sides.get(name) for each in observed} or {case.suspected.get(name)}
        if said != "absent" and len(stated := [side for side in sides if side]) == 1:
            evaluations.append((codes.SCT.Laterality, _SIDES[stated[0]]))
        measured = [_length(each) for each in lengths if each.finding == name]
        measured += _probabilities(result, is_signed=bool(verdicts)) if result else []
        found = code if said in ("positive", "present") else None
        yield _group(display_name(name), source, measured, evaluations, found)
    ratio, unit = _private("Cardiothoracic ratio", "CTR"), Code("{ratio}", "UCUM", "ratio")
    others = [_length(each) for each in lengths if each.finding not in names] + [
        hd.sr.Measurement(ratio, round(it.ratio.value, 3), unit) for it in observed if it.ratio
    ]
    if others:
        yield _group("Readers' measurements", source, others)


def _group(
    name: str,
    source: Dataset,
    measurements: Sequence[hd.sr.Measurement] = (),
    evaluations: Sequence[tuple[Code, Code]] = (),
    finding: Code | None = None,
) -> _Group:
    return _Group(
        tracking_identifier=hd.sr.TrackingIdentifier(
            derived_uid(source.SOPInstanceUID, name), _plain(name) or "Finding"
        ),
        finding_type=finding,
        measurements=measurements,
        qualitative_evaluations=[hd.sr.QualitativeEvaluation(*each) for each in evaluations],
        source_images=[
            hd.sr.SourceImageForMeasurementGroup(source.SOPClassUID, source.SOPInstanceUID)
        ],
    )


def _probabilities(result: FindingResult, *, is_signed: bool) -> list[hd.sr.Measurement]:
    """In a verified report, a "certainty of finding" would pass for the reader's."""
    shares = {
        _private("Model's probability", "PROBABILITY")
        if is_signed
        else codes.DCM.CertaintyOfFinding: result.probability,
        Code("LOW", _SCHEME, "Lowest member's probability"): result.low,
        Code("HIGH", _SCHEME, "Highest member's probability"): result.high,
    }
    return [
        hd.sr.Measurement(name, round(100 * share, 2), Code("%", "UCUM", "Percent"))
        for name, share in shares.items()
    ]


def _length(length: Length) -> hd.sr.Measurement:
    name = _private("Length at the detector", "DETECTOR_LENGTH")
    name = name if length.at_detector else codes.SCT.Length
    return hd.sr.Measurement(name, round(length.value, 1), _UNITS[length.unit])


def _texts(case: Case, history: Sequence[RecordedAction]) -> Iterator[tuple[Code, str]]:
    comment, verdicts = codes.DCM.Comment, standing(history)
    remarks = [NOT_A_DEVICE]
    if case.analysis.tier and not verdicts:
        remarks.append(f"Tier: {tier_in_words(case.analysis)}.")
    if not verdicts and any(action.kind == "undone" for action in history):
        remarks.append("The signature on an earlier report was withdrawn.")
    remarks += [*([] if verdicts else case.reasons), *case.analysis.notices]
    yield from ((comment, remark) for remark in remarks)
    for verdict in verdicts:
        signature = f"Signed by {verdict.reader}, {verdict.acted_at:%Y-%m-%d %H:%M} UTC."
        yield comment, f"{signature} {verdict.in_words()} {verdict.note}"
        if verdict.report:
            yield codes.DCM.Finding, verdict.report.findings
            yield codes.DCM.Impression, verdict.report.impression
    if differing := disputed(verdicts):
        yield comment, f"The readers disagree: {', '.join(map(display_name, differing))}."
    for told in (action for action in history if action.kind == "told"):
        yield comment, f"{told.reader} told, {told.acted_at:%Y-%m-%d %H:%M} UTC: {told.note}"


def _verifier(verdict: RecordedAction) -> Dataset:
    observer = Dataset()
    # These characters would split a person's name (PS3.5 6.2.1), which holds 64 bytes.
    name = re.sub(r"[\^=\\\s]+", " ", _plain(verdict.reader)).encode()[:63].decode(errors="ignore")
    observer.VerifyingObserverName = f"{name}^"
    observer.VerifyingObserverIdentificationCodeSequence = []
    observer.VerifyingOrganization = site_settings().organisation
    observer.VerificationDateTime = f"{verdict.acted_at:%Y%m%d%H%M%S%z}"
    return observer


def _predecessors(case: Case, source: Dataset, tokens: Sequence[str | None]) -> Dataset:
    study, series = Dataset(), Dataset()
    study.StudyInstanceUID, study.ReferencedSeriesSequence = source.StudyInstanceUID, [series]
    series.ReferencedSOPSequence = []
    for token in tokens:
        earlier = instance_options(case, source, _SERIES, "report", *filter(None, [token]))
        series.SeriesInstanceUID, instance = earlier["series_instance_uid"], Dataset()
        instance.ReferencedSOPClassUID = ComprehensiveSRStorage
        instance.ReferencedSOPInstanceUID = earlier["sop_instance_uid"]
        series.ReferencedSOPSequence.append(instance)
    return study


def _code(finding: Finding) -> Code:
    if finding.code:
        return Code(*finding.code)
    # The first release wrote this private code. A code's value holds 16 characters.
    value = {"Pleural_Thickening": "PLEURAL_THICK"}.get(finding.name)
    value = value or hashlib.sha256(finding.name.encode()).hexdigest()[:16].upper()
    return Code(value, _SCHEME, _plain(display_name(finding.name)).replace("\\", "/")[:64])


def _private(meaning: str, value: str = "") -> Code:
    return Code((value or meaning).upper().replace(" ", "_"), _SCHEME, meaning.capitalize())


def _plain(text: str) -> str:
    """Drop the control characters that PS3.5 6.2 bars from text, and end lines as it asks."""
    text = re.sub(r"[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f]", "", text.replace("\t", " ")).strip()
    return re.sub(r"\r?\n", "\r\n", text)
