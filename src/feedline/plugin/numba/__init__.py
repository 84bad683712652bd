"""DALI's operator for Numba functions."""

from feedline.plugin.numba import fn
from feedline.plugin.numba._function import NumbaFunction

__all__ = ["NumbaFunction", "fn"]
