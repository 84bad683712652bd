"""Short ways to run a graph, on feedline or on DALI."""

import importlib

import numpy as np

import feedline


def dali():
    return importlib.import_module("nvidia.dali")


def build(graph, batch_size=4, library=feedline, **options):
    """The built pipeline of a function without arguments."""
    options = {"num_threads": 2, "device_id": None, "seed": 7, **options}
    pipe = library.pipeline_def(graph, batch_size=batch_size, **options)()
    pipe.build()
    return pipe


def arrays(batch):
    return [np.array(sample) for sample in batch.as_cpu()]


def pull(pipe, runs=1):
    """A list of samples per output, over several runs."""
    steps = [[arrays(output) for output in pipe.run()] for _ in range(runs)]
    return [[sample for batch in batches for sample in batch] for batches in zip(*steps, strict=True)]


def ints(samples):
    return [int(np.asarray(sample).item()) for sample in samples]


def feed(samples, layout=None, library=feedline):
    """A node that gives these samples on every run."""
    return library.fn.external_source(lambda: list(samples), layout=layout)


def apply(operation, samples, layout=None, library=feedline, **options):
    """One batch through `operation(library, node)`: a batch for a single output, else a tuple of them."""
    pipe = build(lambda: operation(library, feed(samples, layout, library)), len(samples), library, **options)
    outputs = pipe.run()
    return outputs[0] if len(outputs) == 1 else outputs


def assert_same_as_dali(operation, samples, layout=None, atol=0):
    """`operation(library, node)` gives DALI's shapes, types, layouts and values."""
    ours, theirs = (apply(operation, samples, layout, library) for library in (feedline, dali()))
    pairs = zip(ours, theirs, strict=True) if isinstance(ours, tuple) else [(ours, theirs)]
    for got, want in pairs:
        assert (got.shape(), got.layout()) == (want.shape(), want.layout())
        for a, b in zip(arrays(got), arrays(want), strict=True):
            assert a.dtype == b.dtype
            if atol:
                np.testing.assert_allclose(a.astype(np.float64), b.astype(np.float64), rtol=0, atol=atol)
            else:
                np.testing.assert_array_equal(a, b)


def numbered(files, count, library=feedline, **options):
    """The outputs of a reader called "Reader" whose labels are 0 to count - 1."""
    return library.fn.readers.file(files=files[:count], labels=list(range(count)), name="Reader", **options)
