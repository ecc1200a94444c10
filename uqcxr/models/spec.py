"""What a member is, described without importing torch."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from uqcxr.findings import FINDINGS
from uqcxr.imaging.preprocessing import Preprocessing

# A member's outputs are the 14 logits and then these two.
AGE_MEAN = len(FINDINGS)
AGE_LOG_VARIANCE = len(FINDINGS) + 1
# The age head works in standard units: (years - AGE_CENTRE) / AGE_SCALE.
AGE_CENTRE = 47.0
AGE_SCALE = 16.0

Loss = Literal["focal", "zlpr", "cross_entropy"]


class MemberSpec(BaseModel):
    """Everything needed to rebuild a member and feed it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str = Field(pattern=r"^\w[\w.+-]*$")
    backbone: str = Field(pattern=r"^\w[\w.]*$")
    """A timm model, with the tag of the weights that training started from."""
    attention: bool = False
    """Whether CBAM lies between the last feature map and the pooling."""
    stride: Literal[16, 32] = 16
    dropout: float = Field(default=0.2, ge=0, lt=1)
    findings: tuple[str, ...] = FINDINGS
    """The findings that it learned. Its head has a row for all 14, in the package's order."""
    has_age: bool = True
    loss: Loss | None = None
    seed: int | None = None
    preprocessing: Preprocessing = Preprocessing()

    @field_validator("findings")
    @classmethod
    def _known(cls, findings: tuple[str, ...]) -> tuple[str, ...]:
        if unknown := set(findings) - set(FINDINGS):
            raise ValueError(f"not among the 14 findings: {', '.join(sorted(unknown))}")
        return findings

    @property
    def architecture(self) -> str:
        return self.backbone.partition(".")[0] + ("+cbam" if self.attention else "")
