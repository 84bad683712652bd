"""Pipelines as TensorFlow data sets and operations. Their outputs are in host memory, with static shapes."""

import contextlib as _contextlib

from feedline.plugin.tf import experimental
from feedline.plugin.tf._dataset import DALIDataset
from feedline.plugin.tf._operation import (
    DALIIterator,
    DALIIteratorWrapper,
    DALIRawIterator,
    serialize_pipeline,
)

__all__ = [
    "DALIDataset",
    "DALIIterator",
    "DALIIteratorWrapper",
    "DALIRawIterator",
    "dataset_compatible_tensorflow",
    "dataset_distributed_compatible_tensorflow",
    "dataset_inputs_compatible_tensorflow",
    "experimental",
    "serialize_pipeline",
]

# Inside a `tf.function`, AutoGraph would rewrite our code too. It has no public list of what to leave alone.
with _contextlib.suppress(ImportError):
    from tensorflow.python.autograph.core import config as _autograph

    _autograph.CONVERSION_RULES = (_autograph.DoNotConvert("feedline"), *_autograph.CONVERSION_RULES)


def dataset_compatible_tensorflow() -> bool:
    """Whether `DALIDataset` works, as it does with every TensorFlow for the Pythons that feedline runs on."""
    return True


dataset_inputs_compatible_tensorflow = dataset_distributed_compatible_tensorflow = (
    dataset_compatible_tensorflow
)
