"""Samples and argument nodes for the tests of geometric operators."""

import numpy as np

from tests.support.batches import noise
from tests.support.pipelines import feed

EXTENTS = [
    {"F": 2, "D": 7, "H": 41, "W": 67},
    {"F": 1, "D": 12, "H": 70, "W": 23},
    {"F": 3, "D": 5, "H": 10, "W": 25},
]


def samples(layout="HWC", dtype=np.uint8, channels=3, extents=EXTENTS):
    """Noise in three shapes."""
    shapes = [[{**each, "C": channels}[axis] for axis in layout] for each in extents]
    return [noise(shape, dtype, seed) for seed, shape in enumerate(shapes)]


def call(name, **arguments):
    """An operation for `apply`. Arrays become per-sample nodes; "types.X" is looked up in the library."""

    def resolve(library, value):
        if isinstance(value, np.ndarray):
            return feed([np.array(row) for row in value], library=library)
        is_constant = isinstance(value, str) and value.startswith("types.")
        return getattr(library.types, value.removeprefix("types.")) if is_constant else value

    def operation(library, *nodes):
        function = library.fn
        for part in name.split("."):
            function = getattr(function, part)
        result = function(*nodes, **{key: resolve(library, value) for key, value in arguments.items()})
        return tuple(result) if isinstance(result, list) else result

    return operation


def describe(value):
    """A short test id for a dict of arguments."""
    return ",".join(value) or "defaults" if isinstance(value, dict) else None
