"""Private operators for testing the runtime."""

from typing import Any

import numpy as np

from feedline._core.batch import Sample
from feedline._schema.arguments import PerSample
from feedline._schema.operator import operator
from feedline._trace.calls import call


@operator("_plain")
def _plain(sample: Sample, *, function: Any, amount: PerSample[int] | None = None) -> np.ndarray:
    return function(sample.data) if amount is None else function(sample.data, amount)


def plain(node, function, **arguments):
    """Applies a Python function to each sample."""
    return call("_plain", node, function=function, **arguments)
