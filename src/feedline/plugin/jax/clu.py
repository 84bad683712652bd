"""The JAX iterator with the interface of CLU's peekable iterators, which T5X and Pax expect."""

import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Self

import jax
import numpy as np

from feedline.plugin._counting import IteratorError
from feedline.plugin.jax._decorator import iterator_decorator
from feedline.plugin.jax.iterator import DALIGenericIterator, data_iterator

try:
    from clu.data.dataset_iterator import ArraySpec
except ImportError:
    ArraySpec = jax.ShapeDtypeStruct

__all__ = ["DALIGenericPeekableIterator", "peekable_data_iterator"]


class DALIGenericPeekableIterator(DALIGenericIterator):
    """Can show the next step without taking it. All steps must have the same shapes and types."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self._turn = threading.RLock()
        self._peeked: dict[str, Any] | None = None
        self._spec: dict[str, Any] | None = None
        super().__init__(*arguments, **options)

    def peek(self) -> dict[str, Any]:
        """What `next` will return."""
        with self._turn:
            if self._peeked is None:
                step = super().__next__()
                spec = jax.tree.map(lambda array: ArraySpec(shape=array.shape, dtype=array.dtype), step)
                self._spec = self._spec or spec
                if spec != self._spec:
                    raise ValueError(
                        f"every step must have one shape and type, but {spec} follows {self._spec}"
                    )
                self._peeked = step
            return self._peeked

    def peek_async(self) -> Future[dict[str, Any]]:
        """`peek` on another thread."""
        helper = ThreadPoolExecutor(1)
        future = helper.submit(self.peek)
        helper.shutdown(wait=False)
        return future

    def __next__(self) -> dict[str, Any]:
        with self._turn:
            step, self._peeked = self.peek(), None
            return step

    def __iter__(self) -> Self:
        return super().__iter__() if self._peeked is None else self

    @property
    def element_spec(self) -> dict[str, Any]:
        """Each output's shape and type: CLU's `ArraySpec`, or without CLU a `jax.ShapeDtypeStruct`."""
        if self._spec is None:
            self.peek()
        return self._spec or {}

    @property
    def is_nonpadding(self) -> Any:
        """For each sample of the latest step, whether it belongs to the epoch or only fills the batch."""
        if not self._reader_name:
            raise IteratorError("only an iterator with a reader_name knows which samples are padding")
        places = np.arange(self._counter - self.batch_size, self._counter)
        masks = places < self._shard_sizes_per_gpu_initial[self._shards_id, None]
        return self._split.assemble(list(masks)) if self._split else masks.reshape(-1)

    def checkpoints(self) -> list[bytes]:
        if self._peeked is not None:
            raise RuntimeError(
                "a checkpoint would lose the step that was peeked at; take it with next() first"
            )
        return super().checkpoints()


def peekable_data_iterator(*arguments: Any, **options: Any) -> Callable[..., Any]:
    """As `data_iterator`, with its parameters, for a `DALIGenericPeekableIterator`."""
    given = inspect.signature(data_iterator).bind(*arguments, **options)
    given.apply_defaults()
    return iterator_decorator(DALIGenericPeekableIterator, **given.arguments)
