"""The old home of `NumbaFunction`."""

from feedline.plugin.numba._function import NumbaFunction as NumbaFunction
