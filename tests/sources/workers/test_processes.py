import collections
import errno
import gc
import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import textwrap
import threading

import numpy as np
import psutil
import pytest

from feedline import DataError, fn
from feedline._core.memory import Pool
from tests.support.pipelines import build
from tests.support.programs import ROOT, run_code
from tests.support.sources import Counter, drain, own_pid, soon


def parallel(source, **options):
    options = {"py_num_workers": 2, **options}
    return build(lambda: fn.external_source(source, batch=False, parallel=True), **options)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Picky(Exception):
    def __init__(self, code, reason):
        super().__init__(f"{code}: {reason}")
        self.code = code


class Unpicklable(LookupError):
    def __init__(self):
        super().__init__("holds a lock")
        self.lock = threading.Lock()


@pytest.mark.parametrize(
    "error",
    [KeyError("k"), FileNotFoundError(2, "gone", "a.jpg"), DataError("bad"), Picky(7, "no"), Unpicklable()],
    ids=lambda error: type(error).__name__,
)
def test_an_exception_keeps_its_type_and_brings_its_traceback(error):
    def failing_source(info):
        if info.idx_in_epoch == 3:
            raise error
        return info.idx_in_epoch

    pipe = parallel(failing_source)
    with pytest.raises(type(error)) as caught:
        pipe.run()
    assert str(caught.value) == str(error) and "in failing_source" in caught.value.__notes__[-1]
    assert drain(pipe, 1) == [[4, 5, 6, 7]]


@pytest.mark.parametrize(
    ("end", "message"),
    [(lambda: os.kill(os.getpid(), signal.SIGKILL), "signal 9"), (lambda: sys.exit(3), "code 3")],
)
def test_a_dead_worker_is_an_error_every_time(end, message):
    pipe = parallel(lambda info: end() if info.idx_in_epoch == 3 else 0)
    for _ in range(3):
        with pytest.raises(RuntimeError, match=f"fn.external_source: worker process .* {message}"):
            pipe.run()


def test_workers_ignore_ctrl_c():
    pipe = parallel(own_pid)
    (pids,) = drain(pipe, 1)
    for pid in pids:
        os.kill(pid, signal.SIGINT)
    assert drain(pipe, 8) == [pids] * 8


@pytest.mark.parametrize("how", ["close", "collect"])
def test_workers_and_their_memory_go_with_the_pipeline(how):
    def one_life():
        pipe = parallel(lambda _: np.full(50_000, os.getpid()))
        pids = set(pipe.run()[0].as_array()[:, 0].tolist())
        if how == "close":
            pipe.close()
        else:
            del pipe
            gc.collect()
        assert soon(lambda: not any(map(psutil.pid_exists, pids)))

    one_life()
    gc.collect()
    before = psutil.Process().num_fds()
    for _ in range(3):
        one_life()
    gc.collect()
    assert psutil.Process().num_fds() <= before


@pytest.mark.parametrize("broken", ["pwrite", "memfd_create"])
def test_results_come_without_shared_memory_too(monkeypatch, broken):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, broken, full, raising=False)
    pipe = parallel(lambda info: np.full(300_000, info.idx_in_epoch))
    assert [pipe.run()[0].as_array()[:, -1].tolist() for _ in range(2)] == [[0, 1, 2, 3], [4, 5, 6, 7]]


def test_an_interrupt_in_the_middle_of_a_message_loses_nothing(monkeypatch):
    pipe = parallel(lambda info: info.idx_in_epoch)
    with monkeypatch.context() as patch:
        patch.setattr(Pool, "allocate", lambda *_: signal.raise_signal(signal.SIGINT))
        with pytest.raises(KeyboardInterrupt):
            pipe.run()
    assert drain(pipe, 2) == [[0, 1, 2, 3], [4, 5, 6, 7]]


def in_child(function, daemon):
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    child = context.Process(target=lambda: theirs.send(function()), daemon=daemon)
    child.start()
    assert ours.poll(100)
    result = ours.recv()
    child.join()
    return child.pid, result


def test_a_daemon_process_uses_threads():
    pid, batches = in_child(lambda: drain(parallel(own_pid), 2), daemon=True)
    assert batches == [[pid] * 4] * 2


@pytest.mark.parametrize("daemon", [False, True])
def test_parent_and_forked_child_both_go_on(daemon):
    pipe = parallel(lambda info: info.idx_in_epoch)
    pipe.run()
    assert (
        in_child(lambda: drain(pipe, 4), daemon)[1]
        == drain(pipe, 4)
        == np.arange(4, 20).reshape(4, 4).tolist()
    )


def test_a_forked_child_cannot_go_on_with_a_workers_iterable():
    def attempt():
        with pytest.raises(RuntimeError) as caught:
            drain(pipe)
        return str(caught.value)

    pipe = build(lambda: fn.external_source(Counter(5), parallel=True))
    assert "lost to a fork" in in_child(attempt, daemon=False)[1]
    assert drain(pipe) == [[1], [2], [3], [4], [5]]


PIPELINE = """
import ctypes, os, sys, time
from feedline import fn, pipeline_def

def source(info):
    if info.iteration > 2 and "stuck" in sys.argv:
        ctypes.PyDLL(None).sleep(600)  # holds the GIL
    return os.getpid()

pipe = pipeline_def(
    lambda: fn.external_source(source, batch=False, parallel=True), batch_size=2, py_num_workers=2,
    py_start_method=sys.argv[1],
)()
pids = pipe.run()[0].as_array().tolist()
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a worker notices only once it has the GIL")
@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_no_worker_outlives_a_killed_parent(method):
    code = PIPELINE + "print(*pids, flush=True); time.sleep(600)"
    command = [sys.executable, "-c", code, method, "stuck"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=ROOT) as parent:
        try:
            assert len(parent.stdout.readline().split()) == 2
            family = [child.pid for child in psutil.Process(parent.pid).children(recursive=True)]
        finally:
            parent.kill()
    assert soon(lambda: all(map(is_gone, family)))


@pytest.mark.slow
def test_a_forked_child_that_exits_leaves_the_workers_alone():
    ending = """
        if not os.fork():
            sys.exit()
        os.wait()
        for _ in range(9):
            assert pipe.run()[0].as_array().tolist() == pids
    """
    assert not run_code(PIPELINE + textwrap.dedent(ending), "fork", PYTHONWARNINGS="ignore").stderr


def test_a_default_timeout_for_sockets_does_no_harm():
    socket.setdefaulttimeout(0.001)
    try:
        pipe = parallel(lambda info: np.full(300_000, info.iteration))
        assert [pipe.run()[0].at(3)[0] for _ in range(5)] == list(range(5))
    finally:
        socket.setdefaulttimeout(None)


def test_a_local_named_tuple_comes_back_from_a_worker():
    pair = collections.namedtuple("Local", "left right")
    assert parallel(lambda info: pair(1, np.ones(999))).run()[0].right.as_array().sum() == 4 * 999
