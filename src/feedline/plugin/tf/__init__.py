"""Pipelines as TensorFlow data sets and operations. Their outputs are in host memory, with static shapes."""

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


def dataset_compatible_tensorflow() -> bool:
    """Whether `DALIDataset` works, as it does with every TensorFlow for the Pythons that feedline runs on."""
    return True


dataset_inputs_compatible_tensorflow = dataset_distributed_compatible_tensorflow = (
    dataset_compatible_tensorflow
)
