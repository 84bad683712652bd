"""Takes all scans through the image together, a row of MCUs at a time."""

from feedline._codecs.jpeg.idct import POSITIONS
from feedline._codecs.jpeg.index import checkpoint, open_checkpoint
from feedline._codecs.jpeg.job import Job, element, set_elements
from feedline._codecs.jpeg.planes import clear, transform
from feedline._codecs.jpeg.workspace import SCAN_SIZE, SCANS, Scan
from feedline._kernels import vectors as v
from feedline._kernels.jit import Kernel
from feedline._kernels.memory import call, i64, put_i64, u32
from feedline._kernels.vectors import Value, emitted


@emitted
def _save(record: Value) -> Value:
    """A run of blocks has up to 15 bits, so it takes two fields."""
    scan = Scan.emit(record)
    first, second, third = (element(scan.carried, n) for n in range(3))
    is_dc = scan.first == 0
    fields = v.select(is_dc, first, first & 255), v.select(is_dc, second, first >> 8), third
    return checkpoint(scan.bit, [field + 2048 for field in fields])


@emitted
def _restore(record: Value, word: Value, bits: Value) -> None:
    scan, (bit, first, second, third) = Scan.emit(record), open_checkpoint.emit(word)
    scan.bit = v.minimum(bit, bits)
    set_elements(scan.carried, v.select(scan.first == 0, first, first + (second << 8) & 32767), second, third)


@emitted
def _restart(record: Value, segment: Value) -> None:
    scan = Scan.emit(record)
    scan.bit = v.load(scan.segments + 4 * segment, v.uint32)
    set_elements(scan.carried, 0, 0, 0)


@emitted
def _clear_masks(start: Value, count: Value) -> None:
    with v.loop(start, start + 8 * count, 32) as at:
        v.store(at, v.constant(0, v.int64, 4))


@emitted
def _reorder(start: Value, size: Value) -> None:
    """From the file's order to that of the inverse DCT."""
    with v.loop(start, start + size, 128) as at:
        block = v.load(at, v.int16, 64)
        v.store(at, v.shuffle(block, block, POSITIONS.argsort().tolist()))


@Kernel
def decode_rows(address: int, work: int, stages: int, checkpoints: int) -> int:
    """Returns whether the pixels are beyond doubt. It stays within the workspace whatever the checkpoints.

    With none, it checks the whole file, and notes a checkpoint of each scan for every row.
    """
    job, scans = Job(address), work + SCANS
    columns, size = job.end_column - job.first_column, 128 * job.blocks
    window = work + job.coefficients + job.first_column * size
    start, stop = 0, job.mcus_down
    if checkpoints:
        start, stop = job.first_row - job.first_row % job.step, job.end_row
    for n in range(job.scans):
        _restart(scans + n * SCAN_SIZE, 0)
        if checkpoints and start < stop:
            _restore(
                scans + n * SCAN_SIZE, i64(checkpoints + 8 * (start // job.step * job.scans + n)), job.bits
            )
    for row in range(start, stop):
        is_wanted = job.first_row <= row < job.end_row and columns > 0
        if row == job.first_row:
            clear(window, columns * size)  # from then on, the inverse DCT does
        _clear_masks(work + job.masks, job.mcus_across * job.blocks)
        for n in range(job.scans):
            record = scans + n * SCAN_SIZE
            scan = Scan(record)
            put_i64(work + job.checkpoints + 8 * (row * job.scans + n), _save(record))
            unit = origin = row * scan.lines * scan.across
            end = min(origin + scan.lines * scan.across, scan.units)
            while unit < end:
                line, column = divmod(unit - origin, scan.across)
                segment = unit // scan.interval
                restart = min((segment + 1) * scan.interval, scan.units)
                count = min(scan.across - column, restart - unit)
                scan.limit = u32(scan.segments + 4 * segment + 4)
                arguments = address, work, record, line, column, column + count, stages, is_wanted
                if not call(scan.decode, arguments):
                    return 0
                unit += count
                if unit == restart:
                    if not 0 <= scan.limit - scan.bit < 8 or (scan.first and i64(scan.carried)):
                        return 0
                    _restart(record, segment + 1)
        if is_wanted:
            _reorder(window, columns * size)
            if transform(address, work, stages, window, columns, row - job.first_row, 0):
                return 0
    return 1
