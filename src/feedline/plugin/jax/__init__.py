"""DALI's iterator for JAX."""

from feedline.plugin.jax import fn
from feedline.plugin.jax.iterator import DALIGenericIterator, data_iterator

__all__ = ["DALIGenericIterator", "data_iterator", "fn"]
