"""A film with thin outlines, or with one finding's heatmap, in the colours of the screen."""

from collections.abc import Sequence
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont

from uqcxr.findings import display_name
from uqcxr.imaging.chest import Point
from uqcxr.presentation import heat_colours, palette
from uqcxr.results import CALL_WORDS, Analysis, percent
from uqcxr.review.arrival import reduced
from uqcxr.review.cases import Case, RecordedAction, agreed_marks


class Shape(NamedTuple):
    finding: str
    points: Sequence[Point]
    is_confirmed: bool
    """Whether a reader accepted or drew it."""


def shapes(case: Case, verdicts: Sequence[RecordedAction]) -> list[Shape]:
    """Return readers' boxes, and the outlines that are accepted, or suspected and not rejected."""
    marks, suspected = agreed_marks(verdicts), case.suspected
    judged = [outline for verdict in verdicts for outline in verdict.observations.outlines]
    found = []
    for finding, result in case.analysis.findings.items():
        for place, region in enumerate(result.regions or () if result else ()):
            votes = [it.accepted for it in judged if (it.finding, it.region) == (finding, place)]
            if all(votes) and (votes or finding in suspected):
                found.append(Shape(finding, region.outline, is_confirmed=bool(votes)))
    boxes = (box for verdict in verdicts for box in verdict.observations.boxes)
    found += [Shape(box.finding, box.corners, is_confirmed=True) for box in boxes]
    return [shape for shape in found if marks.get(shape.finding) != "absent" and shape.points]


def outlined(analysis: Analysis, drawn: Sequence[Shape], side: int) -> Image.Image:
    """Return the film with this longer side, under thin, labelled outlines."""
    assert analysis.film is not None
    image = reduced(analysis.film, side).convert("RGB")
    pen, size = ImageDraw.Draw(image), side // 56
    labelled: list[Point] = []
    for shape in drawn:
        colour = palette.ACCENT if shape.is_confirmed else palette.CALL_COLOURS["positive"]
        points = [(x * image.width, y * image.height) for x, y in shape.points]
        # The dark edge shows it on white anatomy.
        for ink, width in (("black", 4), (colour, 2)):
            pen.line([*points, points[0]], ink, width, joint="curve")
        label = display_name(shape.finding) + "?" * (not shape.is_confirmed)
        font = font_for(label, size)
        x, y = min(points, key=lambda point: point[::-1])
        x, y = max(min(x, image.width - font.getlength(label) - 2), 2), max(y - 1.5 * size, 0)
        while any(abs(x - left) < 8 * size and abs(y - top) < 1.2 * size for left, top in labelled):
            y += size / 2
        labelled.append((x, y))
        pen.text((x, y), label, colour, font, stroke_width=2, stroke_fill="black")
    return image


def outlines_caption(drawn: Sequence[Shape]) -> str:
    kinds = {shape.is_confirmed for shape in drawn}
    words = {False: "Orange, with ?: suspected by the model.", True: "Blue: a reader's."}
    return " ".join([*(words[kind] for kind in sorted(kinds)), "Reduced: not for reading."])


def heatmap(analysis: Analysis, finding: str, side: int) -> Image.Image:
    """Return the film with this longer side, under the finding's consensus map."""
    assert analysis.film is not None
    film, result = reduced(analysis.film, side), analysis.findings[finding]
    if not (result and analysis.heatmaps):
        return film.convert("RGB")
    return heat_colours.over(film, analysis.heatmaps.consensus(finding), result)


def heatmap_caption(analysis: Analysis, finding: str) -> str:
    result = analysis.findings[finding]
    assert result is not None
    said = f"{display_name(finding)} {CALL_WORDS[result.call]}, {percent(result.probability)}"
    return f"{said}: {'consensus heatmap' if result.peak else 'no region stands out'}."


def font_for(text: str, size: int) -> ImageFont.FreeTypeFont:
    from uqcxr.review.exports.pdf_fonts import font_file_for  # Slow to import.

    return ImageFont.truetype(font_file_for(text), size)
