"""The old home of `numba_function`."""

from feedline.plugin.numba._function import numba_function as numba_function
