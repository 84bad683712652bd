"""Finds where the arrays in a JSON object start and end, so that they can be parsed a piece at a time."""

from feedline._kernels.jit import Kernel
from feedline._kernels.memory import i64, put_i64, u8

# The int64 cells of the scanner's state, which starts as zeros.
DEPTH, IN_STRING, ESCAPED, IN_ARRAY, LAST_COMMA = range(5)
_QUOTE, _COMMA, _BACKSLASH, _OPEN_ARRAY, _OPEN_OBJECT, _CLOSE_OBJECT = b'",\\[{}'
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
