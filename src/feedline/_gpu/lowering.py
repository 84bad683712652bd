"""Turns the end of a deferred chain into launches.

The walk goes from an output towards the readers. The first batch that has no rule here, or that its rule
refuses, is the cut: the CPU computes it, with all that comes before, into the upload.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from feedline._core.batch import Batch, Strided
from feedline._core.enums import DALIInterpType
from feedline._gpu import decoding, kernels
from feedline._gpu.formulas import as_conversion
from feedline._gpu.launches import Sink, fits_kernels, launch, per_channel, table_addresses
from feedline._gpu.resident import Resident
from feedline._gpu.transfer import Transfer, packed_at
from feedline._kernels import resize_plan
from feedline._kernels.resize_filters import NEAREST, RADII, TABLES, Sampling
from feedline._operators.decoders.decoding import Decoded
from feedline._tape.branches import Merged
from feedline._tape.colour import ColourMatrix
from feedline._tape.convert import Converted
from feedline._tape.deferred import Cropped
from feedline._tape.elementwise import Formula
from feedline._tape.pad import Padded
from feedline._tape.resize import Resized
from feedline._tape.views import WithAxes, pick_axes, step_through
from feedline._tape.warp import Warped

_MOST_TAPS = 1 << 12  # of one pixel, which one GPU thread adds up alone
_TRIANGLES = [int(DALIInterpType.INTERP_LINEAR), int(DALIInterpType.INTERP_TRIANGULAR)]


class _Rule(NamedTuple):
    write: Callable[[Any, Sink, Transfer], None]
    accepts: Callable[[Any], bool]


_RULES: dict[type, _Rule] = {}


def _rule(kind: type, accepts: Callable[[Any], bool] = lambda _: True) -> Callable[[Any], Any]:
    """Registers a function that queues a kind of batch's values for a sink."""
    return lambda function: _RULES.setdefault(kind, _Rule(function, accepts)).write


def _rule_for(batch: Batch) -> _Rule | None:
    rule = _RULES.get(type(batch))
    takes_input = rule and fits_kernels(batch) and fits_kernels(getattr(batch, "input", batch))
    return rule if rule and takes_input and rule.accepts(batch) else None


def lower(batch: Batch, transfer: Transfer) -> Resident:
    """The batch as an output on the GPU."""
    if not (rule := _rule_for(batch)):
        return transfer.upload(batch)
    output = transfer.output(batch)
    rule.write(batch, Sink(packed_at(output.memory.data_ptr(), batch)[0]), transfer)
    return output


def _place(batch: Batch, transfer: Transfer) -> Strided:
    """Where later launches find the samples."""
    if not (rule := _rule_for(batch)):
        return transfer.stage(batch)
    if isinstance(batch, Decoded):
        return decoding.place(batch, transfer)
    target = transfer.scratch(batch)
    rule.write(batch, Sink(target), transfer)
    return target


def _write(batch: Batch, sink: Sink, transfer: Transfer) -> None:
    if rule := _rule_for(batch):
        rule.write(batch, sink, transfer)
    else:
        _copy(transfer.stage(batch), sink, transfer)


def _copy(source: Strided, sink: Sink, transfer: Transfer) -> None:
    launch(kernels.copy, source, source.dtype, sink, transfer)


@_rule(Decoded, decoding.has_hardware_share)
def _decode(batch: Decoded, sink: Sink, transfer: Transfer) -> None:
    _copy(_place(batch, transfer), sink, transfer)


@_rule(Cropped, lambda batch: _rule_for(batch.whole) is not None)
def _crop(batch: Cropped, sink: Sink, transfer: Transfer) -> None:
    _copy(_place(batch.whole, transfer).crop(batch.starts, batch.shapes), sink, transfer)


@_rule(WithAxes, lambda batch: _rule_for(batch.input) is not None)
def _add_axes(batch: WithAxes, sink: Sink, transfer: Transfer) -> None:
    layout = batch.input.layout
    _write(batch.input, sink.seen(lambda part: pick_axes(part, batch.inverse, layout)), transfer)


@_rule(Merged, lambda batch: any(_rule_for(part.batch) for part in batch.parts))
def _merge(batch: Merged, sink: Sink, transfer: Transfer) -> None:
    for places, part in batch.parts:
        with transfer.among(places):
            _write(part, sink.take(places), transfer)


@_rule(Formula, lambda batch: (same := as_conversion(batch)) is not None and _rule_for(same) is not None)
def _calculate(batch: Formula, sink: Sink, transfer: Transfer) -> None:
    _write(as_conversion(batch) or batch, sink, transfer)


@_rule(Converted, lambda batch: batch.conversion.terms is None or batch.conversion.terms.dtype == np.float32)
def _convert(batch: Converted, sink: Sink, transfer: Transfer) -> None:
    """Becomes the ending of the kernel before it."""
    (terms, channel_axis, padding, truncates), source = batch.conversion, batch.input
    changes_values = terms is not None or padding or batch.dtype != source.dtype
    if changes_values and (sink.terms is not None or sink.target.dtype != batch.dtype):
        _copy(_place(batch, transfer), sink, transfer)  # a kernel has room for one conversion
        return
    if batch.axes is not None:
        inverse = np.argsort(batch.axes).tolist()
        sink = sink.seen(lambda part: pick_axes(part, inverse, ""))
    if padding:
        starts = np.zeros_like(source.shapes)
        starts[:, channel_axis] = source.shapes[:, channel_axis]
        _fill(np.zeros((1, 1), batch.dtype), -1, sink.crop(starts, sink.target.shapes - starts), transfer)
        sink = sink.crop(0 * starts, source.shapes)
    if batch.flips is not None:
        steps = np.where(batch.flips, -1, 1)
        sink = sink.seen(lambda part: step_through(part, steps))
    if changes_values:
        spread = None if terms is None else per_channel(terms, channel_axis, source.shapes, transfer)
        sink = Sink(sink.target, spread, truncates)
    _write(source, sink, transfer)


def _fill(values: np.ndarray, channel_axis: int, sink: Sink, transfer: Transfer) -> None:
    _copy(per_channel(values, channel_axis, sink.target.shapes, transfer), sink, transfer)


@_rule(Padded)
def _pad(batch: Padded, sink: Sink, transfer: Transfer) -> None:
    """Filling everything first is one launch, where the margins would take two per axis."""
    _fill(batch.fill, batch.channel_axis, sink, transfer)
    inner, starts = batch.inside()
    _write(inner, sink.crop(starts, inner.shapes), transfer)


def _is_light(batch: Resized) -> bool:
    """Volumes stay on the CPU, as do images that shrink so far that each pixel has thousands of taps."""
    requests = batch.requests
    spans = np.abs(requests[..., resize_plan.HIGH] - requests[..., resize_plan.LOW])
    shrinking = np.maximum(spans / np.maximum(requests[..., resize_plan.SIZE], 1), 1)
    filters = requests[..., resize_plan.SHRINK_FILTER].astype(int)
    taps = 2 * RADII[filters] * np.where(batch.antialias & (filters != NEAREST), shrinking, 1)
    return requests.shape[1] == 2 and taps.prod(axis=1).max() <= _MOST_TAPS


@_rule(Resized, _is_light)
def _resize(batch: Resized, sink: Sink, transfer: Transfer) -> None:
    (touched, samplings), y = batch.sampled(), batch.axes.start
    fields = samplings.view(np.int64)
    are_triangles = bool(np.isin(fields[..., Sampling._fields.index("filter")], _TRIANGLES).all())
    launch(
        kernels.resize,
        _place(touched, transfer),
        batch.dtype,
        sink,
        transfer,
        axes=(y, y + 1, None),
        table=0 if are_triangles else transfer.table(TABLES),
        columns=[fields.reshape(len(batch), -1)],
        options=(are_triangles,),
    )


@_rule(ColourMatrix, lambda batch: batch.matrices.shape[2] <= 5)
def _mix(batch: ColourMatrix, sink: Sink, transfer: Transfer) -> None:
    is_uniform = batch.matrices.shape[1:] == (1, 2)
    launch(
        kernels.mix,
        _place(batch.input, transfer),
        batch.dtype,
        sink,
        transfer,
        axes=(None, None, None if is_uniform else batch.ndim - 1),
        table=table_addresses(batch.matrices, len(batch), transfer),
        options=(0 if is_uniform else batch.matrices.shape[2] - 1,),
    )


def _is_affine(batch: Warped) -> bool:
    return batch.mapping.name == "affine2" and batch.sampling.taps <= 2 and batch.sampling.has_plain_border


@_rule(Warped, _is_affine)
def _warp(batch: Warped, sink: Sink, transfer: Transfer) -> None:
    (taps, border, fill), frames, y = batch.sampling, batch.mapping.frames, batch.ndim - 3
    matrices = batch.mapping.terms.reshape(-1, 6)
    firsts = 6 * (np.arange(len(batch)) % len(matrices) if frames is None else frames.cumsum() - frames)
    fills = np.resize(fill, batch.shapes[:, -1].max())
    source = _place(batch.input, transfer)
    steps = np.full(len(batch), 0 if frames is None else 6)
    launch(
        kernels.warp,
        source,
        batch.dtype,
        sink,
        transfer,
        axes=(y, y + 1, y + 2),
        table=transfer.table(np.concatenate((matrices.ravel(), fills), dtype=np.float32)) + 4 * firsts,
        columns=[source.shapes[:, y : y + 2], batch.starts[:, y : y + 2], steps, matrices.size - firsts],
        options=(taps == 2, border != "constant"),
    )
