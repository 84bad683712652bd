"""The step that copies samples from any strides to any others, and converts them on the way."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from feedline._core.batch import Strided
from feedline._kernels.convert import BLOCK, LARGEST_GROUP, Form, converter
from feedline._kernels.jit import Kernel
from feedline._tape.tables import row_addresses, side_by_side
from feedline._tape.tape import Tape

_STREAMED_BYTES = 8 << 20  # a batch this large leaves the cache before anything reads it


class Conversion(NamedTuple):
    """What a copy does to the values, besides giving them the target's type."""

    terms: np.ndarray | None = None  # mean, scale and shift, as (samples or 1, channels or 1, 3)
    channel_axis: int = -1
    padding: int = 0  # channels of zeros to append
    truncate: bool = False  # rather than round to integers

    @property
    def is_per_channel(self) -> bool:
        return self.terms is not None and self.terms.shape[1] > 1


_PLAIN = Conversion()


def copy(
    tape: Tape,
    source: Strided,
    target: Strided,
    conversion: Conversion = _PLAIN,
    flips: np.ndarray | None = None,
) -> None:
    """Adds the step that converts `source` to the type of `target`. Only the source's shapes count."""
    shapes, terms = source.shapes, conversion.terms
    count, rank = shapes.shape
    if not count:
        return
    if rank:
        geometry = side_by_side(shapes, source.strides, target.strides, *(() if flips is None else (flips,)))
    else:
        geometry, rank, flips = np.ones((count, 3), np.int64), 1, None
    # The kernel suits one sample's geometry, and so most likely all. It is right for any.
    types = source.dtype, target.dtype, None if terms is None else terms.dtype
    options = _Options(*types, conversion.is_per_channel, *conversion[1:], flips is not None)
    is_lasting = target.addresses.item(0) >= 0
    kernel, constants, is_typical = _suit(geometry[0, : 3 * rank].tobytes(), count * is_lasting, options)
    if not is_typical:
        model = geometry[shapes.prod(axis=1).argmax(), : 3 * rank]
        kernel, constants, _ = _suit(model.tobytes(), count * is_lasting, options)
    table = 0 if terms is None else tape.table(terms) if len(terms) == 1 else row_addresses(terms, tape)
    tape.add(kernel, source.addresses, target.addresses, row_addresses(geometry, tape), table, constants)


class _Options(NamedTuple):
    source: np.dtype
    target: np.dtype
    affine: np.dtype | None
    is_per_channel: bool
    channel_axis: int
    padding: int
    truncate: bool
    has_flips: bool


@lru_cache(maxsize=256)
def _suit(geometry: bytes, lasting: int, options: _Options) -> tuple[Kernel, np.ndarray, bool]:
    """As `_choose_kernel`, and whether the sample is large enough to go by. `lasting` such are kept."""
    sizes, source, target = np.frombuffer(geometry, np.int64).reshape(3, -1).tolist()
    stream = lasting * math.prod(sizes) * options.target.itemsize >= _STREAMED_BYTES
    orders = _fastest_first(sizes, source), _fastest_first(sizes, target)
    signs = tuple((stride > 0) - (stride < 0) for stride in source)
    choice = _choose_kernel(tuple(min(size, BLOCK) for size in sizes), *orders, signs, stream, options)
    return *choice, 0 not in sizes and max(sizes) >= BLOCK


def _fastest_first(sizes: list[int], strides: list[int]) -> tuple[int, ...]:
    steps = [
        abs(stride) if size > 1 and stride else math.inf for size, stride in zip(sizes, strides, strict=True)
    ]
    return tuple(sorted(range(len(steps) - 1, -1, -1), key=steps.__getitem__))


@lru_cache(maxsize=1024)
def _choose_kernel(
    sizes: tuple[int, ...],
    source_order: tuple[int, ...],
    target_order: tuple[int, ...],
    source_signs: tuple[int, ...],
    stream: bool,
    options: _Options,
) -> tuple[Kernel, np.ndarray]:
    """The kernel, and its arguments from the rank on."""
    source, target, affine, is_per_channel, channel_axis, padding, truncate, has_flips = options
    group, channel_axis = channel_axis if padding else -1, channel_axis if is_per_channel else -1
    if not padding and max(sizes) >= BLOCK:
        for axis in (source_order[0], target_order[0]):
            if 1 < sizes[axis] <= LARGEST_GROUP and channel_axis in (-1, axis):
                group = axis
    x, row, *_ = *(axis for axis in target_order if axis not in (group, channel_axis)), -1, -1
    if source == target and affine is None:
        source = target = np.dtype(f"u{source.itemsize}")  # a plain copy only cares about the size
    repeats = x >= 0 and sizes[x] >= BLOCK and not source_signs[x]
    form = Form(
        source.name, target.name, "" if affine is None else affine.name, truncate, source_repeats=repeats
    )
    if group >= 0:
        is_interleaved = source_order[0] == group and not repeats
        assert sizes[group] + padding <= LARGEST_GROUP
        form = form._replace(
            group=max(sizes[group], 1),
            padding=padding,
            source_interleaved=is_interleaved,
            source_reversed=is_interleaved and source_signs[group] < 0,
            target_interleaved=target_order[0] == group,
        )
    return converter(form), np.array([[len(sizes), group, x, row, channel_axis, has_flips, stream]], np.int64)
