"""Data sets of a pipeline's batches, each a flat tuple of tensors."""

import contextlib
import itertools
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from feedline._pipeline.pipeline import Pipeline
from feedline.plugin.tf._inputs import Connection
from feedline.plugin.tf._outputs import Promise, all_arrays, all_specs, call
from feedline.plugin.tf._recipe import Recipe, run

_MOST_PAUSED = 2  # pipelines that wait for the iterator that last used them


def streamed(recipe: Recipe, outputs: Sequence[Promise], inputs: Sequence[Connection]) -> Any:
    """Each iterator has a pipeline, which is closed with it."""
    pipelines: dict[int, Pipeline] = {}
    handles, specs = itertools.count(), all_specs(outputs)

    def own_pipeline() -> Iterator[int]:
        """TensorFlow keeps this generator paused for as long as the iterator needs what it gave."""
        with contextlib.closing(recipe.open()) as pipeline:
            pipelines[handle := next(handles)] = pipeline
            try:
                yield handle
            finally:
                del pipelines[handle]

    def next_batch(handle: int, *batches: np.ndarray) -> list[Any]:
        pipeline = pipelines[int(handle)]
        for connection, batch in zip(inputs, batches, strict=True):
            connection.feed(pipeline, batch)
        try:
            return [np.True_, *all_arrays(outputs, run(pipeline))]
        except StopIteration:
            return [np.False_, *(_placeholder(spec) for spec in specs)]

    @tf.autograph.experimental.do_not_convert
    def batches_of(handle: Any) -> Any:
        @tf.autograph.experimental.do_not_convert
        def step(_: Any, *batches: Any) -> tuple[Any, ...]:
            return tuple(call(next_batch, [handle, *batches], [tf.TensorSpec((), tf.bool), *specs]))

        ticks = tf.data.Dataset.zip((tf.data.Dataset.counter(), *(each.dataset for each in inputs)))
        return ticks.map(step).take_while(_has_batch).map(_without_flag)

    dataset = tf.data.Dataset.from_generator(own_pipeline, output_signature=tf.TensorSpec((), tf.int64))
    return dataset.flat_map(batches_of)


def _placeholder(spec: Any) -> np.ndarray:
    shape = [length or 0 for length in spec.shape.as_list()] if spec.shape.rank else []
    return np.zeros(shape, spec.dtype.as_numpy_dtype)


@tf.autograph.experimental.do_not_convert
def _has_batch(flag: Any, *_: Any) -> Any:
    return flag


@tf.autograph.experimental.do_not_convert
def _without_flag(_: Any, *tensors: Any) -> tuple[Any, ...]:
    return tensors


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

    @tf.autograph.experimental.do_not_convert
    def step(state: Any, _: Any) -> tuple[Any, tuple[Any, ...]]:
        state, *tensors = call(next_batch, [state], specs, stateful=False)
        return state, tuple(tensors)

    return tf.data.Dataset.counter().scan(tf.constant(b""), step)
