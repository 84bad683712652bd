"""Ctrl-C at any moment in a feed loses no batch and repeats none."""

import itertools

import numpy as np
import pytest

from feedline import fn
from tests.runtime.test_interrupts import interrupted_at, interrupted_everywhere
from tests.support.pipelines import build, ints

pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
COUNT = 500


def batches():
    return iter(np.arange(4 * COUNT).reshape(-1, 2))


SOURCES = {
    "batches": lambda: fn.external_source(batches()),
    "samples": lambda: fn.external_source(itertools.count(), batch=False),
    "callable": lambda: fn.external_source(batches().__next__),
    "indexed": lambda: fn.external_source(lambda info: info.idx_in_epoch, batch=False),
    "parallel": lambda: fn.external_source(lambda info: info.idx_in_epoch, batch=False, parallel=True),
    "fed": lambda: fn.external_source(name="x"),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_every_sample_comes_once(kind):
    pipe = build(SOURCES[kind], 2)
    for batch in batches() if kind == "fed" else ():
        pipe.feed_input("x", batch)
    found = [ints(batch) for (batch,) in interrupted_everywhere(pipe.run, COUNT)]
    assert found == np.arange(2 * COUNT).reshape(-1, 2).tolist()


def test_a_workers_iterable_goes_on_exactly_or_says_that_it_cannot():
    pipe, gave_up = None, 0
    for point in range(0, 300, 7):
        if pipe is None:
            pipe, wanted = (
                build(lambda: fn.external_source(batches(), parallel=True, batch=True), 2),
                batches(),
            )
            assert ints(pipe.run()[0]) == next(wanted).tolist()
        try:
            found = [
                ints(batch)
                for (batch,) in [*interrupted_at(point, pipe.run), *(pipe.run() for _ in range(5))]
            ]
            assert found == [next(wanted).tolist() for _ in found]
        except RuntimeError as error:
            assert "lost to a fork or an interrupt" in str(error)
            pipe, gave_up = pipe.close(), gave_up + 1
    assert gave_up < 15
