"""How DALI's iterators count an epoch. Subclasses in the wild read and write these attributes, by these names."""

from collections.abc import Sequence
from enum import Enum
from typing import Any

import numpy as np

from feedline._pipeline.pipeline import Pipeline


class LastBatchPolicy(Enum):
    """What becomes of a batch that the epoch's last samples do not fill."""

    FILL = 0
    DROP = 1
    PARTIAL = 2


LastBatchPolicy.__module__ = "feedline.plugin.base_iterator"


class IteratorError(AssertionError, ValueError):
    """DALI's iterators check their arguments with `assert`, and programs catch that."""


def _round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


_SAVED_ARRAYS = ("_counter_per_gpu", "_shard_sizes_per_gpu", "_shards_id")


class Counting:
    """`_counter` runs up to `_size`: in samples per pipeline with a reader's name, else in those of all."""

    _pipes: list[Pipeline]
    _num_gpus: int
    batch_size: int
    _size: int
    _counter: int
    _reader_name: str | None
    _last_batch_policy: LastBatchPolicy
    _last_batch_padded: bool

    def _count_by_reader(self, name: str) -> None:
        metas = [pipe.reader_meta(name) for pipe in self._pipes]
        meta = metas[0]
        for key in ("epoch_size", "number_of_shards", "pad_last_batch", "stick_to_shard"):
            if len(found := {each[key] for each in metas}) > 1:
                raise IteratorError(
                    f"the readers named {name!r} must agree on {key}, but have {sorted(found)}"
                )
        self._size_no_pad, self._shards_num = meta["epoch_size"], meta["number_of_shards"]
        self._last_batch_padded, self._is_stick_to_shard = meta["pad_last_batch"], meta["stick_to_shard"]
        self._shards_id = np.array([each["shard_id"] for each in metas])
        sizes = np.diff(np.arange(self._shards_num + 1) * self._size_no_pad // self._shards_num)
        self._shard_sizes_per_gpu, self._shard_sizes_per_gpu_initial = sizes, sizes.copy()
        self._counter_per_gpu = np.zeros_like(sizes)  # how far each shard was read in the epoch before
        if self._last_batch_policy is LastBatchPolicy.DROP:
            self._size = int(sizes.min())
        else:
            self._size = _round_up(int(sizes.max()), 1 if self._last_batch_padded else self.batch_size)

    @property
    def _samples_per_step(self) -> int:
        return self.batch_size * (1 if self._reader_name else self._num_gpus)

    def _epoch_steps(self) -> int:
        drops = self._last_batch_policy is LastBatchPolicy.DROP
        step = self._samples_per_step
        return (self._size if drops else _round_up(self._size, step)) // step

    def _is_counted_out(self) -> bool:
        return 0 < self._size <= self._counter

    def _drops_next_batch(self) -> bool:
        return (
            self._last_batch_policy is LastBatchPolicy.DROP
            and self._counter + self._samples_per_step > self._size
        )

    def _samples_due(self) -> Sequence[int]:
        """How many samples of the step just counted belong to the epoch, for each pipeline that is shown."""
        if self._last_batch_policy is not LastBatchPolicy.PARTIAL:
            return [self.batch_size] * self._num_gpus
        before = self._counter - self._samples_per_step
        if self._reader_name:
            return (
                (self._shard_sizes_per_gpu_initial[self._shards_id] - before)
                .clip(0, self.batch_size)
                .tolist()
            )
        starts = range(before, min(self._counter, self._size), self.batch_size)
        return [min(self._size - start, self.batch_size) for start in starts]

    def _count_next_epoch(self) -> None:
        overruns = self._last_batch_policy is LastBatchPolicy.FILL and not self._last_batch_padded
        if overruns and self._reader_name:
            self._credit_overrun()
        else:
            self._counter = self._counter % self._size if overruns else 0
        if self._reader_name and not self._is_stick_to_shard:
            self._shards_id = (self._shards_id + 1) % self._shards_num

    def _credit_overrun(self) -> None:
        """What filled the last batches was the start of the next epoch, which is that much shorter."""
        sizes, head_starts = self._shard_sizes_per_gpu, self._counter_per_gpu
        head_starts = head_starts + (self._counter - head_starts.min()) - sizes
        sizes = np.roll(sizes, 0 if self._is_stick_to_shard else 1)
        if (head_starts >= sizes).all():  # it was read entirely, so the one after it is next
            sizes, head_starts = np.roll(sizes, 1), np.zeros_like(sizes)
        self._shard_sizes_per_gpu, self._counter_per_gpu = sizes, head_starts
        self._counter = int(head_starts.min())
        self._size = _round_up(int((sizes - head_starts).max()), self.batch_size)

    def _inexactness(self) -> str:
        """How these settings lose or repeat samples, beyond what they ask for. Empty if they do not."""
        policy, batch = self._last_batch_policy, self.batch_size
        if self._reader_name:
            count, step = self._size_no_pad, batch * self._shards_num
        else:
            count, step = self._size, self._samples_per_step
        if count < 0 or count % step == 0:
            return ""
        uneven = f"{count:,} samples are no whole number of steps of {step}, so {policy}"
        if policy is LastBatchPolicy.FILL:
            return f"{uneven} repeats samples within an epoch"
        if not self._last_batch_padded:
            return f"{uneven} without pad_last_batch discards the start of each following epoch"
        # A larger shard is padded by a batch that nobody takes, if the smallest one ends with a full batch.
        if policy is LastBatchPolicy.DROP and self._reader_name and self._size % batch == 0:
            return f"{uneven} leaves a batch of padding over, and later epochs begin with it"
        return ""

    def _saved_counts(self) -> dict[str, Any]:
        arrays = {name[1:]: getattr(self, name).tolist() for name in _SAVED_ARRAYS if self._reader_name}
        return {"counter": int(self._counter), "size": int(self._size), **arrays}

    def _restore_counts(self, saved: dict[str, Any]) -> None:
        self._counter, self._size = saved["counter"], saved["size"]
        for name in _SAVED_ARRAYS if self._reader_name else ():
            setattr(self, name, np.array(saved[name[1:]]))
