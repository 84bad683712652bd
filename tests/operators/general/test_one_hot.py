import pytest

from feedline import fn
from tests.support.expressions import assert_all_as_dali, counting, results


@pytest.mark.dali
@pytest.mark.parametrize("dtype", ["uint8", "int64", "float32"])
@pytest.mark.parametrize(
    ("shapes", "layout"),
    [
        ([()] * 3, None),
        ([(1,)] * 3, "X"),
        ([(1, 1)] * 2, "HW"),
        ([(4, 5), (1, 1), (0, 2)], "HW"),
        ([(3, 2)] * 2, "HW"),
    ],
)
def test_one_hot_matches_dali(shapes, layout, dtype):
    def graph(library, x):
        one_hot, types = library.fn.one_hot, library.types
        return [
            one_hot(x, num_classes=30),
            one_hot(x - 1, num_classes=2),
            one_hot(x, num_classes=5, axis_name="C", on_value=0.9, off_value=0.025),
            one_hot(x, num_classes=5, dtype=types.INT16, on_value=7.7, off_value=-1),
            *[one_hot(x, num_classes=7, axis=axis, axis_name="C") for axis in range(-1, len(shapes[0]) + 1)],
            library.fn.pad(one_hot(x, num_classes=3), shape=[6]),
        ]

    assert_all_as_dali(graph, counting(*shapes, dtype=dtype), layouts=[layout])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"num_classes": -1}, "num_classes"),
        ({"num_classes": 2**40}, "more than"),
        ({"axis": 3}, "axis must be from -1 to 2"),
        ({"axis_name": "AB"}, "one letter"),
        ({"axis_name": "C"}, "needs an input with a layout"),
    ],
)
def test_bad_arguments_are_explained(arguments, message):
    with pytest.raises(RuntimeError, match=f"fn.one_hot.*{message}"):
        results(lambda x: fn.one_hot(x, **arguments), counting((2, 3)))
