"""DALI's iterators for PyTorch."""

from feedline.plugin.base_iterator import LastBatchPolicy, _DaliBaseIterator  # noqa: F401
from feedline.plugin.pytorch import fn
from feedline.plugin.pytorch._iterators import (
    DALIClassificationIterator,
    DALIGenericIterator,
    DALIRaggedIterator,
)
from feedline.plugin.pytorch.fn import TorchPythonFunction
from feedline.plugin.pytorch.torch_utils import feed_ndarray, to_torch_type

__all__ = [
    "DALIClassificationIterator",
    "DALIGenericIterator",
    "DALIRaggedIterator",
    "LastBatchPolicy",
    "TorchPythonFunction",
    "feed_ndarray",
    "fn",
    "to_torch_type",
]
