import threading
import time

import numpy as np
import pytest

from feedline._kernels.jit import Address, Kernel
from feedline._kernels.memory import i64, put_i64
from feedline._tape.engine import Engine
from feedline._tape.workers import Stopped


@Kernel
def square(value: int, target: Address) -> int:
    put_i64(target, value * value)
    return 7 if value % 10 == 3 else 0


@Kernel
def add_one(source: Address, target: Address) -> int:
    put_i64(target, i64(source) + 1)
    return 0


@pytest.fixture(params=[1, 3])
def engine(request):
    engine = Engine(request.param)
    yield engine
    for thread in engine.workers.stop():
        thread.join()


def squares_plus_one(engine, count, recover):
    tape, out = engine.tape(count), np.zeros(count, np.int64)
    scratch, tape.operator = tape.scratch(8), "square"
    tape.add(square, np.arange(count), scratch, recover=recover)
    tape.add(add_one, scratch, tape.table(out) + 8 * np.arange(count))
    return out, engine.workers.run(tape)


def test_steps_pass_values_through_scratch_and_a_failure_ends_only_its_sample(engine):
    def recover(sample, status, arguments):
        assert (status, arguments["value"]) == (7, sample) and arguments["target"] > 0
        if sample == 13:
            raise KeyError(sample)

    out, failures = squares_plus_one(engine, 100, recover)
    assert out.tolist() == [0 if i == 13 else i * i + 1 for i in range(100)]
    assert [(sample, type(each.error), each.operator) for sample, each in failures.items()] == [
        (13, KeyError, "square")
    ]


def test_many_threads_may_submit_at_once(engine):
    right = []

    def submit(count):
        for _ in range(50):
            out, _ = squares_plus_one(engine, count, lambda *_: None)
            right.append(np.array_equal(out, np.arange(count) ** 2 + 1))

    threads = [threading.Thread(target=submit, args=(count,)) for count in (1, 5, 64, 257)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert right == [True] * 200


def test_stopping_abandons_a_tape(engine):
    seen = []
    with pytest.raises(Stopped):
        engine.workers.map(lambda sample: (seen.append(sample), engine.workers.stop()), engine.tape(1000))
    assert 1 <= len(seen) <= 3


def test_an_interrupt_while_threads_start_adds_no_worker(engine, monkeypatch):
    start, started = threading.Thread.start, []

    def start_and_interrupt_once(thread):
        start(thread)
        started.append(thread)
        if len(started) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(threading.Thread, "start", start_and_interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        squares_plus_one(engine, 3, None)
    assert squares_plus_one(engine, 3, None)[0].tolist() == [1, 2, 5]
    deadline = time.monotonic() + 30
    while sum(thread.is_alive() for thread in started) > engine.workers.count:
        assert time.monotonic() < deadline
        time.sleep(0.01)
    assert set(engine.workers.stop()) == set(started)
