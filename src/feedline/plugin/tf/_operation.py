"""A pipeline as an operation that gives the next batch each time it runs."""

import threading
import weakref
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import tensorflow as tf

from feedline._pipeline.pipeline import Pipeline
from feedline._trace.calls import suggestion
from feedline._trace.scope import warn
from feedline.plugin.tf._outputs import Promise, all_arrays, all_specs, as_shape, call, promises
from feedline.plugin.tf._recipe import Recipe, run

# DALI's arguments that only tune its executor or choose its GPU.
_HINTS = ("exec_dynamic", "exec_separated", "enable_memory_stats", "device_id")
_DEPTHS = ("cpu_prefetch_queue_depth", "gpu_prefetch_queue_depth")


class _Stream:
    def __init__(self, recipe: Recipe, outputs: list[Promise]) -> None:
        self.outputs, self._recipe, self._lock = outputs, recipe, threading.Lock()

    @cached_property
    def _pipeline(self) -> Pipeline:
        return self._recipe.open()

    def next(self) -> list[np.ndarray]:
        with self._lock:  # queue runners call from several threads
            return all_arrays(self.outputs, run(self._pipeline))


# Eager calls with equal arguments go on with one stream, as TensorFlow would reuse one kernel for them.
_streams_of_pipelines: weakref.WeakKeyDictionary[Pipeline, dict[str, _Stream]] = weakref.WeakKeyDictionary()
_streams_of_bytes: dict[Any, dict[str, _Stream]] = {}


def serialize_pipeline(pipeline: Pipeline) -> bytes:
    return pipeline.serialize()


def _open(
    source: Any, sparse: Sequence[bool], shapes: Sequence[Any], dtypes: Sequence[Any], **options: Any
) -> _Stream:
    early = {name: options.pop(name) for name in ("shape", "image_type", "label_type") if name in options}
    depths = [options.pop(name) for name in _DEPTHS if name in options]
    if options.get("exec_separated") and depths:
        options["prefetch_queue_depth"] = max(depths)
    settings = {
        name: options.pop(name, None) for name in ("batch_size", "num_threads", "prefetch_queue_depth")
    }
    for name in options.keys() - _HINTS:
        known = [*settings, *_HINTS, *_DEPTHS, "shapes", "dtypes", "sparse", "serialized_pipeline"]
        raise TypeError(f"DALIIterator has no argument {name!r}{suggestion(name, known)}")
    first = next(iter(shapes), early.get("shape"))
    if settings["batch_size"] in (None, -1) and first is not None and not any(sparse[:1]):
        settings["batch_size"] = next(iter(as_shape(first) or ()), None)
    recipe = Recipe(source, **settings)
    for node in recipe.feeds:
        if node.arguments.get("source") is None:
            raise ValueError(f"nothing can feed {node.title} here; use experimental.DALIDatasetWithInputs")
    if early:
        if shapes or dtypes:
            raise TypeError(f"{', '.join(early)}: give either these old arguments, or shapes and dtypes")
        advice = "write shapes=[image's, label's] and dtypes=[image's, label's], and cast in the pipeline"
        warn(f"DALIIterator: {', '.join(early)} are deprecated; {advice}", DeprecationWarning)
        shapes, dtypes = [early.get("shape"), None], [early.get("image_type"), early.get("label_type")]
    shapes = [None if shape is None else as_shape(shape) or None for shape in shapes]  # () says nothing
    shapes += [None] * (len(recipe.edges) - len(shapes))
    shapes = [None if any(sparse[number : number + 1]) else shape for number, shape in enumerate(shapes)]
    return _Stream(recipe, promises(recipe, list(dtypes), shapes, sparse, casts=bool(early)))


def _next_batch(source: Any, name: str | None = None, **arguments: Any) -> tuple[list[Promise], list[Any]]:
    streams: dict[str, _Stream] = {}
    if tf.executing_eagerly() and isinstance(source, Pipeline):
        streams = _streams_of_pipelines.setdefault(source, {})
    elif tf.executing_eagerly() and isinstance(source, bytes | str):
        streams = _streams_of_bytes.setdefault(source, {})
    key = repr(sorted(arguments.items()))
    stream = streams.get(key) or streams.setdefault(key, _open(source, **arguments))
    with tf.name_scope(name or "Dali"):
        return stream.outputs, call(stream.next, [], all_specs(stream.outputs))


def DALIIteratorWrapper(
    pipeline: Pipeline | None = None,
    serialized_pipeline: bytes | None = None,
    sparse: Sequence[bool] = (),
    shapes: Sequence[Any] = (),
    dtypes: Sequence[Any] = (),
    batch_size: int = -1,
    prefetch_queue_depth: int | dict[str, int] = 2,
    exec_dynamic: bool | None = None,
    **kwargs: Any,
) -> list[Any]:
    """A tensor for each output of the pipeline, or a `tf.SparseTensor` where `sparse` says so.

    Whatever `shapes` and `dtypes` leave open is inferred. `batch_size` and `num_threads` override the
    pipeline's own, and so does the first length in `shapes`.
    """
    if pipeline is None and serialized_pipeline is None:
        raise TypeError("give pipeline or serialized_pipeline")
    outputs, tensors = _next_batch(
        pipeline if serialized_pipeline is None else serialized_pipeline,
        sparse=sparse,
        shapes=shapes,
        dtypes=dtypes,
        batch_size=batch_size,
        prefetch_queue_depth=prefetch_queue_depth,
        **kwargs,
    )
    rest = iter(tensors)
    return [
        tf.SparseTensor(next(rest), next(rest), next(rest)) if each.is_sparse else next(rest)
        for each in outputs
    ]


def _raw(
    serialized_pipeline: bytes | None = None,
    shapes: Sequence[Any] = (),
    dtypes: Sequence[Any] = (),
    *,
    pipeline: Pipeline | None = None,
    sparse: Sequence[bool] = (),
    **kwargs: Any,
) -> list[Any]:
    """As `DALIIteratorWrapper`, but a sparse output is three tensors, and has three entries in the lists."""
    shapes, dtypes = list(shapes), list(dtypes)
    for number in (number for number, is_sparse in enumerate(sparse) if is_sparse):
        shapes[number : number + 3], dtypes[number : number + 3] = shapes[number:][1:2], dtypes[number:][1:2]
    source = pipeline if serialized_pipeline is None else serialized_pipeline
    return _next_batch(source, sparse=sparse, shapes=shapes, dtypes=dtypes, **kwargs)[1]


def DALIIterator() -> Callable[..., list[Any]]:
    """Returns `DALIIteratorWrapper`."""
    return DALIIteratorWrapper


def DALIRawIterator() -> Callable[..., list[Any]]:
    """As `DALIIterator`, but a sparse output comes as its indices, values and dense shape."""
    return _raw
