import threading

import numpy as np
import pytest

from feedline import Pipeline, fn
from tests.support.pipelines import build
from tests.support.sources import drain


def fed(pipeline_options=None, **options):
    return build(lambda: fn.external_source(name="x", **options), **pipeline_options or {})


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_results_belong_to_what_was_fed_at_any_depth(depth):
    pipe = fed({"prefetch_queue_depth": depth})
    assert [pipe.run(x=[i])[0].at(0) for i in range(4)] == [0, 1, 2, 3]
    for i in range(5):
        pipe.feed_input("x", [i])
    assert drain(pipe, 5) == [[i] for i in range(5)]


def test_running_unfed_is_an_error_that_can_be_mended():
    pipe = fed()
    with pytest.raises(RuntimeError, match="'x': no data was fed"):
        pipe.run()
    assert pipe.run(x=[1])[0].at(0) == 1


def test_data_is_copied_when_it_is_fed():
    pipe, data = fed(), np.zeros((1, 2))
    pipe.feed_input("x", data)
    data += 1
    assert drain(pipe, 1) == [[[0, 0]]]


def test_a_layout_is_fixed_by_the_node_or_the_first_batch():
    pipe = fed()
    pipe.feed_input("x", np.zeros((1, 2)), layout="W")
    with pytest.raises(RuntimeError, match="layout of the batch has changed from W to H"):
        pipe.feed_input("x", np.zeros((1, 2)), layout="H")
    assert pipe.run()[0].layout() == "W"
    with pytest.raises(RuntimeError, match="'W' was declared"):
        fed(layout="W").feed_input("x", np.zeros((1, 2)), layout="H")


def test_a_node_with_a_source_cannot_be_fed():
    with pytest.raises(RuntimeError, match="source of its own"):
        fed(source=[[1]]).feed_input("x", [1])


@pytest.mark.parametrize("batch", [[[1], [2]], [[1], [2, 3]]], ids=["dense", "ragged"])
def test_repeat_last_is_not_changed_through_an_output(batch):
    pipe = fed(repeat_last=True)
    pipe.run(x=batch)[0].at(0)[:] = 9
    pipe.run()[0].at(0)[:] = 9
    assert drain(pipe, 2) == [batch, batch]
    assert pipe.run(x=[[5]])[0].at(0) == 5


def test_a_blocking_node_waits_for_another_thread():
    pipe = fed(blocking=True)
    threading.Timer(0.2, pipe.feed_input, ["x", [7]]).start()
    assert drain(pipe, 1) == [[7]]


def test_a_blocking_node_may_be_fed_after_it_is_scheduled():
    pipe = fed({"timeout": 30}, blocking=True)
    pipe.schedule_run()
    pipe.feed_input("x", [7])
    assert pipe.outputs()[0].at(0) == 7


def test_a_blocking_wait_is_explained_and_can_be_taken_up_again(caplog):
    pipe = fed({"timeout": 0.3, "stall_warning": 0.1}, blocking=True)
    with pytest.raises(TimeoutError, match="'x' waits for feed_input"):
        pipe.run()
    assert "'x' waits for feed_input" in caplog.text
    assert pipe.run(x=[1])[0].at(0) == 1


def test_closing_ends_a_blocking_wait():
    pipe = fed(blocking=True)
    threading.Timer(0.2, pipe.close).start()
    with pytest.raises(RuntimeError, match="closed"):
        pipe.run()


def test_iter_setup_runs_once_a_batch_beside_an_input_that_is_fed_by_hand():
    class Mixed(Pipeline):
        counts = iter(range(4))

        def define_graph(self):
            return fn.external_source(name="a"), fn.external_source(name="b")

        def iter_setup(self):
            self.feed_input("a", [next(self.counts)])

    pipe = Mixed(1)
    assert [[output.at(0) for output in pipe.run(b=[i])] for i in range(4)] == [[i, i] for i in range(4)]


@pytest.mark.parametrize("wrong", [{"a": [1], "b": [None]}, {"a": [1]}])
def test_a_run_that_is_refused_feeds_nothing(wrong):
    pipe = build(lambda: (fn.external_source(name="a"), fn.external_source(name="b")))
    with pytest.raises((TypeError, RuntimeError), match="'b'"):
        pipe.run(**wrong)
    assert [output.at(0) for output in pipe.run(a=[2], b=[2])] == [2, 2]


def test_a_node_without_a_source_after_serialising_takes_all_its_outputs_at_once():
    with pytest.warns(UserWarning, match="is not stored"):
        stored = build(lambda: fn.external_source(lambda: ([0], [0]), num_outputs=2, name="x")).serialize()
    assert [output.at(0) for output in Pipeline.deserialize(stored).run(x=([1], [2]))] == [1, 2]
