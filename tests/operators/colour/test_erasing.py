import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from feedline import fn
from tests.support.batches import noise
from tests.support.geometry import call, describe
from tests.support.pipelines import assert_same_as_dali, feed
from tests.support.pixels import assert_all_equal, empty_images, images, run

PLACES = np.float32([[2, 5], [-3.5, 20], [9, 0], [0, 0]])


@pytest.mark.dali
@pytest.mark.parametrize("layout", ["HWC", "CHW", "FHWC", "CDHW"])
@pytest.mark.parametrize(
    "arguments",
    [
        {"shape": [4, 7]},
        {"anchor": PLACES, "shape": PLACES[::-1] + 8.7, "fill_value": [1, 2.7, 3]},
        {
            "anchor": [1, 2, 30, 9.9, 5, 5],
            "shape": [3, 4, 99, 9.9, -2, 2],
            "fill_value": PLACES[:, :1] ** 2 / 9,
        },
        {"anchor": [0.3, 0.5], "shape": [0.3, 0.25], "normalized": True, "centered_anchor": True},
        {"anchor": [0.3, 0.5], "shape": [5, 6], "normalized_anchor": True},
        {"anchor": PLACES, "shape": [0.5, 1], "normalized_shape": True},
    ],
    ids=describe,
)
def test_erase_is_dalis(layout, arguments):
    assert_same_as_dali(call("erase", **arguments, axis_names="HW"), images(layout), layout)


@pytest.mark.dali
@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32, np.int64])
@pytest.mark.parametrize("axes", [{}, {"axes": [1, 0]}, {"axes": [1]}, {"axis_names": "CH", "axes": [0, 1]}])
def test_erase_takes_dalis_axes_and_types(axes, dtype):
    operation = call("erase", anchor=[1, 3], shape=[2, 9], fill_value=[-1.5, 2, 3], **axes)
    assert_same_as_dali(operation, images(dtype=dtype), "HWC")


@pytest.mark.dali
def test_each_sample_may_have_its_own_number_of_boxes():
    def operation(library, node):
        boxes = [np.arange(2 * count, dtype=np.float32).reshape(-1, 2) * 3 + 1 for count in (3, 0, 1, 2)]
        return library.fn.erase(node, anchor=feed(boxes, library=library), shape=feed(boxes, library=library))

    assert_same_as_dali(operation, images(), "HWC")


@given(st.data())
def test_any_box_is_filled_as_numpy_does(data):
    layout = data.draw(st.sampled_from(["C", "WC", "CW", "HCW", "DHWC", "CDHW"]))
    shape, starts, sizes = (data.draw(st.tuples(*[st.integers(low, 4)] * len(layout))) for low in (1, 0, 0))
    sample, fill = noise(shape), noise(shape[layout.index("C")], seed=1)
    wanted, box = sample.copy(), tuple(slice(at, at + size) for at, size in zip(starts, sizes, strict=True))
    wanted[box] = np.broadcast_to(fill.reshape([-1 if axis == "C" else 1 for axis in layout]), shape)[box]
    arguments = {"anchor": starts, "shape": sizes, "axis_names": layout, "fill_value": fill.tolist()}
    assert_all_equal(run(lambda _, node: fn.erase(node, **arguments), [sample], layout), [wanted])


def test_erasing_leaves_its_input_alone_and_may_be_transposed():
    def operation(_, node):
        flipped = fn.flip(node)
        return fn.transpose(fn.erase(flipped, shape=[2, 99]), perm=[2, 0, 1]) ^ fn.transpose(
            flipped, perm=[2, 0, 1]
        )

    for got, image in zip(run(operation, images()), images(), strict=True):
        assert (got[:, :2] == image[:2, ::-1].transpose(2, 0, 1)).all() and not got[:, 2:].any()


@pytest.mark.dali
@pytest.mark.parametrize(
    ("dtype", "channels"), [(np.uint8, 3), (np.uint8, 1), (np.int16, 37), (np.float32, 4)]
)
def test_grid_mask_is_dalis(dtype, channels):
    for arguments in (
        {},
        {"tile": 10},
        {
            "tile": np.int32([7, 20, 3, 1]),
            "ratio": 0.3,
            "angle": PLACES[:, 0],
            "shift_x": 2.5,
            "shift_y": PLACES[:, 1],
        },
    ):
        assert_same_as_dali(call("grid_mask", **arguments), images("HWC", dtype, channels), "HWC")


def test_grid_mask_follows_the_layout():
    operation, clips = call("grid_mask", tile=5, angle=0.3), images("FCHW")
    wanted = [
        np.stack(run(operation, list(clip.transpose(0, 2, 3, 1)))).transpose(0, 3, 1, 2) for clip in clips
    ]
    assert_all_equal(run(operation, clips, "FCHW"), wanted)


def test_random_rectangles_have_the_asked_distribution():
    operation = call("random_erasing", probability=0.7, area=[0.05, 0.2], aspect_ratio=[1, 4], fill_value=1)
    masks = np.array(
        [mask for mask in run(operation, [np.zeros((200, 200), np.uint8)] * 500, "HW") if mask.any()]
    )
    rows, columns = masks.any(axis=2), masks.any(axis=1)
    heights, widths = rows.sum(axis=1), columns.sum(axis=1)
    assert (masks.sum(axis=(1, 2)) == heights * widths).all()
    assert stats.binomtest(len(masks), 500, 0.7).pvalue > 1e-3
    for shares in (
        (heights * widths / 200**2 - 0.05) / 0.15,
        np.log(widths / heights) / np.log(4),
        rows.argmax(axis=1) / (200 - heights),
        columns.argmax(axis=1) / (200 - widths),
    ):
        assert stats.kstest(shares, "uniform").pvalue > 1e-3


def test_random_erasing_puts_noise_in_one_rectangle_of_all_frames():
    operation = call("random_erasing", probability=1, fill_value=[10, 20], noise_stddev=2)
    (clip,) = run(operation, [np.zeros((3, 2, 90, 90), np.float32)], "FCHW")
    inside = clip[0, 0] != 0
    assert inside.any() and ((clip != 0) == inside).all()
    assert stats.kstest(((clip[:, :, inside] - [[10], [20]]) / 2).ravel(), "norm").pvalue > 1e-3


def test_a_sample_that_no_rectangle_fits_stays_as_it_is():
    operation = call("random_erasing", probability=1, area=[0.9, 1], aspect_ratio=[50, 60], num_attempts=3)
    assert_all_equal(run(operation, images()), images())


def test_without_boxes_nothing_is_erased():
    assert_all_equal(run(call("erase"), images()), images())


def test_without_a_layout_a_box_has_all_axes():
    (got,) = run(
        call("erase", anchor=[0, 1], shape=[1, 2], fill_value=300), [np.zeros((2, 3), np.uint8)], None
    )
    assert got.tolist() == [[0, 255, 255], [0, 0, 0]]


def test_empty_images_pass():
    for operation in (call("erase", shape=[2, 2]), call("grid_mask"), call("random_erasing", probability=1)):
        assert_all_equal(run(operation, empty_images()), empty_images())


@pytest.mark.parametrize(
    ("operation", "message"),
    [
        (call("erase", anchor=[1, 2], shape=[1]), "anchor and shape must have equally many"),
        (call("erase", shape=[1, 2, 3]), "shape must be a multiple of the 2 axes"),
        (call("erase", shape=[1], axis_names="D"), "axis_names has 'D'"),
        (call("erase", fill_value=[1, 2]), "fill_value has 2 numbers, but there are 3 channels"),
        (call("erase", normalized=True, normalized_shape=False), "not both"),
        (call("grid_mask", tile=0), "tile must be positive"),
        (call("random_erasing", probability=2), "probability must be from 0 to 1"),
        (call("random_erasing", area=[0.5, 0.1]), "area must be two rising numbers"),
        (call("random_erasing", num_attempts=0), "num_attempts must be from 1"),
    ],
)
def test_mistakes_are_named(operation, message):
    with pytest.raises(ValueError, match=message):
        run(operation, images())
