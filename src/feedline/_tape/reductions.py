"""Deferred sums, extremes and moments along any axes, and standardising by them."""

import numpy as np

from feedline._core.batch import Batch, Dense, Stored, Strided
from feedline._core.memory import address_of
from feedline._kernels.elements import name_of
from feedline._kernels.reductions import LANES, Form, Statistic, reducer, standardiser, work_size
from feedline._tape.deferred import place
from feedline._tape.elementwise import apply, cast, is_small
from feedline._tape.steps import Computed, around
from feedline._tape.tape import Tape
from feedline._tape.views import WithAxes, place_packed

_FLOAT, _DOUBLE = np.dtype(np.float32), np.dtype(np.float64)
_ZERO = np.zeros(1)


def _as_matrices(data: Batch, axes: list[int]) -> tuple[WithAxes | None, np.ndarray]:
    """The data with `axes` in front, if they have to move, and each sample's matrices, rows and columns."""
    first = axes[0] if axes else 0
    if axes == list(range(first, first + len(axes))):
        extents = around(data.shapes, first, first + len(axes) - 1)
        matrices, rows, columns = extents.max(axis=0).tolist()
        if matrices < LANES or max(rows, columns) >= LANES:
            return None, extents
    # Many small matrices, such as the channels of each pixel, are faster side by side, and sum alike.
    moved = WithAxes(data, axes + [axis for axis in range(data.ndim) if axis not in axes], "")
    return moved, around(moved.shapes, 0, len(axes) - 1)


def _flattened(shapes: np.ndarray, axes: list[int]) -> np.ndarray:
    shapes = shapes.copy()
    shapes[:, axes] = 1
    return shapes


def reduced(
    data: Batch,
    axes: list[int],
    keep_dims: bool,
    statistic: Statistic,
    dtype: np.dtype,
    mean: Batch | None = None,
    ddof: int | np.ndarray = 0,
) -> Batch:
    """`axes` are in order. A variance is around `mean`, which has one number or one per result, or else 0."""
    kept = [axis for axis in range(data.ndim) if keep_dims or axis not in axes]
    shapes = _flattened(data.shapes, axes).take(kept, axis=1)
    layout = data.layout and "".join(data.layout[axis] for axis in kept)
    moved, extents = _as_matrices(data, axes)
    data, kernel = (
        data if moved is None else moved,
        reducer(Form(name_of(data.dtype), name_of(dtype), statistic)),
    )
    if mean is None and isinstance(data, Dense) and is_small(data):
        matrices, rows, columns = extents[0].tolist()
        results = np.empty((len(data), *shapes[0].tolist()), dtype)
        arrays = np.ascontiguousarray(data.array), results, np.empty(work_size(columns), np.uint8), _ZERO
        kernel(*map(address_of, arrays), len(data) * matrices, rows, columns, 0, rows)
        return Dense(results, layout)

    def plan(tape: Tape, source: Strided, target: Strided) -> None:
        work = tape.scratch(work_size(extents[:, 2].max()))
        centres = tape.table(_ZERO) if mean is None else place_packed(cast(mean, _DOUBLE), tape).addresses
        step, divisors = 0 if mean is None else 8 * (mean.shapes.prod(axis=1) > 1), extents[:, 1] - ddof
        tape.add(kernel, source.addresses, target.addresses, work, centres, extents, step, divisors)

    return Computed(data, shapes, plan, dtype).with_layout(layout)


def standardised(
    data: Batch,
    axes: list[int],
    mean: Stored | None,
    stddev: Stored | None,
    ddof: int,
    terms: tuple[float, float, float],
) -> Batch:
    """As float32. A statistic has the data's axes, or is computed. `terms` are epsilon, scale and shift."""
    shapes, (moved, extents) = _flattened(data.shapes, axes), _as_matrices(data, axes)

    def plan(tape: Tape, source: Strided, target: Strided) -> None:
        work, dtype = tape.scratch(work_size(extents[:, 2].max())), name_of(source.dtype)

        def computed(statistic: Statistic, centres: np.ndarray | int, divisors: np.ndarray | int) -> int:
            results = tape.scratch(8 * shapes.prod(axis=1).max())
            kernel = reducer(Form(dtype, "float64", statistic))
            tape.add(kernel, source.addresses, results, work, centres, extents, 8, divisors)
            return results

        def given(values: Batch) -> np.ndarray:
            own = place(values, tape)
            return place_packed(
                own.view(own.addresses, shapes, own.strides * (own.shapes != 1)), tape
            ).addresses

        means = computed("mean", 0, extents[:, 1]) if mean is None else given(cast(mean, _DOUBLE))
        squares = (
            computed("variance", means, 1)
            if stddev is None
            else given(apply("mul", [cast(stddev, _DOUBLE), stddev], ""))
        )
        addresses = source.addresses, target.addresses, work, means, squares
        divisors = extents[:, 1] - ddof if stddev is None else 1
        tape.add(standardiser(dtype), *addresses, extents, divisors, tape.table(np.array(terms, _DOUBLE)))

    if moved is None:
        return Computed(data, data.shapes, plan, _FLOAT)
    return WithAxes(Computed(moved, moved.shapes, plan, _FLOAT), moved.inverse, data.layout)
