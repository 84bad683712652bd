"""Pipelines, and the decorator that makes them."""

from feedline._pipeline.decorator import pipeline_def
from feedline._pipeline.pipeline import Pipeline
from feedline._trace.data_node import DataNode

__all__ = ["DataNode", "Pipeline", "pipeline_def"]
