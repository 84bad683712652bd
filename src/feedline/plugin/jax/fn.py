"""Functions of JAX's arrays as operators."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from feedline._trace.functions import Layouts, call_function

__all__ = ["jax_function"]


def _exporter(card: int | None) -> Callable[[np.ndarray], Any]:
    is_on_gpu = card is not None and jax.default_backend() == "gpu"
    device = jax.local_devices()[card] if is_on_gpu else jax.local_devices(backend="cpu")[0]
    return lambda array: jax.device_put(array, device)


def _on_shards(function: Callable[..., Any], sharding: Any) -> Callable[..., Any]:
    """Shows the function global arrays, of which this process has one shard."""

    def whole(shard: Any) -> Any:
        shape = (len(sharding.device_set) * len(shard), *shard.shape[1:])
        return jax.make_array_from_single_device_arrays(shape, sharding, [shard])

    def run(*shards: Any) -> Any:
        results = function(*(shards if sharding is None else map(whole, shards)))
        results = results if isinstance(results, list | tuple) else () if results is None else (results,)
        return tuple(each if sharding is None else each.addressable_shards[0].data for each in results)

    return run


def jax_function(
    function: Callable[..., Any] | None = None,
    num_outputs: int = 1,
    output_layouts: Layouts = None,
    sharding: Any = None,
    device: str | None = None,
    preserve: bool = True,
) -> Callable[..., Any]:
    """Turns a function of arrays, each a whole batch of samples of one shape, into a function of nodes.

    Without `output_layouts`, an output takes the layout of the input in its place, if their ranks are equal.
    With `sharding` the arrays are global ones, and each process must have one device.
    """
    options = {
        "num_outputs": num_outputs,
        "output_layouts": output_layouts,
        "device": device,
        "preserve": preserve,
    }
    if function is None:
        return functools.partial(jax_function, sharding=sharding, **options)  # type: ignore[arg-type]
    if sharding is not None and not isinstance(sharding, jax.sharding.Sharding):
        raise ValueError(f"jax_function: sharding must be a jax.sharding.Sharding, not {sharding!r:.80}")
    if sharding is not None and len(sharding.addressable_devices) != 1:
        raise NotImplementedError("jax_function: sharding must have one device in each process")

    @functools.wraps(function)
    def add_node(*inputs: Any) -> Any:
        return call_function(
            "_jax_function", _exporter, inputs, {"function": _on_shards(function, sharding), **options}
        )

    return add_node
