"""Ctrl-C at any moment loses no batch and repeats none."""

import itertools
import sys

import pytest

from feedline import Loader, fn
from feedline._runtime.pace import Pace
from tests.support.epochs import numbers, plain
from tests.support.pipelines import build

# Python reports, and then ignores, an interrupt in a generator that is being collected.
pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")


def interrupted_at(point, step):
    """Runs `step`, with an interrupt at that one of the places where Python looks for signals."""
    points = itertools.count()

    def interrupt(frame, event, _):
        is_ours = "feedline" in frame.f_globals.get("__name__", "")
        if is_ours and event in ("call", "c_return") and next(points) == point:
            raise KeyboardInterrupt

    sys.setprofile(interrupt)
    try:
        return [step()]
    except KeyboardInterrupt:
        return []
    finally:
        sys.setprofile(None)


def interrupted_everywhere(step, count):
    """The first `count` results, of which every other one comes after an interrupt, each at a later place."""
    results, hits = [step()], 0
    for point in range(count):
        if len(results) < count:
            got = interrupted_at(point, step)
            results += got or [step()]
            hits += not got
    assert 20 < hits < count - 10, "the interrupts must have reached the end of a step"
    return results


def as_lists(batches):
    return [[output.as_array().tolist() for output in batch] for batch in batches]


def drawn():
    return fn.flip(fn.random.uniform(shape=[2, 2, 1]))


@pytest.mark.parametrize("depth", [1, 2])
@pytest.mark.parametrize("is_alone", [False, True])
def test_run_gives_every_batch_once(monkeypatch, is_alone, depth):
    monkeypatch.setattr(Pace, "is_better_alone", is_alone)
    usual, pipe = (build(drawn, 2, prefetch_queue_depth=depth) for _ in range(2))
    assert as_lists(interrupted_everywhere(pipe.run, 400)) == as_lists(usual.run() for _ in range(400))


def test_a_loader_gives_every_step_once_and_knows_its_place():
    usual, loader = (Loader(build(lambda: numbers(1000), 2), shuffle=True) for _ in range(2))
    assert plain(interrupted_everywhere(iter(loader).__next__, 400)) == plain(itertools.islice(usual, 400))
    assert loader.state_dict() == usual.state_dict()


def test_a_checkpoint_after_an_interrupt_is_of_the_batches_that_came():
    pipe = build(drawn, 2, enable_checkpointing=True)
    pipe.run()
    for point in range(0, 150, 10):
        interrupted_at(point, pipe.run)
        resumed = build(drawn, 2, checkpoint=pipe.checkpoint())
        assert as_lists([resumed.run()]) == as_lists([pipe.run()])
