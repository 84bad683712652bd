"""Element-wise functions of nodes, numbers and arrays. Those that give floats turn integers into float32."""

from typing import Any as _Any

from feedline._trace.data_node import DataNode as _DataNode
from feedline._trace.data_node import arithmetic as _arithmetic


def sqrt(input: _Any) -> _DataNode:
    """The square root."""
    return _arithmetic("sqrt", input)


def rsqrt(input: _Any) -> _DataNode:
    """1 / sqrt(input)."""
    return _arithmetic("rsqrt", input)


def cbrt(input: _Any) -> _DataNode:
    """The cube root."""
    return _arithmetic("cbrt", input)


def exp(input: _Any) -> _DataNode:
    """e to the power of `input`."""
    return _arithmetic("exp", input)


def log(input: _Any) -> _DataNode:
    """The natural logarithm."""
    return _arithmetic("log", input)


def log2(input: _Any) -> _DataNode:
    """The logarithm to base 2."""
    return _arithmetic("log2", input)


def log10(input: _Any) -> _DataNode:
    """The logarithm to base 10."""
    return _arithmetic("log10", input)


def abs(input: _Any) -> _DataNode:
    """The absolute value, in the input's type."""
    return _arithmetic("abs", input)


def fabs(input: _Any) -> _DataNode:
    """The absolute value, as a float."""
    return _arithmetic("fabs", input)


def floor(input: _Any) -> _DataNode:
    """Rounds down, to a float."""
    return _arithmetic("floor", input)


def ceil(input: _Any) -> _DataNode:
    """Rounds up, to a float."""
    return _arithmetic("ceil", input)


def sin(input: _Any) -> _DataNode:
    """The sine of an angle in radians."""
    return _arithmetic("sin", input)


def cos(input: _Any) -> _DataNode:
    """The cosine of an angle in radians."""
    return _arithmetic("cos", input)


def tan(input: _Any) -> _DataNode:
    """The tangent of an angle in radians."""
    return _arithmetic("tan", input)


def asin(input: _Any) -> _DataNode:
    """The inverse sine, in radians."""
    return _arithmetic("asin", input)


def acos(input: _Any) -> _DataNode:
    """The inverse cosine, in radians."""
    return _arithmetic("acos", input)


def atan(input: _Any) -> _DataNode:
    """The inverse tangent, in radians."""
    return _arithmetic("atan", input)


def sinh(input: _Any) -> _DataNode:
    """The hyperbolic sine."""
    return _arithmetic("sinh", input)


def cosh(input: _Any) -> _DataNode:
    """The hyperbolic cosine."""
    return _arithmetic("cosh", input)


def tanh(input: _Any) -> _DataNode:
    """The hyperbolic tangent."""
    return _arithmetic("tanh", input)


def asinh(input: _Any) -> _DataNode:
    """The inverse hyperbolic sine."""
    return _arithmetic("asinh", input)


def acosh(input: _Any) -> _DataNode:
    """The inverse hyperbolic cosine."""
    return _arithmetic("acosh", input)


def atanh(input: _Any) -> _DataNode:
    """The inverse hyperbolic tangent."""
    return _arithmetic("atanh", input)


def min(left: _Any, right: _Any) -> _DataNode:
    """The smaller of the two, in their common type."""
    return _arithmetic("min", left, right)


def max(left: _Any, right: _Any) -> _DataNode:
    """The larger of the two, in their common type."""
    return _arithmetic("max", left, right)


def pow(base: _Any, exponent: _Any) -> _DataNode:
    """`base ** exponent`, in their common type. With integers, a negative exponent gives 0."""
    return _arithmetic("pow", base, exponent)


def fpow(base: _Any, exponent: _Any) -> _DataNode:
    """`base ** exponent`, as a float."""
    return _arithmetic("fpow", base, exponent)


def atan2(x: _Any, y: _Any) -> _DataNode:
    """The inverse tangent of `x / y`, in the quadrant that their signs give."""
    return _arithmetic("atan2", x, y)


def clamp(value: _Any, lo: _Any, hi: _Any) -> _DataNode:
    """`value` limited to the range from `lo` to `hi`, in their common type."""
    return _arithmetic("clamp", value, lo, hi)
