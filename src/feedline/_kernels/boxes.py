"""Searches for crop windows, and matches boxes with anchors. A box is float32 corners: the low ones, then the high."""

import math

import numpy as np

from feedline._kernels.jit import Address, Kernel, inline, subroutine
from feedline._kernels.memory import copy_bytes, f32, f64, i32, i64, put_f32, put_f64, put_i32, put_i64
from feedline._kernels.runs import rounded_product
from feedline._kernels.vectors import (
    Value,
    Variable,
    constant,
    emitted,
    float32,
    int32,
    load,
    loop,
    maximum,
    minimum,
    select,
    store,
)

LANES = 16

# The float64 rules of a search. A range of ratios for x/y, x/z and y/z starts at RATIOS.
SMALLEST, LARGEST, RATIOS, PRUNING, BY_OVERLAP, FOR_ALL, NEEDS_BOX, HAS_SHAPE, THRESHOLDS = (
    0,
    1,
    2,
    *range(8, 14),
)
BY_CENTRE, NO_CROP = -1.0, math.inf  # a value for PRUNING, and one for a threshold

# The float64 cells of a sample. A window is three starts and three lengths, as shares of the image's extents.
RANDOM, EXTENTS, SHAPE, WINDOW, FOUND, _TRIAL, CELLS = 0, 1, 4, 7, 13, 14, 20


@inline
def _at(cells: int, index: int) -> float:
    return f64(cells + 8 * index)


@inline
def _put(cells: int, index: int, value: float) -> None:
    put_f64(cells + 8 * index, value)


@subroutine
def _draw(sample: int) -> float:
    """The sample's next number in [0, 1), by SplitMix64."""
    bits = i64(sample + 8 * RANDOM) - 0x61C8864680B583EB
    put_i64(sample + 8 * RANDOM, bits)
    bits = (bits ^ bits >> 30 & (1 << 34) - 1) * -0x40A7B892E31B1A47
    bits = (bits ^ bits >> 27 & (1 << 37) - 1) * -0x6B2FB644ECCEEE15
    return (bits >> 11 & (1 << 53) - 1) * 2.0**-53


@subroutine
def _propose(rules: int, sample: int, rank: int) -> bool:
    """Draws a trial window, and says whether its proportions are allowed."""
    starts, lengths = sample + 8 * _TRIAL, sample + 8 * (_TRIAL + 3)
    if _at(rules, HAS_SHAPE):
        for axis in range(rank):
            extent, length = _at(sample, EXTENTS + axis), _at(sample, SHAPE + axis)
            start = np.floor(_draw(sample) * (abs(extent - length) + 1)) + min(extent - length, 0.0)
            _put(starts, axis, start / extent)
            _put(lengths, axis, length / extent)
        return True
    drawn, longest, is_relative = 0.0, 0.0, True
    for axis in range(rank):
        share = _at(rules, SMALLEST) + _draw(sample) * (_at(rules, LARGEST) - _at(rules, SMALLEST))
        _put(lengths, axis, share * _at(sample, EXTENTS + axis))
        drawn, is_relative = max(drawn, share), is_relative and _at(sample, EXTENTS + axis) == 1
    for pair in range(2 * rank - 3):
        if _at(rules, RATIOS + 2 * pair) == _at(rules, RATIOS + 2 * pair + 1):
            _put(lengths, min(pair + 1, 2), _at(lengths, pair >> 1) / _at(rules, RATIOS + 2 * pair))
    for pair in range(2 * rank - 3):
        ratio = _at(lengths, pair >> 1) / _at(lengths, min(pair + 1, 2))
        if (
            not _at(rules, RATIOS + 2 * pair)
            <= ratio * (1 + 1e-9)
            <= _at(rules, RATIOS + 2 * pair + 1) * (1 + 2e-9)
        ):
            return False
    for axis in range(rank):
        longest = max(longest, _at(lengths, axis) / _at(sample, EXTENTS + axis))
    scale = (drawn if is_relative else min(longest, max(_at(rules, LARGEST), 1.0))) / longest
    for axis in range(rank):
        length = _at(lengths, axis) / _at(sample, EXTENTS + axis) * scale
        _put(lengths, axis, length)
        _put(starts, axis, _draw(sample) * (1 - length))
    return True


@subroutine
def _judge(rules: int, window: int, box: int, rank: int) -> tuple[float, bool]:
    """How well a window covers a box, and whether the box stays."""
    shared, own, area, has_centre = 1.0, 1.0, 1.0, True
    for axis in range(rank):
        start, end = _at(window, axis), _at(window, axis) + _at(window, 3 + axis)
        low, high = float(f32(box + 4 * axis)), float(f32(box + 4 * (rank + axis)))
        shared *= max(min(high, end) - max(low, start), 0.0)
        own *= high - low
        area *= end - start
        has_centre = has_centre and start <= (low + high) / 2 < end
    pruning = _at(rules, PRUNING)
    stays = has_centre if pruning == BY_CENTRE else shared > 0 and shared / own >= pruning
    return (shared / (own if _at(rules, BY_OVERLAP) else own + area - shared) if shared else 0.0), stays


@subroutine
def _search(
    rules: int, options: int, sample: int, boxes: int, count: int, rank: int, each: int, total: int
) -> bool:
    """Leaves the first good window in the sample's cells, or else the best. Says whether to crop at all."""
    trial, best, threshold = sample + 8 * _TRIAL, -1.0, 0.0
    for attempt in range(total):
        if attempt % each == 0:
            threshold = _at(rules, THRESHOLDS + int(_draw(sample) * options))
            if threshold == NO_CROP:
                _put(sample, FOUND, 1.0)
                return False
        if not _propose(rules, sample, rank):
            continue
        least, most, keeps_any = 1.0, 0.0, count == 0 and not _at(rules, NEEDS_BOX)
        for box in range(count):
            cover, stays = _judge(rules, trial, boxes + 8 * rank * box, rank)
            least, most, keeps_any = min(least, cover), max(most, cover), keeps_any or stays
            if _at(rules, FOR_ALL) and least < threshold and least <= best:
                break
        cover = least if _at(rules, FOR_ALL) or count == 0 else most
        is_good = cover >= threshold and keeps_any
        if is_good or cover > best:
            best = cover
            copy_bytes(sample + 8 * WINDOW, trial, 48)
        if is_good:
            _put(sample, FOUND, 1.0)
            break
    return best >= 0


@Kernel
def find_windows(
    rules: int,
    options: int,
    samples: int,
    counts: int,
    size: int,
    boxes: int,
    rank: int,
    each: int,
    total: int,
    kept: int,
    indices: int,
) -> int:
    """Finds a window for each of `size` samples, in `total` attempts and `each` per threshold.

    The boxes that stay go to `kept`, relative to the window, their places in `boxes` to `indices`, and their
    numbers replace `counts`. Returns how many there are.
    """
    first, done = 0, 0
    for number in range(size):
        sample, count, before = samples + 8 * CELLS * number, i64(counts + 8 * number), done
        window = sample + 8 * WINDOW
        crops = _search(rules, options, sample, boxes + 8 * rank * first, count, rank, each, total)
        if not crops:
            for axis in range(rank):
                _put(window, axis, 0.0)
                _put(window, 3 + axis, 1.0)
        for index in range(first, first + count):
            box = boxes + 8 * rank * index
            if not crops or _judge(rules, window, box, rank)[1]:
                for cell in range(2 * rank):
                    share = (f32(box + 4 * cell) - _at(window, cell % rank)) / _at(window, 3 + cell % rank)
                    put_f32(kept + 4 * (2 * rank * done + cell), min(max(share, 0.0), 1.0))
                put_i64(indices + 8 * done, index)
                done += 1
        put_i64(counts + 8 * number, done - before)
        first += count
    return done


@emitted
def _match(box: Value, number: Value, anchors: Value, plane: Value, scores: Value, owners: Value) -> int:
    """Gives the box the anchors that it fits no worse than their owners do, and returns its best one.

    Of equals that is the last. Many are equal but for rounding, which therefore follows DALI's step by step.
    """
    left, top, right, bottom = (load(box + 4 * at, float32) for at in range(4))
    area, lanes = rounded_product(right - left, bottom - top), constant(range(LANES), int32)
    best, place = Variable(constant(-1.0, float32, LANES)), Variable(lanes)
    with loop(0, plane, 4 * LANES) as at:
        *sides, areas = (load(anchors + row * plane + at, float32, LANES) for row in range(5))
        width, height = minimum(sides[2], right) - maximum(sides[0], left), minimum(sides[3], bottom)
        shared = rounded_product(maximum(width, 0.0), maximum(height - maximum(sides[1], top), 0.0))
        fit = select(shared > 0.0, shared / (areas + area - shared), minimum(areas, 0.0))
        score = load(scores + at, float32, LANES)
        store(scores + at, maximum(fit, score))
        store(owners + at, select(fit >= score, lanes.like(number), load(owners + at, int32, LANES)))
        place.value = select(fit >= best.value, lanes + (at >> 2), place.value)
        best.value = maximum(fit, best.value)
    fits, places = best.value, place.value
    while fits.lanes > 1:
        (a, b), (i, j) = ((each[: each.lanes // 2], each[each.lanes // 2 :]) for each in (fits, places))
        fits, places = maximum(a, b), select((a > b) | (a == b) & (i > j), i, j)
    return places[0].to(number.dtype)


@emitted
def _fill(target: Value, size: Value, bits: Value) -> None:
    with loop(0, size, 4 * LANES) as at:
        store(target + at, bits.to(int32).spread(LANES))


@emitted
def _any_above(scores: Value, least: Value) -> int:
    return (load(scores, float32, LANES) > least).any().to(constant(0).dtype)


@Kernel
def encode_boxes(
    work: Address,
    boxes: int,
    labels: int,
    count: int,
    anchors: int,
    plane: int,
    unmatched: int,
    size: int,
    terms: int,
    as_offsets: int,
    encoded: int,
    classes: int,
) -> int:
    """Encodes one sample for `size` anchors.

    `anchors` has rows of `plane` bytes: left, top, right, bottom and area. Those that only fill the last
    vector are empty, with a negative area. `terms` is float32: the criterion, scale, four means and four deviations.
    """
    scores, owners = work, work + plane
    _fill(work, 2 * plane, 0)
    for box in range(count):
        best = min(_match(boxes + 16 * box, box, anchors, plane, scores, owners), size - 1)
        put_f32(scores + 4 * best, 2.0)
        put_i32(owners + 4 * best, box)
    copy_bytes(encoded, unmatched, 16 * size)
    for first in range(0, size, LANES):
        if not _any_above(scores + 4 * first, f32(terms)):
            _fill(owners + 4 * first, 1, 0)
            continue
        for anchor in range(first, min(first + LANES, size)):
            label = 0
            if f32(scores + 4 * anchor) > f32(terms):
                box = i32(owners + 4 * anchor)
                label = i32(labels + 4 * box)
                for axis in range(2):
                    low, high = f32(boxes + 16 * box + 4 * axis), f32(boxes + 16 * box + 4 * axis + 8)
                    centre, length = (low + high) * 0.5, float(high - low)
                    if as_offsets:
                        side, term = anchors + axis * plane + 4 * anchor, terms + 8 + 4 * axis
                        low, high, scale = f32(side), f32(side + 2 * plane), float(f32(terms + 4))
                        own = (high - low) * scale
                        centre = ((centre - (low + high) * 0.5) * scale / own - f32(term)) / f32(term + 16)
                        length = (math.log(length * scale / own) - f32(term + 8)) / f32(term + 24)
                    put_f32(encoded + 16 * anchor + 4 * axis, centre)
                    put_f32(encoded + 16 * anchor + 4 * axis + 8, length)
            put_i32(owners + 4 * anchor, label)
    copy_bytes(classes, owners, 4 * size)
    return 0
