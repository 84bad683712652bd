"""Puts a batch's outputs where they are to land: on the GPU, or in pinned memory."""

import time
import warnings
from collections.abc import Callable, Sequence

from feedline._core.batch import Batch, Sources, Stored
from feedline._core.nested import Nested, leaves, map_leaves
from feedline._gpu.card import Card
from feedline._gpu.resident import Resident
from feedline._gpu.transfer import Transfer
from feedline._tape.deferred import Deferred
from feedline._tape.engine import Engine
from feedline._tape.workers import Failure

_FIRST_PAUSE, _LONGEST_PAUSE = 20e-6, 1e-3  # seconds


def land(
    outputs: Sequence[tuple[Batch | Nested, str]], card: Card, engine: Engine, sources: Sources | None
) -> tuple[list[Stored | Nested], dict[int, Failure]]:
    """Takes values with their devices, and returns once the GPU's work is queued. Failed samples are arbitrary."""
    transfer = Transfer(card, engine, sources)

    def one(batch: Batch, device: str) -> Stored:
        if device != "gpu":
            return transfer.pin(batch)
        if not isinstance(batch, Deferred):
            return transfer.upload(batch)
        if reason := card.why_no_kernels():
            warnings.warn(
                f"operators run on the CPU, and only their results go to the GPU: {reason}", stacklevel=1
            )
            return transfer.upload(batch)
        from feedline._gpu.lowering import lower  # brings in Triton

        return lower(batch, transfer)

    def whole(value: Batch | Nested, device: str) -> Stored | Nested:
        if isinstance(value, Nested):
            return Nested(map_leaves(lambda part: one(part, device), value.tree), value.count)
        return one(value, device)

    with card.working():
        results = [whole(value, device) for value, device in outputs]
        return results, transfer.run()


def wait_until_landed(outputs: Sequence[Stored | Nested], check: Callable[[], None]) -> None:
    """Polls, since CUDA's own wait has no timeout and is deaf to Ctrl-C. `check` is called meanwhile, and may raise."""
    pause = _FIRST_PAUSE
    for batch in leaves([each.tree if isinstance(each, Nested) else each for each in outputs]):
        while isinstance(batch, Resident) and not batch.ready.query():
            check()
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)
