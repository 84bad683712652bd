"""The loop in which worker threads live, and the queue of tapes that feeds it. Neither needs the GIL.

All records are arrays of int64; the constants are byte offsets into them. The locks are CPython's own,
which work on every platform and which any thread may release.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from feedline._kernels.jit import MOST_ARGUMENTS, Address, Kernel, inline
from feedline._kernels.memory import I64, atomic_add, call, i64, pointer, put_i64

# A queue. The wake-up locks of the sleeping workers follow it.
MUTEX, HEAD, STOPPED, PYTHON, CLOCK, RUN_CHUNK, SLEEPER_COUNT, SLEEPERS = range(0, 64, 8)
# A tape. Its steps follow it. SPANS is 0, or the address of a (worker, start, stop) for each chunk.
NEXT, CURSOR, UNFINISHED, COUNT, CHUNK, URGENT, DONE, FAILED, SPANS = range(0, 72, 8)
SCRATCH, SCRATCH_SIZE, OWES_WAIT, STEP_COUNT, STEPS = range(72, 112, 8)
# A step. A kernel of 0 stands for Python code, which gets the whole chunk.
KERNEL, ROWS, ROW_SIZE, ADDRESS_MASK, ELAPSED, STEP_SIZE = range(0, 48, 8)
# What a worker is doing.
ON_TAPE, ON_STEP, ON_SAMPLE, NOW = range(0, 32, 8)

SCRATCH_ORIGIN = -(1 << 62)  # scratch addresses count from here until a worker puts in its own base

_acquire = types.ExternalFunction("PyThread_acquire_lock", types.int32(types.int64, types.int32))
_release = types.ExternalFunction("PyThread_release_lock", types.void(types.int64))


@intrinsic
def _call_with_row(_: Any, kernel: Any, row: Any) -> Any:
    """In C the caller cleans up, so a kernel may be passed more arguments than it takes."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        cells = [builder.add(args[1], I64(8 * index)) for index in range(MOST_ARGUMENTS)]
        values = [builder.load(pointer(builder, cell, I64)) for cell in cells]
        return builder.call(
            builder.inttoptr(args[0], ir.FunctionType(I64, [I64] * len(values)).as_pointer()), values
        )

    return types.int64(types.int64, types.int64), emit


@inline
def _relocate(row: int, size: int, mask: int, scratch: int) -> None:
    """Makes real addresses of a row's scratch ones."""
    for column in range(size):
        cell = row + 8 * column
        if mask >> column & 1 and i64(cell) < 0:
            put_i64(cell, i64(cell) + scratch)


@Kernel
def run_row(kernel: int, row: int, size: int, mask: int, origin: Address) -> int:
    """A step that only some samples take: `row` holds their arguments for `kernel`, and is 0 for the others."""
    if row == 0:
        return 0
    _relocate(row, size, mask, origin - SCRATCH_ORIGIN)
    return _call_with_row(kernel, row)


@inline
def _lap(queue: int, activity: int) -> int:
    """Nanoseconds since the last call. CPython's clock returns the time up to 3.12, and stores it from 3.13."""
    before = i64(activity + NOW)
    put_i64(activity + NOW, 0)
    returned = call(i64(queue + CLOCK), (activity + NOW,))
    if i64(activity + NOW) == 0:
        put_i64(activity + NOW, returned)
    return i64(activity + NOW) - before


@Kernel
def run_chunk(queue: int, tape: int, worker: int, activity: int, start: int, stop: int) -> int:
    python, steps = i64(queue + PYTHON), tape + STEPS
    put_i64(activity + ON_TAPE, tape)
    _lap(queue, activity)
    began = i64(activity + NOW)
    scratch = i64(tape + SCRATCH) + worker * i64(tape + SCRATCH_SIZE) - SCRATCH_ORIGIN
    for number in range(i64(tape + STEP_COUNT)):
        step = steps + number * STEP_SIZE
        put_i64(activity + ON_STEP, number)
        put_i64(activity + ON_SAMPLE, start)
        if i64(step + KERNEL) == 0:
            call(python, (activity, start, stop, 0))
            atomic_add(step + ELAPSED, _lap(queue, activity))
            stop = start
        rows, row_size, mask = i64(step + ROWS), i64(step + ROW_SIZE), i64(step + ADDRESS_MASK)
        for sample in range(start, stop):
            _relocate(rows + sample * row_size, row_size >> 3, mask, scratch)
    for sample in range(start, stop):
        for number in range(i64(tape + STEP_COUNT)):
            step = steps + number * STEP_SIZE
            if i64(i64(tape + FAILED) + 8 * sample) or i64(queue + STOPPED):
                break
            put_i64(activity + ON_STEP, number)
            put_i64(activity + ON_SAMPLE, sample)
            status = _call_with_row(i64(step + KERNEL), i64(step + ROWS) + sample * i64(step + ROW_SIZE))
            if status:
                call(python, (activity, sample, sample + 1, status))
            if i64(tape + STEP_COUNT) > 1 or sample == stop - 1:
                atomic_add(step + ELAPSED, _lap(queue, activity))
    if i64(tape + SPANS):
        span = i64(tape + SPANS) + 24 * (start // i64(tape + CHUNK))
        put_i64(span, worker)
        put_i64(span + 8, began)
        put_i64(span + 16, i64(activity + NOW))
    put_i64(activity + ON_TAPE, 0)
    return 0


@Kernel
def serve(queue: int, worker: int, activity: int, wake_up: int) -> int:
    """Runs chunks until the queue is stopped and empty. `wake_up` is a lock that this worker holds."""
    mutex = i64(queue + MUTEX)
    _acquire(mutex, types.int32(1))
    while True:
        tape = i64(queue + HEAD)
        if tape == 0:
            if i64(queue + STOPPED):
                _release(mutex)
                return 0
            put_i64(queue + SLEEPERS + 8 * i64(queue + SLEEPER_COUNT), wake_up)
            put_i64(queue + SLEEPER_COUNT, i64(queue + SLEEPER_COUNT) + 1)
            _release(mutex)
            _acquire(wake_up, types.int32(1))
            _acquire(mutex, types.int32(1))
            continue
        start = i64(tape + CURSOR)
        stop = min(start + i64(tape + CHUNK), i64(tape + COUNT))
        put_i64(tape + CURSOR, stop)
        if stop == i64(tape + COUNT):
            put_i64(queue + HEAD, i64(tape + NEXT))
        _release(mutex)
        call(i64(queue + RUN_CHUNK), (queue, tape, worker, activity, start, stop))
        _acquire(mutex, types.int32(1))
        put_i64(tape + UNFINISHED, i64(tape + UNFINISHED) - (stop - start))
        if i64(tape + UNFINISHED) == 0:
            _release(i64(tape + DONE))


@inline
def _wait(tape: int) -> None:
    if i64(tape + OWES_WAIT):
        _acquire(i64(tape + DONE), types.int32(1))
        put_i64(tape + OWES_WAIT, 0)


@Kernel
def wait(tape: int) -> int:
    """Until a tape is done, if it was queued. It may be repeated."""
    _wait(tape)
    return 0


@Kernel
def submit(queue: int, tape: int, waits: int) -> int:
    """Queues a tape; one of 0 stops the queue. Returns whether it is stopped."""
    mutex = i64(queue + MUTEX)
    _acquire(mutex, types.int32(1))
    wanted, queued = i64(queue + SLEEPER_COUNT), tape != 0 and i64(queue + STOPPED) == 0
    if queued:
        link = queue + HEAD
        while i64(link) and i64(i64(link) + URGENT) >= i64(tape + URGENT):
            link = i64(link) + NEXT
        put_i64(tape + NEXT, i64(link))
        put_i64(link, tape)
        put_i64(tape + OWES_WAIT, 1)
        wanted = min(wanted, (i64(tape + COUNT) - 1) // i64(tape + CHUNK) + 1)
    else:
        put_i64(queue + STOPPED, 1)
    for _ in range(wanted):
        put_i64(queue + SLEEPER_COUNT, i64(queue + SLEEPER_COUNT) - 1)
        _release(i64(queue + SLEEPERS + 8 * i64(queue + SLEEPER_COUNT)))
    _release(mutex)
    if queued and waits:
        _wait(tape)
    return i64(queue + STOPPED)
