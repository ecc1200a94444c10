"""The base of all that is fitted: frozen, and plain JSON when stored."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator

Floats = NDArray[np.float64]
AnyFloats = NDArray[np.floating]
Mask = NDArray[np.bool_]


def _frozen_array(values: Any) -> Floats:
    array = np.array(values, dtype=np.float64)
    array.setflags(write=False)
    return array


def _nested_lists(array: Floats) -> Any:
    return np.where(np.isnan(array), np.array(None), array).tolist()


# Nested lists in JSON, with null for NaN.
Array = Annotated[Floats, PlainValidator(_frozen_array), PlainSerializer(_nested_lists)]


class Stored(BaseModel):
    """A part of a bundle's fitted.json. A field added later needs a default."""

    model_config = ConfigDict(frozen=True)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.model_dump() == other.model_dump()
