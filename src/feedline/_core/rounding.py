"""Changing the type of an array as `fn.cast` does."""

import numpy as np


def saturate(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """A copy in which halves round away from 0, and integers that do not fit become the nearest that do."""
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            return _to_half(values) if dtype.itemsize == 2 else values.astype(dtype)
    if values.dtype.kind == "f":
        return _round(values.astype(np.promote_types(values.dtype, np.float32), copy=False), dtype)
    if dtype.kind == "b" or np.can_cast(values.dtype, dtype):
        return values.astype(dtype)
    source, target = np.iinfo(values.dtype), np.iinfo(dtype)
    return np.asarray(values.clip(max(source.min, target.min), min(source.max, target.max)), dtype)


def _to_half(values: np.ndarray) -> np.ndarray:
    singles = values.astype(np.float32)
    singles.view(np.uint32)[...] |= np.isfinite(singles)  # the lowest bit breaks ties away from 0
    return singles.astype(np.float16)


def _round(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if dtype.kind == "b":
        return np.asarray(~(np.abs(values) < 0.5))
    half = values.dtype.type(0.5)
    values = np.trunc(values + np.copysign(np.nextafter(half, 0), values))
    limits = np.iinfo(dtype)
    too_large = values >= float(limits.max + 1)  # unlike the limit itself, this is exact as a float
    inside = np.where(too_large | np.isnan(values), 0, np.maximum(values, float(limits.min)))
    return np.where(too_large, dtype.type(limits.max), inside.astype(dtype))
