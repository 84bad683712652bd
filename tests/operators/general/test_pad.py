import numpy as np
import pytest

from feedline import fn
from tests.support.expressions import assert_all_as_dali, counting, results


@pytest.mark.dali
@pytest.mark.parametrize("dtype", ["uint8", "int64", "float16", "float32"])
@pytest.mark.parametrize(
    "shapes",
    [
        [(3, 20, 3), (17, 2, 3), (1, 1, 1)],
        [(0, 4, 2), (2, 0, 2), (2, 4, 2)],
        [(2, 2, 2)] * 3,
        [(70, 20, 3), (17, 80, 3), (0, 1, 1)],
    ],
)
def test_pad_matches_dali(shapes, dtype):
    def graph(library, x, numbers):
        pad = library.fn.pad
        return [
            pad(x),
            pad(x, fill_value=-1),
            pad(x, axes=[0], fill_value=2.6),
            pad(x, axes=[-1, 0], shape=[4, -1]),
            pad(x, axis_names="WH", align=[8, 3]),
            pad(x, shape=[5], align=[2]),
            pad(x, shape=[1, 1, 0], align=[4, 1, 1]),
            pad(x, axes=[0, 1], shape=numbers * 4, align=numbers, fill_value=numbers[0] * 1.5),
            pad(x, axes=numbers - 1),
        ]

    numbers = [np.int32([1, 2]), np.int32([3, 1]), np.int32([2, 3])]
    assert_all_as_dali(graph, counting(*shapes, dtype=dtype), numbers, layouts=["HWC", None])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"align": [0]}, "align must be positive"),
        ({"shape": [1, 2, 3]}, "shape must have one value"),
        ({"axes": [0], "axis_names": "H"}, "not both"),
        ({"shape": [2**31, 2**31]}, "more than"),
    ],
)
def test_bad_arguments_are_explained(arguments, message):
    with pytest.raises(RuntimeError, match=f"fn.pad.*{message}"):
        results(lambda x: fn.pad(x, **arguments), counting((2, 3)), layouts=["HW"])
