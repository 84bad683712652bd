"""Your own data as an input of the graph."""

from feedline._trace.external_source import ExternalSource, external_source

__all__ = ["ExternalSource", "external_source"]
