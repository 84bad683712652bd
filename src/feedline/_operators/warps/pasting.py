"""Puts images, or parts of them, on a canvas."""

from typing import Any

import numpy as np

from feedline._core.batch import Batch, Sources, Stored, Strided, are_equal
from feedline._core.errors import SampleErrors, refuse
from feedline._core.rounding import saturate
from feedline._kernels import pasting as kernels
from feedline._operators.common.frames import Numbers, is_per_frame
from feedline._operators.common.layouts import laid_out
from feedline._operators.common.limits import refuse_oversized
from feedline._operators.common.rows import flattened
from feedline._schema.arguments import Column
from feedline._schema.context import Context
from feedline._schema.operator import operator
from feedline._tape.convert import convert
from feedline._tape.deferred import Deferred, write
from feedline._tape.pad import pad
from feedline._tape.tape import Tape

_LONGEST = 1 << 31


@operator("paste")
def paste(
    context: Context,
    input: Batch,
    *,
    ratio: Column[float],
    fill_value: tuple[int, ...],
    paste_x: Column[float] = 0.5,
    paste_y: Column[float] = 0.5,
    min_canvas_size: Column[float] = 0.0,
    n_channels: int = 3,
) -> Batch:
    """Puts each image on a larger canvas of one colour. `fn.bbox_paste` moves its boxes.

    Args:
        ratio: The canvas's size over the image's, at least 1.
        fill_value: The colour: one value, or one for each channel.
        paste_x: From 0 for the canvas's left edge to 1 for its right one.
        paste_y: From 0 for its top to 1 for its bottom.
        min_canvas_size: The least height and width of the canvas.
        n_channels: How many values `fill_value` holds, if more than one.
    """
    images = laid_out(input, ("HWC", "FHWC") if input.layout else ("HWC",))
    if len(fill_value) != 1 and ((images.shapes[:, -1] != n_channels).any() or len(fill_value) != n_channels):
        raise ValueError(
            f"fill_value must hold one value, or n_channels={n_channels} for images of as many channels, "
            f"not {len(fill_value)} for {images.shapes[0, -1]}"
        )
    values = np.empty((len(images), 4), np.float32)
    values[:, 0], values[:, 1], values[:, 2], values[:, 3] = paste_y, paste_x, ratio, min_canvas_size
    refuse(
        ~((values >= (0, 0, 1, 0)) & (values <= (1, 1, _LONGEST, _LONGEST))),
        lambda sample: (
            "paste_y and paste_x must be from 0 to 1, ratio at least 1 and min_canvas_size at least 0, "
            f"not {values[sample].tolist()}"
        ),
    )
    starts, shapes, extents = np.zeros_like(images.shapes), images.shapes.copy(), images.shapes[:, -3:-1]
    shapes[:, -3:-1] = np.maximum(values[:, 2:3] * extents.astype(np.float32), values[:, 3:])
    refuse_oversized(context, shapes, images.shapes, images.layout)
    starts[:, -3:-1] = -values[:, :2] * (shapes[:, -3:-1] - extents).astype(np.float32)
    return pad(images, starts, shapes, saturate(np.array(fill_value, np.float64), images.dtype))


@operator("multi_paste", mixes_samples=lambda arguments: "in_ids" in arguments)
def multi_paste(
    context: Context,
    first: Stored,
    *more: Stored,
    in_ids: Column[Numbers] | None = None,
    in_anchors: Column[Numbers] | None = None,
    in_anchors_rel: Column[Numbers] | None = None,
    shapes: Column[Numbers] | None = None,
    shapes_rel: Column[Numbers] | None = None,
    out_anchors: Column[Numbers] | None = None,
    out_anchors_rel: Column[Numbers] | None = None,
    output_size: Column[tuple[int, ...]] | None = None,
    dtype: np.dtype | None = None,
) -> Batch:
    """Pastes regions of several images or sequences, in turn, on a canvas of zeros.

    There is a region for each input, from its sample of the same index, or for each of `in_ids`. Anchors and
    shapes have a `(y, x)` row for each region, and may differ from frame to frame.

    Args:
        in_ids: The samples of the only input from which to take regions.
        in_anchors: Where the regions start in their sources. By default it is the top left corner.
        in_anchors_rel: The same as shares of the sources' extents, rounded down.
        shapes: The regions' sizes. By default they reach their sources' ends.
        shapes_rel: The same as shares of the sources' extents, rounded up.
        out_anchors: Where the regions go on the canvas. By default it is the top left corner.
        out_anchors_rel: The same as shares of the canvas's extents, rounded down.
        output_size: The canvas's `(height, width)`, which the number of channels may follow. It may be left
            out if all inputs have one size.
        dtype: The result's type, by default the inputs'.
    """
    inputs = [laid_out(each, ("HWC", "FHWC")) for each in (first, *more)]
    if len({(each.dtype, each.layout) for each in inputs}) > 1:
        raise ValueError("all inputs must have one type and one layout")
    sources = [_packed(context, each) for each in inputs]
    addresses = np.concatenate([each.addresses for each in sources])
    extents = np.ones((len(addresses), 4), np.int64)  # F, H, W and C
    extents[:, -first.ndim :] = np.concatenate([each.shapes for each in sources])
    picks, counts = _picks(in_ids, len(first), len(inputs))
    canvases = _canvases(extents, picks, counts, output_size)
    result_shapes = canvases[:, -first.ndim :].copy()
    refuse_oversized(context, result_shapes, first.shapes, inputs[0].layout)

    names = _joined_names(inputs, picks, counts) if any(each.sources for each in inputs) else None
    regions = _Regions(canvases[:, 0], counts, inputs[0].layout)
    picks = picks[(counts.cumsum() - counts)[regions.owners] + regions.numbers]
    source, canvas = extents[picks], canvases[regions.owners]
    starts = regions.pairs("in_anchors", in_anchors, in_anchors_rel, source[:, 1:3], 0)
    sizes = regions.pairs("shapes", shapes, shapes_rel, source[:, 1:3], source[:, 1:3] - starts)
    places = regions.pairs("out_anchors", out_anchors, out_anchors_rel, canvas[:, 1:3], 0)
    regions.refuse_outside("in_anchors", starts, sizes, source[:, 1:3], "its input")
    regions.refuse_outside("out_anchors", places, sizes, canvas[:, 1:3], "the output")

    pixel = source[:, 3] * first.dtype.itemsize
    stride, table = source[:, 2] * pixel, np.empty((len(picks), kernels.FIELDS), np.int64)
    corners = (regions.frames * source[:, 1] + starts[:, 0]) * stride + starts[:, 1] * pixel
    table[:, kernels.SOURCE], table[:, kernels.STRIDE] = addresses[picks] + corners, stride
    table[:, kernels.TOP], table[:, kernels.LEFT] = places[:, 0], places[:, 1] * pixel
    table[:, kernels.ROWS], table[:, kernels.BYTES] = sizes[:, 0], sizes[:, 1] * pixel
    pasted = _Pasted(sources, result_shapes, table, counts)
    result = pasted if dtype is None or dtype == first.dtype else convert(pasted, dtype=dtype)
    result.sources = names
    return result


def _joined_names(inputs: list[Batch], picks: np.ndarray, counts: np.ndarray) -> Sources:
    """A result's `source_info` lists those of its regions."""
    namers, size, ends = [each.sources for each in inputs], len(counts), counts.cumsum()

    def name(sample: int) -> str:
        own = picks[ends[sample] - counts[sample] : ends[sample]].tolist()
        return ";".join(namer(pick % size) for pick in own if (namer := namers[pick // size]))

    return name


def _packed(context: Context, batch: Batch) -> Strided:
    assert isinstance(batch, Stored)
    if (strided := batch.strided()).is_packed:
        return strided
    return context.store([batch])[0].strided()


def _picks(in_ids: Any, size: int, inputs: int) -> tuple[np.ndarray, np.ndarray]:
    """Each region's source among the samples of all inputs, and the number of regions in each result."""
    if in_ids is None:
        return np.arange(size * inputs).reshape(inputs, size).T.ravel(), np.full(size, inputs)
    if inputs > 1:
        raise ValueError(f"in_ids needs exactly one input, not {inputs}")
    if isinstance(in_ids, Stored):
        picks, counts = flattened(in_ids), in_ids.shapes.prod(axis=1)
    else:
        picks, counts = np.tile(in_ids, size), np.full(size, len(in_ids))
    if (wrong := ~((picks >= 0) & (picks < size))).any():
        raise ValueError(f"in_ids must be indices into the batch of {size}, not {picks[wrong][0]:g}")
    return picks.astype(np.int64), counts


def _canvases(extents: np.ndarray, picks: np.ndarray, counts: np.ndarray, output_size: Any) -> np.ndarray:
    """The F, H, W and C of each result."""
    canvases = extents[: len(counts)].copy()
    canvases[counts > 0] = extents[picks[(counts.cumsum() - counts)[counts > 0]]]
    if (extents[picks, ::3] != canvases[:, ::3].repeat(counts, axis=0)).any():
        raise ValueError(
            "the inputs that are pasted together must have equal numbers of frames and of channels"
        )
    if output_size is None:
        if not are_equal(extents[:, 1:3]):
            raise ValueError("the inputs differ in size, so output_size must be given")
        return canvases
    sizes = np.atleast_2d(output_size)
    if sizes.shape[1] not in (2, 3) or sizes.min() < 0 or (sizes[:, 2:] != canvases[:, 3:]).any():
        raise ValueError(
            f"output_size must be a (height, width), perhaps with the inputs' channels, not {sizes[0].tolist()}"
        )
    canvases[:, 1:3] = sizes[:, :2]
    return canvases


class _Regions:
    """All regions of all frames of all results, in that order from the inside out."""

    def __init__(self, frames: np.ndarray, counts: np.ndarray, layout: str) -> None:
        self._frame_counts, self._counts, self._layout, totals = frames, counts, layout, frames * counts
        self.owners = np.arange(len(counts)).repeat(totals)
        places = np.arange(len(self.owners)) - (totals.cumsum() - totals)[self.owners]
        self.frames, self.numbers = np.divmod(places, counts[self.owners])

    def pairs(self, name: str, pixels: Any, shares: Any, extents: np.ndarray, default: Any) -> np.ndarray:
        """A (y, x) for each region, from the argument `name` or its relative form."""
        if shares is None:
            return (
                np.broadcast_to(default, extents.shape)
                if pixels is None
                else self._read(name, pixels, np.int64)
            )
        if pixels is not None:
            raise ValueError(f"give {name} or {name}_rel, not both")
        values = self._read(f"{name}_rel", shares, np.float32)
        if (wrong := ~((values >= 0) & (values <= 1))).any():
            raise ValueError(f"{name}_rel must be from 0 to 1, not {values[wrong][0]}")
        scaled = values * extents.astype(np.float32)
        return (np.ceil(scaled) if name == "shapes" else scaled).astype(np.int64)

    def _read(self, name: str, value: Any, dtype: type) -> np.ndarray:
        counts, frames = self._counts, np.ones_like(self._counts)
        if isinstance(value, Stored):
            values, sizes = flattened(value), value.shapes.prod(axis=1)
        else:
            values, sizes = np.tile(value, len(counts)), frames * len(value)
        if is_per_frame(value):
            frames = value.shapes[:, 0]
            refuse(
                (frames != 1) & (frames != self._frame_counts) | (self._layout[0] != "F"),
                lambda sample: f"{name} has values for {frames[sample]} frames, which the inputs do not have",
            )
        refuse(
            sizes != 2 * frames * counts,
            lambda sample: (
                f"{name} must hold a (y, x) for each of {counts[sample]} regions, not {sizes[sample]} values"
            ),
        )
        rows = (sizes.cumsum() - sizes)[self.owners] // 2 + self.numbers
        return values.reshape(-1, 2)[rows + self.frames * (counts * (frames > 1))[self.owners]].astype(dtype)

    def refuse_outside(
        self, name: str, starts: np.ndarray, sizes: np.ndarray, extents: np.ndarray, whose: str
    ) -> None:
        if (wrong := (starts < 0) | (starts > extents) | (sizes < 0) | (sizes > extents - starts)).any():
            raise SampleErrors(
                {
                    int(self.owners[at]): ValueError(
                        f"region {self.numbers[at]}, with {name} {starts[at].tolist()} and shapes "
                        f"{sizes[at].tolist()}, must be within {whose}, which is {extents[at].tolist()}"
                    )
                    for at in np.flatnonzero(wrong.any(axis=1))[::-1]
                }
            )


class _Pasted(Deferred):
    """`table` has the `_Regions`, of which each frame of a sample has as many as `counts` says."""

    def __init__(
        self, sources: list[Strided], shapes: np.ndarray, table: np.ndarray, counts: np.ndarray
    ) -> None:
        self._sources, self._table, self._counts = sources, table, counts
        self.shapes, self.dtype, self.layout = shapes, sources[0].dtype, sources[0].layout

    def _write(self, tape: Tape, target: Strided) -> None:
        if not target.is_packed:
            write(self._place(tape), tape, target)
            return
        tape.keep(self._sources)
        frames, row = self.shapes[:, :-3].prod(axis=1), self.shapes[:, -2:].prod(axis=1) * self.dtype.itemsize
        totals = frames * self._counts
        regions = tape.table(self._table) + 8 * kernels.FIELDS * (totals.cumsum() - totals)
        tape.add(
            kernels.paste_regions, target.addresses, frames, self.shapes[:, -3], row, regions, self._counts
        )
