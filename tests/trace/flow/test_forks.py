"""What a branch's calls do to Python's own values holds for all samples, as programs written for DALI expect."""

from collections import Counter, UserDict

import numpy as np
import pytest

import feedline
from tests.support.pipelines import dali
from tests.trace.flow.test_statements import traced

NUMBERS = [np.int32(-1), np.int32(1), np.int32(4)]
SEED = 0


class Settings(dict):
    __getattr__, __setattr__ = dict.__getitem__, dict.__setitem__


class Store(UserDict):
    """As one on a disk, which gives a new object each time."""

    def __getitem__(self, key):
        return list(self.data[key])

    def clear(self):
        raise AssertionError("a store must not be emptied")


class Helper:
    """Each of its methods adds one."""

    def __init__(self, library):
        self.fn, self.ops, self.types = library.fn, library.ops, library.types
        self.calls, self.names, self.notes, self.seen, self.nodes = 0, Counter(), [], set(), []
        self.cast, self.cache, self.is_built, self.free_seeds = None, {}, False, list(range(4))
        self.scratch, self.raw, self.settings, self.store = np.zeros(2), bytearray(1), Settings(), Store()
        self.cache["itself"] = self.cache

    def one(self, seed):
        return self.fn.random.coin_flip(probability=1.0, seed=seed)

    def counts_seeds(self, x):
        self.calls += 1
        return x + self.one(self.calls)

    def pops_seeds(self, x):
        return x + self.one(self.free_seeds.pop())

    def numbers_names(self, x):
        self.names["copy"] += 1
        return self.fn.copy(x + 1, name=f"copy{self.names['copy']}")

    def takes_notes(self, x):
        self.notes.append("step")
        self.seen.add(len(self.notes))
        self.settings.last = ", ".join(self.notes)
        self.store[self.settings.last] = self.notes
        return x + len(self.seen) // len(self.store)

    def makes_an_operator(self, x):
        self.cast = self.cast or self.ops.Cast(dtype=self.types.INT32)
        return self.cast(x) + 1

    def fills_a_cache(self, x):
        return self.cache.setdefault("cast", self.ops.Cast(dtype=self.types.INT32))(x) + 1

    def builds_once(self, x):
        if not self.is_built:
            self.step, self.is_built = self.types.Constant(np.ones((), np.int32), device="cpu"), True
        return x + self.step

    def uses_scratch(self, x):
        self.scratch[0] = self.raw[0] = 1
        return x + int(self.scratch.sum())

    def lists_its_nodes(self, x):
        self.nodes.append(x := x + 1)
        return x


@pytest.fixture(params=["feedline", pytest.param("dali", marks=pytest.mark.dali)])
def library(request):
    return dali() if request.param == "dali" else feedline


@pytest.mark.parametrize(
    "method",
    [
        *("counts_seeds", "pops_seeds", "numbers_names", "takes_notes", "makes_an_operator"),
        *("fills_a_cache", "builds_once", "uses_scratch", "lists_its_nodes"),
    ],
)
def test_helpers_keep_their_state(method, library):
    def graph(x):
        step = getattr(Helper(library), method)
        if x > 2:  # noqa: SIM108
            x = step(x)
        else:
            x = -step(x)
        if x > 0:
            x = step(x)
        return step(x)

    assert traced(graph, library, NUMBERS) == [(1,), (-1,), (7,)]


def test_calls_are_counted_as_they_are_traced(library):
    def graph(x):
        total, notes = 0, []

        def count():
            nonlocal total
            total += 1

        if x > 0:
            count()
            notes.append("up")
            if x > 2:
                count()
        else:
            count()
            notes.append("down")
        return x + total, len(",".join(notes))

    assert traced(graph, library, NUMBERS) == [(2, 7), (4, 7), (7, 7)]


def next_seed():
    global SEED
    SEED += 1
    return SEED


def test_a_counter_may_be_set_outside_the_branches(library):
    def graph(x):
        global SEED
        SEED = 0
        if x > 0:
            x = x + library.fn.random.coin_flip(probability=1.0, seed=next_seed())
        return x, next_seed()

    assert traced(graph, library, NUMBERS) == [(-1, 2), (2, 2), (5, 2)]
