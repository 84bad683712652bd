"""Calls a user's function on arrays, in this process or in a worker."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline._sources.values import Importer, Leaf
from feedline._sources.workers.desk import Desk, Keep

_MOST_AXES = 64  # of a nested list


def _unchanged(array: np.ndarray) -> Any:
    return array


@dataclass(eq=False)
class UserFunction:
    """A function, with what turns an array into the kind that it takes, and a context to call it in."""

    function: Callable[..., Any]
    export: Callable[[np.ndarray], Any] = _unchanged
    scope: Callable[[], contextlib.AbstractContextManager[Any]] = contextlib.nullcontext
    takes_rng: bool = False

    wanted = "a function"

    @classmethod
    def from_argument(cls, value: Any) -> "UserFunction":
        if isinstance(value, cls):
            return value
        if not callable(value):
            raise TypeError(f"function must be callable, not {value!r:.80}")
        return cls(value)

    def on_sample(
        self,
        keep: Keep | None,
        count: int,
        arrays: Sequence[np.ndarray],
        arguments: dict[str, Any],
        seed: int,
    ) -> list[Any]:
        """`count` arrays. The function gets copies, since it may write to them. A worker gives `keep`."""
        own = [np.array(array, order="C") for array in arrays]
        if self.takes_rng:
            arguments = {**arguments, "rng": np.random.Generator(np.random.SFC64(seed))}
        with self.scope():
            returned = self.function(*map(self.export, own), **arguments)
        return [_kept(as_array(each), own, keep) for each in outputs_of(returned, count)]

    def on_batch(
        self, keep: Keep | None, count: int, batches: Sequence[Sequence[np.ndarray]], size: int
    ) -> list[list[Any]]:
        """`count` lists of `size` arrays."""
        own = [[self.export(np.array(array, order="C")) for array in batch] for batch in batches]
        with self.scope():
            returned = self.function(*own)
        results = []
        for batch in outputs_of(returned, count):
            samples = batch if isinstance(batch, list | tuple) else as_array(batch)
            if (found := len(samples) if getattr(samples, "ndim", 1) else "no") != size:
                raise ValueError(f"the function returned {found} samples for a batch of {size}")
            results.append([_kept(as_array(sample), (), keep) for sample in samples])
        return results


@dataclass
class Errand:
    """What a worker process does with its share of a batch."""

    function: UserFunction

    def __call__(self, desk: Desk, count: int, samples: list[Any], is_batch: bool) -> list[Any]:
        """Each of `samples` is (arrays, arguments, seed), and gives its results or its error."""
        if is_batch:
            desk.seed(samples[0][2])
            batches = list(zip(*(arrays for arrays, _, _ in samples), strict=True))
            return self.function.on_batch(desk.keep, count, batches, len(samples))
        results: list[Any] = []
        for arrays, arguments, seed in samples:
            desk.seed(seed)
            try:
                results.append(self.function.on_sample(desk.keep, count, arrays, arguments, seed))
            except Exception as error:
                results.append(desk.carry(error))
        return results


def outputs_of(returned: Any, count: int) -> Sequence[Any]:
    if count > 1 and not isinstance(returned, tuple):
        raise TypeError(f"the function must return a tuple of {count} outputs, not {returned!r:.60}")
    outputs = returned if isinstance(returned, tuple) else () if returned is None else (returned,)
    if len(outputs) != count:
        raise ValueError(f"the function returned {len(outputs)} outputs, but num_outputs is {count}")
    return outputs


def as_array(value: Any) -> np.ndarray:
    plain = Importer(_MOST_AXES, None).sample(value, "the function's result")
    if isinstance(plain, list | tuple | dict):
        raise TypeError(f"the function must return arrays, not {value!r:.60}")
    return plain.array if isinstance(plain, Leaf) else np.asarray(plain)


def _kept(array: np.ndarray, own: Sequence[np.ndarray], keep: Keep | None) -> Any:
    """The function may fill the same buffer again, unless that is one of the copies that it was given."""
    if keep:
        return keep(array)
    return array if any(array is each or array.base is each for each in own) else array.copy()
