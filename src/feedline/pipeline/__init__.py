"""Pipelines, and the decorator that makes them."""

from feedline._core.enums import OperatorConcurrency, StreamPolicy
from feedline._pipeline.decorator import do_not_convert, pipeline_def
from feedline._pipeline.pipeline import Pipeline
from feedline._trace.data_node import DataNode
from feedline.pipeline import experimental

__all__ = [
    "DataNode",
    "OperatorConcurrency",
    "Pipeline",
    "StreamPolicy",
    "do_not_convert",
    "experimental",
    "pipeline_def",
]
