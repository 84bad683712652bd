import functools
import os
import threading
import time

import numpy as np
import pytest

import feedline
from feedline import fn
from tests.support.pipelines import arrays, build, dali
from tests.support.sources import Counter, by_batch, by_sample, drain, own_pid

SOURCES = {
    "samples": {"source": by_sample, "batch": False},
    "batches": {"source": by_batch, "batch_info": True},
    "iterable": {"source": [[np.array(1)], [np.array(2)] * 2], "cycle": "raise"},
    "cycle": {"source": [[np.array(1)], [np.array(2)] * 2], "cycle": "quiet"},
    "once": {"source": [[np.array(1)], [np.array(2)] * 2]},
}


def epochs(options, library=feedline, **pipeline_options):
    pipe, seen = build(lambda: library.fn.external_source(**options), 3, library, **pipeline_options), []
    for _ in range(3):
        seen.append(drain(pipe, 5))
        pipe.reset()
    return seen


@pytest.mark.parametrize(("workers", "depth"), [(1, None), (2, 1), (5, 3)])
@pytest.mark.parametrize("kind", SOURCES)
def test_workers_give_what_the_callers_thread_gives(kind, workers, depth):
    options = SOURCES[kind] | {"parallel": True, "prefetch_queue_depth": depth}
    assert epochs(options, py_num_workers=workers) == epochs(SOURCES[kind])


@pytest.mark.dali
@pytest.mark.parametrize("kind", SOURCES)
def test_workers_give_what_dalis_give(kind):
    options = SOURCES[kind] | {"parallel": True}
    assert epochs(options, py_num_workers=2) == epochs(options, dali(), py_num_workers=2)


@pytest.mark.parametrize("workers", [0, 2])
def test_the_work_is_shared_by_that_many_processes(workers):
    (pids,) = drain(
        build(lambda: fn.external_source(own_pid, batch=False, parallel=True), py_num_workers=workers), 1
    )
    assert len(set(pids) - {os.getpid()}) == workers


def test_large_nested_samples_from_a_reused_buffer_stay_valid():
    buffer = np.zeros(200_000, np.int32)

    def source(info):
        buffer[:] = index = info.idx_in_epoch
        return {"big": buffer[: 1000 * (index * 37 % 200)], "name": str(index)}

    pipe = build(lambda: fn.external_source(source, batch=False, parallel=True), py_num_workers=2)
    held = [pipe.run()[0] for _ in range(12)]
    pipe.close()
    for index, sample in enumerate(sample for batch in held for sample in arrays(batch["big"])):
        np.testing.assert_array_equal(sample, np.full(1000 * (index * 37 % 200), index))
    assert bytes(held[-1]["name"].at(3)) == b"47"


def test_forked_workers_do_not_share_random_numbers():
    source = fn.external_source(lambda _: np.random.random(), batch=False, parallel=True)
    (numbers,) = drain(build(lambda: source, py_num_workers=4), 1)
    assert len(set(numbers)) == 4


def test_a_slow_source_is_named_and_no_batch_is_lost(tmp_path):
    def source(iteration):
        while not (tmp_path / "go").exists():
            time.sleep(0.01)
        return [iteration]

    pipe = build(lambda: fn.external_source(source, parallel=True), timeout=1)
    with pytest.raises(TimeoutError, match="waits for its source in worker process"):
        pipe.run()
    (tmp_path / "go").touch()
    assert drain(pipe, 3) == [[0], [1], [2]]


def test_closing_ends_a_wait():
    pipe = build(lambda: fn.external_source(lambda _: time.sleep(60), parallel=True))
    threading.Timer(0.2, pipe.close).start()
    with pytest.raises(RuntimeError, match="closed"):
        pipe.run()


@pytest.mark.parametrize("parallel", [False, True])
@pytest.mark.parametrize("kind", ["samples", "iterator"])
def test_a_loader_that_leaves_an_epoch_early_starts_the_next_afresh(kind, parallel):
    options = SOURCES.get(kind) or {"source": Counter(3), "cycle": "raise"}
    loader = feedline.Loader(
        build(lambda: fn.external_source(**options, parallel=parallel), 2), framework="numpy"
    )
    next(iter(loader))
    assert [batch[0].flat[-1] for batch in loader] == ([1, 3, 5] if kind == "samples" else [1, 2, 3])


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float16, np.int64])
@pytest.mark.parametrize("side", [1, 20, 300])
def test_strided_batches_of_any_type_and_size_arrive_whole(dtype, side):
    data = np.random.default_rng(0).integers(0, 3, (side, side, 4)).astype(dtype).T
    for source in (lambda _: data, lambda _: list(data), lambda _: [data[0, 0]] * 4):
        (batch,) = build(
            functools.partial(lambda each: fn.external_source(each, parallel=True), source)
        ).run()
        np.testing.assert_array_equal(batch.as_array(), np.array(source(0)), strict=True)


def test_many_small_samples_arrive_whole():
    pipe = build(lambda: fn.external_source(by_index, batch=False, parallel=True), 3000)
    assert [pipe.run()[0].as_array()[-1, 0] for _ in range(3)] == [2999, 5999, 8999]


def by_index(info):
    return np.full(4, info.idx_in_epoch)


def test_dali_s_memory_statistics_tell_what_the_workers_share():
    def graph(parallel):
        return fn.external_source(lambda info: np.zeros(1 << 16, np.uint8), batch=False, parallel=parallel)

    serial, parallel = (build(lambda p=p: graph(p), 4, py_num_workers=2) for p in (False, True))
    serial.run(), parallel.run()
    assert serial.executor_statistics() == {}
    assert serial.external_source_shm_statistics() == {"capacities": [], "per_sample_capacities": []}
    shared = parallel.external_source_shm_statistics()
    assert (set(shared["capacities"]), set(shared["per_sample_capacities"])) == ({1 << 17}, {1 << 16})
