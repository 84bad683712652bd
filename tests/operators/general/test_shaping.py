import itertools

import numpy as np
import pytest

from feedline import fn, types
from tests.support.expressions import assert_all_as_dali, counting, results, run

BATCHES = [[(2, 6, 4)] * 2, [(20, 18, 4)] * 2, [(40, 18, 4), (2, 2, 4), (0, 6, 4)]]
varied = pytest.mark.parametrize(
    ("shapes", "dtype", "layout"),
    [(shapes, *kind) for shapes in BATCHES for kind in [("uint8", "HWC"), ("float32", None)]],
)


@pytest.mark.dali
@varied
def test_transpose_and_copy_match_dali(shapes, dtype, layout):
    def graph(library, x):
        transpose = library.fn.transpose
        outputs = [transpose(x, perm=list(perm)) for perm in itertools.permutations(range(3))]
        outputs += [transpose(x), transpose(x, perm=[2, 0, 1], transpose_layout=False), library.fn.copy(x)]
        return [*outputs, transpose(x, perm=[1, 0, 2], output_layout="XYZ")]

    assert_all_as_dali(graph, counting(*shapes, dtype=dtype), layouts=[layout])


@pytest.mark.dali
@varied
def test_reshape_matches_dali(shapes, dtype, layout):
    def graph(library, x, shape, factors):
        reshape = library.fn.reshape
        return [
            reshape(x, shape=[-1]),
            reshape(x, shape=[2, -1, 2]),
            reshape(x, shape=[-1, 4], layout="XC"),
            reshape(x, layout="ABC"),
            reshape(x, layout=""),
            reshape(x, shape, layout="AB"),
            reshape(x, shape=shape, layout=""),
            reshape(x, rel_shape=[0.5, 2, 1]),
            reshape(x, rel_shape=[-1, 1]),
            reshape(x, rel_shape=factors),
            reshape(x, src_dims=[2, 0, 1]),
            reshape(x, src_dims=[-1, 1, 2, 0], rel_shape=[2, 0.5, 1, -1]),
            reshape(x[::-1, 1:], shape=[-1, 2]),
            reshape(x + 1, shape=[-1, 2])[1:],
            library.fn.pad(reshape(x * 2, shape=[-1, 2]), shape=[1, 3]),
        ]

    asked = [np.int32([-1, number % 2 + 1]) for number in range(len(shapes))]
    factors = [np.float32([1, 0.5, 2])] * len(shapes)
    assert_all_as_dali(graph, counting(*shapes, dtype=dtype), asked, factors, layouts=[layout, None, None])


@pytest.mark.dali
@varied
def test_reinterpret_matches_dali(shapes, dtype, layout):
    def graph(library, x):
        reinterpret, types = library.fn.reinterpret, library.types
        return [
            reinterpret(x, dtype=types.INT16),
            reinterpret(x, dtype=types.INT8, layout="ABC"),
            reinterpret(x, dtype=types.UINT32, shape=[-1, 2]),
            reinterpret(x, np.int32([-1]), dtype=types.INT64, layout="A"),
            reinterpret(x, dtype=types.INT32, rel_shape=[-1, 1]),
            reinterpret(x, dtype=types.INT16, src_dims=[2, 0, 1]),
            reinterpret(x[:, ::-1], dtype=types.UINT16),
            reinterpret(x + x, dtype=types.UINT16) ^ 1,
        ]

    assert_all_as_dali(graph, counting(*shapes, dtype=dtype), layouts=[layout])


@pytest.mark.dali
@pytest.mark.parametrize(
    "shapes", [[(1, 5, 1)] * 2, [(1, 400, 1), (1, 1, 1), (1, 0, 1)], [(3, 0, 2), (1, 4, 1)]]
)
def test_squeeze_and_expand_dims_match_dali(shapes):
    def graph(library, x):
        squeeze, expand = library.fn.squeeze, library.fn.expand_dims
        return [
            squeeze(x, axes=[0]),
            squeeze(x + 1, axes=[2, 0]),
            squeeze(x, axis_names="C"),
            expand(x, axes=[0]),
            expand(x * 2, axes=[4, 1], new_axis_names="XY"),
            expand(x * 3, axes=[0], new_axis_names="F")[:, :, 1:],
            expand(x.shape()[0], axes=[0], new_axis_names="N"),
        ]

    assert_all_as_dali(graph, counting(*shapes), layouts=["HWC"])


def test_squeeze_counts_negative_axes_from_the_back():
    assert results(lambda x: fn.squeeze(x, axes=[-1]), counting((3, 1)))[0].shape == (3,)


@pytest.mark.parametrize("shape", [(2, 2), (40, 40)])
def test_a_reshape_shares_memory_and_a_copy_does_not(shape):
    def graph(_, x):
        x = x + 1
        return [x, fn.reshape(x, shape=[-1]), fn.copy(x)]

    original, reshaped, copied = (np.asarray(each.as_tensor()) for each in run(graph, counting(shape, shape)))
    assert np.shares_memory(original, reshaped) and not np.shares_memory(original, copied)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("transpose", {"perm": [0, 0]}, "perm"),
        ("transpose", {"output_layout": "A"}, "output_layout"),
        ("reshape", {}, "nothing to do"),
        ("reshape", {"shape": [4]}, r"\(2, 3\) does not have the size.*\(4,\)"),
        ("reshape", {"shape": [-1, 4]}, "does not have the size"),
        ("reshape", {"shape": [-1, 0]}, "does not have the size"),
        ("reshape", {"shape": [2**63 // 2 + 1, 4, 3, 2]}, "does not have the size"),
        ("reshape", {"shape": [-1, -1]}, "two negative"),
        ("reshape", {"shape": [6], "rel_shape": [1]}, "only one of"),
        ("reshape", {"rel_shape": [1, 1, 1]}, "add axes with src_dims"),
        ("reshape", {"src_dims": [2]}, "src_dims"),
        ("reshape", {"src_dims": [0, 1], "rel_shape": [1]}, "same length"),
        ("reshape", {"layout": "HWC"}, "layout"),
        ("reinterpret", {"dtype": types.INT16}, "does not have the size"),
        ("squeeze", {}, "give axes"),
        ("squeeze", {"axes": [0]}, "must have length 1"),
        ("squeeze", {"axes": [2]}, "out of range"),
        ("squeeze", {"axes": [0, -2]}, "twice"),
        ("squeeze", {"axis_names": "C"}, "not in the layout"),
        ("expand_dims", {"axes": [3]}, "from 0 to 2"),
        ("expand_dims", {"axes": [0], "new_axis_names": "AB"}, "one letter for each"),
        ("expand_dims", {"axes": [0], "new_axis_names": "A"}, "needs an input with a layout"),
    ],
)
def test_bad_arguments_are_explained(name, arguments, message):
    with pytest.raises(RuntimeError, match=f"fn.{name}.*{message}"):
        results(lambda x: getattr(fn, name)(x, **arguments), counting((2, 3)))
