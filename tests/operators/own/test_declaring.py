import os
from typing import Literal

import numba
import numpy as np
import pytest

import feedline
from feedline import DataError, fn
from feedline._tape.workers import Workers
from tests.support.batches import noise
from tests.support.pipelines import apply, arrays, build, feed, ints, pull

PLANES = [noise(shape, seed=seed) for seed, shape in enumerate([(4, 5), (1, 1), (0, 3), (6, 2)])]


@feedline.operator
def shift(
    plane, extra=None, *, by: "float", rows: tuple[int, ...] = (), sign: Literal["+", "-"] = "+", also=0
):
    """Adds to the chosen rows."""
    assert type(by) is float and type(rows) is tuple
    plane = plane.astype(np.float32)
    plane[list(rows)] += (by if sign == "+" else -by) + also + (0 if extra is None else extra)
    return plane


def test_arguments_are_converted_and_may_be_nodes():
    rows = [np.int32(each) for each in ([0, 2], [0], [], [5, 1, 3])]

    def graph(_, x):
        numbers = feed(np.arange(4))
        return shift(x, numbers, by=numbers, rows=feed(rows), sign="-", also=numbers * 0.5), shift(x, by=1)

    shifted, same = apply(graph, PLANES, "HW")
    assert shifted.layout() == "HW" and shift.__doc__ == "Adds to the chosen rows."
    for number, plane in enumerate(PLANES):
        want = plane.astype(np.float32)
        np.testing.assert_array_equal(same.at(number), want)
        want[rows[number]] += number / 2
        np.testing.assert_array_equal(shifted.at(number), want)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "the argument by is missing"),
        ({"by": "1"}, "by must be a number"),
        ({"by": 1, "row": 1}, "did you mean 'rows'"),
        ({"by": 1, "sign": "*"}, "sign must be one of"),
    ],
)
def test_bad_calls_are_refused_at_once(arguments, message):
    with pytest.raises((TypeError, ValueError), match=rf"shift\(\).*{message}"):
        shift(feed(PLANES), **arguments)


def test_bad_declarations_are_refused():
    for function, message in [(lambda x, *, seed: x, "rename"), (lambda x, **others: x, "keywords")]:
        with pytest.raises(TypeError, match=message):
            feedline.operator(function)
    with pytest.raises(TypeError, match="no option 'outputs'"):
        feedline.operator(outputs=2)


def draw(*, rng):
    return rng.random(), os.getpid()


def test_random_numbers_depend_on_the_seed_and_the_sample_alone():
    def run(batch_size, workers=0, **options):
        step = feedline.operator(num_outputs=2, num_workers=workers)(draw)
        first, pids, second, _ = pull(
            build(lambda: (*step(), *step()), batch_size, **options), 12 // batch_size
        )
        assert (os.getpid() in ints(pids)) == (not workers)
        return np.array(first + second).tolist()

    assert len(set(run(4))) == 24
    assert run(4) == run(3, num_threads=1) == run(6, workers=2) != run(4, seed=8)


def test_unused_nodes_are_dropped_and_code_is_not_serialised():
    def graph():
        feedline.operator(lambda: 1 / 0)()
        return shift(fn.zeros(shape=[1]), by=2, rows=0)

    pipe = build(graph)
    assert ints(pull(pipe)[0]) == [2] * 4
    with pytest.raises(TypeError, match=r"shift\(\): its code is Python's own"):
        pipe.serialize()


@feedline.operator(num_outputs=2)
@numba.njit
def top(plane, *, rows: int = 1, sides: tuple[int, ...] = (0, 9), limit: float | None = None):
    if limit is not None and plane.size > limit:
        raise DataError("too large")
    return plane[:rows, sides[0] : sides[1]], np.random.random()


def test_a_numba_function_runs_without_python(monkeypatch):
    def graph(_, x):
        return tuple(top(x, rows=feed(np.arange(1, 5)), sides=[1, 3], limit=99))

    calls = []
    monkeypatch.setattr(Workers, "_python_step", lambda *arguments: calls.append(arguments) or 0)
    (tops, draws), (_, again) = apply(graph, PLANES, "HW"), apply(graph, PLANES, num_threads=1)
    assert not calls and (tops.layout(), draws.layout()) == ("HW", "")
    assert draws.as_array().tolist() == again.as_array().tolist() and len(set(draws.as_array())) == 4
    for number, got in enumerate(arrays(tops)):
        np.testing.assert_array_equal(got, PLANES[number][: number + 1, 1:3], strict=True)


def test_a_numba_function_may_take_only_numbers():
    double = feedline.operator(numba.njit(lambda label: label * 2))
    assert apply(lambda _, x: double(x), np.arange(4)).as_array().tolist() == [0, 2, 4, 6]


def test_a_numba_functions_errors_obey_on_error():
    with pytest.raises(DataError, match=r"top\(\).*too large"):
        apply(lambda _, x: top(x, limit=12)[0], PLANES)
    assert apply(lambda _, x: top(x, limit=12)[0], PLANES, on_error="drop").shape() == [
        (1, 1),
        (0, 3),
        (1, 2),
    ]


def test_a_numba_function_may_take_the_generator():
    def plain(*, scale: float = 2.0, rng):
        return rng.random() * scale

    ours, numbas = (pull(build(feedline.operator(each)))[0] for each in (plain, numba.njit(plain)))
    assert ours == numbas
