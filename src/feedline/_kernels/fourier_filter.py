"""Correlation with a large filter, through Fourier transforms."""

import math
from collections.abc import Sequence
from typing import Any, Final

import numpy as np

from feedline._core.rounding import saturate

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
    result: np.ndarray,
    axes: slice,
    anchor: Sequence[int],
    border: str,
    filters: np.ndarray,
    fills: np.ndarray | None = None,
) -> None:
    """Fills `result` along the spatial `axes`. `filters` and `fills` may have an axis of frames in front."""
    rank, extents = len(anchor), result.shape[axes]
    filters = filters.reshape(-1, *filters.shape[-rank:])
    fills = np.zeros(1) if fills is None else fills.reshape(-1)
    needed = np.add(extents, filters.shape[1:]) - 1
    sizes, every = [_smooth_size(size) for size in needed.tolist()], range(rank)
    margins = np.stack([anchor, np.subtract(sizes, sample.shape[axes]) - anchor], axis=1)
    spectra: dict[int, np.ndarray] = {}
    for outer in np.ndindex(sample.shape[: axes.start]):
        number, fill = (outer[0] if len(each) > 1 else 0 for each in (filters, fills))
        if number not in spectra:
            spectra = {
                number: np.fft.rfftn(
                    filters[number] * math.sqrt(math.prod(sizes)), sizes, every, _NORM
                ).conj()
            }
        for inner in np.ndindex(sample.shape[axes.stop :]):
            where = (*outer, ..., *inner)
            plane = sample[where].astype(filters.dtype)
            if border == "constant":
                plane = np.pad(plane, margins, constant_values=fills[fill])
            else:
                plane = np.pad(plane, margins, _PADDING[border])
            sums = np.fft.irfftn(np.fft.rfftn(plane, norm=_NORM) * spectra[number], sizes, every, _NORM)
            result[where] = saturate(sums[tuple(map(slice, extents))], result.dtype)
