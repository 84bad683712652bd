import multiprocessing
import threading

import numpy as np
import pytest

from feedline import fn
from feedline._pipeline.pipeline import internals
from feedline._runtime.pace import Pace
from feedline._tape.workers import Workers
from tests.support.batches import noise
from tests.support.epochs import numbers
from tests.support.operators import plain
from tests.support.pipelines import build, feed, pull


def small_crops():
    images = feed([noise((32, 32, 3), seed=seed) for seed in range(4)], "HWC")
    return fn.crop_mirror_normalize(images, crop=(28, 28), crop_pos_x=fn.random.uniform(range=[0, 1]))


@pytest.fixture
def alone(monkeypatch):
    return lambda: monkeypatch.setattr(Pace, "is_better_alone", True)


@pytest.fixture
def left(monkeypatch):
    """The sizes of the tapes that were left to a worker. All batches count as light."""
    sizes, leave = [], Workers.leave
    monkeypatch.setattr("feedline._tape.meter._LIGHT", 1 << 60)
    monkeypatch.setattr(Workers, "leave", lambda self, tape: sizes.append(tape.count) or leave(self, tape))
    return sizes


def slow_to_finish():
    """Its worker is still busy when planning is done."""
    return fn.resize(small_crops(), size=[500, 500]), fn.random.uniform()


@pytest.mark.parametrize("depth", [1, 2, 4])
@pytest.mark.parametrize("graph", [small_crops, slow_to_finish])
def test_working_alone_changes_no_batch(alone, left, graph, depth):
    usual = pull(build(graph, prefetch_queue_depth=1), 6)
    alone()
    for got, want in zip(pull(build(graph, prefetch_queue_depth=depth), 6), usual, strict=True):
        np.testing.assert_array_equal(got, want)
    assert bool(left) == (depth > 1)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_makes_again_what_a_worker_had_not_finished(alone, left):
    usual = pull(build(slow_to_finish), 6)[0][12:]
    alone()
    pipe = build(slow_to_finish)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: np.testing.assert_array_equal(pull(pipe, 3)[0], usual), daemon=True
    )
    for _ in range(3):
        pipe.run()
    child.start()
    child.join(120)
    assert left and child.exitcode == 0
    np.testing.assert_array_equal(pull(pipe, 3)[0], usual)


def test_a_pipeline_may_be_closed_while_a_worker_finishes_its_batch(alone, left):
    (usual, _), before = pull(build(slow_to_finish), 2), set(threading.enumerate())
    alone()
    pipe = build(slow_to_finish)
    held = [pipe.run()[0] for _ in range(2)]
    pipe.close()
    assert left and set(threading.enumerate()) <= before
    np.testing.assert_array_equal([sample for batch in held for sample in batch.as_array()], usual)


def test_closing_while_a_batch_is_awaited_says_so():
    closed = threading.Event()

    def close(sample):
        threading.Thread(target=pipe.close).start()
        closed.wait(60)
        return sample

    pipe = build(lambda: plain(small_crops(), close), num_threads=1)
    with pytest.raises(RuntimeError, match="closed"):
        pipe.run()
    closed.set()


@pytest.mark.parametrize(
    ("graph", "work", "away", "is_alone"),
    [
        (small_crops, 1, 1, True),
        (small_crops, 100, 1, False),
        (small_crops, 1, 100, False),
        (lambda: numbers(4), 1, 1, False),
        (lambda: fn.decoders.image(small_crops()), 1, 1, False),
    ],
)
def test_only_light_batches_that_cannot_stall_are_made_alone(graph, work, away, is_alone):
    pipe = build(graph)
    pace = Pace(internals(pipe).plan)
    for _ in range(8):
        pace.observe(planning=10, work=work, away=away)
    assert pace.is_better_alone == is_alone
