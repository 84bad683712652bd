import numpy as np
import pytest

from tests.support.geometry import call, describe, samples
from tests.support.pipelines import apply, arrays, assert_same_as_dali, feed


@pytest.mark.dali
@pytest.mark.parametrize("layout", ["HWC", "CHW", "DHWC"])
@pytest.mark.parametrize(
    "arguments",
    [
        {"start": [2, 1], "end": [20, 9]},
        {"start": 1, "shape": 2},
        {"start": [3, 4]},
        {"shape": [0, 4]},
        {"rel_end": [0.5, 0.25]},
        {"rel_start": [0.14, 0.3], "rel_shape": [0.32, 0.35]},
        {"rel_start": [0.1, 0.05], "shape": [5, 5], "axis_names": "HW"},
        {"start": [1], "rel_shape": [0.5], "axis_names": "C"},
        {"start": [1, 0], "end": [2, 3], "axes": [-1, 0]},
        {"start": np.int32([[1], [0], [2]]), "shape": [1], "axes": np.int32([[0], [-1], [1]])},
        {
            "rel_start": np.float32([[0.5, 0.1], [0, 0], [0.3, 0.9]]),
            "rel_end": [0.9, 1.0],
            "dtype": "types.FLOAT",
        },
        {"start": [-4, 30], "shape": [30, 30], "out_of_bounds_policy": "trim_to_shape"},
        {"start": [-4, 30], "shape": [30, 30], "out_of_bounds_policy": "pad", "fill_values": [4, 5, 6]},
        {"start": [-1], "end": [5], "axis_names": "C", "out_of_bounds_policy": "pad", "fill_values": 9},
        {"rel_start": [-1.5, -0.5], "rel_end": [2.5, 1], "out_of_bounds_policy": "reflect_101"},
    ],
    ids=describe,
)
def test_named_boxes_are_dalis(arguments, layout):
    assert_same_as_dali(call("slice", **arguments), samples(layout), layout)


@pytest.mark.dali
@pytest.mark.parametrize("layout", ["HW", "HWC", "DHWC"])
def test_default_axes_without_a_layout_are_dalis(layout):
    assert_same_as_dali(call("slice", start=[1, 2], shape=[3, 4]), samples(layout))
    assert_same_as_dali(call("slice", start=[1] * len(layout), axes=[]), samples(layout))


@pytest.mark.dali
@pytest.mark.parametrize(
    "anchor, shape, arguments",
    [
        (np.float32([0.14, 0.25]), np.float32([0.32, 0.5]), {}),
        (np.float32([1.5, 2.4]), np.float32([0.32, 0.5]), {"normalized_anchor": False}),
        (np.float32([0.14, 0.25]), np.float32([7.5, 3]), {"normalized_shape": False}),
        (np.int32([1, 2]), np.int32([7, 3]), {"axis_names": "HW"}),
        (np.array(4), np.array(5), {"axes": [0]}),
    ],
)
def test_boxes_from_inputs_are_dalis(anchor, shape, arguments):
    def operation(library, node):
        corners = (feed([value] * 3, library=library) for value in (anchor, shape))
        return library.fn.slice(node, *corners, **arguments)

    assert_same_as_dali(operation, samples(), "HWC")


def test_both_ends_are_rounded():
    operation = call("slice", rel_start=[0.14], rel_shape=[0.32], axes=[0])
    assert arrays(apply(operation, [np.arange(10)]))[0].tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({}, "give the box"),
        ({"start": 1, "rel_start": 0.5}, "only one of start and rel_start"),
        ({"end": 5, "shape": 5}, "only one of end and shape"),
        ({"start": 5, "end": 2}, "not before its start"),
        ({"rel_end": float("inf")}, "must be finite"),
        ({"start": [1, 2, 3]}, "2 axes, not 3"),
        ({"start": 1, "axes": [3]}, "out of range"),
        ({"start": 1, "axes": [2, -1]}, "twice"),
        ({"start": 1, "axis_names": "D"}, "'D'"),
        ({"start": 1, "axes": [0], "axis_names": "H"}, "not both"),
        ({"end": [24, 5]}, "sample 1.*out of bounds"),
    ],
)
def test_bad_arguments_are_explained(arguments, message):
    with pytest.raises(ValueError, match=message):
        apply(call("slice", **arguments), samples(), "HWC")


@pytest.mark.dali
@pytest.mark.parametrize("by_name", [True, False])
def test_each_sample_may_name_another_number_of_axes(by_name):
    def operation(library, node):
        axes = feed([np.int32(each) for each in ([-2], [], [1, 0])], library=library)
        start, shape = (
            feed([np.full(n, x, np.float32) for n in (1, 3, 2)], library=library) for x in (0.2, 0.5)
        )
        if by_name:
            return library.fn.slice(node, rel_start=start, rel_shape=shape, axes=axes)
        return library.fn.slice(node, start, shape, axes=axes)

    assert_same_as_dali(operation, samples(), "HWC")


def test_samples_may_differ_in_the_number_of_axes_that_are_cut():
    cube = np.arange(60).reshape(3, 4, 5)
    lists = {"axes": [[2], [0, 1]], "start": [[1], [2, 1]], "end": [[3], [3, 4]]}

    def graph(library, x):
        return library.fn.slice(x, **{name: feed(list(map(np.int32, rows))) for name, rows in lists.items()})

    got = apply(graph, [cube, cube])
    assert (got.at(0).tolist(), got.at(1).tolist()) == (cube[:, :, 1:3].tolist(), cube[2:, 1:].tolist())
