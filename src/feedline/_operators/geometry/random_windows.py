"""Random windows as numbers, for `fn.slice` and its like to cut."""

import numpy as np

from feedline._core.batch import Dense, Stored
from feedline._core.errors import refuse
from feedline._kernels.windows import LARGEST_EXTENT
from feedline._operators.geometry.windows import random_window
from feedline._schema.arguments import Column
from feedline._schema.context import Context
from feedline._schema.operator import Outline, operator


@operator("random_crop_generator", outputs=2, random=True)
def random_crop_generator(
    context: Context,
    shape: Stored,
    *,
    random_area: tuple[float, ...] = (0.08, 1.0),
    random_aspect_ratio: tuple[float, ...] = (3 / 4, 4 / 3),
    num_attempts: int = 10,
) -> tuple[Dense, Dense]:
    """The (y, x) and the (height, width) of a window, drawn as by `fn.random_resized_crop`, as int32.

    The input is an image's shape: (height, width) or (height, width, channels).
    """
    if shape.ndim != 1 or shape.dtype.kind not in "iu":
        raise TypeError(f"the input must be a shape, as 1-D integers, not {shape.ndim}-D {shape.dtype}")
    lengths = shape.shapes[:, 0]
    refuse(
        (lengths < 2) | (lengths > 3),
        lambda sample: f"a shape must have 2 or 3 numbers, not {lengths[sample]}",
    )
    sizes = (
        shape.stack()[:, :2] if shape.is_uniform else np.array([each[:2] for each in shape.samples()])
    ).astype(np.int64)
    refuse(
        (sizes < 0) | (sizes > LARGEST_EXTENT),
        lambda sample: f"no image has the shape {sizes[sample].tolist()}",
    )
    window = random_window(context, sizes, 0, random_area, random_aspect_ratio, num_attempts)
    return Dense(window.starts.astype(np.int32)), Dense(window.shapes.astype(np.int32))


@operator("roi_random_crop", random=True, class_name="ROIRandomCrop")
def roi_random_crop(
    context: Context,
    shape_like: Outline | None = None,
    *,
    crop_shape: Column[tuple[int, ...]],
    roi_start: Column[tuple[int, ...]],
    roi_end: Column[tuple[int, ...]] | None = None,
    roi_shape: Column[tuple[int, ...]] | None = None,
    in_shape: Column[tuple[int, ...]] | None = None,
) -> Dense:
    """A random start, as int64, for a window of `crop_shape` that holds as much of a region as it can.

    The region runs from `roi_start` to `roi_end`, or has `roi_shape`. Given `in_shape`, or an input whose
    shape to take, the window stays inside that.
    """
    if (roi_end is None) == (roi_shape is None):
        raise ValueError("give either roi_end or roi_shape")
    if shape_like is not None and in_shape is not None:
        raise ValueError("give in_shape or an input whose shape to take, not both")
    ndim = np.shape(crop_shape)[-1]

    def rows(name: str, values: Column[tuple[int, ...]] | None) -> np.ndarray:
        array = np.asarray(values, np.int64)
        if array.shape[-1] != ndim:
            raise ValueError(f"{name} has {array.shape[-1]} axes, but crop_shape has {ndim}")
        return array if array.ndim == 2 else array[None].repeat(context.size, 0)

    size, start = rows("crop_shape", crop_shape), rows("roi_start", roi_start)
    end = start + rows("roi_shape", roi_shape) if roi_end is None else rows("roi_end", roi_end)
    refuse(size < 0, lambda sample: f"crop_shape cannot be negative, but is {size[sample].tolist()}")

    def region(sample: int) -> str:
        return f"the region from roi_start={start[sample].tolist()} to {end[sample].tolist()}"

    refuse(end < start, lambda sample: f"{region(sample)} ends before it starts")
    low, high = np.minimum(start, end - size), np.maximum(start, end - size)
    if shape_like is not None or in_shape is not None:
        whole = rows("in_shape", in_shape) if shape_like is None else rows("the input", shape_like.shapes)
        refuse(size > whole, lambda i: f"crop_shape {size[i].tolist()} exceeds the shape {whole[i].tolist()}")
        refuse(
            (start < 0) | (end > whole),
            lambda i: f"{region(i)} is out of bounds in the shape {whole[i].tolist()}",
        )
        low, high = np.maximum(low, 0), np.minimum(high, whole - size)
    return Dense(low + (context.uniform(ndim) * (high - low + 1)).astype(np.int64))
