"""Triton kernels over ragged batches. One launch does a whole batch; each sample has a row of int64.

A sample is seen as frames, rows, columns and channels, with any strides. A program makes `BLOCK` pixels of
`CHANNELS` channels in float32. A kernel only gives their values, and `run` ends all alike: it rounds to the
kernel's own type, normalises, rounds to the target's type and stores. So a flip, a transposition, a
normalisation or a cast after a kernel costs no launch.

Nothing here checks bounds: lanes past a sample's end repeat its last element, and store nothing.
"""

import triton
import triton.language as tl

from feedline._kernels import resize_filters

# The columns of a row: four addresses, then four numbers each, by axis. Strides count elements.
_SOURCE, _TARGET, _TERMS, _TABLE = map(tl.constexpr, range(4))
_SIZES, _SOURCE_STRIDES, _TARGET_STRIDES, _TERM_STRIDES, _OWN = map(tl.constexpr, range(4, 24, 4))

_NEAREST = tl.constexpr(resize_filters.NEAREST)
_FILTER_LENGTH = tl.constexpr(resize_filters.TABLES.shape[1])
_FILTER_STEPS = tl.constexpr(float(resize_filters.STEPS))
_SAMPLING = tl.constexpr(resize_filters.SAMPLING_SIZE // 8)
_ORIGIN, _SCALE, _RADIUS, _FILTER, _SKIPPED, _FIRST, _EXTENT = map(tl.constexpr, range(7))


@triton.jit
def _number(cell: tl.tensor) -> tl.tensor:
    return tl.load(cell).to(tl.int32)


@triton.jit
def _real(cell: tl.tensor) -> tl.tensor:
    return _number(cell).to(tl.float32, bitcast=True)


@triton.jit
def _pointer(cell: tl.tensor, TYPE: tl.constexpr) -> tl.tensor:
    return tl.load(cell).to(tl.pointer_type(TYPE))


@triton.jit
def _locate(
    row: tl.tensor, start: tl.tensor, pixels: tl.tensor, CHANNELS: tl.constexpr, BLOCK: tl.constexpr
) -> tuple:
    """Each lane's place, which is its frame, row, column and channel, and whether it is to be stored."""
    height, width, channels = _number(row + _SIZES + 1), _number(row + _SIZES + 2), _number(row + _SIZES + 3)
    pixel = start + tl.arange(0, BLOCK)[:, None]
    c = tl.program_id(1) * CHANNELS + tl.arange(0, CHANNELS)[None, :]
    is_live = (pixel < pixels) & (c < channels)
    pixel = tl.minimum(pixel, pixels - 1)
    line = pixel // width
    f = line // height
    return (f, line - f * height, pixel - line * width, tl.minimum(c, channels - 1)), is_live


@triton.jit
def _offset(strides: tl.tensor, f: tl.tensor, y: tl.tensor, x: tl.tensor, c: tl.tensor) -> tl.tensor:
    return (
        f * _number(strides) + y * _number(strides + 1) + x * _number(strides + 2) + c * _number(strides + 3)
    )


@triton.jit
def _clamp(value: tl.tensor, low: tl.tensor, high: tl.tensor) -> tl.tensor:
    return tl.minimum(tl.maximum(value, low), high)


@triton.jit
def _rounded(value: tl.tensor, TYPE: tl.constexpr, TRUNCATES: tl.constexpr) -> tl.tensor:
    """Halves go away from 0, integers saturate, and NaN becomes 0, as on the CPU."""
    if TYPE.is_int():
        value = _clamp(
            tl.where(value == value, value, 0.0), TYPE.get_int_min_value(), TYPE.get_int_max_value()
        )
        if not TRUNCATES:
            value += tl.where(value < 0, -0.49999997, 0.49999997)
        value = value.to(tl.int32)
    return value.to(TYPE)


@triton.jit
def _store(
    row: tl.tensor, value: tl.tensor, place: tl.tuple, is_live: tl.tensor, ENDING: tl.constexpr
) -> None:
    OWN: tl.constexpr = ENDING[0]
    TARGET: tl.constexpr = ENDING[1]
    f, y, x, c = place
    value = _rounded(value, OWN, False).to(tl.float32)
    if ENDING[2]:
        terms = _pointer(row + _TERMS, tl.float32) + _offset(row + _TERM_STRIDES, f, y, x, c)
        value = tl.fma(value - tl.load(terms), tl.load(terms + 1), tl.load(terms + 2))
    target = _pointer(row + _TARGET, TARGET) + _offset(row + _TARGET_STRIDES, f, y, x, c)
    tl.store(target, _rounded(value, TARGET, ENDING[3]), is_live)


@triton.jit(do_not_specialize=["rows", "length", "tiles"])
def run(
    rows: tl.int64,
    length: tl.int32,
    tiles: tl.int32,
    KERNEL: tl.constexpr,
    OPTIONS: tl.constexpr,
    SOURCE: tl.constexpr,
    ENDING: tl.constexpr,
    CHANNELS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """`ENDING` is the kernel's own type, the target's type, whether to normalise, and whether to truncate."""
    row = rows.to(tl.int64).to(tl.pointer_type(tl.int64)) + (tl.program_id(0) // tiles).to(tl.int64) * length
    pixels = _number(row + _SIZES) * _number(row + _SIZES + 1) * _number(row + _SIZES + 2)
    start, pixels = tl.program_id(0) % tiles * BLOCK, tl.where(_number(row + _SIZES + 3) > 0, pixels, 0)
    if start < pixels:
        place, is_live = _locate(row, start, pixels, CHANNELS, BLOCK)
        _store(row, KERNEL(row, _pointer(row + _SOURCE, SOURCE), place, OPTIONS), place, is_live, ENDING)


@triton.jit
def copy(row: tl.tensor, source: tl.tensor, place: tl.tuple, OPTIONS: tl.constexpr) -> tl.tensor:
    f, y, x, c = place
    return tl.load(source + _offset(row + _SOURCE_STRIDES, f, y, x, c)).to(tl.float32)


@triton.jit
def mix(row: tl.tensor, source: tl.tensor, place: tl.tuple, OPTIONS: tl.constexpr) -> tl.tensor:
    """The table is a colour matrix. With no `INPUTS` it is a factor and an offset for every element."""
    INPUTS: tl.constexpr = OPTIONS[0]
    f, y, x, c = place
    matrix = _pointer(row + _TABLE, tl.float32)
    if INPUTS == 0:
        value = copy(row, source, place, OPTIONS) * tl.load(matrix) + tl.load(matrix + 1)
    else:
        weights, value = matrix + c * (INPUTS + 1), tl.full((x + c).shape, 0, tl.float32)
        for part in tl.static_range(INPUTS):
            value += copy(row, source, (f, y, x, part), OPTIONS) * tl.load(weights + part)
        value += tl.load(weights + INPUTS)
    return value


@triton.jit
def _taps(sampling: tl.tensor, output: tl.tensor) -> tuple:
    """The first input of each output, how far that lies inside the filter, and the number of inputs."""
    origin, scale, radius = _real(sampling + _ORIGIN), _real(sampling + _SCALE), _real(sampling + _RADIUS)
    output = (output + _number(sampling + _SKIPPED)).to(tl.float32)
    edge = _clamp(output * scale + (origin + (scale * 0.5 - 0.5 - radius)), -1e9, 1e9)
    nearest = tl.floor(_clamp((output + 0.5) * scale + origin, -1e9, 1e9))
    first = tl.where(_number(sampling + _FILTER) == _NEAREST, nearest, tl.ceil(edge)).to(tl.int32)
    return first, tl.ceil(edge) - edge, tl.ceil(radius * 2).to(tl.int32)


@triton.jit
def _nearest_rows(sampling: tl.tensor, y: tl.tensor, height: tl.tensor) -> tl.tensor:
    """As `Taps.walk_nearest`, whose rounding errors settle ties."""
    scale, output = _real(sampling + _SCALE), -_number(sampling + _SKIPPED)
    centre, centres = _real(sampling + _ORIGIN) + scale * 0.5, y.to(tl.float32)
    while output < height:
        centres = tl.where(y == output, centre, centres)
        centre += scale
        output += 1
    return tl.floor(_clamp(centres, -1e9, 1e9)).to(tl.int32)


@triton.jit
def _weight(table: tl.tensor, position: tl.tensor, TRIANGLES: tl.constexpr) -> tl.tensor:
    if TRIANGLES:
        weight = tl.maximum(1 - tl.abs(position * (2 / _FILTER_STEPS) - 1), 0.0)
    else:
        position = tl.minimum(position, _FILTER_LENGTH - 2.0)
        index = position.to(tl.int32)
        low = tl.load(table + index)
        weight = tl.fma(position - index.to(tl.float32), tl.load(table + index + 1) - low, low)
    return weight


@triton.jit
def resize(row: tl.tensor, source: tl.tensor, place: tl.tuple, OPTIONS: tl.constexpr) -> tl.tensor:
    """A row ends with two `Sampling`s. The table holds the filters, unless they are all `TRIANGLES`."""
    TRIANGLES: tl.constexpr = OPTIONS[0]
    f, y, x, c = place
    down, across, filters = row + _OWN, row + _OWN + _SAMPLING, _pointer(row + _TABLE, tl.float32)
    top, phase_y, taps_y = _taps(down, y)
    left, phase_x, taps_x = _taps(across, x)
    if not TRIANGLES:  # noqa: SIM102
        if _number(down + _FILTER) == _NEAREST:
            top = _nearest_rows(down, y, _number(row + _SIZES + 1))
    top, left = top - _number(down + _FIRST), left - _number(across + _FIRST)
    last_y, last_x = _number(down + _EXTENT) - 1, _number(across + _EXTENT) - 1
    table_y = filters + _FILTER_LENGTH * _number(down + _FILTER)
    table_x = filters + _FILTER_LENGTH * _number(across + _FILTER)
    step_y = tl.div_rn(_FILTER_STEPS / 2, _real(down + _RADIUS))
    step_x = tl.div_rn(_FILTER_STEPS / 2, _real(across + _RADIUS))
    stride_y, stride_x = _number(row + _SOURCE_STRIDES + 1), _number(row + _SOURCE_STRIDES + 2)
    planes = source + _offset(row + _SOURCE_STRIDES, f, 0, 0, c)

    value, total = tl.full((x + c).shape, 0, tl.float32), tl.full(x.shape, 0, tl.float32)
    j = 0
    while j < taps_y:
        weight_y = _weight(table_y, (phase_y + j) * step_y, TRIANGLES)
        line = _clamp(top + j, 0, last_y) * stride_y
        i = 0
        while i < taps_x:
            weight = weight_y * _weight(table_x, (phase_x + i) * step_x, TRIANGLES)
            level = tl.load(planes + (line + _clamp(left + i, 0, last_x) * stride_x))
            value += level.to(tl.float32) * weight
            total += weight
            i += 1
        j += 1
    return tl.div_rn(value, total)


@triton.jit
def _pixel(
    row: tl.tensor, planes: tl.tensor, y: tl.tensor, x: tl.tensor, fill: tl.tensor, REPEATS: tl.constexpr
) -> tl.tensor:
    height, width = _number(row + _OWN), _number(row + _OWN + 1)
    if REPEATS:
        y, x = _clamp(y, 0, height - 1), _clamp(x, 0, width - 1)
    is_inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
    level = tl.load(planes + _offset(row + _SOURCE_STRIDES, 0, y, x, 0), is_inside, 0)
    return tl.where(is_inside, level.to(tl.float32), fill)


@triton.jit
def warp(row: tl.tensor, source: tl.tensor, place: tl.tuple, OPTIONS: tl.constexpr) -> tl.tensor:
    """The table holds affine matrices, and a fill value for each channel.

    A row ends with the source's height and width, the window's top and left, and in the table: the step from
    one frame's matrix to the next, and the way to the fill values.
    """
    BLENDS: tl.constexpr = OPTIONS[0]
    REPEATS: tl.constexpr = OPTIONS[1]
    f, y, x, c = place
    table = _pointer(row + _TABLE, tl.float32)
    matrix, fill = table + f * _number(row + _OWN + 4), tl.load(table + _number(row + _OWN + 5) + c)
    centre_y = (y + _number(row + _OWN + 2)).to(tl.float32) + 0.5
    centre_x = (x + _number(row + _OWN + 3)).to(tl.float32) + 0.5
    at_x = tl.fma(centre_x, tl.load(matrix), tl.fma(centre_y, tl.load(matrix + 1), tl.load(matrix + 2)))
    at_y = tl.fma(centre_x, tl.load(matrix + 3), tl.fma(centre_y, tl.load(matrix + 4), tl.load(matrix + 5)))
    at_x, at_y = _clamp(at_x - 0.5 * BLENDS, -1e9, 1e9), _clamp(at_y - 0.5 * BLENDS, -1e9, 1e9)
    left, top = tl.floor(at_x).to(tl.int32), tl.floor(at_y).to(tl.int32)
    planes = source + _offset(row + _SOURCE_STRIDES, f, 0, 0, c)
    value = _pixel(row, planes, top, left, fill, REPEATS)
    if BLENDS:
        value += (_pixel(row, planes, top, left + 1, fill, REPEATS) - value) * (at_x - tl.floor(at_x))
        lower = _pixel(row, planes, top + 1, left, fill, REPEATS)
        lower += (_pixel(row, planes, top + 1, left + 1, fill, REPEATS) - lower) * (at_x - tl.floor(at_x))
        value += (lower - value) * (at_y - tl.floor(at_y))
    return value
