"""First sight of a file: checks its whole scan, and notes a checkpoint for every MCU.

With restart markers, the lanes take turns at the intervals. Without, they start at guessed places of the
stream. A lane that starts out of step soon falls into step with the true sequence of symbols; once it and
the lane before it agree that an MCU starts at some bit, all that it finds from there on is true.
"""

from feedline._codecs.jpeg.huffman import DEAD, IDLE
from feedline._codecs.jpeg.index import checkpoint
from feedline._codecs.jpeg.job import Job
from feedline._codecs.jpeg.lanes import dc_difference, skip_for
from feedline._codecs.jpeg.workspace import LANE_RECORDS, LANE_SIZE, ROUND, SURVEY_LANES, Lane
from feedline._kernels import vectors as v
from feedline._kernels.jit import Kernel
from feedline._kernels.memory import put_i64, u32
from feedline._kernels.vectors import Value, emitted

# The three DC predictors are added up in one integer, 20 bits each, where the middle value stands for 0.
_ZEROS = sum(2048 << 20 * n for n in range(3))
_OVERFLOW = ~sum(4095 << 20 * n for n in range(3))


@emitted
def _checkpoint(bit: Value, predictors: Value) -> Value:
    return checkpoint(bit, [predictors >> 20 * n & 4095 for n in range(3)])


@emitted
def _start(work: Value, address: Value, bit: Value, limit: Value) -> None:
    """A lane lists where its blocks start, from `first` up to `out`. It has been read up to `cursor`."""
    lane = Lane.emit(address)
    lane.bit, lane.limit, lane.state, lane.cursor, lane.out = bit, limit, 0, lane.first, lane.first + 4
    v.store(work + lane.first, bit.to(v.uint32))


@Kernel
def survey(address: int, work: int) -> int:
    """Returns whether the scan holds exactly the image's blocks, all of them valid."""
    job = Job(address)
    blocks, luma_blocks, share = job.blocks, job.luma_across * job.luma_down, job.bits // SURVEY_LANES
    segments, count = work + job.segments, (job.mcus - 1) // job.interval + 1
    lanes, end_of_lanes = work + LANE_RECORDS, work + LANE_RECORDS + SURVEY_LANES * LANE_SIZE
    iterations = max(4, min(job.bits // (max(count, SURVEY_LANES) * 48), ROUND))
    for n in range(SURVEY_LANES):
        Lane(lanes + n * LANE_SIZE).first = job.lists + n * job.list_size
        start = n * share if count == 1 else u32(segments + 4 * min(n, count))
        _start(work, lanes + n * LANE_SIZE, start, u32(segments + 4 * min(n + 1, count)))
    current, rival = lanes, lanes + LANE_SIZE if count == 1 else end_of_lanes
    at, left, segment, predictors = work + job.lists, job.interval, 0, _ZEROS
    for mcu in range(job.mcus):
        while work + Lane(current).out <= at + 4 * blocks:
            if Lane(current).state == IDLE:
                if at == work + Lane(current).first or u32(at) > Lane(current).limit:
                    return 0
                # Its list may merely be full, of what it found while out of step.
                _start(work, current, u32(at), Lane(current).limit)
                at = work + Lane(current).first
            skip_for(work, iterations)
            for n in range(SURVEY_LANES):
                other = lanes + n * LANE_SIZE
                lane = Lane(other)
                is_dead = lane.state & 255 >= DEAD
                if is_dead & (other >= rival) & (lane.bit < n * share + share // 2):
                    _start(work, other, lane.bit, lane.limit)  # it was probably still out of step
                elif is_dead | (lane.bit > lane.limit) | (lane.out - lane.first > 4 * blocks * job.interval):
                    lane.state = IDLE
        put_i64(work + job.checkpoints + 8 * mcu, _checkpoint(u32(at), predictors))
        for block in range(blocks):
            predictors += dc_difference(work, block, u32(at)) << 20 * max(block - luma_blocks + 1, 0)
            at += 4
        if predictors & _OVERFLOW:
            return 0
        bit, left = u32(at), left - 1
        if left == 0 or mcu + 1 == job.mcus:
            if not 0 <= Lane(current).limit - bit < 8:
                return 0
            segment += 1
            start, stop = min(segment + SURVEY_LANES - 1, count), min(segment + SURVEY_LANES, count)
            _start(work, current, u32(segments + 4 * start), u32(segments + 4 * stop))
            current = lanes + segment % SURVEY_LANES * LANE_SIZE
            at, left, predictors = work + Lane(current).first, job.interval, _ZEROS
        elif rival < end_of_lanes and bit >= u32(work + Lane(rival).first):
            lane = Lane(rival)
            while lane.cursor < lane.out and u32(work + lane.cursor) < bit:
                lane.cursor += 4 * blocks
            if lane.cursor < lane.out and u32(work + lane.cursor) == bit:
                current, at = rival, work + lane.cursor
            following = rival + LANE_SIZE
            if current == rival or (following < end_of_lanes and bit >= u32(work + Lane(following).first)):
                rival = following
    job.step = 1
    return 1
