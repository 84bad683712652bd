"""Windows given by their corners, along any axes."""

import numpy as np

from feedline._core.batch import Batch, Stored
from feedline._core.errors import refuse
from feedline._kernels.windows import LARGEST_EXTENT
from feedline._operators.geometry.crop import retyped
from feedline._operators.geometry.windows import Numbers, Window, bounds_policy, cut
from feedline._schema.arguments import Column
from feedline._schema.context import Context
from feedline._schema.operator import operator


@operator("slice")
def slice_(
    context: Context,
    data: Batch,
    anchor: Stored | None = None,
    shape_input: Stored | None = None,
    *,
    axes: Column[tuple[int, ...]] | None = None,
    axis_names: str | None = None,
    start: Column[tuple[int, ...]] | None = None,
    rel_start: Column[tuple[float, ...]] | None = None,
    end: Column[tuple[int, ...]] | None = None,
    rel_end: Column[tuple[float, ...]] | None = None,
    shape: Column[tuple[int, ...]] | None = None,
    rel_shape: Column[tuple[float, ...]] | None = None,
    normalized_anchor: bool = True,
    normalized_shape: bool = True,
    out_of_bounds_policy: str = "error",
    fill_values: tuple[float, ...] = (0.0,),
    dtype: np.dtype | None = None,
) -> Batch:
    """Cuts a box out of each sample. Both of its ends are rounded to whole elements.

    Give the box either by the inputs `anchor` and `shape_input`, or by a start and an end or shape.

    Args:
        axes: The axes that the coordinates refer to. The default is an image's width and then
            its height; an empty list means all axes.
        axis_names: The same as letters of the layout, such as "HW".
        start: The first element. The default is 0.
        rel_start: The same as a share of the extent.
        end: One past the last element. The default is the extent.
        rel_end: The same as a share of the extent.
        shape: The number of elements.
        rel_shape: The same as a share of the extent.
        normalized_anchor: Whether an `anchor` of floats is a share of the extent. Integers never are.
        normalized_shape: The same for `shape_input`.
        out_of_bounds_policy: As in `fn.crop`.
        fill_values: As in `fn.crop`.
        dtype: As in `fn.crop`.
    """
    named = {"start": start, "end": end, "shape": shape}
    named |= {"rel_start": rel_start, "rel_end": rel_end, "rel_shape": rel_shape}
    inputs = (anchor, normalized_anchor), (shape_input, normalized_shape)
    window = slice_window(data.shapes, data.layout, axes, axis_names, named, inputs)
    return cut(context, retyped(data, dtype), window, bounds_policy(out_of_bounds_policy), fill_values)


def slice_window(
    shapes: np.ndarray,
    layout: str,
    axes: Numbers | None,
    axis_names: str | None,
    named: dict[str, Numbers | None],
    inputs: tuple[tuple[Stored | None, bool], tuple[Stored | None, bool]],
) -> Window:
    """`inputs` are the anchor and the shape, each with whether its floats are relative."""
    chosen = _choose_axes(shapes.shape, layout, axes, axis_names)
    cells = np.arange(len(shapes))[:, None], chosen
    extents = shapes[cells]
    given = {name: value for name, value in named.items() if value is not None}
    (anchor, is_relative_anchor), (size, is_relative_size) = inputs
    if given and anchor is None and size is None:
        first, last = _named_ends(extents, given)
    elif anchor is not None and size is not None and not given:
        is_relative_anchor &= anchor.dtype.kind == "f"
        is_relative_size &= size.dtype.kind == "f"
        first, length = _input(anchor, "anchor", chosen.shape[1]), _input(size, "shape", chosen.shape[1])
        if is_relative_anchor and is_relative_size:
            first, last = first * extents, (first + length) * extents
        else:
            first = first * extents if is_relative_anchor else first
            last = first + (length * extents if is_relative_size else length)
    else:
        raise ValueError(
            "give the box either by two more inputs (anchor and shape), or by start, end or shape"
        )
    ends = np.stack(np.broadcast_arrays(first, last, extents)[:2]).astype(np.float64)
    refuse(
        ~((ends[0] <= ends[1]) & (np.abs(ends) <= LARGEST_EXTENT).all(axis=0)),
        lambda sample: (
            f"the box runs from {ends[0, sample].tolist()} to {ends[1, sample].tolist()}, "
            "but its end must be finite and not before its start"
        ),
    )
    first, last = (ends + np.copysign(np.nextafter(0.5, 0), ends)).astype(np.int64)
    starts, sizes = np.zeros(shapes.shape, np.int64), shapes.copy()
    starts[cells], sizes[cells] = first, last - first
    return Window(starts, sizes, bool(((first >= 0) & (last <= extents)).all()))


def _choose_axes(size: tuple[int, ...], layout: str, axes: Numbers | None, names: str | None) -> np.ndarray:
    """A row of axes for each sample, or one for all."""
    rank = size[1]
    if names is not None and axes is not None:
        raise ValueError("give axes or axis_names, not both")
    layout = layout or {2: "HW", 3: "HWC", 4: "DHWC"}.get(rank, "")
    if names is not None:
        if missing := [name for name in names if name not in layout]:
            raise ValueError(f"axis_names has {missing[0]!r}, which is not in the input's layout {layout!r}")
        axes = tuple(map(layout.index, names))
    elif axes is None:
        axes = (layout.index("W"), layout.index("H")) if "W" in layout and "H" in layout else (1, 0)
    chosen = np.atleast_2d(np.asarray(axes, np.int64))
    if not chosen.size:
        return np.arange(rank)[None]
    for row in chosen.tolist():
        if not all(-rank <= axis < rank for axis in row):
            raise ValueError(f"the axes {row} are out of range for an input of {rank} dimensions; set axes")
        if len({axis % rank for axis in row}) < len(row):
            raise ValueError(f"the axes {row} name one axis twice")
    return chosen


def _named_ends(extents: np.ndarray, given: dict[str, Numbers]) -> tuple[np.ndarray, np.ndarray]:
    for names in (("start", "rel_start"), ("end", "rel_end", "shape", "rel_shape")):
        if len(both := [name for name in names if name in given]) > 1:
            raise ValueError(f"give only one of {' and '.join(both)}")
    values, count = {}, extents.shape[1]
    for name, value in given.items():
        rows = np.atleast_2d(np.asarray(value, np.float32 if name.startswith("rel_") else np.float64))
        if rows.shape[1] not in (0, 1, count):
            raise ValueError(f"{name} must hold one value for each of the {count} axes, not {rows.shape[1]}")
        if rows.size:
            values[name] = rows

    def absolute(name: str) -> np.ndarray | None:
        if (share := values.get(f"rel_{name}")) is not None:
            return (share * extents.astype(np.float32)).astype(np.float64)  # DALI multiplies in float32
        return values.get(name)

    first, last, length = absolute("start"), absolute("end"), absolute("shape")
    first = np.zeros(1) if first is None else first
    if "rel_start" in values and "rel_shape" in values:
        return first, (values["rel_start"].astype(np.float64) + values["rel_shape"]) * extents
    return first, last if last is not None else extents if length is None else first + length


def _input(batch: Stored, name: str, count: int) -> np.ndarray:
    sizes = batch.shapes.prod(axis=1)
    refuse(
        sizes != count,
        lambda i: f"the {name} must hold one value for each of the {count} axes, not {sizes[i]}",
    )
    return batch.stack().reshape(len(batch), count).astype(np.float64)
