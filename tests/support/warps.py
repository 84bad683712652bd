"""Helpers for the tests of warps and of operators on coordinates."""

import functools

import numpy as np

import feedline
from tests.support.pipelines import arrays, build, dali, feed


class Node:
    """Samples that become a node of the graph. A layout that starts with F gives values per frame."""

    def __init__(self, samples, layout=None, dtype=None):
        self.samples, self.layout = [np.array(sample, dtype, order="C") for sample in samples], layout


def floats(samples, layout=None):
    return Node(samples, layout, np.float32)


def ints(samples, layout=None):
    return Node(samples, layout, np.int32)


def outputs(name, *inputs, library=feedline, **arguments):
    """The batches that an operator gives. "types.X" is looked up in the library."""

    def resolve(value):
        if isinstance(value, Node):
            return feed(value.samples, value.layout, library)
        is_constant = isinstance(value, str) and value.startswith("types.")
        return getattr(library.types, value.removeprefix("types.")) if is_constant else value

    def graph():
        function = functools.reduce(getattr, name.split("."), library.fn)
        result = function(*map(resolve, inputs), **{key: resolve(value) for key, value in arguments.items()})
        return tuple(result) if isinstance(result, list) else result

    sizes = [len(each.samples) for each in (*inputs, *arguments.values()) if isinstance(each, Node)]
    return build(graph, max(sizes, default=3), library, num_threads=1).run()


def run(name, *inputs, **arguments):
    """A list of samples, or one such for each output."""
    results = [arrays(batch) for batch in outputs(name, *inputs, **arguments)]
    return results[0] if len(results) == 1 else results


def assert_close(got, want, atol=0.0, strays=0.0):
    """A share of `strays` of the elements may differ by any amount, as where a position lies on a pixel's edge."""
    assert [(each.shape, each.dtype) for each in got] == [(each.shape, each.dtype) for each in want]
    got, want = (np.concatenate([each.ravel() for each in side]).astype(np.float64) for side in (got, want))
    if strays:
        assert np.count_nonzero(~(np.abs(got - want) <= atol)) <= strays * got.size
    else:
        np.testing.assert_allclose(got, want, rtol=0, atol=atol)


def assert_as_dali(name, *inputs, atol=0.0, strays=0.0, **arguments):
    both = (outputs(name, *inputs, library=library, **arguments) for library in (feedline, dali()))
    for got, want in zip(*both, strict=True):
        assert got.layout() == want.layout()
        assert_close(arrays(got), arrays(want), atol, strays)


def some_boxes(counts=(3, 0, 1, 9), rank=2, seed=0):
    """Corners within 0 and 1, and labels that tell a sample's boxes apart."""
    rng = np.random.default_rng(seed)
    boxes = [np.sort(rng.random((count, 2, rank)), axis=1).reshape(count, 2 * rank) for count in counts]
    return floats(boxes), ints([np.arange(count) + 10 for count in counts])
