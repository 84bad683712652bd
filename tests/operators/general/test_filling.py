import numpy as np
import pytest

from tests.support.batches import noise
from tests.support.pipelines import apply, arrays, assert_same_as_dali


@pytest.mark.dali
@pytest.mark.parametrize("shapes", [[(2, 5, 3)] * 2, [(1, 1, 3), (0, 4, 3), (7, 2, 3)]])
def test_filled_tensors_equal_dalis(shapes):
    def graph(library, x):
        fn, half = library.fn, library.types.FLOAT16
        return (
            *(make() for make in (fn.zeros, fn.ones)),
            *(
                make(shape=x.shape(dtype=library.types.INT32), dtype=half, layout="ABC")
                for make in (fn.zeros, fn.ones)
            ),
            *(
                make(x, **options)
                for make in (fn.zeros_like, fn.ones_like)
                for options in ({}, {"dtype": half})
            ),
            fn.full(2.5),
            fn.cat(x, fn.ones_like(x), axis=1),
            fn.full(np.array([[1], [2]], np.int16), shape=[3, 2, 4], layout="XYZ"),
            fn.full(np.array([1, 2], np.int16), shape=[2, 1]),
            fn.full_like(x, 2.5),
            fn.full_like(x, np.array([1, 300, -4], np.int32)),
        )

    assert_same_as_dali(graph, [noise(shape) for shape in shapes], "HWC")


def test_a_fill_is_reshaped_whatever_the_other_samples_need():
    def graph(library, shape):
        return library.fn.full(library.types.Constant(np.int32([2, 1]))[::-1], shape=shape)

    got = arrays(apply(graph, [np.int32([2, 1]), np.int32([2, 2])]))
    assert [each.tolist() for each in got] == [[[1], [2]], [[1, 2], [1, 2]]]


def test_a_fill_that_does_not_broadcast_is_refused():
    with pytest.raises(ValueError, match=r"fn\.full_like.*\[2\] cannot be repeated to \[4, 3\]"):
        apply(lambda library, x: library.fn.full_like(x, [1, 2]), [noise((4, 3))])
