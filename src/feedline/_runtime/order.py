"""The order of a reader: from a sample's ordinal to its position in the table, by arithmetic alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from feedline._core.batch import Stored
from feedline._core.errors import explained
from feedline._core.nested import Nested
from feedline._core.tickets import Tickets
from feedline._graph.nodes import Node
from feedline._kernels.philox import permute
from feedline._plan.plan import derive_seed
from feedline._runtime.shuffles import shuffle_blocks, shuffle_files
from feedline._schema.context import Context
from feedline._schema.table import Blocks, OrderOptions, Table

_SAME_ON_EVERY_RANK = 0x5EED  # ranks set different seeds, so no seed may decide what a shard holds


class Order:
    """A reader goes through a shard, and then through the next one or the same again, without end."""

    def __init__(
        self,
        size: int,
        options: OrderOptions,
        batch_size: int,
        seed: int,
        mixed_shards: bool,
        blocks: Blocks | None = None,
        file_bounds: np.ndarray | None = None,
    ) -> None:
        if file_bounds is None:
            options.refuse_twice("random_shuffle")
        if options.num_shards > size:
            raise ValueError(f"{size} samples cannot be split into num_shards={options.num_shards} shards")
        self.size, self.options, self._seed = size, options, seed
        self._mixed_shards = mixed_shards and options.random_shuffle and options.num_shards > 1
        self._sticks = options.stick_to_shard or options.shuffle_after_epoch
        self._largest_shard = -(-size // options.num_shards)
        self._padded_shard = -(-self._largest_shard // batch_size) * batch_size
        self._bounds = np.array(
            [size * shard // options.num_shards for shard in range(options.num_shards + 1)]
        )
        self._shard_sizes = np.diff(self._bounds)
        self._epoch_seed = derive_seed(options.shuffle_after_epoch_seed)
        self._blocks, self._file_bounds = blocks, None if options.random_shuffle else file_bounds

    @property
    def keeps_runs(self) -> bool:
        """Whether neighbouring samples come soon after one another."""
        is_shuffled = self.options.random_shuffle or self.options.shuffle_after_epoch
        return not is_shuffled or self._blocks is not None or self._file_bounds is not None

    def positions(self, ordinals: np.ndarray) -> np.ndarray:
        options = self.options
        epochs, shards, offsets = self._locate(ordinals)
        first = self._bounds[shards]
        if options.shuffle_after_epoch and self._file_bounds is not None:
            return shuffle_files(self._epoch_seed, first + offsets, self._file_bounds, epochs)
        if options.shuffle_after_epoch:
            return self._shuffle(self._epoch_seed, first + offsets, 0, self.size, epochs)
        if not options.random_shuffle:
            return first + offsets
        positions = self._shuffle(self._seed, offsets, first, self._shard_sizes[shards], epochs)
        return permute(_SAME_ON_EVERY_RANK, positions, self.size) if self._mixed_shards else positions

    def _shuffle(
        self, key: int, offsets: np.ndarray, first: Any, size: Any, epochs: np.ndarray
    ) -> np.ndarray:
        if self._blocks:
            return shuffle_blocks(key, offsets, first, size, epochs, self._blocks)
        return first + permute(key, offsets, size, epochs)

    def _locate(self, ordinals: np.ndarray) -> tuple[np.ndarray, Any, np.ndarray]:
        """The pass that each ordinal is in, the shard of that pass, and the offset into it."""
        first, count = self.options.shard_id, self.options.num_shards
        if self.options.pad_last_batch:
            epochs, offsets = np.divmod(ordinals, self._padded_shard)
            shards = first if self._sticks else (first + epochs) % count
            return epochs, shards, np.minimum(offsets, self._shard_sizes[shards] - 1)
        if self._sticks or count == 1:
            epochs, offsets = np.divmod(ordinals, self._shard_sizes[first])
            return epochs, first, offsets
        laps, places = np.divmod(ordinals + self._bounds[first], self.size)
        shards = self._bounds.searchsorted(places, "right") - 1
        return laps * count + shards - first, shards, places - self._bounds[shards]

    def meta(self) -> dict[str, Any]:
        options = self.options
        return {
            "epoch_size": self.size,
            "epoch_size_padded": self._largest_shard * options.num_shards
            if options.pad_last_batch
            else self.size,
            "number_of_shards": options.num_shards,
            "shard_id": options.shard_id,
            "pad_last_batch": options.pad_last_batch,
            "stick_to_shard": self._sticks,
        }


@dataclass(frozen=True)
class Reader:
    table: Table
    order: Order

    def positions(self, tickets: Tickets) -> np.ndarray:
        return self.order.positions(tickets.ordinals) if tickets.positions is None else tickets.positions

    def read(self, context: Context, columns: Mapping[str, Any]) -> Sequence[Stored | Nested]:
        """Tells the context the names of the samples too."""
        table, positions = self.table, self.positions(context.tickets)
        context.sources = lambda sample: table.source(int(positions[sample]))
        return table.read(context, positions, **columns)


def open_reader(node: Node, batch_size: int, seed: int) -> Reader:
    own = dict(node.arguments)
    common = {field.name: own.pop(field.name) for field in fields(OrderOptions) if field.name in own}
    try:
        options = OrderOptions(**common)
        table = node.operator.function(**own)
        if not len(table):
            raise ValueError("there are no samples to read")
        habits = table.shuffles_before_sharding, table.blocks, table.file_bounds
        return Reader(table, Order(len(table), options, batch_size, seed, *habits))
    except Exception as error:
        raise explained(error, node.title, node.whereabouts) from error.__cause__
