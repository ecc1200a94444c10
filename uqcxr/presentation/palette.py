"""The product's colours, for charts and pages alike. None relies on telling red from green."""

from uqcxr.results import Call, Tier

BACKGROUND = "#0c1015"
SURFACE = "#131921"
RAISED = "#1b232d"
BORDER = "#28323e"
TEXT = "#dce3ea"
MUTED = "#8c9aa9"
ACCENT = "#62b3f0"
ALERT = "#ff8f7a"

CALL_COLOURS: dict[Call, str] = {
    "positive": "#ffb04a",
    "uncertain": "#8fb8e0",
    "negative": "#71808f",
}
TIER_COLOURS: dict[Tier, str] = {
    "critical": "#ff7a6b",
    "actionable": CALL_COLOURS["positive"],
    "doubtful": CALL_COLOURS["uncertain"],
    "routine": MUTED,
    "clear": "#4fb8b0",
}
DRAWN = "#6fe3c4"
"""What a reader has marked, accepted or drawn."""
ALEATORIC = "#4fb8b0"
EPISTEMIC = "#d99bf0"

# Okabe and Ito's colour-blind safe set, lightened for a dark background.
SERIES = ("#62b3f0", "#f0a830", "#2fc49a", "#dd8fbb", "#f0e442", "#f07838", "#5a86e8", "#aab4bf")
MANY_SERIES = (*SERIES, "#a5e3f0", "#c9a27a", "#a6d96a", "#b18cf0", "#f5c6c0", "#3f9c9c")

FONT = '"Source Sans", system-ui, sans-serif'


def translucent(colour: str, alpha: float) -> str:
    """Return a "#rrggbb" colour with an opacity from 0 to 1."""
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{alpha})"
