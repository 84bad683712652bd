"""Deferred resampling along two or three neighbouring axes."""

from __future__ import annotations

import numpy as np

from feedline._core.batch import Batch, Strided
from feedline._core.memory import address_of
from feedline._kernels import resize_nearest
from feedline._kernels import resize_plan as plan
from feedline._kernels.elements import name_of
from feedline._kernels.resize import WIDEST_READ, Form, resizer
from feedline._kernels.resize_filters import NEAREST, SAMPLING_SIZE, TABLES, identity_samplings
from feedline._tape.copy import copy
from feedline._tape.deferred import Deferred, place, scratch_like
from feedline._tape.tables import row_addresses, side_by_side
from feedline._tape.tape import Tape

_BYTE, _FLOAT = np.dtype(np.uint8), np.dtype(np.float32)
_TABLES = address_of(TABLES)


def resize(
    batch: Batch,
    axis: int,
    sizes: np.ndarray,
    region: tuple[np.ndarray, np.ndarray] | None,
    shrink_filter: np.ndarray | int,
    grow_filter: np.ndarray | int,
    antialias: bool,
    dtype: np.dtype,
) -> Deferred:
    """Resamples the axes from `axis` on to `sizes`: two or three columns, in a row per sample or one for all.

    `region` holds the coordinates that the outputs' first and last edges fall on, if they are not the
    samples' own; where the first is the greater, the result is flipped. A filter is a `DALIInterpType` or a
    column of them. An empty sample must get an empty result.
    """
    axes = slice(axis, axis + sizes.shape[1])
    requests = np.zeros((len(batch), sizes.shape[1], plan.REQUEST_FIELDS))
    if region is None:
        requests[..., plan.HIGH] = batch.shapes[:, axes]
    else:
        requests[..., plan.LOW], requests[..., plan.HIGH] = region
    low, high = requests[..., plan.LOW], requests[..., plan.HIGH]
    if isinstance(batch, Deferred) and (coarser := batch.coarser(axes, high - low, sizes)):
        batch, offsets, factors = coarser
        low[:], high[:] = (low + offsets) / factors, (high + offsets) / factors
    requests[..., plan.SIZE] = sizes
    requests[..., plan.SHRINK_FILTER], requests[..., plan.GROW_FILTER] = shrink_filter, grow_filter
    shapes = batch.shapes.copy()
    shapes[:, axes] = sizes
    return Resized(batch, axes, shapes, requests, antialias, dtype, batch.layout)


class Resized(Deferred):
    def __init__(
        self,
        source: Batch,
        axes: slice,
        shapes: np.ndarray,
        requests: np.ndarray,
        antialias: bool,
        dtype: np.dtype,
        layout: str,
    ) -> None:
        self.input, self.axes, self.shapes, self.requests = source, axes, shapes, requests
        self.antialias, self.dtype, self.layout = antialias, dtype, layout

    @property
    def _only_picks(self) -> bool:
        if self.requests.item(plan.SHRINK_FILTER) != NEAREST or self.dtype != self.input.dtype:
            return False
        return bool((self.requests[..., plan.SHRINK_FILTER :] == NEAREST).all())

    def _crop(self, starts: np.ndarray, shapes: np.ndarray) -> Batch:
        source, axes = self.input, self.axes
        kept = shapes.copy()
        kept[:, axes] = source.shapes[:, axes]
        if np.count_nonzero(kept != source.shapes):
            first = starts.copy()
            first[:, axes] = 0
            source = source.crop(first, kept)
        requests = self.requests.copy()
        requests[..., plan.SKIPPED] += starts[:, axes]
        return Resized(source, axes, shapes.copy(), requests, self.antialias, self.dtype, self.layout)

    def _write(self, tape: Tape, target: Strided) -> None:
        if not self._only_picks:
            for result in self._results(tape):
                copy(tape, result, target)
        elif target.is_packed:
            self._pick(tape, target)
        else:
            copy(tape, self._place(tape), target)

    def _place(self, tape: Tape) -> Strided:
        if self._only_picks:
            return super()._place(tape)
        results = self._results(tape)
        if len(results) == 1 and results[0].dtype == self.dtype:
            return results[0]
        target = scratch_like(self, tape)
        for result in results:
            copy(tape, result, target)
        return target

    def sampled(self) -> tuple[Batch, np.ndarray]:
        """The part of the input that the taps touch, and the bytes of a `Sampling` per sample and axis."""
        (count, rank), axis, axes = self.shapes.shape, self.axes.start, self.requests.shape[1]
        samplings = np.empty((count, axes, SAMPLING_SIZE), np.uint8)
        window = np.zeros((2, count, rank), np.int64)
        window[1] = self.input.shapes
        tables = map(address_of, (self.requests, samplings, window, self.shapes))
        is_narrower = plan.plan_sampling(*tables, count, rank, axis, axes, self.antialias)
        return self.input.crop(window[0], window[1]) if is_narrower else self.input, samplings

    def _results(self, tape: Tape) -> list[Strided]:
        """One batch in scratch memory for each kernel that is used, empty for the other kernels' samples."""
        touched, samplings = self.sampled()
        source, axis = place(touched, tape), self.axes.start
        if samplings.shape[1] == 3:  # first the planes of depth and width, keeping the width
            shapes = source.shapes.copy()
            shapes[:, axis] = self.shapes[:, axis]
            first = np.stack([samplings[:, 0], identity_samplings(shapes[:, axis + 2])], axis=1)
            (source,) = self._pass(tape, source, shapes, first, axis, _FLOAT)
            samplings = samplings[:, 1:].copy()
        return self._pass(tape, source, self.shapes, samplings, self.axes.stop - 2, self.dtype)

    def _pick(self, tape: Tape, target: Strided) -> None:
        touched, samplings = self.sampled()
        source, axes = place(touched, tape), self.axes
        tape.add(
            resize_nearest.picker(self.dtype.itemsize, samplings.shape[1]),
            source.addresses,
            target.addresses,
            tape.scratch(resize_nearest.work_size(self.shapes, axes)),
            _TABLES,
            row_addresses(side_by_side(self.shapes, source.strides, target.strides), tape),
            row_addresses(samplings, tape),
            self.ndim,
            axes.start,
            axes.stop if axes.stop < self.ndim else -1,
        )

    def _pass(
        self, tape: Tape, source: Strided, shapes: np.ndarray, samplings: np.ndarray, y: int, wanted: np.dtype
    ) -> list[Strided]:
        """Resamples along `y` and the last resized axis."""
        (count, rank), x = shapes.shape, self.axes.stop - 1
        dtype = _BYTE if source.dtype == wanted == _BYTE else _FLOAT
        geometry = side_by_side(shapes, source.strides, shapes)
        rows = np.empty((count + 1, plan.ROW_FIELDS), np.int64)
        is_readable = plan.plan_pass(
            address_of(rows),
            tape.table(geometry),
            tape.table(samplings),
            count,
            rank,
            y,
            x,
            x + 1 if x + 2 == rank else -1,
            source.dtype.itemsize,
            dtype.itemsize,
            0 if source.has_slack else WIDEST_READ,
        )
        if not is_readable:
            packed = scratch_like(source, tape)
            copy(tape, source, packed)
            return self._pass(tape, packed, shapes, samplings, y, wanted)
        size, work, used = rows[count, :3].tolist()
        rows, work = rows[:count], tape.scratch(work)
        if dtype == _FLOAT or used <= 2:
            arithmetic = "real" if dtype == _FLOAT else plan.ARITHMETICS[used >> 1]
            targets = np.full(count, tape.scratch(size))
            tape.add(
                resizer(Form(arithmetic, name_of(source.dtype))),
                source.addresses,
                targets,
                work,
                _TABLES,
                rows[:, 1:],
            )
            return [Strided(targets, shapes, geometry[:, 2 * rank :], dtype, self.layout, None, True)]
        # A sample's arithmetic must not depend on the rest of its batch.
        return [
            result
            for number, arithmetic in enumerate(plan.ARITHMETICS)
            if used >> number & 1
            for result in self._pass(
                tape,
                source,
                shapes * (rows[:, :1] == number),
                samplings,
                y,
                _FLOAT if arithmetic == "real" else _BYTE,
            )
        ]
