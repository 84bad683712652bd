"""The life of a pipeline's threads: closing, collection, forks, signals and exits."""

import gc
import os
import threading
import weakref

import psutil
import pytest

from feedline import DataError, Pipeline, fn
from tests.support.pipelines import build, numbered, pull
from tests.support.programs import run_code

START = """
import os, signal, sys, threading, time
from feedline import fn
from tests.support.pipelines import build, ints, pull

def graph():
    data, labels = fn.readers.file(files=sys.argv[1:])
    return labels, fn.resize(fn.decoders.image(data), size=(600, 600))

pipe = build(graph)
pipe.run()
"""


@pytest.fixture
def new_threads():
    before = set(threading.enumerate())
    return lambda: set(threading.enumerate()) - before


def test_threads_start_with_the_first_batch_and_end_on_close(numbered_files, new_threads):
    pipe = build(lambda: fn.decoders.image(numbered(numbered_files, 8)[0]))
    assert not new_threads()
    (images,) = pipe.run()
    assert new_threads()
    pipe.close()
    pipe.close()
    assert not new_threads() and images.as_array()[:, 0, 0, 0].tolist() == [0, 1, 2, 3]
    with pytest.raises(RuntimeError, match="closed"):
        pipe.run()


def test_a_pipeline_that_its_own_source_refers_to_is_collected(new_threads):
    class Cyclic(Pipeline):
        def define_graph(self):
            return fn.external_source(self.give) + 1

        def give(self):
            return [1, 2]

    pipe = Cyclic(2, 2, prefetch_queue_depth=1)
    pipe.run()
    threads, reference = new_threads(), weakref.ref(pipe)
    del pipe
    for thread in threads:
        for _ in range(100):
            gc.collect()
            thread.join(0.1)
            if not thread.is_alive():
                break
    assert reference() is None and not any(thread.is_alive() for thread in threads)


@pytest.mark.skipif(os.name != "posix", reason="counts descriptors")
def test_rebuilding_after_errors_leaves_nothing_behind(numbered_files, new_threads):
    def fail_once():
        with pytest.raises(DataError):
            pull(
                build(lambda: fn.decoders.image(fn.readers.file(files=[numbered_files[0], __file__])[0]), 1),
                2,
            )

    fail_once()
    gc.collect()
    descriptors = psutil.Process().num_fds()
    for _ in range(30):
        fail_once()
    gc.collect()
    for thread in new_threads():
        thread.join(5)
    assert not new_threads() and psutil.Process().num_fds() <= descriptors


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="forks")
def test_parent_and_forked_child_both_go_on(numbered_files):
    code = """
for _ in range(5):
    child = os.fork()
    labels = ints(pull(pipe, 2)[0])
    if not child:
        print(labels, flush=True)
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0
    print(labels, flush=True)
"""
    lines = run_code(START + code, *numbered_files).stdout.splitlines()
    assert (
        lines[::2] == lines[1::2] == [str([(4 + 8 * turn + i) % 23 for i in range(8)]) for turn in range(5)]
    )


@pytest.mark.slow
def test_ctrl_c_interrupts_a_wait_and_a_stuck_worker_does_not_keep_the_process(numbered_files):
    code = """
from tests.support.operators import plain

def stick(label):
    signal.raise_signal(signal.SIGINT) if label[0] == 0 else None
    time.sleep(1000)

stuck = build(lambda: plain(graph()[0], stick), prefetch_queue_depth=1)  # or the next batch may stick first
try:
    stuck.run()
except KeyboardInterrupt:
    print("interrupted")
"""
    done = run_code(START + code, *numbered_files)
    assert (done.stdout, done.stderr) == ("interrupted\n", "")


@pytest.mark.slow
def test_exit_in_mid_epoch_is_quiet(numbered_files):
    assert run_code(START, *numbered_files).stderr == ""
