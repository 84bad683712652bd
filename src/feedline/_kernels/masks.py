"""COCO's masks: their compressed runs, and painting runs and polygons as pycocotools does."""

from feedline._kernels.jit import Address, Kernel, subroutine
from feedline._kernels.memory import f32, i32, put_i32, put_u8, put_u32, u8, u32

_FINE = 5  # outlines are traced on a grid this much finer than the pixels
_CENTRE = 2  # the last fine column before a pixel's centre
_FARTHEST = 1e8


@Kernel
def expand_runs(text: int, size: int, runs: int) -> int:
    """Writes up to `size` uint32 runs and returns their count, or -1 if the text is not a list of them.

    Each number is signed, in letters of five bits, and from the fourth on adds to the one two before it.
    """
    count = value = shift = 0
    for at in range(size):
        letter = u8(text + at) - 48
        if not 0 <= letter < 64 or shift > 35:
            return -1
        value |= (letter & 31) << shift
        shift += 5
        if not letter & 32:
            value -= (letter & 16) << (shift - 4)
            if count > 2:
                value += u32(runs + 4 * (count - 2))
            if not 0 <= value < 1 << 32:
                return -1
            put_u32(runs + 4 * count, value)
            count, value, shift = count + 1, 0, 0
    return -1 if shift else count


@subroutine
def _fine(address: int) -> int:
    value = f32(address)
    return (
        int(_FINE * float(value) + 0.5)
        if abs(value) < _FARTHEST
        else int(_FARTHEST) * (1 if value > 0 else -1)
    )


@subroutine
def _crossing(x0: int, y0: int, x1: int, y1: int, column: int) -> int:
    """The fine row at which an edge, from left to right, passes from the fine `column` to the next."""
    if x1 - x0 >= abs(y1 - y0):
        slope = (y1 - y0) / (x1 - x0)
        return min(int(y0 + slope * (column - x0) + 0.5), int(y0 + slope * (column + 1 - x0) + 0.5))
    if y0 > y1:
        x0, y0, x1, y1 = x1, y1, x0, y0
    slope, before, after = (x1 - x0) / (y1 - y0), 0, y1 - y0
    while after - before > 1:
        middle = (before + after) >> 1
        if (int(x0 + slope * middle + 0.5) > column) == (x0 > column):
            before = middle
        else:
            after = middle
    return y0 + before


@subroutine
def _paint_polygon(
    mask: int, height: int, width: int, toggles: int, vertices: int, count: int, label: int
) -> None:
    """Marks where each column crosses the outline, then fills between the marks and clears them."""
    top, bottom, left, right = height, -1, width, -1
    for vertex in range(count):
        start, end = vertices + 8 * vertex, vertices + 8 * ((vertex + 1) % count)
        x0, y0, x1, y1 = _fine(start), _fine(start + 4), _fine(end), _fine(end + 4)
        if x0 > x1:
            x0, y0, x1, y1 = x1, y1, x0, y0
        first, last = -((_CENTRE - x0) // _FINE), (x1 - 1 - _CENTRE) // _FINE
        for x in range(max(first, 0), min(last + 1, width)):
            y = -((_CENTRE - _crossing(x0, y0, x1, y1, _FINE * x + _CENTRE)) // _FINE)
            y = min(max(y, 0), height)
            put_u8(toggles + y * width + x, u8(toggles + y * width + x) ^ 1)
            top, bottom, left, right = min(top, y), max(bottom, y), min(left, x), max(right, x)
    for y in range(top, bottom + 1):
        for at in range(y * width + left, y * width + right + 1):
            if u8(toggles + at):
                put_u8(toggles + at, 0)
                if y < bottom:
                    put_u8(toggles + at + width, u8(toggles + at + width) ^ 1)
                    put_i32(mask + 4 * at, max(i32(mask + 4 * at), label))


@subroutine
def _paint_runs(mask: int, height: int, width: int, runs: int, count: int, label: int) -> None:
    done = 0
    for run in range(count):
        end = min(done + u32(runs + 4 * run), height * width)
        if run & 1:
            x, y = done // height, done % height
            for _ in range(end - done):
                at = mask + 4 * (y * width + x)
                put_i32(at, max(i32(at), label))
                x, y = (x, y + 1) if y + 1 < height else (x + 1, 0)
        done = end


@Kernel
def paint_mask(
    mask: Address,
    height: int,
    width: int,
    toggles: Address,
    labels: int,
    polygons: int,
    polygon_count: int,
    vertices: int,
    run_masks: int,
    run_mask_count: int,
    runs: int,
) -> int:
    """Gives each int32 pixel the highest label of the objects that cover it, or 0.

    `polygons` and `run_masks` are int32 rows of (object, start, end). `toggles` has a row more than the mask.
    """
    for at in range(height * width):
        put_i32(mask + 4 * at, 0)
    for at in range((height + 1) * width):
        put_u8(toggles + at, 0)
    for row in range(polygons, polygons + 12 * polygon_count, 12):
        start, label = i32(row + 4), i32(labels + 4 * i32(row))
        _paint_polygon(mask, height, width, toggles, vertices + 8 * start, i32(row + 8) - start, label)
    for row in range(run_masks, run_masks + 12 * run_mask_count, 12):
        start, label = i32(row + 4), i32(labels + 4 * i32(row))
        _paint_runs(mask, height, width, runs + 4 * start, i32(row + 8) - start, label)
    return 0
