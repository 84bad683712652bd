import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from feedline import Loader, fn
from feedline._core.batch import Dense
from feedline._core.tickets import Tickets
from feedline._runtime import draws
from tests.support.epochs import numbers, plain
from tests.support.pipelines import build


def generators():
    return (
        fn.random.uniform(range=[0, 5]),
        fn.random.normal(shape=[2, 3]),
        fn.random.coin_flip(probability=0.3),
        fn.random.beta(alpha=2.0, beta=0.5),
        fn.random.uniform(shape=[1100]),
        fn.batch_permutation(),
    )


def batches(count=80, **options):
    pipe = build(generators, 3, **options)
    return [[output.as_array().tolist() for output in pipe.run()] for _ in range(count)]


def steps(rank):
    pipe = build(lambda: (numbers(101), *generators()), 3)
    loader = Loader(pipe, shuffle=True, rank=rank, world_size=3)
    return [plain(loader) for _ in range(3)]


@pytest.mark.parametrize("run", [batches, lambda: batches(prefetch_queue_depth=4), lambda: steps(2)])
def test_drawing_ahead_changes_no_number(run, monkeypatch):
    ahead = run()
    monkeypatch.setattr(draws, "_MOST_BATCHES", 1)
    assert run() == ahead


def calls_for(requests, width=1):
    """The sizes of the calls that serve these (seed, first ordinal, count), whose results are checked."""
    store, calls = draws.Draws(), []
    for seed, first, count in requests:

        def run(tickets, seed=seed):
            calls.append(len(tickets))
            return [Dense(np.repeat(tickets.ordinals[:, None] * 10 + seed, width, axis=1))]

        (batch,) = store.take(seed, Tickets(np.arange(first, first + count)), run)
        assert batch.array.tolist() == [[10 * each + seed] * width for each in range(first, first + count)]
    return calls


@pytest.mark.parametrize("ranks", [1, 8])
def test_a_steady_stream_takes_few_calls(ranks):
    assert len(calls_for([(0, 4 * ranks * step, 4) for step in range(200)])) < 10


def test_large_samples_are_not_drawn_ahead():
    assert calls_for([(0, 4 * step, 4) for step in range(10)], width=2000) == [4] * 10


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(-4, 4), st.integers(1, 4), st.integers(1, 6))))
def test_any_jump_in_the_stream_gets_its_own_numbers(stretches):
    first, requests = 1000, []
    for seed, step, count, repeats in stretches:
        requests += [(seed, first := first + step, count) for _ in range(repeats)]
    assert len(calls_for(requests)) <= len(requests)
