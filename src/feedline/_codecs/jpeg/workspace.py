"""The part of a worker's memory whose layout is the same for every file. Constants are byte offsets."""

from feedline._codecs.jpeg.markers import SLOTS
from feedline._kernels.records import Record

LANES = 4  # bit streams decoded at once
SURVEY_LANES = 6  # and skipped at once, which takes fewer instructions
DC_BITS, AC_BITS = 8, 10  # looked at by the first table of a code
BUFFER_BLOCKS = 48  # decoded by a lane before they are transformed
STATE_COUNT = 6 * 256 + 8
MOST_SCANS = 32  # of a progressive file; encoders write about ten
CODE_BITS = 10  # looked at by the table of a progressive scan
GAP = 64  # unused bytes after each region, in which the checked build catches an overrun

REGIONS: list[tuple[int, int]] = []


def _region(size: int) -> int:
    start = -(-(sum(REGIONS[-1]) + GAP) // 64) * 64 if REGIONS else 0
    REGIONS.append((start, size))
    return start


class Lane(Record):
    bit: int
    state: int
    out: int  # these three are offsets
    first: int
    end: int

    limit: int  # used by the survey
    cursor: int

    mcu: int  # used by the decoding of blocks
    count: int
    row: int
    end_row: int
    luma: int
    blue: int
    red: int


class Scan(Record):
    """Of a progressive file. It is a sequence of units: MCUs, or blocks if it has one component."""

    decode: int  # this and the next two are addresses
    codes: int
    segments: int
    first: int  # the band of coefficients
    last: int
    shift: int  # the lowest bit that it gives of them
    is_refining: int
    first_block: int  # the blocks of an MCU that make the first unit
    end_block: int
    halves: int  # 1 if an MCU is two units wide, else 0
    lines: int  # of units in an MCU
    across: int  # units in a line
    units: int
    interval: int

    bit: int
    limit: int  # the end of the restart interval
    carried: int = 3  # from unit to unit: the DC predictors, or how many more blocks have nothing new


LANE_SIZE, SCAN_SIZE = Lane.dtype.itemsize, Scan.dtype.itemsize
# A lane's blocks end where this bit of `out` comes on, so that one test serves all lanes.
FULL = 1 << 13
BUFFER_SIZE = 128 * BUFFER_BLOCKS
# The tables of a component, each with slack on both sides. Those of long codes are barely touched.
DC_TABLE = 0
AC_TABLE = DC_TABLE + (8 << DC_BITS) + 128
PAIR_TABLE = AC_TABLE + (8 << AC_BITS) + 128
LONG_DC_TABLE = PAIR_TABLE + (8 << AC_BITS) + 128
LONG_AC_TABLE = LONG_DC_TABLE + (8 * 17 << 17 - DC_BITS) + 128
TABLES_SIZE = LONG_AC_TABLE + (8 * 257 << 17 - AC_BITS) + 128
LONG_CODES = 4 << CODE_BITS
CODES_SIZE = LONG_CODES + 8 * 264

REGIONS += [((2 * n + 1) * FULL - BUFFER_SIZE, BUFFER_SIZE + 256) for n in range(LANES)]
LANE_RECORDS = _region(SURVEY_LANES * LANE_SIZE)
QUANTISERS = _region(3 * 128)
IDLE_TABLE = _region(128)
TABLE_NUMBERS = _region(3 * 40)
STATE_TABLES, STATE_FIELDS = _region(8 * STATE_COUNT), _region(4 * 4 * STATE_COUNT)
SCANS, HUFFMAN_SLOTS = _region(MOST_SCANS * SCAN_SIZE), _region(8 * SLOTS)
PRECISIONS, ZERO_PLACES = _region(3 * 64), _region(64 + 8)
CODES = _region((3 + MOST_SCANS) * CODES_SIZE)  # for the DC of each component, and then for each scan
TABLES = _region(3 * TABLES_SIZE)
STREAM = _region(0)
STREAM_SLACK = (BUFFER_BLOCKS + 4) * 64 * 4 + 8192  # as far as a lane can run between two checks
ROUND = 128  # iterations of the survey's loop between two checks
