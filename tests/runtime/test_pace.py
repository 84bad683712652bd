import numpy as np
import pytest

from feedline import fn
from feedline._runtime.job import Job
from feedline._runtime.pace import Pace
from feedline._tape.meter import Meter
from tests.support.batches import noise
from tests.support.pipelines import build, feed, numbered, pull


def small_crops():
    images = feed([noise((32, 32, 3), seed=seed) for seed in range(4)], "HWC")
    return fn.crop_mirror_normalize(images, crop=(28, 28), crop_pos_x=fn.random.uniform(range=[0, 1]))


@pytest.fixture
def alone(monkeypatch):
    return lambda: monkeypatch.setattr(Pace, "is_better_alone", True)


def test_working_alone_changes_no_batch(alone):
    (usual,) = pull(build(small_crops), 5)
    alone()
    np.testing.assert_array_equal(pull(build(small_crops), 5)[0], usual)


@pytest.mark.parametrize("graph", [small_crops, lambda: fn.random.uniform(shape=[3]) * 2])
@pytest.mark.parametrize(("owner", "name"), [(Meter, "planned"), (Job, "run_here")])
def test_an_interrupt_while_working_alone_loses_no_batch(alone, monkeypatch, graph, owner, name):
    (usual,) = pull(build(graph), 4)
    alone()
    pipe, original = build(graph), getattr(owner, name)
    (first,) = pull(pipe)

    def interrupt(*_):
        monkeypatch.setattr(owner, name, original)
        raise KeyboardInterrupt

    monkeypatch.setattr(owner, name, interrupt)
    with pytest.raises(KeyboardInterrupt):
        pipe.run()
    np.testing.assert_array_equal([*first, *pull(pipe, 3)[0]], usual)


def test_closing_while_a_batch_is_awaited_says_so(monkeypatch):
    pipe = build(small_crops)
    monkeypatch.setattr(pipe._scheduler, "_wait", lambda _: pipe.close())
    with pytest.raises(RuntimeError, match="closed"):
        pipe.run()


@pytest.mark.parametrize(
    ("reads", "work", "is_alone"), [(False, 1, True), (False, 10**13, False), (True, 1, False)]
)
def test_only_light_batches_that_cannot_stall_are_made_alone(numbered_files, reads, work, is_alone):
    pace = build((lambda: numbered(numbered_files, 4)) if reads else small_crops)._scheduler.pace
    job = object.__new__(Job)
    job.work, job.planning = work, 10**12
    for _ in range(8):
        pace.delivered(job, 4, Meter())
    assert pace.is_better_alone == is_alone
