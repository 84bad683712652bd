"""How a pipeline is to be run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from feedline._core.settings import Settings
from feedline._gpu.card import Card
from feedline._runtime.waiting import Patience


@dataclass(frozen=True)
class Options:
    batch_size: int
    threads: int
    depth: int  # batches in flight
    seed: int
    saved_seeds: Sequence[int]  # a checkpoint's, one per random node; they override all others
    settings: Settings
    on_error: str
    max_errors: int | float
    stall_warning: float | None
    timeout: float | None
    checkpointing: bool
    py_num_workers: int
    py_start_method: str
    py_callback_pickler: Any
    card: Card | None = None  # if any output goes to a GPU or into pinned memory

    def patience(self) -> Patience:
        """For a wait that starts now."""
        return Patience(self.stall_warning, self.timeout)
