"""Adaptive histogram equalisation."""

import numpy as np

from feedline._core.batch import Batch, Strided
from feedline._kernels.clahe import adaptive_equalizer, lab_converter, lab_tables, work_size
from feedline._operators.common.checks import require, require_channels, require_type
from feedline._operators.common.layouts import laid_out
from feedline._schema.operator import operator
from feedline._tape.convert import convert
from feedline._tape.steps import Computed
from feedline._tape.tape import Tape

_MOST_TILES = 256


@operator("clahe", keeps_shape=True)
def clahe(
    input: Batch, *, tiles_x: int, tiles_y: int, clip_limit: float, bins: int = 256, luma_only: bool = True
) -> Batch:
    """Raises local contrast: equalises each tile of grey or RGB uint8 images or frames, and blends them.

    Args:
        tiles_x: How many tiles there are across, 256 at most.
        tiles_y: How many there are down.
        clip_limit: The most pixels that a histogram's bin counts, as a multiple of the mean. 0 is no limit.
        bins: A power of 2. More than 256 are as good as 256.
        luma_only: Whether to equalise only the lightness of RGB images, in CIE Lab, or each channel.
    """
    images = laid_out(input, ("HWC", "FHWC"))
    require_type(images, "uint8")
    require_channels(images, 1, 3)
    for name, count in (("tiles_x", tiles_x), ("tiles_y", tiles_y)):
        require(1 <= count <= _MOST_TILES, name, count, f"from 1 to {_MOST_TILES}")
    require(clip_limit >= 0, "clip_limit", clip_limit, "0 or more")
    require(bins > 1 and bins.bit_count() == 1, "bins", bins, "a power of 2")
    sides, channels, bins = images.shapes[:, -3:-1], images.shapes[:, -1], min(bins, 256)
    frames = images.shapes[:, :-3].prod(axis=1)
    # As in OpenCV, both sides grow unless the tiles fit both.
    tiles = sides // (tiles_y, tiles_x) + (sides % (tiles_y, tiles_x)).any(axis=1, keepdims=True)
    areas = tiles.prod(axis=1)
    clipped = min(float(np.float32(clip_limit)), bins) or bins
    limits = np.maximum(clipped * areas / bins, 1).astype(np.int64)

    def equalize(
        tape: Tape, source: np.ndarray | int, target: np.ndarray | int, planes: np.ndarray | int
    ) -> None:
        grid = sides, tiles_y, tiles_x, tiles, limits, 9 - bins.bit_length()
        tape.add(
            adaptive_equalizer(), source, target, tape.scratch(work_size(tiles_y, tiles_x)), planes, *grid
        )

    def plan_planes(tape: Tape, source: Strided, target: Strided) -> None:
        equalize(tape, source.addresses, target.addresses, frames * channels)

    def plan_lightness(tape: Tape, source: Strided, target: Strided) -> None:
        pixels, tables, is_grey = frames * sides.prod(axis=1), tape.table(lab_tables()), channels == 1
        before, after, a, b = (tape.scratch(pixels.max()) for _ in range(4))
        tape.add(lab_converter(True), source.addresses, before, a, b, tables, pixels * ~is_grey)
        equalize(
            tape,
            np.where(is_grey, source.addresses, before),
            np.where(is_grey, target.addresses, after),
            frames,
        )
        tape.add(lab_converter(False), target.addresses, after, a, b, tables, pixels * ~is_grey)

    if (channels == 1).all():
        return Computed(images, images.shapes, plan_planes)
    if luma_only:
        return Computed(images, images.shapes, plan_lightness)
    outer, last = range(images.ndim - 3), images.ndim - 1
    planes = convert(images, axes=[*outer, last, last - 2, last - 1])
    return convert(Computed(planes, planes.shapes, plan_planes), axes=[*outer, last - 1, last, last - 2])
