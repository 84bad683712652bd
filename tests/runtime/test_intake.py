"""Several sources stay in step, and an epoch's end gets through, whatever goes wrong."""

import pytest

from feedline import DataError, Loader, Pipeline, fn
from tests.support.epochs import numbers, plain
from tests.support.pipelines import build


def history(pipe, steps):
    events = []
    for _ in range(steps):
        try:
            events.append([output.as_array().tolist() for output in pipe.run()])
        except StopIteration:
            events.append("end")
            pipe.reset()
        except (KeyError, RuntimeError):
            events.append("error")
    return events


def test_an_unfed_input_costs_the_others_nothing():
    names = ("fed", "late")
    pipe = build(lambda: [fn.external_source(lambda i: [i]), *(fn.external_source(name=n) for n in names)])
    pipe.feed_input("fed", [0])
    assert history(pipe, 2) == ["error"] * 2
    pipe.feed_input("late", [0])
    assert history(pipe, 1) == [[[0], [0], [0]]]


def test_iter_setup_is_asked_again_after_it_fed_nothing():
    batches = iter([None, [1]])

    class Forgetful(Pipeline):
        def define_graph(self):
            return fn.external_source(name="x")

        def iter_setup(self):
            if batch := next(batches):
                self.feed_input("x", batch)

    assert history(Forgetful(1), 3) == ["error", [[1]], "end"]


def test_one_source_s_error_does_not_hide_the_end_of_another():
    pipe = build(
        lambda: (fn.external_source(lambda i: {0: [0]}[i]), fn.external_source([[5]], cycle="raise"))
    )
    assert history(pipe, 4) == [[[0], [5]], "end"] * 2


def test_a_generator_that_fails_still_ends_its_epoch():
    def generate():
        yield from range(2)
        raise KeyError

    pipe = build(lambda: fn.external_source(generate, batch=False, cycle="raise"), 2)
    assert history(pipe, 6) == [[[0, 1]], "error", "end"] * 2


def readable(number):
    if number in (1, 4, 5):
        raise DataError("unreadable", f"item {number}")
    return {"number": number}


@pytest.mark.parametrize("on_error", ["skip", "drop"])
@pytest.mark.parametrize("kind", ["callable", "parallel", "iterable"])
def test_a_bad_sample_of_a_source_is_left_out_of_every_input(kind, on_error):
    def graph():
        source = map(readable, range(99)) if kind == "iterable" else lambda info: readable(info.idx_in_epoch)
        sample = fn.external_source(source, batch=False, parallel=kind == "parallel")
        return (
            sample["number"],
            fn.external_source(lambda info: info.idx_in_epoch, batch=False),
            numbers(99)[0],
        )

    pipe = build(graph, 2, on_error=on_error, py_num_workers=2)
    assert history(pipe, 3) == [[[0]] * 3, [[2, 3]] * 3, [[6, 7]] * 3]
    assert list(map(str, pipe.bad_samples())) == [
        f"fn.external_source: item {n}: unreadable" for n in (1, 4, 5)
    ]


def test_a_bad_sample_of_a_source_is_an_error_by_default():
    pipe = build(
        lambda: fn.external_source(lambda info: readable(info.idx_in_epoch), batch=False)["number"], 2
    )
    assert history(pipe, 2) == ["error", [[2, 3]]]


def test_a_bad_sample_past_the_end_of_a_loader_s_epoch_does_not_count():
    def graph():
        return numbers(1), fn.external_source(lambda info: readable(info.idx_in_epoch), batch=False)["number"]

    loader = Loader(build(graph, 2, on_error="drop"))
    assert plain(loader) == [[[0], [0]]] and not loader.pipeline.bad_samples()
