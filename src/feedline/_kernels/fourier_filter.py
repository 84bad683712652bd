"""Correlation with a large filter, through Fourier transforms."""

import math
from collections.abc import Sequence
from typing import Any, Final

import numpy as np

_NORM: Final = "ortho"  # without a factor, NumPy's forward transform of float32 takes seven times as long
_PADDING: dict[str, Any] = {
    "edge": "edge",
    "reflect_1001": "symmetric",
    "reflect_101": "reflect",
    "wrap": "wrap",
}


def _smooth_size(least: int) -> int:
    """The first length from `least` on that has no prime factor above 5."""
    odd_parts = [3**threes * 5**fives for threes in range(4) for fives in range(3)]
    return min(odd << (-(-least // odd) - 1).bit_length() for odd in odd_parts)


def correlate_spectra(
    sample: np.ndarray,
    sums: np.ndarray,
    axes: slice,
    anchor: Sequence[int],
    border: str,
    filters: np.ndarray,
    fills: np.ndarray | None = None,
) -> None:
    """Fills `sums` along the spatial `axes`. `filters` and `fills` may have an axis of frames in front."""
    rank, extents = len(anchor), sums.shape[axes]
    filters = filters.reshape(-1, *filters.shape[-rank:])
    fills = np.zeros(1) if fills is None else fills.reshape(-1)
    needed = np.add(extents, filters.shape[1:]) - 1
    sizes = [_smooth_size(size) for size in needed.tolist()]
    margins = np.stack([anchor, np.subtract(sizes, sample.shape[axes]) - anchor], axis=1)
    # Fresh arrays for each plane would cost as much in page faults as the transforms do.
    plane = np.empty(sizes, sums.dtype)
    spectrum, gains = np.empty((2, *sizes[:-1], sizes[-1] // 2 + 1), np.result_type(plane, 1j))
    for number, outer in enumerate(np.ndindex(sample.shape[: axes.start])):
        weights, fill = (each[outer[0] if len(each) > 1 else 0] for each in (filters, fills))
        if not number or len(filters) > 1:
            plane[...] = 0
            plane[tuple(map(slice, weights.shape))] = weights * math.sqrt(plane.size)
            np.conj(np.fft.rfftn(plane, norm=_NORM, out=gains), out=gains)
        for inner in np.ndindex(sample.shape[axes.stop :]):
            where = (*outer, ..., *inner)
            if border == "constant":
                plane[...] = np.pad(sample[where], margins, constant_values=fill)
            else:
                plane[...] = np.pad(sample[where], margins, _PADDING[border])
            np.fft.rfftn(plane, norm=_NORM, out=spectrum)
            spectrum *= gains
            for axis in range(rank - 1):
                np.fft.ifft(spectrum, axis=axis, norm=_NORM, out=spectrum)
            sums[where] = np.fft.irfft(spectrum, sizes[-1], norm=_NORM, out=plane)[tuple(map(slice, extents))]
