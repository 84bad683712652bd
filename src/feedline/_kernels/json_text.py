"""Scans JSON text: for where its long arrays can be cut, and for the numbers that make up most of a COCO file."""

from feedline._kernels.jit import Kernel
from feedline._kernels.memory import i64, put_f32, put_i64, u8

# The int64 cells of the scanner's state, which starts as zeros.
DEPTH, IN_STRING, ESCAPED, IN_ARRAY, LAST_COMMA = range(5)
_QUOTE, _COMMA, _BACKSLASH, _OPEN_ARRAY, _OPEN_OBJECT, _CLOSE_OBJECT = b'",\\[{}'
_CLOSE_ARRAY, _MINUS, _POINT, _ZERO, _SPACE = b"]-.0 "
_MOST_DIGITS = 10**17
_CURLY = 32  # the bit that makes a square bracket a curly one


@Kernel
def next_array_bracket(text: int, at: int, size: int, state: int) -> int:
    """The place of the next bracket that opens or closes a member array of the outermost object, or `size`.

    `LAST_COMMA` becomes the place of the last comma between that array's elements, or -1.
    """
    depth, in_string = i64(state + 8 * DEPTH), i64(state + 8 * IN_STRING)
    in_array, comma = i64(state + 8 * IN_ARRAY), -1
    at += i64(state + 8 * ESCAPED)
    while at < size:
        byte = u8(text + at)
        if in_string:
            if byte == _QUOTE:
                in_string = 0
            elif byte == _BACKSLASH:
                at += 1
        elif byte == _QUOTE:
            in_string = 1
        elif byte | _CURLY == _OPEN_OBJECT:
            depth += 1
            if depth == 2 and byte == _OPEN_ARRAY:
                in_array = 1
                break
        elif byte | _CURLY == _CLOSE_OBJECT:
            depth -= 1
            if depth == 1 and in_array:
                in_array = 0
                break
        elif depth == 2 and byte == _COMMA:
            comma = at
        at += 1
    put_i64(state + 8 * DEPTH, depth)
    put_i64(state + 8 * IN_STRING, in_string)
    put_i64(state + 8 * ESCAPED, at > size)
    put_i64(state + 8 * IN_ARRAY, in_array)
    put_i64(state + 8 * LAST_COMMA, comma)
    return min(at, size)


@Kernel
def read_polygons(text: int, ends: int, count: int, counts: int, lengths: int, values: int) -> int:
    """Reads `count` valid JSON values that end at the int64 `ends`, each a list of lists of plain numbers.

    Writes the int64 count of lists in each, their int64 lengths, and the float32 numbers, of which it returns
    the count. A value of any other form, or with a list of odd length, is skipped and gets the count -1.
    """
    at = lists = numbers = 0
    for row in range(count):
        end, first_list, first_number, start, depth = i64(ends + 8 * row), lists, numbers, numbers, 0
        while at < end:
            byte = u8(text + at)
            if depth == 2 and (0 <= byte - _ZERO < 10 or byte == _MINUS):
                digits, scale, step = 0, -1.0 if byte == _MINUS else 1.0, 1.0
                at += byte == _MINUS
                while at < end:
                    byte = u8(text + at)
                    if byte == _POINT:
                        step = 10.0
                    elif not 0 <= byte - _ZERO < 10:
                        break
                    elif digits < _MOST_DIGITS:
                        digits, scale = 10 * digits + byte - _ZERO, scale * step
                    elif step == 1.0:
                        depth = 3
                    at += 1
                put_f32(values + 4 * numbers, digits / scale)
                numbers += 1
            if depth < 2 and byte == _OPEN_ARRAY:
                depth, start = depth + 1, numbers
            elif depth == 2 and byte == _CLOSE_ARRAY and not (numbers - start) & 1:
                put_i64(lengths + 8 * lists, numbers - start)
                depth, lists = 1, lists + 1
            elif depth == 3 or not (
                byte == _COMMA or byte <= _SPACE or (depth == 1 and byte == _CLOSE_ARRAY)
            ):
                break
            at += 1
        put_i64(counts + 8 * row, lists - first_list if at == end else -1)
        if at != end:
            at, lists, numbers = end, first_list, first_number
    return numbers
