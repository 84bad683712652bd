"""Makes one JAX array of the batches of several pipelines."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from feedline._tensors.frameworks import to_jax
from feedline.plugin._counting import IteratorError


class BatchSplit:
    """How a sharding splits the first axis: into `count` shards, of which this process holds `local`."""

    def __init__(self, sharding: Any) -> None:
        if not isinstance(sharding, jax.sharding.NamedSharding):
            raise IteratorError(f"sharding must be a jax.sharding.NamedSharding, not {sharding!r}")
        self.sharding, devices = sharding, len(sharding.device_set)
        slices = sharding.devices_indices_map((devices,) * max(len(sharding.spec), 1))
        starts = sorted({index[0].start or 0 for index in slices.values()})
        self.count = len(starts)
        self.local: dict[int, Any] = {}  # from a shard to the first device here that holds it
        for device in sorted(sharding.addressable_devices, key=lambda each: (slices[each][0].start, each.id)):
            self.local.setdefault(starts.index(slices[device][0].start or 0), device)

    def assemble(self, parts: Sequence[Any]) -> Any:
        """The global array, from this process's shards in order."""
        rows, shards = len(parts[0]), dict(zip(self.local, parts, strict=True))
        shape = (rows * self.count, *parts[0].shape[1:])
        pieces = [
            to_jax(shards[(index[0].start or 0) // max(rows, 1)][(slice(None), *index[1:])], device)
            for device, index in self.sharding.addressable_devices_indices_map(shape).items()
        ]
        return jax.make_array_from_single_device_arrays(shape, self.sharding, pieces)


def in_place(memory: Any) -> Any:
    return to_jax(memory, jax.local_devices(backend="cpu")[0] if isinstance(memory, np.ndarray) else None)


def stacked(parts: Sequence[Any], devices: Sequence[Any] | None) -> Any:
    """With a new first axis, which is spread over the devices if each part has one of its own."""
    pieces = [
        to_jax(part[None], devices[number]) if devices else in_place(part[None])
        for number, part in enumerate(parts)
    ]
    homes = [piece.device for piece in pieces]
    if len(set(homes)) < len(homes):
        return jax.numpy.concatenate([jax.device_put(piece, homes[0]) for piece in pieces])
    mesh = jax.sharding.Mesh(np.array(homes), ("device",))
    sharding = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("device"))
    return jax.make_array_from_single_device_arrays((len(parts), *parts[0].shape), sharding, pieces)
