from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from feedline import fn, types
from feedline._tape.tape import Tape
from tests.support.batches import noise
from tests.support.geometry import call, describe
from tests.support.pipelines import assert_same_as_dali, feed
from tests.support.pixels import assert_all_close, assert_all_equal, empty_images, images, per_frame, run

SCIPY_BORDERS = {
    "reflect_101": "mirror",
    "reflect_1001": "reflect",
    "wrap": "wrap",
    "clamp": "nearest",
    "constant": "constant",
}


def weights(*shape):
    return (noise(shape, np.float32, sum(shape)) - 60) / np.float32(70 * np.prod(shape))


FILTERS = [weights(3, 3), weights(2, 5), weights(7, 1), weights(1, 1)]


def filtering(filters=FILTERS, *fills, **arguments):
    def operation(library, node):
        others = [feed(each, library=library) for each in (filters, *fills)]
        return call("filter", **arguments)(library, node, *others)

    return operation


@pytest.mark.dali
@pytest.mark.parametrize("border", SCIPY_BORDERS)
def test_filter_is_dalis_at_every_border(border):
    fills = [np.array(value, np.uint8) for value in (0, 9, 255, 70)]
    anchors = np.int32([[0, 2], [1, -1], [6, 0], [0, 0]])
    assert_same_as_dali(filtering(border=border), images(), "HWC", 1)
    assert_same_as_dali(filtering(FILTERS, fills, border=border, anchor=anchors), images(), "HWC", 1)


@pytest.mark.dali
@pytest.mark.parametrize("layout", ["HW", "CHW", "FHWC", "FCHW", None])
def test_filter_is_dalis_in_every_layout(layout):
    for mode in ("same", "valid"):
        assert_same_as_dali(filtering(mode=mode, dtype="types.FLOAT"), images(layout or "HW"), layout, 1e-3)


@pytest.mark.dali
@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32])
def test_filter_rounds_halves_as_dali_does(dtype):
    assert_same_as_dali(filtering([np.float32([[0.5, 0, 1]])] * 4), images(dtype=dtype, channels=4), "HWC")


@pytest.mark.dali
@pytest.mark.parametrize("layout", ["FHWC", "FCHW"])
def test_each_frame_may_have_its_own_filter_fill_and_anchor(layout):
    clips = images(layout)
    for anchors in (None, [np.int32([[frame % 2, frame] for frame in range(len(clip))]) for clip in clips]):

        def operation(library, node, anchors=anchors):
            filters = per_frame(library, [weights(len(clip), 2, 3) for clip in clips])
            fills = per_frame(library, [noise(len(clip)) for clip in clips])
            anchor = anchors and per_frame(library, anchors)
            return library.fn.filter(node, filters, fills, border="constant", anchor=anchor)

        assert_same_as_dali(operation, clips, layout, 1)


@given(
    shape=st.tuples(st.integers(1, 4), st.integers(1, 6), st.integers(1, 70)),
    window=st.tuples(*[st.integers(1, 5)] * 3),
    border=st.sampled_from(list(SCIPY_BORDERS)),
)
def test_volumes_are_filtered_as_scipy_does(shape, window, border):
    volume, kernel = noise((*shape, 2)), weights(*window)
    operation = filtering([kernel], [np.array(9, np.uint8)], border=border, dtype=types.FLOAT)
    wanted = ndimage.correlate(volume, kernel[..., None], np.float64, SCIPY_BORDERS[border], 9)
    assert_all_close(run(operation, [volume], "DHWC"), [wanted], 1e-3)


BLURS = [
    {"sigma": 1.0},
    {"window_size": 5},
    {"sigma": np.float32([0.1, 2.5, 9, 0]), "window_size": np.int32([0, 7, 0, 3])},
]
LAPLACIANS = [
    {},
    {"window_size": np.int32([3, 5, 9, 7]), "normalized_kernel": True},
    {"window_size": 5, "smoothing_size": np.int32([1, 3, 1, 7]), "scale": np.float32([0.3, -0.01, 0.02, 1])},
]


@pytest.mark.dali
@pytest.mark.parametrize("layout", ["W", "HW", "HWC", "CHW", "FHWC", "CFHW", "DHWC", "FCDHW", None])
@pytest.mark.parametrize(("name", "cases"), [("gaussian_blur", BLURS), ("laplacian", LAPLACIANS)])
def test_separable_filters_are_dalis(name, cases, layout):
    for arguments in cases:
        assert_same_as_dali(call(name, **arguments), images(layout or "DHW"), layout, 1)


@pytest.mark.dali
@pytest.mark.parametrize(
    "arguments",
    [
        {"sigma": [0.5, 2.0, 1.0], "window_size": [0, 3, 9]},
        {"window_size": [3, 5, 7], "normalized_kernel": True},
        {"window_size": [5, 3, 7], "smoothing_size": [1, 5, 3], "scale": [0.01, 0.001, 0.02]},
    ],
    ids=describe,
)
def test_each_axis_may_have_its_own_window(arguments):
    name = "gaussian_blur" if "sigma" in arguments else "laplacian"
    assert_same_as_dali(call(name, **arguments, dtype="types.FLOAT"), images("DHWC"), "DHWC", 1e-3)


@pytest.mark.dali
@pytest.mark.parametrize(("dtype", "bound"), [("i2", 1), ("f2", 0.125), ("f4", 1e-3), ("f8", 1e-3)])
def test_blurs_of_other_types_are_dalis(dtype, bound):
    assert_same_as_dali(call("gaussian_blur", sigma=1.5), images(dtype=dtype), "HWC", bound)


@pytest.mark.dali
def test_each_frame_may_have_its_own_blur():
    clips = images("FHWC")
    sigmas = [np.float32([[1 + frame, 0.5] for frame in range(len(clip))]) for clip in clips]
    assert_same_as_dali(
        lambda library, node: library.fn.gaussian_blur(node, sigma=per_frame(library, sigmas)),
        clips,
        "FHWC",
        1,
    )


def test_empty_images_pass():
    for operation in (call("gaussian_blur", sigma=2), call("laplacian"), filtering(FILTERS[:3])):
        assert_all_equal(run(operation, empty_images()), empty_images())


def test_a_blur_between_other_steps_equals_the_same_steps_one_by_one():
    steps = [fn.flip, lambda node: fn.gaussian_blur(node, sigma=1), fn.equalize, lambda node: node[::-1, 1:]]
    wanted = images()
    for step in steps:
        wanted = run(lambda _, node, step=step: step(node), wanted)
    assert_all_equal(run(lambda _, node: steps[3](steps[2](steps[1](steps[0](node)))), images()), wanted)


@pytest.mark.parametrize(
    ("operation", "layout", "message"),
    [
        (call("gaussian_blur"), "HWC", "give sigma or window_size"),
        (call("gaussian_blur", sigma=np.float32([1, -1, 1, 1])), "HWC", "sample 1: sigma must be 0 or more"),
        (call("gaussian_blur", window_size=4), "HWC", "window_size must be odd"),
        (call("gaussian_blur", sigma=1e9), "HWC", "must be at most 8191"),
        (
            call("gaussian_blur", sigma=[1, 2, 3]),
            "HWC",
            "sigma must have one value, or one for each of 2 axes",
        ),
        (call("gaussian_blur", sigma=1), "HCW", "channels before them or last"),
        (call("gaussian_blur", sigma=1, dtype=types.INT16), "HWC", "dtype must be FLOAT or the input's type"),
        (call("laplacian", window_size=1), "HWC", "window_size must be odd, from 3 to 31"),
        (call("laplacian", smoothing_size=33), "HWC", "smoothing_size must be odd, from 1 to 31"),
        (call("laplacian", scale=2, normalized_kernel=True), "HWC", "not both"),
        (filtering(anchor=[3, 0]), "HWC", "anchor must lie in the window"),
        (filtering(border="mirror"), "HWC", "border must be one of"),
        (filtering(mode="full"), "HWC", "mode must be"),
        (filtering([weights(3, 3)] * 4, mode="valid"), "HWC", "sample 3: with mode='valid' the filter"),
        (filtering([weights(3, 3, 3)] * 4), "HWC", "filter must have 2 axes"),
        (filtering([np.ones((0, 3), "f4")] * 4), "HWC", "the filter's shape must be positive"),
        (filtering([np.ones((3, 3), "i4")] * 4), "HWC", "filter must be float32"),
        (filtering(FILTERS, [np.array(1, "i4")] * 4), "HWC", "fill_value must be uint8"),
    ],
)
def test_mistakes_are_named(operation, layout, message):
    with pytest.raises(RuntimeError, match=message):
        run(operation, images(layout), layout)


def test_the_filter_may_be_computed_on_the_same_tape():
    large = [weights(17, 17)] * 4
    wanted = run(filtering([each[::-1] * 2 for each in large]), images())
    assert_all_equal(run(lambda _, node: fn.filter(node, feed(large)[::-1] * 2), images()), wanted)


@pytest.mark.parametrize("border", SCIPY_BORDERS)
@pytest.mark.parametrize("layout", ["FHWC", "FCHW"])
def test_large_filters_beside_small_ones_are_scipys(layout, border):
    clips = images(layout, channels=2)[:2]
    filters, fills = [weights(2, 31, 34), weights(1, 3, 3)], [noise(2), noise(1)]

    def operation(library, node):
        return fn.filter(node, per_frame(library, filters), per_frame(library, fills), border=border)

    for got, clip, kernels, values in zip(run(operation, clips, layout), clips, filters, fills, strict=True):
        wanted = [
            ndimage.correlate(
                frame, np.expand_dims(kernel, layout.index("C") - 1), float, SCIPY_BORDERS[border], fill
            )
            for frame, kernel, fill in zip(clip, kernels, values, strict=True)
        ]
        assert_all_close(got, np.clip(wanted, 0, 255), 0.501)


@pytest.mark.dali
def test_large_filters_are_dalis():
    batch = [noise((41, 67, 3)), noise((70, 33, 3))]
    for arguments in ({"mode": "valid"}, {"anchor": [20, 0], "border": "constant"}):
        assert_same_as_dali(filtering([weights(31, 33)] * 2, **arguments), batch, "HWC", 1)


def test_a_blur_has_the_same_bits_beside_a_wider_one():
    batch = [noise((30, 30, 1), np.float64)] * 2
    results = [
        run(
            lambda _, node, other=other: fn.gaussian_blur(node, sigma=feed(np.float32([2.016, other]))), batch
        )
        for other in (1, 4, 9)
    ]
    assert len({first.tobytes() for first, _ in results}) == 1


@pytest.mark.parametrize("size", [9, 75, 8191])
def test_a_window_wider_than_the_image_is_scipys_at_the_cost_of_the_images_width(size):
    batch = [noise(shape, np.float32) for shape in [(1, 40, 2), (2, 3, 1), (37, 5, 3), (38, 39, 1)]]
    sigma, widest, add = size / 5, [], Tape.add

    def spy(tape, kernel, *arguments):
        add(tape, kernel, *arguments)
        if "window_width" in kernel.parameters:
            widest.append(tape.steps[-1].rows[:, kernel.parameters.index("window_width")].tolist())

    with mock.patch.object(Tape, "add", spy):
        got = run(call("gaussian_blur", sigma=sigma, window_size=size), batch)
    wanted = [ndimage.gaussian_filter(x, sigma, mode="mirror", radius=size // 2, axes=(0, 1)) for x in batch]
    assert_all_close(got, wanted, 1e-3)
    assert widest[0] == [min(size, 2 * image.shape[1] - 1) for image in batch]
