"""Filters that pick one value from each window: morphology and the median."""

from feedline._core.batch import Batch
from feedline._kernels.neighbourhoods import Reduction
from feedline._operators.common.axes import per_axis
from feedline._operators.common.borders import border_named
from feedline._operators.common.checks import require, require_numbers
from feedline._operators.common.layouts import laid_out, spatial_axes
from feedline._operators.filters.windows import LARGEST_WINDOW, anchored
from feedline._schema.arguments import Column
from feedline._schema.operator import operator
from feedline._tape.neighbourhoods import ranked

_LAYOUTS = ("HW", "HWC", "FHWC", "CHW", "FCHW", "FHW")
_LARGEST_MEDIAN = 255  # the kernel counts a window's elements in 16 bits


@operator("experimental.dilate", keeps_shape=True)
def dilate(
    input: Batch,
    *,
    mask_size: Column[tuple[int, ...]] = (3, 3),
    anchor: Column[tuple[int, ...]] = (-1, -1),
    iterations: int = 1,
    border_mode: str = "constant",
) -> Batch:
    """Replaces each pixel with the largest in a rectangle around it, each channel by itself.

    Args:
        mask_size: The rectangle's width and height.
        anchor: The pixel's x and y in the rectangle; -1 is the middle.
        iterations: Each one after the first grows the rectangle by `mask_size - 1`.
        border_mode: What lies outside: "constant", which is nothing, "replicate", "reflect" (`ba|abc`),
            "reflect_101" (`cb|abc`) or "wrap".
    """
    return _extreme(input, "max", mask_size, anchor, iterations, border_mode)


@operator("experimental.erode", keeps_shape=True)
def erode(
    input: Batch,
    *,
    mask_size: Column[tuple[int, ...]] = (3, 3),
    anchor: Column[tuple[int, ...]] = (-1, -1),
    iterations: int = 1,
    border_mode: str = "constant",
) -> Batch:
    """Replaces each pixel with the smallest in a rectangle around it. See `experimental.dilate`."""
    return _extreme(input, "min", mask_size, anchor, iterations, border_mode)


def _extreme(
    input: Batch,
    reduction: Reduction,
    mask_size: Column[tuple[int, ...]],
    anchor: Column[tuple[int, ...]],
    iterations: int,
    border_mode: str,
) -> Batch:
    images, border = laid_out(input, _LAYOUTS), border_named(border_mode, "border_mode")
    require_numbers(images.dtype)
    require(0 <= iterations < LARGEST_WINDOW, "iterations", iterations, f"from 0 to {LARGEST_WINDOW - 1}")
    masks = per_axis(mask_size, "mask_size", 2)
    largest = (LARGEST_WINDOW - 1) // max(iterations, 1) + 1
    require((masks > 0) & (masks <= largest), "mask_size", masks, f"from 1 to {largest}")
    windows, anchors = (
        (masks - 1) * iterations + 1,
        anchored(per_axis(anchor, "anchor", 2), masks) * iterations,
    )
    return ranked(images, spatial_axes(images), reduction, windows[:, ::-1], anchors[:, ::-1], border)


@operator("experimental.median_blur", keeps_shape=True)
def median_blur(input: Batch, *, window_size: Column[tuple[int, ...]] = (3, 3)) -> Batch:
    """Replaces each pixel with the median of a rectangle around it, each channel by itself. Edges repeat.

    Args:
        window_size: The rectangle's width and height: odd, and 255 at most.
    """
    images, sizes = laid_out(input, _LAYOUTS), per_axis(window_size, "window_size", 2)
    require_numbers(images.dtype)
    is_valid = (sizes > 0) & (sizes <= _LARGEST_MEDIAN) & (sizes % 2 == 1)
    require(is_valid, "window_size", sizes, f"odd, from 1 to {_LARGEST_MEDIAN}")
    windows = sizes[:, ::-1]
    return ranked(images, spatial_axes(images), "median", windows, windows // 2, "edge")
