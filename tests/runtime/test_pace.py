import threading

import numpy as np
import pytest

from feedline import fn
from feedline._pipeline.pipeline import internals
from feedline._runtime.pace import Pace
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


def test_working_alone_changes_no_batch(alone):
    (usual,) = pull(build(small_crops), 5)
    alone()
    np.testing.assert_array_equal(pull(build(small_crops), 5)[0], usual)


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
