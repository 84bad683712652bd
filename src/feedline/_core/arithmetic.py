"""The element-wise functions: their types, and their definitions on arrays."""

from collections.abc import Callable
from functools import cache, reduce
from typing import Literal, NamedTuple

import numpy as np

BOOL, FLOAT = np.dtype(bool), np.dtype(np.float32)


class Function(NamedTuple):
    symbol: str
    on_arrays: Callable[..., np.ndarray]  # of one type, which `signature` gives
    kind: Literal["number", "real", "bits", "comparison"] = "number"


def _divide(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    if left.dtype.kind == "f":
        return left / right
    return (left - np.fmod(left, right)) // right


def _power(base: np.ndarray, exponent: np.ndarray) -> np.ndarray:
    if base.dtype.kind != "i":
        return np.power(base, exponent)
    return np.power(base, np.maximum(exponent, 0)) * (exponent >= 0)


def _shift(function: np.ufunc) -> Callable[..., np.ndarray]:
    def shift(value: np.ndarray, count: np.ndarray) -> np.ndarray:
        mask = 63 if value.itemsize == 8 else 31
        return function(value, count if count.dtype == BOOL else count & mask).astype(value.dtype)

    return shift


def _minimum(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.where(left < right, left, right)  # unlike `np.minimum`, this gives `right` if either is NaN


def _maximum(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.where(left > right, left, right)


def _clamp(value: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    value = np.where(value < low, low, value)
    return np.where(value > high, high, value)


_REAL_UFUNCS = {
    **{name: getattr(np, name) for name in ("sqrt", "cbrt", "exp", "log", "log2", "log10")},
    **{name: getattr(np, name) for name in ("floor", "ceil", "sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{
        f"a{name}": getattr(np, f"arc{name}")
        for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")
    },
    "fabs": np.abs,
    "fpow": np.power,
    "rsqrt": lambda value: 1 / np.sqrt(value),
}

FUNCTIONS = {
    "add": Function("+", np.add),
    "sub": Function("-", np.subtract),
    "mul": Function("*", np.multiply),
    "truediv": Function("/", np.true_divide, "real"),
    "floordiv": Function("//", _divide),
    "mod": Function("%", np.fmod),
    "pow": Function("**", _power),
    "neg": Function("-", np.negative),
    "abs": Function("abs", np.abs),
    "min": Function("min", _minimum),
    "max": Function("max", _maximum),
    "clamp": Function("clamp", _clamp),
    "and": Function("&", np.bitwise_and, "bits"),
    "or": Function("|", np.bitwise_or, "bits"),
    "xor": Function("^", np.bitwise_xor, "bits"),
    "invert": Function("~", np.invert, "bits"),
    "lshift": Function("<<", _shift(np.left_shift), "bits"),
    "rshift": Function(">>", _shift(np.right_shift), "bits"),
    "eq": Function("==", np.equal, "comparison"),
    "ne": Function("!=", np.not_equal, "comparison"),
    "lt": Function("<", np.less, "comparison"),
    "le": Function("<=", np.less_equal, "comparison"),
    "gt": Function(">", np.greater, "comparison"),
    "ge": Function(">=", np.greater_equal, "comparison"),
    **{name: Function(name, function, "real") for name, function in _REAL_UFUNCS.items()},
}


def promote(left: np.dtype, right: np.dtype) -> np.dtype:
    """As NumPy's rule, except that integers never widen a float, nor become one."""
    if (left.kind == "f") != (right.kind == "f"):
        return left if left.kind == "f" else right
    common = np.promote_types(left, right)
    return np.dtype(np.int64) if common.kind == "f" and left.kind != "f" else common


@cache
def signature(name: str, *dtypes: np.dtype) -> tuple[tuple[np.dtype, ...], np.dtype]:
    """The types to convert the operands to, and the type of the result."""
    symbol, _, kind = FUNCTIONS[name]
    common = reduce(promote, dtypes)
    if any(dtype == np.float16 for dtype in dtypes):
        raise TypeError(f"`{symbol}` does not take float16; use fn.cast(x, dtype=types.FLOAT) first")
    if kind == "bits" and common.kind == "f":
        raise TypeError(f"inputs to the bitwise operator `{symbol}` must be of integral type, not {common}")
    if kind in ("number", "real") and common == BOOL and name != "mul":
        raise TypeError(
            f"the inputs to `{symbol}` cannot be booleans only; use |, &, ^ or ~, or cast one first"
        )
    if kind == "real" and common.kind != "f":
        common = FLOAT
    if (
        name == "mod"
        and common.kind == "f"
        and any(each.kind != "f" and each.itemsize > 2 for each in dtypes)
    ):
        return (np.dtype(np.float64),) * 2, common  # rounding a large integer would change the remainder
    if kind != "comparison":
        return (common,) * len(dtypes), common
    if common.kind == "i" and any(dtype == np.uint64 for dtype in dtypes):
        return dtypes, BOOL  # no type holds both, but NumPy compares them exactly
    return (common,) * len(dtypes), BOOL


@np.errstate(all="ignore")
def compute_into(name: str, out: np.ndarray, *operands: np.ndarray) -> None:
    """As `compute`, without temporary arrays where NumPy can do so."""
    _, function, kind = FUNCTIONS["fpow" if name == "pow" and out.dtype.kind == "f" else name]
    if kind == "real" and isinstance(function, np.ufunc):
        function(
            *[each if each.ndim else each.astype(out.dtype) for each in operands], out=out, dtype=out.dtype
        )
    else:
        out[...] = compute(name, *operands)


@np.errstate(all="ignore")
def compute(name: str, *operands: np.ndarray) -> np.ndarray:
    dtypes, result = signature(name, *[operand.dtype for operand in operands])
    converted = [operand.astype(dtype, copy=False) for operand, dtype in zip(operands, dtypes, strict=True)]
    return FUNCTIONS[name].on_arrays(*converted).astype(result, copy=False)
