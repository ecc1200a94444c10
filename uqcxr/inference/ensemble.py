"""A bundle's gate and members on one film, before any calibration."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from uqcxr.bundle import GATE, Bundle, weights_file
from uqcxr.findings import FINDINGS
from uqcxr.imaging.film import Film
from uqcxr.imaging.geometry import UPRIGHT, Orientation
from uqcxr.imaging.heatmaps import Heatmaps
from uqcxr.imaging.preprocessing import Prepared, prepare
from uqcxr.models.gate import LAYOUT_VIEW, Gate, GateResult
from uqcxr.models.runtime import CORES, Members, Runtime, StoredMember
from uqcxr.models.spec import AGE_CENTRE, AGE_LOG_VARIANCE, AGE_MEAN, AGE_SCALE

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


@dataclass(frozen=True, kw_only=True, eq=False)
class RawAnswer:
    """What the members made of a film. What one never learned is NaN."""

    film: Film
    """After `correction`."""
    correction: Orientation
    gate_result: GateResult
    logits: NDArray[np.float32]
    """(member, finding)."""
    age_means: NDArray[np.float32]
    age_sigmas: NDArray[np.float32]
    heatmaps: Heatmaps
    pooled_features: NDArray[np.float32]
    """The first member's, for MC dropout."""


def stored_members(bundle: Bundle) -> list[StoredMember]:
    return [
        StoredMember(spec, bundle.member_id(spec), partial(bundle.read, weights_file(spec)))
        for spec in bundle.members
    ]


class Ensemble:
    """Reads films, from any thread."""

    def __init__(self, bundle: Bundle, runtime: Runtime | None = None) -> None:
        self.specs = bundle.members
        self.gate = Gate.from_bytes(bundle.read(GATE)) if GATE in bundle else None
        self.members = Members(stored_members(bundle), runtime)
        learned = [
            [*(finding in spec.findings for finding in FINDINGS), spec.has_age, spec.has_age]
            for spec in self.specs
        ]
        self._unlearned = np.where(learned, 0, np.nan).astype(np.float32)

    def read(self, film: Film) -> RawAnswer:
        layout, *prepared = self._views(film)
        correction = self.gate.correction(layout.pixels) if self.gate else UPRIGHT
        if correction != UPRIGHT:
            film = replace(film, pixels=correction.apply(film.pixels))
            layout, *prepared = self._views(film)
        maps = self.members.run([each.pixels for each in prepared])
        features = maps[0].features
        outputs = np.stack([each.outputs for each in maps]) + self._unlearned
        class_maps = [
            (each.class_maps + unlearned[:, None, None])[: len(FINDINGS)]
            for each, unlearned in zip(maps, self._unlearned, strict=True)
        ]
        unjudged = GateResult(None, np.nan)
        return RawAnswer(
            film=film,
            correction=correction,
            gate_result=self.gate.judge(layout.pixels, features) if self.gate else unjudged,
            logits=outputs[:, : len(FINDINGS)],
            age_means=np.asarray(AGE_CENTRE + AGE_SCALE * outputs[:, AGE_MEAN]),
            age_sigmas=np.asarray(AGE_SCALE * np.exp(outputs[:, AGE_LOG_VARIANCE] / 2)),
            heatmaps=Heatmaps.from_class_maps(class_maps, [each.region for each in prepared]),
            pooled_features=features.mean((1, 2)),
        )

    def prepare(self, film: Film) -> list[Prepared]:
        """Return what each member sees."""
        return self._views(film)[1:]

    def _views(self, film: Film) -> list[Prepared]:
        """Return the gate's view, then the members'. Equal settings share the work."""
        settings = [LAYOUT_VIEW, *(spec.preprocessing for spec in self.specs)]
        prepared = {each: prepare(film.pixels, each) for each in set(settings)}
        return [prepared[each] for each in settings]


def overlapped(work: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[_Result]:
    """Map in order, with a few films in hand: one decodes while the members read another."""
    in_hand = min(CORES + 1, 4)
    with ThreadPoolExecutor(in_hand) as pool:
        waiting: deque[Future[_Result]] = deque()
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) == in_hand:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
