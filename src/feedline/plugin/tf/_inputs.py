"""TensorFlow data sets that feed a pipeline's external sources."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from feedline._graph.nodes import Node
from feedline._pipeline.pipeline import Pipeline
from feedline._trace.calls import suggestion


class Input:
    """A data set of samples, or with `batch=True` of batches. What is None is taken from the `external_source`."""

    def __init__(self, dataset: Any, *, layout: str | None = None, batch: bool | None = False) -> None:
        if not isinstance(dataset, tf.data.Dataset):
            raise TypeError(f"an input must be a tf.data.Dataset, or an Input of one, not {dataset!r:.80}")
        self.dataset, self.layout, self.batch = dataset, layout, batch


@dataclass(frozen=True)
class Connection:
    name: str
    dataset: Any  # of one batch at a time
    layout: str | None
    is_serialised: bool  # sample by sample, so that their shapes may differ

    def feed(self, pipeline: Pipeline, batch: np.ndarray) -> None:
        samples = list(map(_parse, batch)) if self.is_serialised else batch
        pipeline.feed_input(self.name, samples, self.layout)


def _parse(serialised: bytes) -> np.ndarray:
    from tensorflow.core.framework.tensor_pb2 import TensorProto

    return tf.make_ndarray(TensorProto.FromString(serialised))


def connect(input_datasets: Mapping[str, Any], feeds: Sequence[Node], batch_size: int) -> list[Connection]:
    if not isinstance(input_datasets, Mapping) or not all(isinstance(name, str) for name in input_datasets):
        raise TypeError(
            f"input_datasets must be a dict from external sources' names to data sets, not {input_datasets!r:.80}"
        )
    inputs = {name: each if isinstance(each, Input) else Input(each) for name, each in input_datasets.items()}
    named = {node.name: node for node in feeds if node.name}
    for name in inputs.keys() - named.keys():
        raise ValueError(
            f"input_datasets has {name!r}, but no external_source is named so{suggestion(name, named)}"
        )
    for node in feeds:
        if (node.name in inputs) == (node.arguments.get("source") is not None):
            fault = "both a source and" if node.name in inputs else "no source, so it needs a name and"
            raise ValueError(f"{node.title} has {fault} an entry in input_datasets. {node.whereabouts}")
    return [_connection(named[name], name, each, batch_size) for name, each in inputs.items()]


def _connection(node: Node, name: str, given: Input, batch_size: int) -> Connection:
    dataset, spec = given.dataset, given.dataset.element_spec
    if not isinstance(spec, tf.TensorSpec):
        raise TypeError(f"the input {name!r} must give one dense tensor at a time, not {spec}")
    is_batched = node.arguments.get("batch", True) if given.batch is None else given.batch
    if spec.dtype == tf.string and not is_batched:
        dataset = dataset.map(lambda text: tf.io.decode_raw(text, tf.uint8))
    is_serialised = not is_batched and not dataset.element_spec.shape.is_fully_defined()
    if is_serialised:
        dataset = dataset.map(tf.io.serialize_tensor)
    if not is_batched:
        dataset = dataset.batch(batch_size, drop_remainder=True)
    return Connection(name, dataset, given.layout, is_serialised)
