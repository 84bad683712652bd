"""How the sources of `external_source(parallel=True)` reach spawned workers."""

from feedline._sources.workers.pickling import pickle_by_value

__all__ = ["pickle_by_value"]
