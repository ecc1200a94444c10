"""A case as a Structured Report and Secondary Captures, filed in its study as research."""

import io
import re
import textwrap
from collections.abc import Sequence
from functools import cached_property

import highdicom as hd
import numpy as np
from PIL import Image, ImageDraw
from pydicom import Dataset

from uqcxr.errors import ExportError
from uqcxr.presentation.wording import ranked_findings
from uqcxr.results import NOT_A_DEVICE, Analysis
from uqcxr.review.cases import Case, RecordedAction, agreed_marks, standing
from uqcxr.review.exports import pictures
from uqcxr.review.exports.dicom_report import structured_report
from uqcxr.review.exports.dicom_source import instance_options, origin_of, without_warnings
from uqcxr.review.rows import DAMAGED
from uqcxr.review.store import Store

_HEATMAP_SERIES, _PICTURE_SERIES = 9902, 9903
_CAPTURE_PIXELS, _MOST_HEATMAPS = 1024, 4


class DicomExport:
    """A case's objects as they stood after a history. Made again, each has the UID it had."""

    def __init__(self, store: Store, case: Case, history: Sequence[RecordedAction]) -> None:
        if case.is_damaged:
            raise ExportError(DAMAGED)
        original = store.original(case.id, or_header=True) if case.is_dicom else None
        if original is None:
            raise _not_exportable(case, "Only a DICOM film can be exported as DICOM.")
        self._store, self._case, self._history = store, case, history
        self._verdicts = standing(history)
        with without_warnings():
            self._origin = origin_of(original)

    def files(self) -> dict[str, bytes]:
        """Return the report, the outlines if there are any, and a few heatmaps, by name."""
        case, marks = self._case, agreed_marks(self._verdicts)
        if not case.has_dicom_export:
            raise _not_exportable(
                case, "Only an analysed or signed DICOM film can be exported as DICOM."
            )
        made = {"report": self.report()}
        if pictures.shapes(case, self._verdicts):
            made["outlines"] = self.picture()
        ranked = [name for name, _ in ranked_findings(case.analysis)]
        named = {*case.suspected, *(flag.finding for flag in case.analysis.reasons)}
        shown = [name for name in ranked if name in named][:_MOST_HEATMAPS] or ranked[:1]
        for number, finding in enumerate(shown, 1):
            if marks.get(finding) != "absent":
                image = pictures.heatmap(self._analysis, finding, _CAPTURE_PIXELS)
                words = pictures.heatmap_caption(case.analysis, finding)
                # A site names its own findings, and a name must not become a path.
                name = "heatmap-" + re.sub(r"\W+", "_", finding.lower())
                made[name] = self._capture(image, words, number, _HEATMAP_SERIES, "heatmaps", name)
        return {f"{case.export_name}-{name}.dcm": data for name, data in made.items()}

    def report(self, replaces: Sequence[str | None] = ()) -> bytes:
        findings, source = self._store.findings_of(self._case), self._origin.reference
        with without_warnings():
            report = structured_report(self._case, findings, self._history, source, replaces)
            return self._written(report)

    def picture(self) -> bytes:
        """The film with its outlines. A bundle that gives none shows its leading heatmap."""
        case, drawn = self._case, pictures.shapes(self._case, self._verdicts)
        if drawn or not case.suspected:
            image = pictures.outlined(self._analysis, drawn, _CAPTURE_PIXELS)
            words = pictures.outlines_caption(drawn)
        else:
            leading = next(iter(case.suspected))
            image = pictures.heatmap(self._analysis, leading, _CAPTURE_PIXELS)
            words = pictures.heatmap_caption(case.analysis, leading)
        if not self._verdicts:
            words = f"{case.answer_in_words}\n{words}"
        tokens = [verdict.token for verdict in self._verdicts]
        return self._capture(image, words, 1, _PICTURE_SERIES, "outlines", *tokens)

    @cached_property
    def _analysis(self) -> Analysis:
        return self._store.analysis(self._case.id)

    def _capture(
        self, image: Image.Image, words: str, number: int, series: int, *named: str
    ) -> bytes:
        source, pixels = self._origin.reference, np.asarray(_captioned(image, words))
        with without_warnings():
            capture = hd.sc.SCImage.from_ref_dataset(
                source,
                pixels,
                photometric_interpretation="RGB",
                bits_allocated=8,
                coordinate_system="PATIENT",
                patient_orientation=("L", "F"),
                instance_number=number,
                **instance_options(self._case, source, series, *named),
            )
            # The film is never mirrored, so which side is the patient's left is not known here.
            capture.PatientOrientation = []
            capture.ConversionType = "WSD"
            capture.BodyPartExamined = "CHEST"
            capture.ImageComments = " ".join(words.split())
            capture.update(self._origin.pixel_history)
            reference = Dataset()
            reference.ReferencedSOPClassUID = source.SOPClassUID
            reference.ReferencedSOPInstanceUID = source.SOPInstanceUID
            capture.SourceImageSequence = [reference]
            return self._written(capture)

    def _written(self, instance: Dataset) -> bytes:
        # Set last, since highdicom's checks would refuse an odd value, or write it to the log.
        instance.update(self._origin.identifiers)
        written = io.BytesIO()
        instance.save_as(written, enforce_file_format=True)
        return written.getvalue()


def _not_exportable(case: Case, why: str) -> ExportError:
    return ExportError(case.notices[-1] if case.purged_at else why)


def _captioned(image: Image.Image, words: str) -> Image.Image:
    width, font = max(image.width, 640), pictures.font_for(words, 17)
    paragraphs = [*words.splitlines(), NOT_A_DEVICE]
    lines = [line for paragraph in paragraphs for line in textwrap.wrap(paragraph, width // 10)]
    captioned = Image.new("RGB", (width, image.height + 12 + 22 * len(lines)))
    captioned.paste(image, ((width - image.width) // 2, 0))
    for number, line in enumerate(lines):
        ImageDraw.Draw(captioned).text((10, image.height + 4 + 22 * number), line, font=font)
    return captioned
