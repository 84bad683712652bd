"""Deferred filters over windows: correlations, sums of separable ones, extremes and medians."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from feedline._core.batch import Batch, Strided, packed_strides
from feedline._kernels.borders import border_number
from feedline._kernels.elements import name_of
from feedline._kernels.fourier_filter import correlate_spectra
from feedline._kernels.neighbourhoods import LANES, Form, Reduction, reducer, work_size
from feedline._tape.steps import Computed
from feedline._tape.tables import sample_tables
from feedline._tape.tape import Tape
from feedline._tape.views import place_packed

Addresses = np.ndarray | int
_MOST_DIRECT_TAPS = 500  # about where Fourier transforms become faster


class Weights(NamedTuple):
    """A centred window along one axis. Both have a row per sample, or one for all."""

    sizes: np.ndarray
    values: np.ndarray  # each row starts with those of its window

    def folded(self, extents: np.ndarray) -> Weights:
        """The same filter for mirrored samples, with no window that reaches past a whole mirror image.

        Taps a period apart see the same pixel. Otherwise the work would grow with the window's square.
        """
        longest = 2 * np.maximum(extents, 1) - 1
        too_long = np.flatnonzero(self.sizes > longest)
        if not too_long.size:
            return self
        sizes = np.broadcast_to(self.sizes, longest.shape)
        values = np.broadcast_to(self.values, (len(sizes), self.values.shape[1])).copy()
        for sample in too_long.tolist():
            size, kept = sizes.item(sample), longest.item(sample)
            places = (np.arange(size) - size // 2 + kept // 2) % max(kept - 1, 1)
            values[sample, :kept] = np.bincount(places, values[sample, :size], kept)
        return Weights(np.minimum(sizes, longest), values)


class _Pass(NamedTuple):
    """The kernel's arguments, but for the data. Shapes are rows of depth, height and width."""

    planes: np.ndarray
    extents: np.ndarray
    channels: np.ndarray
    results: np.ndarray
    windows: np.ndarray
    anchors: np.ndarray
    border: str
    weights: Addresses = 0
    row_weights: Addresses = 0
    fills: Addresses = 0
    frame_planes: np.ndarray | int = 1
    weights_step: np.ndarray | int = 0
    fills_step: np.ndarray | int = 0

    @classmethod
    def over(
        cls, shapes: np.ndarray, axes: slice, windows: np.ndarray, anchors: np.ndarray, border: str
    ) -> _Pass:
        """`windows` and `anchors` have a column for each of the spatial `axes`."""
        planes, channels = shapes[:, : axes.start].prod(axis=1), shapes[:, axes.stop :].prod(axis=1)
        extents = _as_volume(shapes[:, axes], 1)
        return cls(planes, extents, channels, extents, _as_volume(windows, 1), _as_volume(anchors, 0), border)

    def add(
        self, tape: Tape, form: Form, source: Addresses, target: Addresses, addend: Addresses = 0
    ) -> None:
        work = tape.scratch(work_size(form, self.results, self.channels, self.windows))
        fills = self.fills if np.any(self.fills) else tape.table(np.zeros(1, np.int64))
        addresses = source, target, work, addend, self.weights, self.row_weights, fills
        shapes = self.planes, self.extents, self.channels, self.results, self.windows, self.anchors
        frames = self.frame_planes, self.weights_step, self.fills_step
        tape.add(reducer(form), *addresses, *shapes, border_number(self.border), *frames)


def _as_volume(rows: np.ndarray, missing: int) -> np.ndarray:
    volume = np.full((len(rows), 3), missing, np.int64)
    volume[:, 3 - rows.shape[1] :] = rows
    return volume


def _scratch_sums(shapes: np.ndarray, real: np.dtype, tape: Tape) -> Strided:
    """Packed samples with the room past them that an `addend` needs."""
    address = tape.scratch((shapes.prod(axis=1).max() + LANES) * real.itemsize)
    strides = packed_strides(shapes, real.itemsize)
    return Strided(np.full(len(shapes), address), shapes, strides, real, "", None, has_slack=True)


def _frame_step(batch: Strided, rank: int) -> np.ndarray | int:
    """The bytes from one frame's value to the next's; 0 where one value of this rank serves all."""
    if batch.ndim == rank:
        return 0
    return batch.shapes[:, 1:].prod(axis=1) * batch.dtype.itemsize * (batch.shapes[:, 0] > 1)


def correlated(
    data: Batch,
    axes: slice,
    filters: Batch,
    anchors: np.ndarray,
    border: str,
    fills: Batch | None,
    shapes: np.ndarray,
    dtype: np.dtype,
) -> Batch:
    """`filters`, of float32, and `fills` may have one more axis in front, for the frames of `data`."""
    rank = axes.stop - axes.start

    def plan(tape: Tape, source: Strided, target: Strided) -> None:
        weights = place_packed(filters, tape)
        step = _Pass.over(source.shapes, axes, weights.shapes[:, -rank:], anchors, border)._replace(
            results=_as_volume(shapes[:, axes], 1),
            weights=weights.addresses,
            frame_planes=np.maximum(shapes[:, 1 : axes.start].prod(axis=1), 1),
            weights_step=_frame_step(weights, rank),
        )
        placed = [] if fills is None else [place_packed(fills, tape)]
        if placed:
            step = step._replace(fills=placed[0].addresses, fills_step=_frame_step(placed[0], 0))
        form = Form(
            name_of(source.dtype), name_of(dtype), "sum", is_separable=False, ties_to_even=dtype.kind != "f"
        )
        is_large = step.windows.prod(axis=1) > _MOST_DIRECT_TAPS
        if not is_large.any():
            step.add(tape, form, source.addresses, target.addresses)
            return

        def correlate_large(sample: int, image: np.ndarray, result: np.ndarray, *others: np.ndarray) -> None:
            if is_large[sample] and result.size:
                correlate_spectra(image, result, axes, anchors[sample].tolist(), border, *others)

        # For large filters, the kernel only rounds the sums: it adds them to those of one weight of 0.
        sums = _scratch_sums(shapes, form.working, tape)
        tape.add_python(correlate_large, source, sums, weights, *placed)
        step._replace(
            windows=np.where(is_large[:, None], 1, step.windows),
            anchors=step.anchors * ~is_large[:, None],
            weights=np.where(is_large, tape.table(np.zeros(1)), step.weights),
            weights_step=step.weights_step * ~is_large,
        ).add(tape, form, source.addresses, target.addresses, sums.addresses * is_large)

    return Computed(data, shapes, plan, dtype)


_NO_WEIGHTS = Weights(np.ones(1, np.int64), np.ones((1, 1)))


def separable_sum(data: Batch, axes: slice, terms: Sequence[Sequence[Weights]], dtype: np.dtype) -> Batch:
    """The sum of correlations, each with weights along every spatial axis. Borders are mirrored."""
    real, extents = Form(name_of(data.dtype), name_of(dtype), "sum", True).working, data.shapes[:, axes].T
    terms = [list(map(Weights.folded, term, extents)) for term in terms]

    def plan(tape: Tape, source: Strided, target: Strided) -> None:
        def sums() -> int:
            return _scratch_sums(source.shapes, real, tape).addresses.item(0)

        def add(
            form: Form, start: Addresses, to: Addresses, addend: int, pair: Sequence[Weights], last: int
        ) -> None:
            """A pass along one or two axes, which end before axis `last`."""
            windows = np.stack(np.broadcast_arrays(*(each.sizes for each in pair)), axis=1)
            along = slice(last - len(pair), last)
            down, across = (
                sample_tables(each.values.astype(real), tape) for each in [_NO_WEIGHTS, *pair][-2:]
            )
            step = _Pass.over(source.shapes, along, windows, windows // 2, "reflect_101")
            step._replace(weights=down, row_weights=across).add(tape, form, start, to, addend)

        total, planes = sums() if len(terms) > 1 else 0, sums() if len(extents) > 2 else 0
        for number, term in enumerate(terms):
            is_last = number == len(terms) - 1
            form = Form(name_of(source.dtype), name_of(dtype if is_last else real), "sum", is_separable=True)
            to, addend = target.addresses if is_last else total, total if number else 0
            if len(term) <= 2:
                add(form, source.addresses, to, addend, term, axes.stop)
            else:
                add(form._replace(target=name_of(real)), source.addresses, planes, 0, term[1:], axes.stop)
                add(
                    form._replace(source=name_of(real)),
                    planes,
                    to,
                    addend,
                    [term[0], _NO_WEIGHTS],
                    axes.stop - 1,
                )

    return Computed(data, data.shapes, plan, dtype)


def ranked(
    data: Batch, axes: slice, reduction: Reduction, windows: np.ndarray, anchors: np.ndarray, border: str
) -> Batch:
    """The smallest, the largest or the median of each window. A constant border never wins an extreme."""
    dtype = data.dtype
    ends = (-np.inf, np.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if reduction != "median":  # whatever the border, a longer reach finds nothing new
        reach = 2 * data.shapes[:, axes]
        anchors, after = np.minimum(anchors, reach), np.minimum(windows - 1 - anchors, reach)
        windows = anchors + 1 + after

    def plan(tape: Tape, source: Strided, target: Strided) -> None:
        fill = tape.table(np.array([ends[reduction == "min"]], dtype))
        form = Form(name_of(dtype), name_of(dtype), reduction, is_separable=reduction != "median")
        step = _Pass.over(source.shapes, axes, windows, anchors, border)._replace(fills=fill)
        step.add(tape, form, source.addresses, target.addresses)

    return Computed(data, data.shapes, plan)
