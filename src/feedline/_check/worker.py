"""A worker process. It reads pickled lists of items from its parent, and writes lines of JSON with verdicts."""

import contextlib
import ctypes
import gc
import json
import os
import pickle
import queue
import signal
import sys
import threading
from typing import Any

from feedline._check.verdicts import Judge
from feedline._core.settings import Settings
from feedline._formats.storage import RemoteError

_PR_SET_PDEATHSIG = 1


def _listen(jobs: queue.SimpleQueue[Any]) -> None:
    stream = os.fdopen(os.dup(0), "rb")  # holding sys.stdin's lock would upset the interpreter's exit
    with contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            jobs.put(pickle.load(stream))
    os._exit(0)  # the parent is done or dead, and the main thread may be stuck in a codec


def main() -> None:
    if sys.platform == "linux":  # a codec that is stuck with the GIL would keep `_listen` from running
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever a library prints must not pass for an answer
    jobs: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(jobs,), daemon=True).start()
    options = jobs.get()
    gc.disable()  # loading Numba makes many objects, and little garbage
    judge = Judge(Settings(**options["limits"]), options["scans"])
    gc.freeze()
    gc.enable()
    print("[]", file=answers, flush=True)
    try:
        while True:
            for verdicts in judge.verdicts(jobs.get()):
                print(json.dumps(verdicts), file=answers, flush=True)
    except (RemoteError, OSError, ImportError) as error:  # these say nothing about a file
        print(json.dumps(str(error)), file=answers, flush=True)
