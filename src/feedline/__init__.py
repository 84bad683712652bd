"""Fast, dependable data loading for deep learning, with NVIDIA DALI's Python API."""

import importlib as _importlib
import typing as _typing

from feedline import data_node, fn, ops, pipeline, tensors, types
from feedline._core.errors import DataError
from feedline._core.version import VERSION as _VERSION
from feedline.data_node import newaxis
from feedline.pipeline import OperatorConcurrency, Pipeline, StreamPolicy, pipeline_def

if _typing.TYPE_CHECKING:
    from feedline._check.run import check as check
    from feedline._trace.functions import operator as operator
    from feedline.loader import Loader as Loader

__version__ = _VERSION
__all__ = [
    "DataError",
    "OperatorConcurrency",
    "Pipeline",
    "StreamPolicy",
    "data_node",
    "fn",
    "newaxis",
    "ops",
    "pipeline",
    "pipeline_def",
    "tensors",
    "types",
]

# These are imported on first use, since most programs need none of them.
_LAZY = {
    "Loader": "feedline.loader",
    "check": "feedline._check.run",
    "operator": "feedline._trace.functions",
}
_LAZY_MODULES = (
    "auto_aug",
    "backend",
    "backend_impl",
    "external_source",
    "math",
    "pickling",
    "plugin",
    "plugin_manager",
    "tfrecord",
)


def __getattr__(name: str) -> _typing.Any:
    if name in _LAZY:
        return getattr(_importlib.import_module(_LAZY[name]), name)
    if name in _LAZY_MODULES:
        return _importlib.import_module(f"feedline.{name}")
    raise AttributeError(f"module 'feedline' has no attribute {name!r}")
