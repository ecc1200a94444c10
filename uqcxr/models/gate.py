"""The input gate: is this an upright, frontal chest film?

It asks three things that fail differently. Has the picture the layout of such a film? Are the first
member's features, place by place, near those of films that it knows? And taken over the whole
picture, are they the textures of a chest?
"""

from dataclasses import dataclass, fields
from typing import NamedTuple

import cv2
import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from uqcxr.imaging.geometry import ORIENTATIONS, UPRIGHT, Orientation
from uqcxr.imaging.preprocessing import Preprocessing, resize
from uqcxr.results import Refusal

# Layout is judged on this, whatever the members see. Stored gates depend on every value.
LAYOUT_VIEW = Preprocessing(size=160, working_size=320, clahe_clip=2.0, clahe_tiles=8)
THUMBNAIL = 48
NEIGHBOURS = 5
_FEATURE_CELLS = 5
# In standard units. Any picture has seven other ways to lie, so a correction must fit well.
_SURELY_UPRIGHT = 1.7
_FOREIGN_TEXTURE = 4.0
_EDGE_CELLS = 8
_DESCRIBED = 32
_ANGLES = np.arange(8) * np.pi / 4


class GateResult(NamedTuple):
    refusal: Refusal | None
    unfamiliarity: float


def thumbnail(square: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Reduce a film in LAYOUT_VIEW until its layout is left and its texture is gone."""
    return resize(square.astype(np.float32), THUMBNAIL, THUMBNAIL) / np.float32(255)


def describe_layout(small: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return a thumbnail's coarse brightness, and how strong its edges are by direction."""
    small = (small - small.mean()) / (small.std() + np.float32(1e-3))
    across, down = (cv2.Sobel(small, cv2.CV_32F, x, 1 - x, scale=0.25) for x in (1, 0))
    directions = np.array([np.cos(_ANGLES), np.sin(_ANGLES)], np.float32)
    edges = np.maximum(np.dstack([across, down]) @ directions, 0)
    pooled = _pool(edges, _EDGE_CELLS)
    return np.concatenate([resize(small, 16, 16).ravel(), 3 * np.sqrt(pooled).ravel() - 1])


def feature_cells(features: NDArray[np.float32]) -> NDArray[np.float32]:
    """Reduce a feature map, (channel, row, column), to (cell, channel) on a coarse grid."""
    cells = _pool(features.transpose(1, 2, 0), _FEATURE_CELLS).reshape(-1, len(features))
    # The root keeps the few channels that a disease drives hard from deciding the distance.
    return np.asarray(np.sign(cells) * np.sqrt(np.abs(cells)))


def _pool(array: NDArray[np.float32], cells: int) -> NDArray[np.float32]:
    """Average (row, column, channel) onto a square grid."""
    for _ in range(2):
        owner = np.repeat(np.eye(cells, dtype=np.float32), len(array), 1)
        weights = owner.reshape(cells, len(array), cells).sum(2) / len(array)
        # einsum takes three times as long on a transposed view.
        array = np.einsum("gr,rch->cgh", weights, np.ascontiguousarray(array))
    return array


@dataclass(frozen=True, kw_only=True, eq=False)
class LayoutNetwork:
    """One hidden layer, taught upright films against pictures made wrong from them."""

    hidden_weights: NDArray[np.float32]
    hidden_bias: NDArray[np.float32]
    output_weights: NDArray[np.float32]
    output_bias: NDArray[np.float32]

    def doubt(self, small: NDArray[np.float32]) -> float:
        """Return the log-odds that a thumbnail is not an upright, frontal chest film."""
        hidden = np.einsum("i,ih->h", describe_layout(small), self.hidden_weights)
        return float(
            np.maximum(hidden + self.hidden_bias, 0) @ self.output_weights + self.output_bias[0]
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class KnownFilms:
    """Training films, as the first member saw them."""

    cell_means: NDArray[np.float32]
    """(channel,)."""
    projection: NDArray[np.float32]
    """(component, channel)."""
    references: NDArray[np.float32]
    """(film, cell * component)."""

    def embed(self, cells: NDArray[np.float32]) -> NDArray[np.float32]:
        # einsum, because a threaded matrix product would take the cores from the members.
        vector = np.einsum("gc,kc->gk", cells - self.cell_means, self.projection).ravel()
        return np.asarray(vector / (np.linalg.norm(vector) + np.float32(1e-9)))

    def distance(self, cells: NDArray[np.float32]) -> float:
        """Return the mean cosine distance to the nearest few."""
        similarity = np.einsum("fd,d->f", self.references, self.embed(cells))
        return float(1 - np.sort(similarity)[-NEIGHBOURS:].mean())


@dataclass(frozen=True, kw_only=True, eq=False)
class Textures:
    """A Gaussian over training films' pooled features, alike in all but its main directions."""

    centre: NDArray[np.float32]
    directions: NDArray[np.float32]
    """(component, channel), orthonormal."""
    deviations: NDArray[np.float32]
    """Along each direction, and last along any other."""

    def strangeness(self, cells: NDArray[np.float32]) -> float:
        """Return the logarithm of the squared Mahalanobis distance."""
        offset = cells.mean(0) - self.centre
        along = np.einsum("kc,c->k", self.directions, offset)
        rest = np.linalg.norm(offset - np.einsum("kc,k->c", self.directions, along))
        return float(np.log1p(np.square(np.append(along, rest) / self.deviations).sum()))


@dataclass(frozen=True, kw_only=True, eq=False)
class Limits:
    """Where held-out frontal films end, in layout doubt, feature distance and strangeness."""

    medians: NDArray[np.float32]
    spreads: NDArray[np.float32]
    highest: NDArray[np.float32]
    """Of the three in standard units, and of their sum."""

    def standardise(self, signals: NDArray[np.float32]) -> NDArray[np.float32]:
        scores = (signals - self.medians) / self.spreads
        return np.concatenate([scores, scores.sum(-1, keepdims=True)], -1)


@dataclass(frozen=True, eq=False)
class Gate:
    """Fitted by `uqcxr.calibration.gate`."""

    layout: LayoutNetwork
    known: KnownFilms
    textures: Textures
    limits: Limits

    def correction(self, square: NDArray[np.uint8]) -> Orientation:
        """Return the change that sets a prepared film upright, where that is beyond doubt."""
        small = thumbnail(square)
        if self.layout.doubt(small) <= 0:
            return UPRIGHT
        doubts = [self.layout.doubt(change.apply(small)) for change in ORIENTATIONS]
        best, second = np.argsort(doubts)[:2]
        sure = min(self.limits.medians[0] + _SURELY_UPRIGHT * self.limits.spreads[0], 0)
        return ORIENTATIONS[best] if doubts[best] < sure and doubts[second] > 0 else UPRIGHT

    def judge(self, square: NDArray[np.uint8], features: NDArray[np.float32]) -> GateResult:
        """Judge a prepared film by its layout and by the first member's feature map."""
        small, cells = thumbnail(square), feature_cells(features)
        doubt, distance = self.layout.doubt(small), self.known.distance(cells)
        signals = np.array([doubt, distance, self.textures.strangeness(cells)], np.float32)
        scores = self.limits.standardise(signals)
        if (scores <= self.limits.highest).all():
            return GateResult(None, distance)
        # A turned or lateral film is still made of a chest's textures.
        if scores[2] > _FOREIGN_TEXTURE:
            return GateResult("not_a_chest", distance)
        if min(self.layout.doubt(change.apply(small)) for change in ORIENTATIONS[1:]) < 0 < doubt:
            return GateResult("orientation", distance)
        return GateResult("lateral", distance)

    def describe(self, features: NDArray[np.float32]) -> NDArray[np.float32]:
        """Return a film's place along the main directions of the first member's pooled features."""
        offset = feature_cells(features).mean(0) - self.textures.centre
        return np.asarray(np.einsum("kc,c->k", self.textures.directions[:_DESCRIBED], offset))

    def to_bytes(self) -> bytes:
        parts = (self.layout, self.known, self.textures, self.limits)
        arrays = {f.name: getattr(part, f.name) for part in parts for f in fields(part)}
        return safetensors.numpy.save(
            {name: np.ascontiguousarray(array, np.float16) for name, array in arrays.items()}
        )

    @classmethod
    def from_bytes(cls, data: bytes) -> "Gate":
        arrays = {k: v.astype(np.float32) for k, v in safetensors.numpy.load(data).items()}
        return cls(
            LayoutNetwork(**{f.name: arrays[f.name] for f in fields(LayoutNetwork)}),
            KnownFilms(**{f.name: arrays[f.name] for f in fields(KnownFilms)}),
            Textures(**{f.name: arrays[f.name] for f in fields(Textures)}),
            Limits(**{f.name: arrays[f.name] for f in fields(Limits)}),
        )
