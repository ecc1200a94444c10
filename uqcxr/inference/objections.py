"""Why a film is refused, and what the reader must know of one that is not."""

from uqcxr.inference.ensemble import RawAnswer
from uqcxr.results import Refusal

_LATERAL_VIEWS = {"LL", "RL", "LAT", "LATERAL", "XTABLE LATERAL"}
_COLOUR_PICTURE = 0.05
_OBJECTIONS: dict[Refusal, str] = {
    "not_a_radiograph": "This is a colour picture, not a radiograph.",
    "not_a_chest": "This does not look like a chest X-ray.",
    "lateral": (
        "This does not look like a frontal chest film. It may be a lateral view, or half a chest."
    ),
    "orientation": "This film looks rotated, upside down or inverted. Save it upright.",
    "two_views": "This picture holds two views side by side. Save the frontal one by itself.",
    "photo": "This looks like a photograph of a film or a screen. Use the original file.",
}
_TURNS = {
    1: "The film lay on its side, and was turned 90° anticlockwise.",
    2: "The film was upside down, and was turned 180°.",
    3: "The film lay on its side, and was turned 90° clockwise.",
}


def objection_to(raw: RawAnswer) -> tuple[Refusal | None, str | None]:
    """The picture decides, since tags are often wrong; but a film tagged lateral is not scored."""
    refusal, film, check = raw.refusal, raw.film, raw.check
    if (view := (film.details.view or "").upper()) in _LATERAL_VIEWS:
        return "lateral", f"The file says that this is a lateral view ({view})."
    if refusal and film.colourfulness > _COLOUR_PICTURE and not check.chest:
        refusal = "not_a_radiograph"
    elif refusal != "not_a_chest" and check.finds("two_views"):
        refusal = "two_views"
    # The gate knows only that the picture is unlike a whole frontal film. The check may know why.
    elif refusal in ("lateral", "orientation") and check.shows_one_frontal and check.unseen:
        return "incomplete", f"{' '.join(check.unseen)} Too little of the chest is left to score."
    elif refusal and check.chest and check.finds("photo"):
        refusal = "photo"
    return refusal, _OBJECTIONS[refusal] if refusal else None


def notices_for(raw: RawAnswer, *, scored: bool) -> list[str]:
    turns, inverted = raw.film.orientation
    notices = [*raw.film.notices, *([_TURNS[turns]] if turns else [])]
    if inverted:
        notices.append("The film was a negative, so black and white were swapped.")
    return notices + raw.check.notices if scored else notices
