"""Data sets of a pipeline's batches, each a flat tuple of tensors."""

import itertools
import threading
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from feedline._core.memory import allocate
from feedline._pipeline.pipeline import Pipeline
from feedline.plugin.tf._inputs import Connection
from feedline.plugin.tf._outputs import Promise, all_arrays, all_specs, call
from feedline.plugin.tf._recipe import Recipe, run

_MOST_PAUSED = 2  # pipelines that wait for the iterator that last used them


def streamed(recipe: Recipe, outputs: Sequence[Promise], inputs: Sequence[Connection]) -> Any:
    """Each iterator has a pipeline, which is closed with it."""
    pipelines: dict[int, Pipeline] = {}
    handles, specs = itertools.count(), all_specs(outputs)

    def release(handle: int) -> None:
        if pipeline := pipelines.pop(handle, None):
            pipeline.close()

    def make_token() -> np.ndarray:
        """TensorFlow holds on to an aligned array, without a copy, for as long as the iterator needs it.

        A generator would tell us of the end too, but TensorFlow logs errors about those that are left at exit.
        """
        token = allocate(8).view(np.int64)
        token[0] = handle = next(handles)
        weakref.finalize(token, release, handle).atexit = False
        return token

    def next_batch(token: np.ndarray, *batches: np.ndarray) -> list[Any]:
        handle = int(token[0])
        pipeline = pipelines.get(handle) or pipelines.setdefault(handle, recipe.open())
        for connection, batch in zip(inputs, batches, strict=True):
            connection.feed(pipeline, batch)
        try:
            return [np.True_, *all_arrays(outputs, run(pipeline))]
        except StopIteration:
            return [np.False_, *(_placeholder(spec) for spec in specs)]

    def batches_of(_: Any) -> Any:
        (token,) = call(make_token, [], [tf.TensorSpec((1,), tf.int64)])

        def step(_: Any, *batches: Any) -> tuple[Any, ...]:
            return tuple(call(next_batch, [token, *batches], [tf.TensorSpec((), tf.bool), *specs]))

        ticks = tf.data.Dataset.zip((tf.data.Dataset.counter(), *(each.dataset for each in inputs)))
        return ticks.map(step).take_while(lambda has_batch, *_: has_batch).map(lambda _, *tensors: tensors)

    return tf.data.Dataset.range(1).flat_map(batches_of)


def _placeholder(spec: Any) -> np.ndarray:
    shape = [length or 0 for length in spec.shape.as_list()] if spec.shape.rank else []
    return np.zeros(shape, spec.dtype.as_numpy_dtype)


def resumable(recipe: Recipe, outputs: Sequence[Promise]) -> Any:
    """The iterator's state is the pipeline's checkpoint, so `tf.train.Checkpoint` can save it.

    A step is a pure function of that state. The pipeline that got there is kept only to save making another.
    """
    paused: dict[bytes, Pipeline] = {}
    lock, specs = threading.Lock(), [tf.TensorSpec((), tf.string), *all_specs(outputs)]

    def next_batch(state: bytes) -> list[Any]:
        with lock:
            pipeline = paused.pop(state, None) or recipe.open(checkpoint=state or None)
        arrays, state = all_arrays(outputs, run(pipeline)), pipeline.checkpoint()
        with lock:
            paused[state] = pipeline
            for oldest in list(paused)[:-_MOST_PAUSED]:
                paused.pop(oldest).close()
        return [state, *arrays]

    def step(state: Any, _: Any) -> tuple[Any, tuple[Any, ...]]:
        state, *tensors = call(next_batch, [state], specs, stateful=False)
        return state, tuple(tensors)

    return tf.data.Dataset.counter().scan(tf.constant(b""), step)
