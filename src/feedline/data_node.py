"""The type of the values that flow through a graph while it is defined."""

from feedline._trace.data_node import DataNode
from feedline._trace.indexing import newaxis

__all__ = ["DataNode", "newaxis"]
