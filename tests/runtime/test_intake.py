"""Several sources stay in step, and an epoch's end gets through, whatever goes wrong."""


from feedline import Pipeline, fn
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
