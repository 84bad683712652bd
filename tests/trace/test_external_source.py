import functools
import inspect

import numpy as np
import pytest

from feedline import external_source, fn, ops, types
from tests.support.pipelines import build, dali
from tests.support.sources import by_sample, drain


@pytest.mark.dali
def test_the_signature_is_dalis():
    def described(function):
        parameters = inspect.signature(function).parameters.values()
        return [
            (each.name, each.kind, each.default) for each in parameters if each.kind is not each.VAR_KEYWORD
        ]

    assert described(fn.external_source) == described(dali().fn.external_source)


def test_the_module_has_both_forms():
    assert (external_source.external_source, external_source.ExternalSource) == (
        fn.external_source,
        ops.ExternalSource,
    )


def test_num_outputs_always_gives_a_list():
    assert [len(fn.external_source(lambda: (), count)) for count in (1, 3)] == [1, 3]


def test_layouts_and_types_go_to_their_outputs():
    def graph():
        data = ([[1]], [[2]], [[3]])
        return fn.external_source([data], 3, layout=["X", "Y"], dtype=[types.UINT8, None, np.float32], ndim=1)

    forms = [(output.layout(), output.dtype) for output in build(graph).run()]
    assert forms == [("X", types.UINT8), ("Y", types.INT64), ("", types.FLOAT)]


def test_the_class_takes_arguments_at_either_call_but_not_both():
    made = ops.ExternalSource(cycle=True)
    assert drain(build(lambda: made(source=[[1], [2]])), 3) == [[1], [2], [1]]
    with pytest.raises(RuntimeError, match="cycle was already given"):
        made(source=[], cycle=False)


def test_the_class_is_per_sample_when_parallel():
    assert drain(build(lambda: ops.ExternalSource(by_sample, parallel=True)(), 1), 1) == [[[0, 0, 0, 0]]]


class Sequence:
    def __getitem__(self, index):
        return [[4]][index]


class Yielding:
    def __call__(self):
        yield [4]


def counting(start):
    yield [start]


@pytest.mark.parametrize(
    "source",
    [Sequence(), Yielding(), functools.partial(counting, 4), functools.partial(lambda i, by: [i + by], by=4)],
)
def test_less_usual_sources(source):
    assert drain(build(lambda: fn.external_source(source)), 1) == [[4]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"source": 3}, "must be a callable"),
        ({"source": lambda a, b: 0}, "one positional argument or none"),
        ({"source": lambda *a: 0}, "one named parameter"),
        ({"source": lambda: 0, "cycle": True}, "callable cannot be started again"),
        ({"source": counting(0), "cycle": True}, "cannot cycle"),
        ({"source": iter([]), "cycle": "raise"}, "cannot cycle"),
        ({"source": [], "cycle": "loud"}, "cycle must be"),
        ({"source": [], "num_outputs": 0}, "integer of at least 1"),
        ({"num_outputs": 2}, "needs a source"),
        ({"parallel": True}, "there is none"),
        ({"source": [], "repeat_last": True}, "feed_input"),
        ({"source": [], "prefetch_queue_depth": 2}, "needs parallel=True"),
        ({"source": [], "parallel": True, "batch": False}, "takes a SampleInfo"),
        ({"source": lambda: 0, "parallel": True}, "takes the iteration"),
        ({"layout": "HW", "ndim": 3}, "2 axes, but ndim is 3"),
        ({"dtype": types.STRING}, "numeric"),
        ({"layuot": "HW"}, "did you mean 'layout'"),
    ],
)
def test_wrong_arguments_are_refused_at_the_call(arguments, message):
    with pytest.raises((TypeError, ValueError), match=f"(?s)fn.external_source: .*{message}.*{__file__}"):
        fn.external_source(**arguments)


def test_data_is_read_after_the_stream_that_writes_it(monkeypatch):
    data = np.zeros(4, np.int32)
    monkeypatch.setattr("feedline._sources.producers.wait_for", data.fill)
    assert (
        build(lambda: fn.external_source(lambda: data, cuda_stream=7)).run()[0].as_array().tolist() == [7] * 4
    )


def test_fed_data_is_too_and_the_stream_is_not_stored(monkeypatch):
    data = np.zeros(4, np.int32)
    monkeypatch.setattr("feedline._runtime.feeds.queued.wait_for", data.fill)
    pipe = build(lambda: fn.external_source(name="x", cuda_stream=7))
    assert pipe.run(x=data)[0].as_array().tolist() == [7] * 4 and b"cuda_stream" not in pipe.serialize()


def test_workers_cannot_wait_for_a_stream():
    with pytest.raises(ValueError, match="drop cuda_stream"):
        fn.external_source(lambda info: 0, parallel=True, batch=False, cuda_stream=7)
