"""One CUDA device: its memory and streams, which are PyTorch's."""

import contextlib
import importlib.util
import threading
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from feedline._core.cuda import GPU_EXTRA
from feedline._core.errors import OperatorValueError
from feedline._core.memory import SLACK, View

_launching = threading.Lock()  # or two threads compile and load one kernel at once


@cache
def _why_no_triton() -> str:
    if importlib.util.find_spec("triton") is None:
        return f"Triton is not installed ({GPU_EXTRA})"
    try:
        import triton

        triton.runtime.driver.active.get_current_target()
    except Exception as error:  # it builds its glue code now, and has no error type for a missing compiler
        return f"Triton cannot start: {error}"
    return ""


class GPUMemoryError(MemoryError, RuntimeError):
    pass


class Pinned(View):
    """Page-locked bytes. `owner` is their tensor, by which PyTorch follows asynchronous copies from them."""


class Card:
    """Each thread that works on it gets a stream, so one batch's upload overlaps another's kernels.

    Making one does not start CUDA, so worker processes can still be forked afterwards.
    """

    block = 256  # pixels that one program of a kernel makes

    def __init__(self, index: int | None) -> None:
        import torch

        if index is None:
            index = torch.cuda.current_device() if torch.cuda.is_initialized() else 0
        if index >= (count := torch.cuda.device_count()):
            raise OperatorValueError(f"device_id is {index}, but the CUDA devices here are 0 to {count - 1}")
        self.index: int | None = index
        self.device, self._own = torch.device("cuda", index), threading.local()

    def why_no_kernels(self) -> str:
        return _why_no_triton()

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        """Makes this thread's stream the current one. The other methods need that."""
        import torch

        with torch.cuda.device(self.device):
            if not hasattr(self._own, "stream"):
                self._own.stream = torch.cuda.Stream(priority=-1)  # ahead of a long training step
            with torch.cuda.stream(self._own.stream):
                yield

    @property
    def stream(self) -> int:
        return self._own.stream.cuda_stream

    def mark(self) -> Any:
        """An event after the work so far. Waiting for it sleeps, since the cores are busy."""
        import torch

        event = torch.cuda.Event(blocking=True)
        event.record(self._own.stream)
        return event

    def allocate(self, size: int) -> Any:
        """A tensor of bytes on the device. It may be dropped while this thread's stream still uses it."""
        import torch

        try:
            return torch.empty(size, dtype=torch.uint8, device=self.device)
        except torch.OutOfMemoryError as error:
            raise GPUMemoryError(_out_of_memory(f"GPU {self.index}", size, error)) from None

    def pinned(self, size: int) -> np.ndarray:
        """Page-locked bytes with slack. They are not reused before an `upload` from them is done."""
        memory = self._lock_pages(size + 2 * SLACK)
        return np.asarray(Pinned(memory.data_ptr() + SLACK, (size,), "|u1", None, memory))

    def _lock_pages(self, size: int) -> Any:
        import torch

        try:
            return torch.empty(size, dtype=torch.uint8, device="cpu", pin_memory=True)
        except RuntimeError as error:
            if "out of memory" not in str(error):
                raise
            raise GPUMemoryError(_out_of_memory("pinned host memory", size, error)) from None

    def upload(self, source: np.ndarray, target: Any) -> None:
        """Queues a copy of what `pinned` gave."""
        target.copy_(pinned_tensor_under(source)[SLACK : SLACK + len(source)], non_blocking=True)

    def launch(self, kernel: Any, grid: tuple[int, int], *arguments: int, **constants: Any) -> None:
        from feedline._gpu.kernels import run

        # Without fused multiply-adds of its own choosing, Triton picks the same pixels as the CPU.
        with _launching:
            run[grid](*arguments, KERNEL=kernel, **constants, BLOCK=self.block, enable_fp_fusion=False)


def pinned_tensor_under(array: np.ndarray) -> Any:
    """The tensor of bytes that the array is a view of, if that is pinned."""
    owner: object = array
    while isinstance(owner, np.ndarray | View):
        if isinstance(owner, Pinned):
            return owner.owner
        owner = owner.owner if isinstance(owner, View) else owner.base
    return None


def _out_of_memory(where: str, size: int, error: Exception) -> str:
    return (
        f"out of memory: {where} has no room for {size / 2**20:,.0f} MiB of a batch. Lower batch_size or "
        f"prefetch_queue_depth, hold fewer batches, or leave the outputs on the CPU. PyTorch says: {error}"
    )
