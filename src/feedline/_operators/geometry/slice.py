"""Windows given by their corners, along any axes."""

from typing import Any, NamedTuple

import numpy as np

from feedline._core.batch import Batch, Stored
from feedline._core.errors import SampleErrors, refuse
from feedline._kernels.windows import LARGEST_EXTENT
from feedline._operators.common.axes import Axes, chosen_axes
from feedline._operators.geometry.crop import retyped
from feedline._operators.geometry.windows import Numbers, Window, bounds_policy, cut
from feedline._schema.arguments import RaggedColumn
from feedline._schema.context import Context
from feedline._schema.operator import operator


class Corners(NamedTuple):
    """A box, as the keyword arguments give it."""

    start: Numbers | None
    rel_start: Numbers | None
    end: Numbers | None
    rel_end: Numbers | None
    shape: Numbers | None
    rel_shape: Numbers | None


class Corner(NamedTuple):
    """The anchor or the shape of a box, as an input gives it."""

    values: np.ndarray
    is_relative: bool

    @classmethod
    def of(cls, batch: Stored | None, is_normalized: bool) -> "Corner | None":
        if batch is None:
            return None
        if batch.is_uniform:
            values: np.ndarray = batch.stack().reshape(len(batch), batch.sample(0).size)
        else:
            values = np.fromiter((sample.ravel() for sample in batch.samples()), object)
        return cls(values, is_normalized and batch.dtype.kind == "f")


@operator("slice")
def slice_(
    context: Context,
    data: Batch,
    anchor: Stored | None = None,
    shape_input: Stored | None = None,
    *,
    axes: RaggedColumn[tuple[int, ...]] | None = None,
    axis_names: str | None = None,
    start: RaggedColumn[tuple[int, ...]] | None = None,
    rel_start: RaggedColumn[tuple[float, ...]] | None = None,
    end: RaggedColumn[tuple[int, ...]] | None = None,
    rel_end: RaggedColumn[tuple[float, ...]] | None = None,
    shape: RaggedColumn[tuple[int, ...]] | None = None,
    rel_shape: RaggedColumn[tuple[float, ...]] | None = None,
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
    named = Corners(start, rel_start, end, rel_end, shape, rel_shape)
    inputs = Corner.of(anchor, normalized_anchor), Corner.of(shape_input, normalized_shape)
    window = slice_window(data.shapes, data.layout, axes, axis_names, named, *inputs)
    return cut(context, retyped(data, dtype), window, bounds_policy(out_of_bounds_policy), fill_values)


def slice_window(
    shapes: np.ndarray,
    layout: str,
    axes: Numbers | None,
    axis_names: str | None,
    named: Corners,
    anchor: Corner | None,
    size: Corner | None,
) -> Window:
    """An array of objects holds one row per sample, where those differ in length."""
    arguments: list[Any] = [axes, *named, anchor and anchor.values, size and size.values]
    if not any(isinstance(each, np.ndarray) and each.dtype == object for each in arguments):
        return _window(shapes, layout, axes, axis_names, named, anchor, size)
    windows = []
    for sample in range(len(shapes)):
        own: list[Any] = [each[sample][None] if isinstance(each, np.ndarray) else each for each in arguments]
        inputs = anchor and anchor._replace(values=own[-2]), size and size._replace(values=own[-1])
        try:
            windows.append(
                _window(shapes[sample, None], layout, own[0], axis_names, Corners(*own[1:-2]), *inputs)
            )
        except SampleErrors as failed:
            raise SampleErrors({sample: failed.errors[0]}) from None
        except ValueError as error:
            raise SampleErrors({sample: error}) from None
    starts, sizes, inside = zip(*windows, strict=True)
    return Window(np.concatenate(starts), np.concatenate(sizes), all(inside))


def _window(
    shapes: np.ndarray,
    layout: str,
    axes: Numbers | None,
    axis_names: str | None,
    named: Corners,
    anchor: Corner | None,
    size: Corner | None,
) -> Window:
    chosen = _choose_axes(shapes.shape[1], layout, axes, axis_names)
    cells = np.arange(len(shapes))[:, None], chosen
    extents = shapes[cells]
    given = {name: value for name, value in named._asdict().items() if value is not None}
    if given and anchor is None and size is None:
        first, last = _named_ends(extents, given)
    elif anchor is not None and size is not None and not given:
        first, last = _input_ends(extents, anchor, size)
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


def _choose_axes(rank: int, layout: str, axes: Numbers | None, names: str | None) -> np.ndarray:
    """A row of axes for each sample, or one for all."""
    layout = layout or {2: "HW", 3: "HWC", 4: "DHWC"}.get(rank, "")
    if axes is None and names is None:
        axes = (layout.index("W"), layout.index("H")) if "W" in layout and "H" in layout else (1, 0)
    chosen = chosen_axes(Axes(rank, layout), axes, names)  # type: ignore[arg-type]
    return chosen if chosen.size else np.arange(rank)[None]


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


def _input_ends(extents: np.ndarray, anchor: Corner, size: Corner) -> tuple[np.ndarray, np.ndarray]:
    for name, corner in (("anchor", anchor), ("shape", size)):
        if (count := corner.values.shape[1]) != extents.shape[1]:
            raise ValueError(
                f"the {name} must hold one value for each of the {extents.shape[1]} axes, not {count}"
            )
    first, length = anchor.values.astype(np.float64), size.values.astype(np.float64)
    if anchor.is_relative and size.is_relative:
        return first * extents, (first + length) * extents
    first = first * extents if anchor.is_relative else first
    return first, first + (length * extents if size.is_relative else length)
