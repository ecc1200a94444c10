"""Running a bundle's networks on one film, whatever kind each member is."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uqcxr.bundle import Bundle, weights_file
from uqcxr.imaging.preprocessing import Crop, Preprocessing, Views
from uqcxr.models.callables import CallableMember
from uqcxr.models.heads import Head
from uqcxr.models.runtime import Arrays, Networks, Runtime, StoredNetwork
from uqcxr.models.spec import MemberOutputs


class Started(NamedTuple):
    crop: Crop
    outputs: Future[Arrays]


class Reader(NamedTuple):
    """What looks at the film itself: a network or a callable."""

    view: Preprocessing
    submit: Callable[[NDArray[np.uint8]], Future[Arrays]]

    def start(self, views: Views, lungs: Crop | None = None) -> Started:
        prepared = views.prepare(self.view, lungs)
        return Started(prepared.crop, self.submit(prepared.pixels))


class Members:
    """`readers` are the bundle's encoder, if it has one, and then each member that is no head."""

    def __init__(self, bundle: Bundle, anatomy: StoredNetwork, runtime: Runtime | None) -> None:
        encoder, self._specs = bundle.stored_encoder, bundle.members
        self._has_encoder = encoder is not None
        callables = {
            spec.name: CallableMember(spec, bundle.read(weights_file(spec)), bundle.functions)
            for spec in self._specs
            if spec.kind == "callable"
        }
        self._heads = {
            spec.name: Head(bundle.read(weights_file(spec)))
            for spec in self._specs
            if spec.kind == "head"
        }
        pairs = list(zip(self._specs, bundle.stored_members, strict=True))
        own = [stored for spec, stored in pairs if spec.kind in ("timm", "graph")]
        every = [each for each in (encoder, *own, anatomy) if each]
        networks = Networks(every, runtime)

        def reader(stored: StoredNetwork) -> Reader:
            return Reader(stored.spec.preprocessing, partial(networks.start, every.index(stored)))

        self.anatomy = reader(anatomy)
        self.readers = [reader(encoder)] if encoder else []
        for spec, stored in pairs:
            if spec.kind == "callable":
                self.readers.append(Reader(spec.preprocessing, callables[spec.name].start))
            elif spec.kind != "head":
                self.readers.append(reader(stored))

    def finish(self, started: list[Started]) -> tuple[list[MemberOutputs], tuple[Crop, ...]]:
        """Wait for the readers, and return each member's outputs and crop."""
        first, others = started[0], iter(started[self._has_encoder :])
        read = [first if spec.kind == "head" else next(others) for spec in self._specs]
        outputs = [
            self._heads.get(spec.name, MemberOutputs)(*each.outputs.result())
            for spec, each in zip(self._specs, read, strict=True)
        ]
        return outputs, tuple(each.crop for each in read)
