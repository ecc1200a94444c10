"""A film with one finding's heatmap, in the colours of the screen."""

from PIL import Image

from uqcxr.findings import display_name
from uqcxr.presentation import heat_colours
from uqcxr.results import CALL_WORDS, Analysis, percent
from uqcxr.review.arrival import reduced


def picture(analysis: Analysis, finding: str | None, side: int) -> Image.Image:
    """Return the film with this longer side, under the finding's consensus map if one is named."""
    assert analysis.film is not None
    film = reduced(analysis.film, side)
    result = analysis.findings.get(finding or "")
    if not (finding and result and analysis.heatmaps):
        return film
    return heat_colours.over(film, analysis.heatmaps.consensus(finding), result)


def caption(analysis: Analysis, finding: str) -> str:
    result = analysis.findings[finding]
    assert result is not None
    said = f"{display_name(finding)} {CALL_WORDS[result.call]}, {percent(result.probability)}"
    return f"{said}: {'consensus heatmap' if result.peak else 'no region stands out'}."
