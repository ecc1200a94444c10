"""What a bundle's networks are, described without importing torch."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Self, get_args

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator

from uqcxr.findings import NIH_NAMES
from uqcxr.imaging.preprocessing import Preprocessing

# The age head works in standard units: (years - AGE_CENTRE) / AGE_SCALE.
AGE_CENTRE = 47.0
AGE_SCALE = 16.0
# A dense member's logit is its map's log-mean-exp, plus this share of its pooled head's logit.
POOLED_SHARE = 0.5

Loss = Literal["focal", "zlpr", "cross_entropy"]

# The lungs are named for the side of the picture, since a film may be mirrored.
PARTS = ("lung_on_left", "lung_on_right", "heart", "film")
Check = Literal[
    "apices_cut", "bases_cut", "side_cut", "covered", "mirrored", "photo", "two_views", "no_frontal"
]
CHECKS: tuple[Check, ...] = get_args(Check)

MEMBER_NAME = r"^\w[\w.+-]*$"
_BACKBONE = r"^\w[\w.]*$"
_UNKNOWN = np.full(2, np.nan, np.float32)


def _added(default: Any) -> Any:
    """A spec's JSON is part of a bundle's id, so what format 1 lacks is left out at its default."""
    return Field(default=default, exclude_if=lambda value: value == default)


class MemberOutputs(NamedTuple):
    """What a member makes of a film, or with a first axis, of several."""

    features: NDArray[np.float32]
    """(channel, row, column): the last feature map."""
    class_maps: NDArray[np.float32]
    """(output, row, column): the evidence at each cell, in log-odds up to a constant."""
    logits: NDArray[np.float32]
    """(output,)."""
    age: NDArray[np.float32] = _UNKNOWN
    """(2,): the mean and log-variance, in standard units."""
    abnormal: NDArray[np.float32] = _UNKNOWN[:1]
    """(1,): the log-odds of anything abnormal. It means nothing unless `has_abnormal`."""


class MemberSpec(BaseModel):
    """Everything needed to rebuild a member and feed it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str = Field(pattern=MEMBER_NAME)
    backbone: str = Field(pattern=_BACKBONE)
    """A timm model, with the tag of the weights that training started from; or else a label."""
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
    outputs: tuple[str, ...] = _added(NIH_NAMES)
    """The finding that each of its logits stands for; blank for one that is not used."""
    dense: bool = _added(False)
    """Whether it ends in a fine map for each finding, and pools that into the logit."""
    has_abnormal: bool = _added(False)
    kind: Literal["timm", "graph", "head", "callable"] = _added("timm")
    """A `Member`, an OpenVINO graph, a small head on the bundle's encoder, or a Python callable."""
    has_maps: bool = _added(True)
    has_features: bool = _added(True)
    softmax: bool = _added(False)
    """Whether its outputs exclude each other."""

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

    def log_odds(self, logits: NDArray[np.float32]) -> NDArray[np.float32]:
        """Return each output's log-odds, (output,). Under a softmax, those against the others."""
        if not self.softmax:
            return logits
        others = np.where(np.eye(len(logits), dtype=bool), -np.inf, logits)
        return np.asarray(logits - np.logaddexp.reduce(others, 1), np.float32)

    @property
    def architecture(self) -> str:
        additions = "+cbam" * self.attention + (
            "+head" if self.kind == "head" else "+dense" * self.dense
        )
        return self.backbone.partition(".")[0] + additions


class AnatomySpec(BaseModel):
    """Everything needed to rebuild the anatomy network and feed it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    backbone: str = Field(default="convnext_atto.d2_in1k", pattern=_BACKBONE)
    preprocessing: Preprocessing = Preprocessing(size=128)
