"""Decodes the MCUs under the window into planes. Each lane takes rows of them, from a checkpoint on."""

from feedline._codecs.jpeg.huffman import IDLE
from feedline._codecs.jpeg.index import open_checkpoint
from feedline._codecs.jpeg.job import Job
from feedline._codecs.jpeg.lanes import decode_until_full
from feedline._codecs.jpeg.planes import clear, transform
from feedline._codecs.jpeg.workspace import (
    BUFFER_BLOCKS,
    BUFFER_SIZE,
    FULL,
    LANE_RECORDS,
    LANE_SIZE,
    LANES,
    Lane,
)
from feedline._kernels import vectors as v
from feedline._kernels.jit import Kernel
from feedline._kernels.memory import i64, put_u16, u16, u32
from feedline._kernels.vectors import Value, emitted


@emitted
def _predict(address: Value, lane_address: Value, buffer: Value) -> None:
    """Turns the DC differences of a lane's buffer into values."""
    job, lane = Job.emit(address), Lane.emit(lane_address)
    luma, blue, red = map(v.Variable, (lane.luma, lane.blue, lane.red))
    luma_size, size, has_chroma = 128 * job.luma_across * job.luma_down, 128 * job.blocks, job.blocks > 1

    def add(total: v.Variable, block: Value) -> None:
        total.value += v.load(block, v.int16)
        v.store(block, total.value.to(v.int16))

    with v.loop(buffer, buffer + lane.count * size, size) as mcu:
        with v.loop(mcu, mcu + luma_size, 128) as block:
            add(luma, block)
        with v.when(has_chroma):
            add(blue, mcu + luma_size)
            add(red, mcu + luma_size + 128)
    lane.luma, lane.blue, lane.red = luma.value, blue.value, red.value


@Kernel
def decode_blocks(address: int, work: int, stages: int, checkpoints: int) -> int:
    """Returns whether the pixels are beyond doubt. It stays within the workspace whatever the checkpoints."""
    job = Job(address)
    across, size, capacity = job.mcus_across, 128 * job.blocks, BUFFER_BLOCKS // job.blocks
    rows_at_once = 2 * job.step // across + 1  # more than one where checkpoints are far apart
    next_row, busy, doubt = job.first_row, LANES, 0
    for n in range(LANES):
        lane = Lane(work + LANE_RECORDS + n * LANE_SIZE)
        lane.out = lane.end = (2 * n + 1) * FULL
        clear(work + lane.end - BUFFER_SIZE, BUFFER_SIZE)
        lane.bit = lane.count = lane.row = lane.end_row = 0
    while True:
        for each in range(work + LANE_RECORDS, work + LANE_RECORDS + LANES * LANE_SIZE, LANE_SIZE):
            lane = Lane(each)
            if lane.out < lane.end:
                continue
            buffer, count = work + lane.end - lane.count * size, lane.count
            column = lane.mcu - lane.row * across - job.first_column
            if count:
                _predict(address, each, buffer)
                unwanted = max(0, min(-column, count))
                clear(buffer, unwanted * size)
                row = lane.row - job.first_row
                doubt |= transform(
                    address, work, stages, buffer + unwanted * size, count - unwanted, row, column + unwanted
                )
                lane.mcu += count
                lane.row += lane.mcu == lane.row * across + job.end_column
            ahead = lane.out - lane.end & 127  # it may have read the first symbol of the next MCU
            if lane.row == lane.end_row:
                if next_row == job.end_row:
                    lane.bit, lane.state, lane.out, busy = 0, IDLE, lane.end - 128, busy - 1
                    continue
                lane.row, next_row = next_row, min(next_row + rows_at_once, job.end_row)
                number = (lane.row * across + job.first_column) // job.step
                lane.end_row, lane.mcu, lane.state, ahead = next_row, number * job.step, 0, 0
                lane.bit, lane.luma, lane.blue, lane.red = open_checkpoint(i64(checkpoints + 8 * number))
            count = min(capacity, lane.row * across + job.end_column - lane.mcu)
            if job.interval < job.mcus:
                segment = lane.mcu // job.interval
                count = min(count, (segment + 1) * job.interval - lane.mcu)
                if lane.mcu == segment * job.interval:
                    lane.bit = u32(work + job.segments + 4 * segment)
                    lane.state = lane.luma = lane.blue = lane.red = ahead = 0
            lane.out = lane.end - count * size + ahead
            put_u16(work + lane.out - ahead, u16(work + lane.end))
            lane.bit, lane.count = min(lane.bit, job.bits), count
        if busy == 0:
            return doubt == 0
        decode_until_full(work)
