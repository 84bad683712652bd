import time

import numpy as np
import pytest

import feedline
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


class SlowItems:
    def __len__(self):
        return 8

    def __getitem__(self, index):
        return slowly(np.zeros(1))


def slow_function(**options):
    return fn.python_function(fn.random.uniform(), function=slowly, **options)


@pytest.mark.parametrize(
    ("graph", "title"),
    [
        (lambda: slow_function(serial=True), "fn.python_function"),
        (lambda: slow_function(batch_processing=True), "fn.python_function"),
        (lambda: slow_function(num_workers=1), "fn.python_function"),
        (lambda: feedline.operator(slowly)(fn.random.uniform()), "slowly()"),
        (lambda: fn.readers.dataset(SlowItems()), "fn.readers.dataset"),
    ],
)
def test_a_users_slow_code_is_named_as_the_bottleneck_wherever_it_runs(graph, title):
    pull(pipe := build(graph, 1), 6)
    assert pipe.stats()["bottleneck"].startswith(title) and "own code" in pipe.stats()["bottleneck"]


def test_a_parallel_source_is_not_told_to_become_parallel():
    pipe = build(lambda: fn.external_source(lambda _: slowly(np.zeros(1)), batch=False, parallel=True), 2)
    pull(pipe, 8)
    assert "py_num_workers" in pipe.stats()["bottleneck"]


def test_debug_mode_says_why_it_has_nothing_to_show():
    pull(pipe := build(lambda: fn.random.uniform(), debug=True), 3)
    assert "debug=True" in pipe.stats()["bottleneck"] and pipe._repr_svg_() is None
    with pytest.raises(RuntimeError, match="debug=True"):
        pipe.explain()


def test_a_decoder_with_two_users_is_pointed_out(numbered_files):
    def graph():
        images = fn.decoders.image(numbered(numbered_files, 8)[0])
        return fn.flip(images), images[:2]

    assert any("decodes whole images" in reason for reason in build(graph).stats()["missed_fast_paths"])
