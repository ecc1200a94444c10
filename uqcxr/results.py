"""What the product says of one film."""

from importlib import import_module
from typing import Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field

from uqcxr.imaging.chest import Point, Zone
from uqcxr.imaging.film import Film
from uqcxr.imaging.heatmaps import Heatmaps

NOT_A_DEVICE = "Research software, not a medical device."

Call = Literal["negative", "uncertain", "positive"]
CALL_WORDS: dict[Call, str] = {
    "negative": "unlikely",
    "uncertain": "not excluded",
    "positive": "suspected",
}
FlagKind = Literal[
    "urgent", "suspected", "incomplete", "disagreement", "unfamiliar", "age_mismatch", "child"
]
Tier = Literal["critical", "actionable", "doubtful", "routine", "clear"]
TIERS: tuple[Tier, ...] = get_args(Tier)
Refusal = Literal[
    "not_a_radiograph", "not_a_chest", "lateral", "orientation", "two_views", "incomplete", "photo"
]


def percent(probability: float) -> str:
    """Keep small probabilities apart, and never round to certainty."""
    if probability < 0.001:
        return "<0.1%"
    if probability > 0.99:
        return ">99%"
    return f"{probability:.1%}" if probability < 0.0995 else f"{probability:.0%}"


def stated_age(years: float) -> str:
    """Return whole years, or months under two years, or days under two months."""
    if years >= 2:
        return f"{int(years)} y"
    return f"{int(years * 12 + 1e-6)} mo" if years >= 1 / 6 else f"{round(years * 365.25)} d"


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Region(_Frozen):
    """Where a finding is. Side and zone are None where the anatomy does not tell them."""

    outline: tuple[Point, ...]
    side: Literal["right", "left"] | None = None
    """The patient's."""
    zone: Zone | None = None


class Anatomy(_Frozen):
    """Outlines. Right and left are the patient's, unless the film may be mirrored."""

    right_lung: tuple[Point, ...]
    left_lung: tuple[Point, ...]
    heart: tuple[Point, ...]
    heart_line: tuple[Point, Point]
    """A level line as long as the heart is wide. Over `chest_line`, it is the ratio."""
    chest_line: tuple[Point, Point]


class FindingResult(_Frozen):
    """One finding on one film. Entropies are in nats, at most ln 2."""

    probability: float
    low: float
    """The lowest member's probability. With `high`, a spread and not a confidence interval."""
    high: float
    members: tuple[float, ...]
    """The calibrated probability from each member that learned the finding."""
    call: Call
    total: float
    aleatoric: float
    epistemic: float
    peak: Point | None = None
    """The consensus map's maximum."""
    regions: tuple[Region, ...] | None = None
    """Up to three, strongest first, and none if unlikely. None if the bundle cannot outline it."""
    negative_below: float | None
    """None where too few validation patients had the finding for it ever to be called negative."""
    positive_above: float | None
    """None where too few validation patients lacked it for it ever to be called positive."""
    present_share: float | None
    """Of validation films with this call for this finding, the share that had the finding."""
    disagreement_rank: float | None
    """The share of validation films of similar probability on which members disagreed less."""
    caveat: str | None = None
    """Why this finding is never called negative, or never positive."""


class Age(_Frozen):
    """The age that the film suggests, in years, with its calibrated 95% interval."""

    mean: float
    low: float
    high: float
    band: str | None = None
    """The age band that HypUC's trees decide on, such as "40 to 64"."""
    reliable: bool = True
    """False where the interval is so wide that HypUC's entropy filter sets it aside."""


class Flag(_Frozen):
    """One reason why a reader should look at the film."""

    kind: FlagKind
    text: str
    finding: str | None = None


class Analysis(_Frozen):
    """The whole answer for one input. Without `film` and `heatmaps`, it is plain JSON."""

    model_config = ConfigDict(frozen=True, arbitrary_types_allowed=True)

    file: str
    status: Literal["ok", "refused", "error"]
    reason: str | None = None
    """Why it was refused or could not be read."""
    refusal: Refusal | None = None
    """The gate's objection, also where `force` overrode it."""
    notices: tuple[str, ...] = ()
    """What the reader must know of how the film was read, such as that it was turned upright."""
    tier: Tier | None = None
    """None where the film was not scored, and in a case that was stored before tiers existed."""
    abnormal: float | None = None
    """The probability that a radiologist would find anything."""
    anatomy: Anatomy | None = None
    ctr: float | None = None
    """The cardiothoracic ratio."""
    reasons: tuple[Flag, ...] = ()
    """Why triage flagged it, most pressing first; empty if it did not."""
    priority: float = 0.0
    """Orders flagged films, highest first, from 0 to 1; 0 for a film that is not flagged."""
    findings: dict[str, FindingResult | None] = {}
    """The bundle's findings when the status is ok; None for one that no member learned."""
    age: Age | None = None
    sha256: str | None = None
    bundle: str
    """The id of the bundle that answered."""
    quarter_turns: int = 0
    """Anticlockwise turns that set the film upright; peaks and heatmaps are of the turned film."""
    inverted: bool = False
    """Whether black and white were swapped before the film was read."""
    film: Film | None = Field(default=None, exclude=True, repr=False)
    """The film as it was read, after any turn or inversion; None if it could not be read."""
    heatmaps: Heatmaps | None = Field(default=None, exclude=True, repr=False)

    @property
    def flags(self) -> list[str]:
        """The reasons for the flag, in plain words."""
        return [reason.text for reason in self.reasons]

    def _repr_html_(self) -> str:
        """Draw it in Jupyter. The drawing is imported by name, since it builds on this module."""
        return str(import_module("uqcxr.presentation.notebook").as_html(self))

    def to_dict(self) -> dict[str, Any]:
        """Return the object that `uqcxr predict --json` prints."""
        return self.model_dump(mode="json") | {"flags": self.flags}
