"""What a bundle's networks are, described without importing torch."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Self, get_args

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator

from uqcxr.findings import NIH_NAMES
from uqcxr.imaging.preprocessing import Preprocessing

# The age head works in standard units: (years - AGE_CENTRE) / AGE_SCALE.
AGE_CENTRE = 47.0
AGE_SCALE = 16.0
# A dense member's map has this share of its pooled head's logit added at every cell.
POOLED_SHARE = 0.5

Loss = Literal["focal", "zlpr", "cross_entropy"]

# The lungs are named for the side of the picture, since a film may be mirrored.
PARTS = ("lung_on_left", "lung_on_right", "heart", "film")
Check = Literal[
    "apices_cut", "bases_cut", "side_cut", "covered", "mirrored", "photo", "two_views", "no_frontal"
]
CHECKS: tuple[Check, ...] = get_args(Check)

_BACKBONE = r"^\w[\w.]*$"


class MemberOutputs(NamedTuple):
    """What a member makes of a film, or with a first axis, of several."""

    features: NDArray[np.float32]
    """(channel, row, column): the last feature map."""
    class_maps: NDArray[np.float32]
    """(output, row, column): the evidence at each cell, in log-odds up to a constant."""
    logits: NDArray[np.float32]
    """(output,)."""
    age: NDArray[np.float32]
    """(2,): the mean and log-variance, in standard units."""
    abnormal: NDArray[np.float32]
    """(1,): the log-odds of anything abnormal. It means nothing unless `has_abnormal`."""


class MemberSpec(BaseModel):
    """Everything needed to rebuild a member and feed it.

    Its JSON is part of a bundle's id, so a field added since format 1 is left out at its default.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str = Field(pattern=r"^\w[\w.+-]*$")
    backbone: str = Field(pattern=_BACKBONE)
    """A timm model, with the tag of the weights that training started from."""
    attention: bool = False
    """Whether CBAM lies between the last feature map and the pooling."""
    stride: Literal[16, 32] = 16
    """Of the last feature map."""
    dropout: float = Field(default=0.2, ge=0, lt=1)
    findings: tuple[str, ...] = NIH_NAMES
    """Those of its outputs that it learned."""
    has_age: bool = True
    loss: Loss | None = None
    seed: int | None = None
    preprocessing: Preprocessing = Preprocessing()
    outputs: tuple[str, ...] = Field(default=NIH_NAMES, exclude_if=NIH_NAMES.__eq__)
    """The finding that each of its logits stands for."""
    dense: bool = Field(default=False, exclude_if=lambda value: not value)
    """Whether it ends in a map for each finding at stride 8, and pools that into the logit."""
    has_abnormal: bool = Field(default=False, exclude_if=lambda value: not value)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if unknown := set(self.findings) - set(self.outputs):
            raise ValueError(f"not among its outputs: {', '.join(sorted(unknown))}")
        if self.dense and self.stride != 32:
            raise ValueError("a dense member needs stride = 32")
        return self

    def arrange(self, values: NDArray[np.float32], findings: Sequence[str]) -> NDArray[np.float32]:
        """Reorder (output, ...) as (finding, ...), with NaN for a finding that it never learned."""
        rows = [self.outputs.index(name) if name in self.findings else -1 for name in findings]
        return np.concatenate([values, np.full_like(values[:1], np.nan)])[rows]

    @property
    def architecture(self) -> str:
        additions = "+cbam" * self.attention + "+dense" * self.dense
        return self.backbone.partition(".")[0] + additions


class AnatomySpec(BaseModel):
    """Everything needed to rebuild the anatomy network and feed it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    backbone: str = Field(default="convnext_atto.d2_in1k", pattern=_BACKBONE)
    preprocessing: Preprocessing = Preprocessing(size=128)
