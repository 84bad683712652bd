"""What a reader is: a table that can be read at any position, and the order in which to do so."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from feedline._core.batch import Stored
from feedline._core.nested import Nested
from feedline._core.settings import Settings
from feedline._core.shared import Shared
from feedline._schema.context import Context


@dataclass(frozen=True)
class Blocks:
    """A shuffle that moves runs of `length` samples, and mixes `window` runs at a time."""

    length: int
    window: int


class Table(ABC):
    identity = ""  # the same in every process that reads the same data set
    shuffles_before_sharding = False  # so that a list sorted by class does not give a shard few classes
    file_bounds: np.ndarray | None = None  # where each file's records start, and where the last one's end
    blocks: Blocks | None = None  # how to shuffle, if not sample by sample
    is_slow = False  # whether it gains by hearing of samples early

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def source(self, position: int) -> str:
        """Names a sample in messages and in `source_info`."""

    @abstractmethod
    def read(self, context: Context, positions: np.ndarray) -> Sequence[Stored | Nested]:
        """One batch per output. Several calls may be under way at once."""

    def labels(self, positions: np.ndarray) -> Stored | None:
        """None unless they are known without reading the samples."""
        return None

    def look_ahead(self, in_runs: bool) -> int:
        """By how many samples a slow table wants to be warned. `in_runs` says that neighbours come together."""
        return 0

    def expect(self, shared: Shared, settings: Settings, positions: np.ndarray, in_runs: bool) -> None:  # noqa: B027
        """These will probably be read soon. It must not wait for them."""

    def close(self) -> None:  # noqa: B027
        """Not called when a pipeline is collected, so what must be released needs a finalizer as well."""


@dataclass(frozen=True, kw_only=True)
class OrderOptions:
    """The arguments that every reader has."""

    num_shards: int = 1
    shard_id: int = 0
    stick_to_shard: bool = False
    pad_last_batch: bool = False
    random_shuffle: bool = False
    shuffle_after_epoch: bool = False
    shuffle_after_epoch_seed: int | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.shard_id < self.num_shards:
            raise ValueError(
                f"shard_id must be at least 0 and less than num_shards={self.num_shards}, not {self.shard_id}"
            )
        self.refuse_twice("stick_to_shard")

    def refuse_twice(self, name: str) -> None:
        if self.shuffle_after_epoch and getattr(self, name):
            raise ValueError(f"shuffle_after_epoch=True already does what {name}=True asks for; drop one")


READER_HINTS = (
    "dont_use_mmap",
    "initial_fill",
    "lazy_init",
    "prefetch_queue_depth",
    "read_ahead",
    "skip_cached_images",
    "tensor_init_bytes",
)
