"""Steps of `auto_aug` that would otherwise take many operators each, and so much planning and several tapes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from feedline._core.batch import Batch, Dense, Stored, Strided
from feedline._core.errors import refuse
from feedline._core.rounding import saturate
from feedline._kernels.levels import LUMA, WORK, contrast_changer, range_stretcher
from feedline._operators.common.checks import require_channels
from feedline._operators.common.layouts import laid_out
from feedline._schema.arguments import Column
from feedline._schema.operator import Outline, operator
from feedline._tape.elementwise import apply
from feedline._tape.steps import Computed, around
from feedline._tape.tables import row_addresses
from feedline._tape.tape import Tape


@operator("_auto_aug.entry")
def entry(index: Stored, *, table: Any) -> Dense:
    """The row of `table` for each sample's magnitude bin."""
    if index.dtype.kind not in "iu" or (index.ndim and (index.shapes != 1).any()):
        raise TypeError(f"a magnitude bin must be one integer, not {index.ndim}-d {index.dtype}")
    rows = index.stack().reshape(-1).astype(np.int64)
    refuse(
        (rows >= len(table)) | (rows < -len(table)),
        lambda _: "the magnitude bin must be less than num_magnitude_bins",
        IndexError,
    )
    return Dense(table[rows])


@operator("_auto_aug.warp_matrix")
def warp_matrix(
    input: Outline, warp: Stored, bin: Stored, *, table: Any, shape: Column[tuple[float, ...]] | None = None
) -> Dense:
    """Each sample's matrix for `warp_affine`.

    `table[warp, bin]` is such a matrix with four more columns. They add multiples of the image's height and
    width, and of the first two numbers in `shape`, to its offsets.
    """
    images, terms = laid_out(input, ("HWC", "FHWC")), table[warp.stack().ravel(), bin.stack().ravel()]
    units = np.ones((len(images), 1, 5))
    units[:, 0, 1:3] = images.shapes[:, -3:-1]
    if shape is not None:
        if np.shape(shape)[-1] < 2:
            raise ValueError("shape must start with the height and the width")
        units[:, 0, 3:] = np.asarray(shape)[..., :2]
    terms[..., 2] = np.vecdot(terms[..., 2:], units)
    return Dense(terms[..., :3].astype(np.float32))


@operator("_auto_aug.solarize", keeps_shape=True)
def solarize(input: Stored, threshold: Batch) -> Batch:
    """Subtracts the values from the threshold up from 255."""

    def combined(function: str, left: Batch, right: Batch) -> Batch:
        return apply(function, (left, right), input.layout)

    white, is_high = Dense(np.full(len(input), 255, np.uint8)), combined("ge", input, threshold)
    if input.dtype == np.uint8:
        return combined("xor", input, combined("mul", is_high, white))
    return combined(
        "add", input, combined("mul", is_high, combined("sub", combined("sub", white, input), input))
    )


def _suits_kernels(images: Batch) -> bool:
    is_interleaved = images.layout.endswith("C")
    return images.dtype == np.uint8 and (not is_interleaved or bool(((images.shapes[:, -1] | 2) == 3).all()))


def _plane(images: Batch) -> tuple[int, int]:
    return images.layout.index("H"), images.layout.index("W")


def _by_numpy(images: Batch, function: Callable[[int, np.ndarray], np.ndarray]) -> Batch:
    def compute(sample: int, source: np.ndarray, target: np.ndarray) -> None:
        if source.size:
            target[...] = saturate(function(sample, source.astype(np.float32)), target.dtype)

    def plan(tape: Tape, source: Strided, target: Strided) -> None:
        tape.add_python(compute, source, target)

    return Computed(images, images.shapes, plan)


@operator("_auto_aug.contrast", keeps_shape=True)
def contrast(input: Batch, *, factor: Column[float]) -> Batch:
    """Scales each value's distance from the mean luma of its frame."""
    images = laid_out(input, ("HWC", "FHWC"))
    require_channels(images, 1, 3)
    factors = np.full((len(images), 1), np.reshape(factor, (-1, 1)), np.float32)

    def plan(tape: Tape, source: Strided, target: Strided) -> None:
        work, sizes = tape.scratch(WORK), around(source.shapes, *_plane(images))
        rows = row_addresses(factors, tape)
        tape.add(contrast_changer(), source.addresses, target.addresses, work, rows, sizes)

    def change(sample: int, pixels: np.ndarray) -> np.ndarray:
        centre = (pixels.mean(_plane(images), np.float64, keepdims=True) * LUMA).sum(-1, keepdims=True)
        return centre + (pixels - centre) * factors[sample]

    return Computed(images, images.shapes, plan) if _suits_kernels(images) else _by_numpy(images, change)


@operator("_auto_aug.auto_contrast", keeps_shape=True)
def auto_contrast(input: Batch) -> Batch:
    """Stretches each channel of each frame to span 0 to 255, unless it has only one value."""
    images = laid_out(input, ("HW", "HWC", "CHW", "FHWC", "FHW", "FCHW"))

    def plan(tape: Tape, source: Strided, target: Strided) -> None:
        sizes = around(source.shapes, *_plane(images))
        tape.add(range_stretcher(), source.addresses, target.addresses, tape.scratch(WORK), sizes)

    def stretch(_: int, pixels: np.ndarray) -> np.ndarray:
        low, high = (extreme(pixels, _plane(images), keepdims=True) for extreme in (np.min, np.max))
        return (pixels - low * (high > low)) * (255 / np.where(high > low, high - low, 255))

    return Computed(images, images.shapes, plan) if _suits_kernels(images) else _by_numpy(images, stretch)
