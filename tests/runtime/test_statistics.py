import time

import numpy as np

from feedline import fn
from tests.support.operators import plain
from tests.support.pipelines import build, numbered, pull


def slowly(value):
    time.sleep(0.02)
    return value


def test_time_goes_to_the_operator_that_took_it(numbered_files):
    pipe = build(lambda: plain(numbered(numbered_files, 8)[1], slowly), 2)
    assert "Too few" in pipe.stats()["bottleneck"]
    pull(pipe, 8)
    stats = pipe.stats()
    assert (stats["batches"], stats["samples"]) == (7, 14) and stats["reading_seconds"] > 0
    assert stats["operators"]["plain"]["work"] >= 10 * 0.02 and stats["waited_seconds"] <= stats["seconds"]
    assert stats["missed_fast_paths"] == ["plain: Python runs for each sample, and fusion ends there"]


def test_a_slow_source_is_named_as_the_bottleneck():
    pipe = build(lambda: fn.external_source(lambda: slowly(np.zeros((4, 1)))))
    pull(pipe, 6)
    assert pipe.stats()["source_seconds"] >= 5 * 0.02 and "parallel=True" in pipe.stats()["bottleneck"]


def test_a_decoder_with_two_users_is_pointed_out(numbered_files):
    def graph():
        images = fn.decoders.image(numbered(numbered_files, 8)[0])
        return fn.flip(images), images[:2]

    assert any("decodes whole images" in reason for reason in build(graph).stats()["missed_fast_paths"])
