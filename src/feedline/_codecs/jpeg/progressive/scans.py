"""Reads the headers of all scans, and accepts only a progression that is orderly and complete.

The library would warn of any other, or smooth what is missing.
"""

from typing import Any

from feedline._codecs.jpeg import markers as m
from feedline._codecs.jpeg import workspace as w
from feedline._codecs.jpeg.job import Job, Stages, call_kernel, element
from feedline._codecs.jpeg.markers import Require, byte, number
from feedline._codecs.jpeg.progressive.codes import build_codes
from feedline._codecs.jpeg.workspace import Scan
from feedline._kernels import vectors as v
from feedline._kernels.jit import Kernel
from feedline._kernels.vectors import Value, emitted

_UNSEEN = 255  # as the precision of a coefficient, which is otherwise the lowest bit given so far
_DC_BITS, _AC_BITS, _MOST_SHIFT = 11, 10, 13


def _read_band(scan: Any, fields: Value, count: Value, require: Require) -> Value:
    """Returns the precision that the band must have had before."""
    first, last, before, shift = byte(fields), byte(fields + 1), byte(fields + 2) >> 4, byte(fields + 2) & 15
    require(first <= last, last <= v.select(first == 0, 0, 63), (first == 0) | (count == 1))
    require(shift <= v.select(first == 0, _MOST_SHIFT, _AC_BITS - 1), (before == 0) | (before == shift + 1))
    scan.first, scan.last, scan.shift, scan.is_refining = first, last, shift, before != 0
    return v.select(before != 0, before, _UNSEEN)


def _advance(scan: Any, precisions: Value, before: Value, require: Require) -> None:
    require((scan.first == 0) | (byte(precisions) != _UNSEEN))
    with v.loop(precisions + scan.first, precisions + scan.last + 1) as at:
        require(byte(at) == before)
        v.store(at, scan.shift.to(v.uint8))


def _read_codes(job: Any, work: Value, scan: Any, component: Value, tables: Value, require: Require) -> None:
    is_dc, is_refining = scan.first == 0, scan.is_refining != 0
    with v.when(~(is_dc & is_refining)):
        slot = v.select(is_dc, tables >> 4, tables & 15)
        require(slot <= 3)
        source = element(work + w.HUFFMAN_SLOTS, v.select(is_dc, m.DC_SLOTS, m.AC_SLOTS) + slot)
        require(source != 0)
        scan.codes = work + w.CODES + v.select(is_dc, component, 3 + job.scans) * w.CODES_SIZE
        largest = v.select(is_dc, _DC_BITS, v.select(is_refining, 1, _AC_BITS - scan.shift))
        build_codes(source, scan.codes, is_dc, largest, require)


def _lay_out_units(job: Any, scan: Any, first: Value, count: Value, restart: Value) -> None:
    """Luma on its own is not padded to whole MCUs."""
    luma_blocks, is_luma = job.luma_across * job.luma_down, (first == 0) & (count == 1)
    scan.first_block = v.select(first == 0, 0, luma_blocks - 1 + first)
    scan.end_block = v.select(is_luma, 1, luma_blocks - 1 + first + count)
    scan.halves, scan.lines = v.select(is_luma, job.luma_across - 1, 0), v.select(is_luma, job.luma_down, 1)
    scan.across = v.select(is_luma, job.width + 7 >> 3, job.mcus_across)
    scan.units = scan.across * v.select(is_luma, job.height + 7 >> 3, job.mcus_down)
    scan.interval = v.select(restart != 0, restart, scan.units)


def _read_scan(
    job: Any, work: Value, scan: Any, start: Value, size: Value, restart: Value, require: Require
) -> None:
    """Its components must be neighbours in the frame."""
    require(size >= 6)
    count, first = byte(start), v.Variable(0)
    with v.loop(1, job.components) as n:
        first.value = v.select(byte(start + 1) == byte(job.frame + 6 + 3 * n), n, first.value)
    require(size == 4 + 2 * count, first.value + count <= job.components)
    before = _read_band(scan, start + size - 3, count, require)
    with v.loop(0, count) as n:
        component = first.value + n
        require(byte(start + 1 + 2 * n) == byte(job.frame + 6 + 3 * component))
        _advance(scan, work + w.PRECISIONS + 64 * component, before, require)
        _read_codes(job, work, scan, component, byte(start + 2 + 2 * n), require)
    _lay_out_units(job, scan, first.value, count, restart)


@emitted
def _read_scans(address: Value, work: Value, stages: Value) -> int:
    job, stage = Job.emit(address), Stages.emit(stages)
    end, job.scans, job.places = job.data + job.size, 0, job.mcus_down
    at, segments, restart, is_valid = map(v.Variable, (job.data + 2, work + job.segments, 0, 0))
    v.store(segments.value, v.constant(0, v.uint32))
    v.store(work + w.HUFFMAN_SLOTS, v.constant(0, v.int64, m.SLOTS))
    v.store(work + w.PRECISIONS, v.constant(_UNSEEN, v.uint8, 3 * 64))
    with m.attempt() as require:
        with v.repeat(lambda: number(at.value) != 0xFF00 | m.EOI):
            marker, start, size = m.read_segment(at.value, end, require)
            at.value = start + size
            is_known = (marker == m.DHT) | (marker == m.DRI) | (marker == m.SOS) | m.is_metadata(marker)
            require(is_known | (job.scans == 0))  # the header has dealt with all before the first scan
            with v.when(marker == m.DHT):
                m.note_tables(work + w.HUFFMAN_SLOTS, start, start + size, marker == m.DHT, require)
            with v.when(marker == m.DRI):
                require(size == 2)
                restart.value = number(start)
            with v.when(marker == m.SOS):
                require(job.scans < w.MOST_SCANS)
                scan = Scan.emit(work + w.SCANS + job.scans * w.SCAN_SIZE)
                _read_scan(job, work, scan, start, size, restart.value, require)
                for_ac = v.select(scan.is_refining != 0, stage.refine_ac, stage.decode_ac)
                scan.decode, scan.segments = (
                    v.select(scan.first == 0, stage.decode_dc, for_ac),
                    segments.value,
                )
                count = (scan.units - 1) // scan.interval + 1
                at.value = call_kernel(stage.unstuff, at.value, end, work, segments.value, count)
                require(at.value != 0)
                segments.value += 4 * count
                job.scans += 1
            require(at.value + 2 <= end)
        with v.loop(0, job.components) as n:
            require(~v.load(work + w.PRECISIONS + 64 * n, v.uint8, 64).any())
        job.bits, is_valid.value = v.load(segments.value, v.uint32), 1
    return is_valid.value


@Kernel
def read_scans(address: int, work: int, stages: int) -> int:
    """Makes the stream, and a `Scan` with its tables for each scan. Returns whether all is in order."""
    return _read_scans(address, work, stages)
