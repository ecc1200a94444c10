"""What a reader adds to their marks. Points are fractions of the upright film's size."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from uqcxr.findings import display_name
from uqcxr.presentation.answer import Side

MOST_FINDINGS = 1000
LONGEST_REPORT = 10_000
_MOST_DRAWN = 100

FindingName = Annotated[str, StringConstraints(min_length=1, max_length=200)]
_Share = Annotated[float, Field(ge=0, le=1)]
_Line = tuple[tuple[_Share, _Share], tuple[_Share, _Share]]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, hide_input_in_errors=True)


class Length(_Part):
    """One use of the ruler."""

    line: _Line
    value: float = Field(gt=0, lt=1e6)
    unit: Literal["mm", "px"]
    at_detector: bool = False
    """Whether the millimetres are the detector's, which magnifies."""
    finding: FindingName | None = None

    def in_words(self) -> str:
        unit = "pixels" if self.unit == "px" else "mm" + " at the detector" * self.at_detector
        return f"{self.value:.{int(self.value < 9.95)}f} {unit}"


class Ratio(_Part):
    """The cardiothoracic ratio's two level lines, as the reader left them."""

    heart_line: _Line
    chest_line: _Line

    @model_validator(mode="after")
    def _has_widths(self) -> Self:
        if min(_width(self.heart_line), _width(self.chest_line)) < 1e-3:
            raise ValueError("a line of the cardiothoracic ratio has no length")
        return self

    @property
    def value(self) -> float:
        return _width(self.heart_line) / _width(self.chest_line)


class JudgedOutline(_Part):
    finding: FindingName
    region: int = Field(ge=0)
    """Its place in `FindingResult.regions`."""
    accepted: bool


class Box(_Part):
    finding: FindingName
    x: _Share
    y: _Share
    w: float = Field(gt=0, le=1)
    h: float = Field(gt=0, le=1)

    @property
    def corners(self) -> list[tuple[float, float]]:
        right, bottom = min(self.x + self.w, 1), min(self.y + self.h, 1)
        return [(self.x, self.y), (right, self.y), (right, bottom), (self.x, bottom)]


class Observations(_Part):
    sides: dict[FindingName, Side] = Field(default={}, max_length=MOST_FINDINGS)
    lengths: tuple[Length, ...] = Field(default=(), max_length=_MOST_DRAWN)
    ratio: Ratio | None = None
    """Only if the reader confirmed or moved the lines."""
    outlines: tuple[JudgedOutline, ...] = Field(default=(), max_length=_MOST_DRAWN)
    boxes: tuple[Box, ...] = Field(default=(), max_length=_MOST_DRAWN)

    def measurements_in_words(self) -> list[str]:
        lengths = [f"{display_name(it.finding or 'length')} {it.in_words()}" for it in self.lengths]
        return lengths + ([f"Cardiothoracic ratio {self.ratio.value:.2f}"] if self.ratio else [])


class Report(_Part):
    findings: str = Field(default="", max_length=LONGEST_REPORT, repr=False)
    impression: str = Field(default="", max_length=LONGEST_REPORT, repr=False)


def _width(line: _Line) -> float:
    return abs(line[1][0] - line[0][0])
