import numpy as np
import pytest

from tests.support.batches import noise
from tests.support.pipelines import apply, assert_same_as_dali


@pytest.mark.dali
@pytest.mark.parametrize("shapes", [[(2, 3, 1)] * 2, [(1, 1, 1), (0, 4, 3), (150, 170, 3)]])
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_joins_equal_dalis(shapes, dtype):
    def graph(library, x):
        fn = library.fn
        return (
            fn.cat(x),
            fn.cat(x, x[:, ::-1], x),
            fn.cat(x, x[:, :, :1], axis=-1),
            fn.cat(fn.cat(x, x, axis=1), x, axis_name="W"),
            fn.stack(x, x),
            fn.stack(x, fn.flip(x), axis=-1, axis_name="F"),
            fn.stack(x.shape()[0], x.shape()[1], axis_name="C"),
        )

    assert_same_as_dali(graph, [noise(shape, dtype, seed) for seed, shape in enumerate(shapes)], "HWC")


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (lambda fn, x: fn.cat(x, x[:, :1]), r"fn\.cat.*differ only along axis 0"),
        (lambda fn, x: fn.cat(x, x * 1.5), "one type and rank"),
        (lambda fn, x: fn.cat(x, x, axis=2), "axis=2 is out of range"),
        (lambda fn, x: fn.cat(x, x, axis_name="C"), "axis_name must be a letter"),
        (lambda fn, x: fn.cat(x, x, axis=0, axis_name="H"), "not both"),
        (lambda fn, x: fn.stack(x, x[:1]), r"fn\.stack.*must be equal"),
        (lambda fn, x: fn.stack(x, x, axis_name="AB"), "one letter"),
    ],
)
def test_misfits_are_named(graph, message):
    with pytest.raises(ValueError, match=message):
        apply(lambda library, x: graph(library.fn, x), [np.zeros((2, 3), np.uint8)], "HW")
