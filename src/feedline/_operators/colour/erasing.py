"""Operators that paint over parts of an image."""

import numpy as np

from feedline._core.batch import Batch, Strided
from feedline._core.errors import refuse
from feedline._core.rounding import saturate
from feedline._kernels.regions import grid_masker
from feedline._operators.common.axes import chosen_axes
from feedline._operators.common.checks import columns, fail, probabilities, require
from feedline._operators.common.generators import generator_from
from feedline._operators.common.layouts import ANY_WITH_ROWS, laid_out
from feedline._schema.arguments import Column, RaggedColumn
from feedline._schema.context import Context
from feedline._schema.operator import operator
from feedline._tape.erased import Erased
from feedline._tape.steps import Computed
from feedline._tape.tables import sample_tables
from feedline._tape.tape import Tape

_MOST_ATTEMPTS = 1000

_Lists = RaggedColumn[tuple[float, ...]]


@operator("erase", keeps_shape=True)
def erase(
    input: Batch,
    *,
    anchor: _Lists | None = None,
    shape: _Lists = (),
    axis_names: str | None = None,
    axes: tuple[int, ...] | None = None,
    fill_value: _Lists = (0.0,),
    normalized: bool | None = None,
    normalized_anchor: bool | None = None,
    normalized_shape: bool | None = None,
    centered_anchor: bool = False,
) -> Batch:
    """Fills boxes with a value. A box spans the whole of each axis that it does not name.

    Args:
        anchor: Where the boxes start, one after the other; by default at 0. They may reach outside.
        shape: Their sizes. The fractions of each start and end are cut off.
        axis_names: The axes that a box's numbers stand for, such as "HW". By default all but the channels.
        axes: The same as indices, if there are no `axis_names`.
        fill_value: One number, or one per channel. For integers its fraction is cut off.
        normalized: Sets both of the following.
        normalized_anchor: Whether `anchor` is in shares of the sample's size.
        normalized_shape: Whether `shape` is.
        centered_anchor: Whether `anchor` is the centre of a box.
    """
    if normalized is not None:
        if normalized_anchor is not None or normalized_shape is not None:
            raise ValueError("give normalized, or normalized_anchor and normalized_shape, not both")
        normalized_anchor = normalized_shape = normalized
    chosen = chosen_axes(input, None if axis_names else axes, axis_names)[0].tolist()
    chosen = chosen or [axis for axis in range(input.ndim) if input.layout[axis : axis + 1] != "C"]
    if not chosen:
        raise ValueError("the input has no axis to erase along, besides channels")
    sizes, lengths = _padded(shape)
    starts, anchor_lengths = (np.zeros_like(sizes), lengths) if anchor is None else _padded(anchor)
    fail(anchor_lengths != lengths, lambda _: "anchor and shape must have equally many numbers")
    require(
        lengths % len(chosen) == 0, "the length of shape", lengths, f"a multiple of the {len(chosen)} axes"
    )
    starts, sizes = (each.reshape(len(each), -1, len(chosen)) for each in (starts, sizes))
    extents = input.shapes[:, None, chosen]
    starts = starts * extents.astype(np.float32) if normalized_anchor else starts
    sizes = sizes * extents.astype(np.float32) if normalized_shape else sizes
    starts = starts - sizes / 2 if centered_anchor else starts
    first, end = (np.fmin(np.fmax(each, 0), extents).astype(np.int64) for each in (starts, starts + sizes))
    boxes, fill = _boxes(input, chosen, first, np.maximum(end - first, 0)), _fill(input, fill_value)
    return Erased(input, boxes, *fill) if boxes.size else input


def _padded(argument: _Lists) -> tuple[np.ndarray, np.ndarray]:
    """float32 rows, one per sample or one for all, with zeros after each row's own length, and the lengths."""
    if not isinstance(argument, np.ndarray) or argument.dtype != object:
        rows = np.array(argument, np.float32, ndmin=2)
        return rows, np.full(len(rows), rows.shape[1])
    lengths = np.array([len(row) for row in argument])
    rows = np.zeros((len(argument), lengths.max()), np.float32)
    rows[np.arange(lengths.max()) < lengths[:, None]] = np.concatenate(list(argument))
    return rows, lengths


def _boxes(data: Batch, axes: list[int], starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """As `Erased` takes them, from (samples, boxes, axes) along some axes."""
    boxes = np.zeros((len(data), starts.shape[1], 2, data.ndim), np.int64)
    boxes[:, :, 1] = data.shapes[:, None]
    boxes[:, :, 0, axes], boxes[:, :, 1, axes] = starts, sizes
    return boxes


def _fill(data: Batch, fill_value: _Lists) -> tuple[np.ndarray, int]:
    """The values and their axis, as `Erased` takes them."""
    values, lengths = _padded(fill_value)
    require(lengths > 0, "the length of fill_value", lengths, "at least 1")
    axis = -1
    if values.shape[1] > 1:
        if (axis := data.layout.find("C")) < 0:
            raise ValueError(f"fill_value has a number per channel, but the layout {data.layout!r} has no C")
        channels, given = np.broadcast_arrays(data.shapes[:, axis], lengths)
        refuse(
            (given != 1) & (given != channels),
            lambda sample: (
                f"fill_value has {given[sample]} numbers, but there are {channels[sample]} channels"
            ),
        )
        values = np.where(lengths[:, None] == 1, values[:, :1], values)
        missing = max(int(channels.max()) - values.shape[1], 0)
        values = np.hstack([values, values[:, :1].repeat(missing, axis=1)])
    return saturate(values if data.dtype.kind == "f" else np.trunc(values), data.dtype), axis


@operator("random_erasing", random=True, keeps_shape=True)
def random_erasing(
    context: Context,
    input: Batch,
    *,
    probability: Column[float] = 0.5,
    area: tuple[float, ...] = (0.02, 0.33),
    aspect_ratio: tuple[float, ...] = (0.3, 3.3),
    fill_value: _Lists = (0.0,),
    noise_stddev: float = 0.0,
    num_attempts: int = 10,
) -> Batch:
    """Fills one random rectangle in some of the images. All frames of a sequence get the same one.

    Args:
        probability: That of a sample being changed.
        area: The range of the rectangle's share of the image, drawn evenly.
        aspect_ratio: The range of its width over its height, whose logarithm is drawn evenly.
        fill_value: One number, or one per channel.
        noise_stddev: That of normal noise to add to `fill_value`, for each element by itself.
        num_attempts: How many rectangles to draw. A sample that none fits into stays as it is.
    """
    images = laid_out(input, ANY_WITH_ROWS)
    chances = probabilities(probability, "probability")
    require(1 <= num_attempts <= _MOST_ATTEMPTS, "num_attempts", num_attempts, f"from 1 to {_MOST_ATTEMPTS}")
    require(noise_stddev >= 0, "noise_stddev", noise_stddev, "0 or more")
    for name, ends, most in (("area", area, 1), ("aspect_ratio", aspect_ratio, 1e9)):
        if len(ends) != 2 or not 0 < ends[0] <= ends[1] <= most:
            raise ValueError(
                f"{name} must be two rising numbers above 0 and up to {most:g}, not {list(ends)}"
            )
    axes = [images.layout.index(name) for name in "HW"]
    extents, draws = images.shapes[:, None, axes], context.uniform(4 + 2 * num_attempts)
    pixels = extents.prod(axis=2) * (area[0] + (area[1] - area[0]) * draws[:, 4::2])
    ratios = aspect_ratio[0] * (aspect_ratio[1] / aspect_ratio[0]) ** draws[:, 5::2]
    attempts = np.rint(np.sqrt(np.stack([pixels / ratios, pixels * ratios], axis=2))).astype(np.int64)
    fits = (attempts < extents).all(axis=2) & (draws[:, :1] < chances[:, None])
    sizes = np.take_along_axis(attempts * fits[..., None], fits.argmax(axis=1)[:, None, None], axis=1)
    starts = (draws[:, None, 1:3] * (extents - sizes + 1)).astype(np.int64)
    boxes = _boxes(images, axes, starts, sizes)

    def add_noise(sample: int, image: np.ndarray) -> None:
        box = image[tuple(slice(start, start + size) for start, size in boxes[sample, 0].T.tolist())]
        if box.size:
            generator = generator_from(draws[sample, 3])
            box[...] = saturate(
                box + noise_stddev * generator.standard_normal(box.shape, np.float32), box.dtype
            )

    return Erased(images, boxes, *_fill(images, fill_value), add_noise if noise_stddev else None)


@operator("grid_mask", keeps_shape=True)
def grid_mask(
    input: Batch,
    *,
    tile: Column[int] = 100,
    ratio: Column[float] = 0.5,
    angle: Column[float] = 0.0,
    shift_x: Column[float] = 0.0,
    shift_y: Column[float] = 0.0,
) -> Batch:
    """Zeroes a square in each tile of a grid.

    Args:
        tile: The distance from one square to the next, in pixels.
        ratio: A square's side as a share of that.
        angle: Turns the grid about the top left corner, in radians.
        shift_x: Moves the turned grid along its own x axis, in pixels.
        shift_y: The same along its y axis.
    """
    rows = laid_out(input, ANY_WITH_ROWS).layout.index("H")
    tiles, share, turn, across, down = np.array(columns(tile, ratio, angle, shift_x, shift_y), np.float32)
    require(tiles > 0, "tile", tiles, "positive")
    cosine, sine = (function(turn, dtype=np.float64).astype(np.float32) for function in (np.cos, np.sin))
    grids = np.stack([cosine / tiles, sine / tiles, across / tiles, down / tiles, share], axis=1)

    def plan(tape: Tape, source: Strided, target: Strided) -> None:
        shapes, kernel = source.shapes, grid_masker(source.dtype.itemsize)
        sizes = shapes[:, :rows].prod(axis=1), shapes[:, rows : rows + 2], shapes[:, rows + 2 :].prod(axis=1)
        tape.add(kernel, source.addresses, target.addresses, sample_tables(grids, tape), *sizes)

    return Computed(input, input.shapes, plan)
