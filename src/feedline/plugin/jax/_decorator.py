"""Makes an iterator from a graph function, with a pipeline for each shard that this process holds."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax

from feedline._core.cores import usable_cores
from feedline._pipeline.decorator import pipeline_def
from feedline.plugin._counting import IteratorError
from feedline.plugin.jax._placement import BatchSplit


def iterator_decorator(
    kind: type,
    pipeline_fn: Callable[..., Any] | None,
    sharding: Any,
    devices: Sequence[Any] | None,
    pmap_compatible: bool | None,
    **settings: Any,
) -> Callable[..., Any]:
    if sharding is not None and devices is not None:
        raise IteratorError("give either sharding or devices, not both")

    def decorate(graph: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(graph)
        def make_iterator(*arguments: Any, checkpoints: Sequence[bytes] | None = None, **options: Any) -> Any:
            each_own = _options_per_pipeline(options, sharding, devices)
            if checkpoints is not None:
                if len(checkpoints) != len(each_own):
                    raise IteratorError(
                        f"there are {len(checkpoints)} checkpoints for {len(each_own)} pipelines"
                    )
                each_own = [
                    own | {"checkpoint": saved} for own, saved in zip(each_own, checkpoints, strict=True)
                ]
            return kind(
                [pipeline_def(graph)(*arguments, **own) for own in each_own],
                **settings,
                sharding=sharding,
                pmap_compatible=devices is not None if pmap_compatible is None else pmap_compatible,
                _devices=devices and [each for each in devices if each.process_index == jax.process_index()],
            )

        return make_iterator

    return decorate if pipeline_fn is None else decorate(pipeline_fn)


def _options_per_pipeline(
    options: dict[str, Any], sharding: Any, devices: Sequence[Any] | None
) -> list[dict[str, Any]]:
    if sharding is not None:
        split = BatchSplit(sharding)
        count, local = split.count, split.local
    elif devices is not None:
        count = len(devices)
        local = {
            shard: each for shard, each in enumerate(devices) if each.process_index == jax.process_index()
        }
    else:
        return [{"device_id": 0, **options}]
    if taken := options.keys() & {"device_id", "shard_id", "num_shards"}:
        raise IteratorError(
            f"with sharding or devices, {' and '.join(sorted(taken))} is set for each pipeline"
        )
    total = options.get("batch_size")
    if not total or total % count:
        raise IteratorError(
            f"batch_size is that of all {count} shards and must divide by {count}, not be {total}"
        )
    shared = {"num_threads": max(usable_cores() // max(len(local), 1), 1), **options}
    shared |= {"batch_size": total // count, "num_shards": count}
    return [
        shared | {"shard_id": shard, "device_id": device.local_hardware_id or 0}
        for shard, device in local.items()
    ]
