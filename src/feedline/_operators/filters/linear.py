"""Linear filters: a given one, Gaussian blur and the Laplacian."""

import math
from functools import cache

import numpy as np

from feedline._core.batch import Batch
from feedline._core.errors import refuse
from feedline._operators.common.axes import per_axis
from feedline._operators.common.borders import border_named
from feedline._operators.common.checks import fail, require, require_numbers
from feedline._operators.common.dtypes import FLOAT
from feedline._operators.common.frames import frame_counts, is_per_frame, require_frames
from feedline._operators.common.layouts import spatial_axes
from feedline._operators.filters.windows import LARGEST_WINDOW, anchored
from feedline._schema.arguments import RaggedColumn
from feedline._schema.operator import operator
from feedline._tape.elementwise import cast
from feedline._tape.neighbourhoods import Weights, correlated, separable_sum

_LARGEST_DERIVATIVE = 31


def _result_type(data: Batch, dtype: np.dtype | None) -> np.dtype:
    require_numbers(data.dtype)
    if dtype is not None and dtype not in (data.dtype, FLOAT):
        raise ValueError(f"dtype must be FLOAT or the input's type, which is {data.dtype}, not {dtype}")
    return data.dtype if dtype is None else dtype


@operator("filter")
def filter(
    data: Batch,
    filter: Batch,
    fill_value: Batch | None = None,
    *,
    anchor: RaggedColumn[tuple[int, ...]] = (-1,),
    border: str = "reflect_101",
    mode: str = "same",
    dtype: np.dtype | None = None,
) -> Batch:
    """Correlates images or volumes with `filter`, which is not mirrored, each channel by itself.

    `filter` is float32, with an axis for each spatial axis of `data`. `fill_value` is a scalar of the type
    of `data`, for the "constant" border. For sequences, `fn.per_frame` gives each frame its own of either.

    Args:
        anchor: The filter's element that lies on the pixel being computed; -1 is the middle of an axis.
        border: What lies outside: "reflect_101" (`cb|abc`), "reflect_1001" (`ba|abc`), "wrap", "clamp" or
            "constant".
        mode: "same" keeps the shape. "valid" keeps the places where the whole filter is inside.
        dtype: FLOAT, or by default the input's type.
    """
    axes, dtype, border = spatial_axes(data), _result_type(data, dtype), border_named(border, "border")
    rank = axes.stop - axes.start
    if mode.lower() not in ("same", "valid"):
        raise ValueError(f"mode must be 'same' or 'valid', not {mode!r}")
    if filter.dtype != FLOAT:
        raise TypeError(f"filter must be float32, not {filter.dtype}")
    _check_rank(filter, "filter", rank, data)
    windows, shapes = filter.shapes[:, -rank:], data.shapes
    require(windows > 0, "the filter's shape", windows, "positive")
    if fill_value is not None:
        if fill_value.dtype != data.dtype:
            raise TypeError(f"fill_value must be {data.dtype}, like the input, not {fill_value.dtype}")
        _check_rank(fill_value, "fill_value", 0, data)
    if mode.lower() == "valid":
        anchors, shapes = np.zeros_like(windows), shapes.copy()
        shapes[:, axes] -= windows - 1
        refuse(
            shapes[:, axes] <= 0,
            lambda sample: (
                f"with mode='valid' the filter, of shape {tuple(windows[sample].tolist())}, must fit into "
                f"the sample, of shape {tuple(data.shapes[sample].tolist())}"
            ),
        )
    else:
        anchors = anchored(per_axis(anchor, "anchor", rank), windows)
    real = FLOAT if data.dtype != np.float64 else data.dtype
    return correlated(data, axes, cast(filter, real), anchors, border, fill_value, shapes, dtype)


def _check_rank(values: Batch, name: str, rank: int, data: Batch) -> None:
    if not is_per_frame(values):
        if values.ndim != rank:
            raise ValueError(
                f"{name} must have {rank} axes for an input with the layout {data.layout!r}, not {values.ndim}. "
                "Use fn.per_frame if the first one counts frames."
            )
        return
    if values.ndim != rank + 1:
        raise ValueError(f"{name} must have {rank} axes besides the frames, not {values.ndim - 1}")
    require_frames(name, values, frame_counts(data))


@operator("gaussian_blur", keeps_shape=True)
def gaussian_blur(
    input: Batch,
    *,
    sigma: RaggedColumn[tuple[float, ...]] = (0.0,),
    window_size: RaggedColumn[tuple[int, ...]] = (0,),
    dtype: np.dtype | None = None,
) -> Batch:
    """Blurs along up to three axes, which are all but frames and channels. Borders are mirrored.

    Give `sigma`, `window_size` or both, each as one value or as one per axis, outermost first.

    Args:
        sigma: The standard deviation, in pixels. 0 stands for `0.3 * (window_size // 2 - 1) + 0.8`.
        window_size: An odd number up to 8191. 0 stands for `2 * ceil(3 * sigma) + 1`.
        dtype: FLOAT, or by default the input's type.
    """
    axes, dtype = spatial_axes(input), _result_type(input, dtype)
    rank = axes.stop - axes.start
    sigmas, sizes = np.broadcast_arrays(
        per_axis(sigma, "sigma", rank), per_axis(window_size, "window_size", rank)
    )
    require((sigmas >= 0) & np.isfinite(sigmas), "sigma", sigmas, "0 or more")
    require((sizes == 0) | ((sizes > 0) & (sizes % 2 == 1)), "window_size", sizes, "odd and positive, or 0")
    fail((sigmas == 0) & (sizes == 0), lambda _: "give sigma or window_size; they cannot both be 0")
    sizes = np.where(sizes == 0, 2 * np.ceil(3 * sigmas.astype(np.float32)) + 1, sizes)
    require(sizes <= LARGEST_WINDOW, "window_size, or 6 * sigma,", sizes, f"at most {LARGEST_WINDOW}")
    sizes = sizes.astype(np.int64)
    radii = sizes[..., None] // 2
    spreads = np.where(sigmas[..., None] == 0, 0.3 * (radii - 1) + 0.8, np.maximum(sigmas[..., None], 1e-3))
    offsets = np.arange(sizes.max()) - radii
    bells = np.exp(-0.5 * (offsets / spreads) ** 2) * (offsets <= radii)
    bells[bells < 1e-30] = 0  # denormal numbers are slow
    bells /= bells.cumsum(axis=2)[..., -1:]  # how `sum` rounds would depend on the widest window of the batch
    return separable_sum(
        input, axes, [[Weights(sizes[:, axis], bells[:, axis]) for axis in range(rank)]], dtype
    )


@operator("laplacian", keeps_shape=True)
def laplacian(
    input: Batch,
    *,
    window_size: RaggedColumn[tuple[int, ...]] = (3,),
    smoothing_size: RaggedColumn[tuple[int, ...]] | None = None,
    scale: RaggedColumn[tuple[float, ...]] | None = None,
    normalized_kernel: bool = False,
    dtype: np.dtype | None = None,
) -> Batch:
    """Sums the second derivatives along up to three axes, which are all but frames and channels.

    Each derivative is smoothed along the other axes, as in a Sobel filter. Sizes and scales are one value,
    or one per axis, outermost first. Borders are mirrored.

    Args:
        window_size: Of the derivative along an axis: odd, from 3 to 31.
        smoothing_size: Of the smoothing along an axis: odd, from 1, which is none, to 31. By default each
            derivative is smoothed with its own `window_size`.
        scale: A factor for each derivative.
        normalized_kernel: Scales each derivative to levels per pixel squared. It excludes `scale`.
        dtype: FLOAT, or by default the input's type.
    """
    axes, dtype = spatial_axes(input), _result_type(input, dtype)
    rank = axes.stop - axes.start
    if normalized_kernel and scale is not None:
        raise ValueError("give scale or normalized_kernel=True, not both")
    derivatives = _sobel_sizes(window_size, "window_size", rank, 3)
    smoothings = None if smoothing_size is None else _sobel_sizes(smoothing_size, "smoothing_size", rank, 1)
    scales = per_axis((1.0,) if scale is None else scale, "scale", rank)
    terms = []
    for along in range(rank):
        term = []
        for axis in range(rank):
            sizes = derivatives[:, along] if axis == along or smoothings is None else smoothings[:, axis]
            values = _sobel_weights(axis == along, normalized_kernel)[sizes // 2]
            term.append(Weights(sizes, values if axis else values * scales[:, along, None]))
        terms.append(term)
    return separable_sum(input, axes, terms, dtype)


def _sobel_sizes(argument: RaggedColumn[tuple[int, ...]], name: str, rank: int, least: int) -> np.ndarray:
    sizes = per_axis(argument, name, rank)
    is_valid = (sizes >= least) & (sizes <= _LARGEST_DERIVATIVE) & (sizes % 2 == 1)
    require(is_valid, name, sizes, f"odd, from {least} to {_LARGEST_DERIVATIVE}")
    return sizes


@cache
def _sobel_weights(is_derivative: bool, is_normalised: bool) -> np.ndarray:
    """A row for each radius: binomial coefficients, perhaps after a second difference."""
    table = np.zeros((_LARGEST_DERIVATIVE // 2 + 1, _LARGEST_DERIVATIVE))
    for radius in range(is_derivative, len(table)):
        order = 2 * (radius - is_derivative)
        binomials = np.array([math.comb(order, index) for index in range(order + 1)], np.float64)
        weights = np.convolve(binomials, [1, -2, 1] if is_derivative else [1])
        table[radius, : len(weights)] = weights / 2**order if is_normalised else weights
    return table
