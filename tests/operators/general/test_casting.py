import numpy as np
import pytest

from feedline import fn, types
from tests.support.expressions import ALL_TYPES, assert_all_as_dali, results

EDGES = [
    0,
    0.2,
    0.49999997,
    0.5,
    1.5,
    2.5,
    127.5,
    255.5,
    300,
    2049,
    32767.5,
    65504,
    70000,
    2**31,
    2**32,
    1e19,
    1e20,
]


def edge_values(dtype, repeats):
    values = np.array(EDGES + [-value for value in EDGES])
    if np.dtype(dtype).kind in "iu":
        limits = np.iinfo(dtype)
        values = np.array([min(max(int(value), limits.min), limits.max) for value in values], dtype)
    elif dtype == "float16":
        values = values[np.abs(values) <= 65504]
    return np.tile(values.astype(dtype), repeats)


@pytest.mark.dali
@pytest.mark.parametrize(
    ("source", "repeats"),
    [(source, 1) for source in ALL_TYPES]
    + [pytest.param(source, 20, marks=pytest.mark.slow) for source in ("int64", "float32")],  # by kernels
)
def test_every_cast_matches_dali(source, repeats):
    values = edge_values(source, repeats)
    if values.dtype.kind == "f":
        values = values[
            np.abs(values.astype(float)) < 2**31
        ]  # past this, DALI's results depend on the processor

    def graph(library, x):
        return [
            library.fn.cast(x, dtype=library.types.to_dali_type(np.dtype(name).type)) for name in ALL_TYPES
        ]

    assert_all_as_dali(graph, [values, values[::-1].copy()], layouts=["X"])


@pytest.mark.parametrize("repeats", [1, 100])
@pytest.mark.parametrize("target", ["uint8", "int32", "uint32", "int64", "uint64"])
def test_huge_floats_saturate_and_nan_is_zero(target, repeats):
    limits = np.iinfo(target)
    values = np.tile(np.float32([np.inf, -np.inf, np.nan, limits.max + 1, -1e30]), repeats)
    (got,) = results(lambda x: fn.cast(x, dtype=types.to_dali_type(target)), [values])
    assert got.tolist() == [limits.max, limits.min, 0, limits.max, limits.min] * repeats


@pytest.mark.dali
def test_casts_inside_a_chain_round_as_on_their_own():
    def graph(library, x):
        cast, types = library.fn.cast, library.types
        return [
            cast(x * 0.5, dtype=types.FLOAT16),
            cast(x * 0.25, dtype=types.UINT8) + x,
            cast(x * 0.1, dtype=types.BOOL) * x,
            library.fn.cast_like(cast(x, dtype=types.INT8) * 1.5, x),
        ]

    assert_all_as_dali(graph, [np.arange(-2000, 5000, dtype=np.int16), np.int16([3]), np.int16([])])
