"""The part of a worker's memory whose layout is the same for every file. Constants are byte offsets."""

from feedline._kernels.records import Record

LANES = 4  # bit streams decoded at once
DC_BITS, AC_BITS = 9, 11  # looked at by the first table of a code
BUFFER_BLOCKS = 36  # decoded by a lane before they are transformed
STATE_COUNT = 6 * 256 + 8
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


LANE_SIZE = Lane.dtype.itemsize
BUFFER_SIZE = 128 * (BUFFER_BLOCKS + 2)
# Room for the tables of a component, with slack on both sides. Those of long codes are barely touched.
DC_TABLE, AC_TABLE, SKIP_TABLE = 64, 128 + (4 << DC_BITS), 192 + (4 << DC_BITS) + (4 << AC_BITS)
LONG_DC_TABLE = SKIP_TABLE + (4 << AC_BITS) + 64
LONG_AC_TABLE = LONG_DC_TABLE + (4 * 17 << 17 - DC_BITS) + 64
TABLES_SIZE = LONG_AC_TABLE + (4 * 257 << 17 - AC_BITS) + 64

LANE_RECORDS = _region(LANES * LANE_SIZE)
QUANTISERS = _region(3 * 256)
IDLE_TABLE = _region(128)
MAGNITUDES = _region((1 << AC_BITS) + 64)
STATE_TABLES, STATE_SKIP_TABLES = _region(8 * STATE_COUNT), _region(8 * STATE_COUNT)
STATE_FIELDS = _region(4 * 4 * STATE_COUNT)
TABLES = _region(3 * TABLES_SIZE)
TRASH, BUFFERS = _region(LANES * BUFFER_SIZE), _region(LANES * BUFFER_SIZE)
STREAM = _region(0)
STREAM_SLACK = (BUFFER_BLOCKS + 4) * 64 * 4 + 8192  # as far as a lane can run between two checks
ROUND = 128  # iterations of the survey's loop between two checks
