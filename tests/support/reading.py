"""Whole epochs of a reader, and damaged files."""

import numpy as np

import feedline
from tests.support.pipelines import build, pull


def epoch(reader, library=feedline, batch_size=None, settings=None, **arguments):
    """A list of samples per output of the reader that has this name under `fn`."""
    function = library.fn
    for part in reader.split("."):
        function = getattr(function, part)

    def graph():
        outputs = function(name="Reader", **arguments)
        return tuple(outputs) if isinstance(outputs, list) else outputs

    pipe = build(graph, batch_size or 3, library, **settings or {})
    size = pipe.epoch_size("Reader")
    return [samples[:size] for samples in pull(pipe, -(-size // (batch_size or 3)))]


def assert_equal(got, want):
    """Two results of `epoch` have the same types, shapes and values."""
    for ours, theirs in zip(got, want, strict=True):
        for a, b in zip(ours, theirs, strict=True):
            np.testing.assert_array_equal(a, b, strict=True)


def mutants(data, count, seed=0, letters=None):
    """Copies with a few bytes changed, to one of `letters` if given, or taken out, or with the end cut off."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        mutant = bytearray(data)
        for _ in range(rng.integers(1, 4)):
            at, kind = rng.integers(max(len(mutant), 1)), rng.integers(10)
            new = bytes([rng.choice(list(letters)) if letters else rng.integers(256)])
            mutant[at : None if kind == 0 else at + (kind > 2)] = b"" if kind in (0, 3) else new
        yield bytes(mutant)
