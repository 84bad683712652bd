"""Comparing many results of one graph with DALI's."""

import numpy as np

import feedline
from tests.support.pipelines import arrays, build, dali, feed

NUMBERS = ["uint8", "uint16", "uint32", "uint64", "int8", "int16", "int32", "int64", "float32", "float64"]
ALL_TYPES = ["bool", *NUMBERS, "float16"]


def counting(*shapes, dtype=np.uint8):
    """A sample of each shape, whose elements count up."""
    return [
        (np.arange(int(np.prod(shape))) % 251 + number).astype(dtype).reshape(shape)
        for number, shape in enumerate(shapes)
    ]


def run(graph, *inputs, layouts=None, library=feedline):
    """The outputs of `graph(library, *nodes)`, which returns a list. Each input is a list of samples."""

    def define():
        pairs = zip(inputs, layouts or [None] * len(inputs), strict=True)
        return tuple(graph(library, *(feed(samples, layout, library) for samples, layout in pairs)))

    return build(define, len(inputs[0]), library).run()


def results(graph, *inputs, layouts=None):
    """The samples of `graph(*nodes)`, a single node."""
    return arrays(run(lambda _, *nodes: [graph(*nodes)], *inputs, layouts=layouts)[0])


def assert_all_as_dali(graph, *inputs, layouts=None, rtol=0.0):
    ours, theirs = (run(graph, *inputs, layouts=layouts, library=each) for each in (feedline, dali()))
    for number, (got, want) in enumerate(zip(ours, theirs, strict=True)):
        assert (number, got.shape(), got.layout()) == (number, want.shape(), want.layout())
        for a, b in zip(arrays(got), arrays(want), strict=True):
            if rtol and b.dtype.kind == "f":
                np.testing.assert_allclose(a, b, rtol, atol=1e-30, err_msg=f"output {number}", strict=True)
            else:
                np.testing.assert_array_equal(a, b, err_msg=f"output {number}", strict=True)
