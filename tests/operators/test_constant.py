import numpy as np
import pytest

from feedline import fn, types
from tests.support.expressions import assert_all_as_dali, counting, results


@pytest.mark.dali
def test_constants_match_dali():
    def graph(library, x):
        types, constant = library.types, library.fn.constant
        values = [[1, 2], [1, 2.5], [True], [], np.arange(6).reshape(2, 3), np.uint64([7]), np.float64([0.1])]
        values += [
            np.ones(2, np.float16),
            np.int8([-1]),
            np.array(3.5, np.float32),
            np.int64(3),
            3,
            2.5,
            True,
        ]
        return [
            x,
            *[types.Constant(value) for value in values],
            *[
                types.Constant([1.6, -1.6, 300], dtype=each)
                for each in (types.UINT8, types.INT64, types.FLOAT16)
            ],
            types.Constant(7, shape=[2, 3], layout="HW"),
            types.Constant(list(range(6)), shape=[3, 2]),
            types.Constant(1, device="cpu"),
            types.Constant(1, shape=1),
            library.fn.cast(types.Constant(types.INTERP_CUBIC), dtype=types.INT32),
            constant(idata=[1, 2]),
            constant(idata=3, shape=[]),
            constant(fdata=[0.5], shape=[2, 2], layout="HW"),
            constant(fdata=[1.5, 2.5, -4, 999], shape=[2, 2], dtype=types.UINT8),
        ]

    assert_all_as_dali(graph, counting((1,), (1,)))


def test_integers_too_large_for_32_bits_are_kept():
    assert results(lambda x: x + 2**40 + np.array([2**41]), counting((1,)))[0].tolist() == [2**40 + 2**41]


def test_a_scalar_constant_acts_as_its_number():
    number = types.Constant(2.7, types.INT16)
    assert (number, int(number), float(number), bool(number), number.dtype) == (2, 2, 2.0, True, types.INT16)
    assert number.float32().dtype == types.FLOAT
    with pytest.raises(OverflowError, match="300 is out of range for uint8"):
        types.Constant(300).uint8()


@pytest.mark.parametrize(
    "arguments",
    [{}, {"idata": [1], "fdata": [1]}, {"idata": [1, 2], "shape": [3]}, {"idata": [1], "layout": "HW"}],
)
def test_bad_arguments_are_explained(arguments):
    with pytest.raises(RuntimeError, match=r"fn.constant.*(fdata|shape|layout)"):
        results(lambda x: fn.constant(**arguments), counting((1,)))


def test_a_filter_can_be_chosen_per_sample():
    images, filters = counting((9, 9, 1), (9, 9, 1)), [types.INTERP_NN, types.INTERP_CUBIC]

    def resized(x, how):
        return fn.resize(x, size=[20, 20], interp_type=how)

    choices = [np.array(int(each)) for each in filters]
    mixed = results(
        lambda x, n: resized(x, fn.cast(n, dtype=types.INTERP_TYPE)), images, choices, layouts=["HWC", None]
    )
    for number, how in enumerate(filters):
        alone = results(lambda x, how=how: resized(x, types.Constant(how)), images, layouts=["HWC"])
        np.testing.assert_array_equal(mixed[number], alone[number])
    assert not np.array_equal(mixed[0], alone[0])
