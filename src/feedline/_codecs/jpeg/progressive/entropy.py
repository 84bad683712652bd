"""Decodes the units from `start` to `stop` in one line of a scan. Each kernel returns whether they are valid.

The blocks of a row of MCUs lie as in the baseline decoder, but with their coefficients in the file's order.
Each also has a mask of those that are not 0, which is all that later scans need to find their way. So outside
the window, coefficients are neither refined nor ever cleared.
"""

from typing import Any

import numpy as np

from feedline._codecs.jpeg import workspace as w
from feedline._codecs.jpeg.job import Job, Stages, element
from feedline._codecs.jpeg.markers import Require, attempt, byte
from feedline._codecs.jpeg.progressive.codes import END_OF_BAND, Reader
from feedline._codecs.jpeg.workspace import Scan
from feedline._kernels import vectors as v
from feedline._kernels.jit import Kernel
from feedline._kernels.vectors import Value, emitted

# For each byte of a mask: which bit of a byte falls to each of its 8 places, if its ones take them from the
# top; and the places of its ones.
_ONES = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
BY_MASK = np.zeros(256, [("selectors", np.int16, 8), ("places", np.uint8, 16)])
BY_MASK["selectors"] = _ONES * (256 >> _ONES.cumsum(axis=1, dtype=np.int16))
BY_MASK["places"][:, :8] = np.argsort(1 - _ONES, axis=1, kind="stable")


def _count(bits: Value) -> Value:
    return v.elementwise("ctpop", bits).to(v.int64)


class _Line:
    """Where the blocks of one line of a scan are. The fields are read once, to stay in registers."""

    def __init__(self, job: Any, work: Value, scan: Any, line: Value) -> None:
        self._halves, self._blocks = scan.halves, job.blocks
        self._first = scan.first_block + line * job.luma_across
        self._masks, self._coefficients = work + job.masks, work + job.coefficients

    def block(self, unit: Value) -> tuple[Value, Value]:
        """The addresses of its coefficients and of its mask."""
        number = (unit >> self._halves) * self._blocks + (unit & self._halves) + self._first
        return self._coefficients + 128 * number, self._masks + 8 * number


@emitted
def _decode_dc(address: Value, work: Value, record: Value, line: Value, start: Value, stop: Value) -> int:
    job, scan, is_valid = Job.emit(address), Scan.emit(record), v.Variable(0)
    blocks, reader, shift, limit = (
        _Line(job, work, scan, line),
        Reader(work, scan.bit),
        scan.shift,
        scan.limit,
    )
    first, end, last_luma = scan.first_block, scan.end_block, job.luma_across * job.luma_down - 1
    with attempt() as require:
        with v.loop(start, stop) as unit:
            require(reader.bit.value <= limit)
            origin = blocks.block(unit)[0] - 128 * first
            with v.when(scan.is_refining == 0), v.loop(first, end) as block:
                component = v.maximum(block - last_luma, 0)
                symbol = reader.symbol(work + w.CODES + component * w.CODES_SIZE)
                reader.skip(symbol.used)
                predictor = element(scan.carried, component) + symbol.value
                require(symbol.advance == 1, predictor + 2048 >> 12 == 0)
                v.store(scan.carried + 8 * component, predictor)
                v.store(origin + 128 * block, (predictor << shift).to(v.int16))
            with v.when(scan.is_refining != 0):
                with v.loop(first, end) as block:
                    bit = (reader.word.value >> 63 - (block - first) & 1) << shift
                    v.store(origin + 128 * block, v.load(origin + 128 * block, v.int16) | bit)
                reader.skip(end - first)
        scan.bit, is_valid.value = reader.bit.value, 1
    return is_valid.value


@emitted
def _decode_ac(address: Value, work: Value, record: Value, line: Value, start: Value, stop: Value) -> int:
    job, scan, is_valid = Job.emit(address), Scan.emit(record), v.Variable(0)
    blocks, reader = _Line(job, work, scan, line), Reader(work, scan.bit)
    codes, last, shift = scan.codes, scan.last, scan.shift
    unit = v.Variable(start + element(scan.carried, 0))
    with attempt() as require:
        with v.repeat(lambda: unit.value < stop):
            require(reader.bit.value <= scan.limit)
            coefficients, stored_mask = blocks.block(unit.value)
            place, mask = v.Variable(scan.first - 1), v.Variable(v.load(stored_mask, v.int64))
            with attempt() as go_on, v.repeat(lambda: place.value < last):
                symbol = reader.symbol(codes)
                reader.skip(symbol.used)
                place.value += symbol.advance
                with v.when(place.value > last, likely=False):
                    require(symbol.advance == END_OF_BAND)
                    unit.value += symbol.ones + symbol.raw
                go_on(place.value <= last)
                v.store(coefficients + 2 * place.value, (symbol.value << shift).to(v.int16))
                mask.value |= (symbol.ones & 1) << place.value
            v.store(stored_mask, mask.value)
            unit.value += 1
        v.store(scan.carried, unit.value - stop)
        scan.bit, is_valid.value = reader.bit.value, 1
    return is_valid.value


def _list_places(mask: Value, by_mask: Value, places: Value) -> None:
    at = places
    for part in range(8):
        ones = (mask >> 8 * part & 255).to(v.int64)
        v.store(at, v.load(by_mask + BY_MASK.itemsize * ones + 16, v.int64) + 0x0808080808080808 * part)
        at += _count(ones)


def _correct(coefficients: Value, mask: Value, corrections: Value, by_mask: Value, step: Value) -> None:
    """Moves the coefficients of the mask a step away from 0 where their bit, taken from the top, is set."""
    for part in range(8):
        ones, at = (mask >> 8 * part & 255).to(v.int64), coefficients + 16 * part
        is_moved = v.load(by_mask + BY_MASK.itemsize * ones, v.int16, 8) & corrections >> 56 != 0
        values = v.load(at, v.int16, 8)
        v.store(at, values + v.select(is_moved, (values >> 15 | 1) * step, 0))
        corrections <<= _count(ones)


class _Refinement:
    """One block of a refining scan. A symbol counts only zeros, and each other coefficient passed has a bit."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self.corrections, self._taken = v.Variable(v.constant(0, v.uint64)), v.Variable(0)

    def take_corrections(self, offset: Value | int, total: Value) -> None:
        """Skips `offset` bits, and then takes as many as make `total`."""
        reader, taken = self._reader, self._taken.value
        bits, count = v.Variable(reader.word.value << offset), total + (offset - taken)
        is_long = count > Reader.MOST_SKIPPED
        with v.builder().if_else(is_long.code, likely=False) as (long, short):
            with long:
                bits.value = reader.whole_word(offset)
                reader.jump(count)
            with short:
                reader.skip(count)
        kept = self.corrections.value & ~(v.constant(-1, v.uint64) >> taken)
        self.corrections.value, self._taken.value = kept | bits.value >> taken, total

    def read_symbols(
        self, scan: Any, block: tuple[Value, Value], zeros: Value, places: Value, require: Require
    ) -> Value:
        """Stores the new coefficients. Returns how many blocks after this one have none."""
        (coefficients, stored_mask), reader, codes = block, self._reader, scan.codes
        first, last, step, zero_count = scan.first, scan.last, 1 << scan.shift, _count(zeros)
        zero, place, run = v.Variable(-1), v.Variable(0), v.Variable(0)
        mask = v.Variable(v.load(stored_mask, v.int64))
        with attempt() as go_on, v.repeat(lambda: place.value < last):
            symbol = reader.symbol(codes)
            zero.value += symbol.advance
            with v.when(zero.value >= zero_count, likely=False):
                require(symbol.advance == END_OF_BAND)
                reader.skip(symbol.used)
                run.value = symbol.ones + symbol.raw
            go_on(zero.value < zero_count)
            place.value = byte(places + zero.value)
            self.take_corrections(symbol.used, place.value - (zero.value + first))
            v.store(coefficients + 2 * place.value, ((2 * symbol.raw - symbol.ones) * step).to(v.int16))
            mask.value |= symbol.ones << place.value
        v.store(stored_mask, mask.value)
        return run.value


@emitted
def _refine_ac(
    address: Value,
    work: Value,
    record: Value,
    line: Value,
    start: Value,
    stop: Value,
    stages: Value,
    is_wanted: Value,
) -> int:
    job, scan, is_valid = Job.emit(address), Scan.emit(record), v.Variable(0)
    blocks, reader, by_mask = (
        _Line(job, work, scan, line),
        Reader(work, scan.bit),
        Stages.emit(stages).by_mask,
    )
    band = v.constant(-1, v.uint64) >> 63 - (scan.last - scan.first) << scan.first
    left, right = job.first_column << scan.halves, is_wanted * job.end_column << scan.halves
    run = v.Variable(element(scan.carried, 0))
    with attempt() as require:
        with v.loop(start, stop) as unit:
            require(reader.bit.value <= scan.limit)
            block, refinement = blocks.block(unit), _Refinement(reader)
            known = v.load(block[1], v.uint64) & band
            run.value -= 1
            with v.when(run.value < 0):
                _list_places(known ^ band, by_mask, work + w.ZERO_PLACES)
                run.value = refinement.read_symbols(scan, block, known ^ band, work + w.ZERO_PLACES, require)
            refinement.take_corrections(0, _count(known))
            with v.when((unit >= left) & (unit < right) & (known != 0)):
                _correct(block[0], known, refinement.corrections.value, by_mask, 1 << scan.shift)
        v.store(scan.carried, run.value)
        scan.bit, is_valid.value = reader.bit.value, 1
    return is_valid.value


@Kernel
def decode_dc(job: int, work: int, scan: int, line: int, start: int, stop: int) -> int:
    return _decode_dc(job, work, scan, line, start, stop)


@Kernel
def decode_ac(job: int, work: int, scan: int, line: int, start: int, stop: int) -> int:
    return _decode_ac(job, work, scan, line, start, stop)


@Kernel
def refine_ac(
    job: int, work: int, scan: int, line: int, start: int, stop: int, stages: int, is_wanted: int
) -> int:
    return _refine_ac(job, work, scan, line, start, stop, stages, is_wanted)
