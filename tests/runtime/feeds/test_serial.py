import functools
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import feedline
from feedline import fn
from tests.support.pipelines import arrays, build, dali
from tests.support.sources import Counter, drain


def history(library, kind, is_batched, length, depth, actions):
    """Every call that a source gets and every result, in order."""
    log = []

    def item(index):
        log.append(("asked", index))
        return [np.int32(index)] * (1 + index % 2) if is_batched else np.array(index, np.int32)

    def generate():
        yield from map(item, range(length))

    def indexed(info):
        fields = ("epoch_idx", "iteration", "idx_in_batch", "idx_in_epoch")
        log.append([getattr(info, name, None) for name in fields])
        index = getattr(info, "idx_in_epoch", getattr(info, "iteration", info))
        if index >= length:
            raise StopIteration
        return item(index)

    class Collection:
        def __iter__(self):
            return generate()

    running = generate()
    source, options = {
        "generator": (running, {}),
        "callable": (lambda: next(running), {}),
        "indexed": (indexed, {}),
        "informed": (indexed, {"batch_info": True}),
    }.get(kind[0]) or ({"function": generate, "collection": Collection()}[kind[0]], {"cycle": kind[1]})
    graph = functools.partial(library.fn.external_source, source, batch=is_batched, **options)
    pipe = build(lambda: graph(), 2, library, prefetch_queue_depth=depth)
    has_ended = False
    for resets in actions:
        if resets and has_ended:
            pipe.reset()
        batches = drain(pipe, 1)
        log.append(batches)
        has_ended = not batches
    return log


KINDS = [(name,) for name in ("generator", "callable", "indexed", "informed")] + [
    (name, cycle) for name in ("function", "collection") for cycle in ("no", "quiet", "raise")
]


@pytest.mark.dali
@pytest.mark.parametrize("kind", KINDS, ids="-".join)
@given(st.booleans(), st.integers(2, 7), st.integers(1, 3), st.lists(st.booleans(), min_size=8, max_size=14))
def test_calls_infos_cycles_and_resets_are_dalis(kind, is_batched, length, depth, actions):
    settings = kind, is_batched, length, depth, actions
    assert history(feedline, *settings) == history(dali(), *settings)


def test_a_source_runs_on_the_callers_thread_and_not_in_build():
    threads = []
    pipe = build(lambda: fn.external_source(lambda: threads.append(threading.current_thread()) or [1]))
    assert not threads
    pipe.run()
    assert threads == [threading.current_thread()] * 2


@pytest.mark.parametrize("size", [3, 30_000])
@pytest.mark.parametrize("form", ["dense", "list", "sample"])
def test_a_source_may_reuse_its_buffer(form, size):
    buffer, count = np.zeros((2, size), np.int32), iter(range(99))

    def source():
        buffer[:] = next(count)
        return {"dense": buffer, "list": list(buffer), "sample": buffer[0]}[form]

    pipe = build(lambda: fn.external_source(source, batch=form != "sample"), 2)
    held = [pipe.run()[0] for _ in range(3)]
    got = [sample[-1] for batch in held for sample in arrays(batch)]
    assert got == (list(range(6)) if form == "sample" else [0, 0, 1, 1, 2, 2])


def test_no_copy_hands_the_memory_on():
    data = np.zeros((2, 3))
    assert np.shares_memory(build(lambda: fn.external_source([data], no_copy=True)).run()[0].as_array(), data)


@pytest.mark.parametrize("kind", [KeyError, TimeoutError])
def test_an_error_keeps_its_type_and_place_and_costs_one_batch(kind):
    def source(iteration):
        if iteration == 1:
            raise kind("mine")
        return [iteration]

    pipe = build(lambda: fn.external_source(source))
    assert drain(pipe, 1) == [[0]]
    with pytest.raises(kind, match="mine"):
        pipe.run()
    assert drain(pipe, 1) == [[2]]


def test_two_sources_stay_in_step_after_a_bad_sample():
    def graph():
        return [fn.external_source(each, batch=False) for each in ([None, 1, 2, 3], range(4))]

    pipe = build(graph, 2)
    with pytest.raises(TypeError, match="sample 0"):
        pipe.run()
    assert [output.as_array().tolist() for output in pipe.run()] == [[2, 3], [2, 3]]


def test_an_interrupt_loses_no_sample():
    values = iter([0, KeyboardInterrupt, 1])

    def source():
        if (value := next(values)) is KeyboardInterrupt:
            raise value
        return value

    pipe = build(lambda: fn.external_source(source, batch=False), 2)
    with pytest.raises(KeyboardInterrupt):
        pipe.run()
    assert drain(pipe) == [[0, 1]]


def test_an_empty_collection_ends_even_a_quiet_cycle():
    assert drain(build(lambda: fn.external_source(Counter(0), cycle="quiet"))) == []


def test_batches_may_be_short_or_empty():
    pipe = build(lambda: fn.external_source([[1, 2], [], [3]]) + 1)
    assert drain(pipe) == [[2, 3], [], [4]]


@pytest.mark.parametrize("parallel", [False, True])
def test_outputs_that_the_graph_does_not_use_may_be_anything(parallel):
    def graph():
        nodes = fn.external_source(lambda i: (None, [i], object(), [-i], [1, 2]), 5, parallel=parallel)
        return nodes[3] * 10 + nodes[1]

    assert drain(build(graph), 3) == [[0], [-9], [-18]]


def test_two_nodes_may_take_turns_on_one_iterator():
    counter = Counter(4)
    pipe = build(lambda: 10 * fn.external_source(counter) + fn.external_source(counter))
    assert drain(pipe) == [[12], [34]]
