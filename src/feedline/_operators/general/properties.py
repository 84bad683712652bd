"""What is known about samples without their data."""

from typing import Literal

import numpy as np

from feedline._core.batch import Dense, Ragged
from feedline._core.rounding import saturate
from feedline._operators.common.dtypes import INT64
from feedline._schema.operator import Outline, operator


@operator("shapes")
def shapes(data: Outline, *, dtype: np.dtype = INT64) -> Dense:
    """The shape of each sample. `data.shape()` does the same."""
    return Dense(saturate(data.shapes, dtype))


@operator("get_property")
def get_property(data: Outline, *, key: Literal["source_info", "layout"]) -> Ragged:
    """Each sample's file or record ("source_info"), or its "layout", as an array of bytes."""
    texts = [data.layout if key == "layout" else ""] * len(data)
    if key == "source_info" and data.sources:
        texts = [data.sources(sample) for sample in range(len(data))]
    return Ragged([np.frombuffer(text.encode(errors="surrogateescape"), np.uint8) for text in texts])
