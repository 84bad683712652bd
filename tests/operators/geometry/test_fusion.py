"""Chains of geometric operators run as one; storing every step must change nothing."""

import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from PIL import Image

from tests.support.batches import noise
from tests.support.geometry import call
from tests.support.pipelines import apply, arrays

SHARES, EXTENTS = st.floats(0, 1, width=32), st.integers(1, 90)
FILTERS = {"interp_type": st.integers(0, 5), "antialias": st.booleans()}
FLAGS = st.lists(st.integers(0, 1), min_size=2, max_size=2).map(np.int32)
WINDOW = {
    "crop": st.tuples(EXTENTS, EXTENTS),
    "crop_pos_x": SHARES,
    "crop_pos_y": SHARES,
    "out_of_bounds_policy": st.sampled_from(["trim_to_shape", "trim_to_shape", "pad"]),
}


def step(name, **arguments):
    return st.tuples(st.just(name), st.fixed_dictionaries(arguments))


RESIZES = st.one_of(
    step("resize", size=st.tuples(EXTENTS, EXTENTS), **FILTERS),
    step("resize", resize_longer=st.floats(1, 120, width=32), **FILTERS),
    step(
        "resize",
        size=st.tuples(EXTENTS, EXTENTS),
        roi_start=st.tuples(st.floats(-20, 90), st.floats(-20, 90)),
        roi_end=st.tuples(st.floats(-20, 90), st.floats(-20, 90)),
        **FILTERS,
    ),
    step("random_resized_crop", size=EXTENTS, seed=st.integers(0, 99), **FILTERS),
)
OTHERS = st.one_of(
    step("crop", **WINDOW),
    step("flip", horizontal=FLAGS, vertical=FLAGS),
    step("slice", rel_start=st.just([0.0, 0.25]), rel_end=st.just([0.75, 1.0])),
)
NORMALISE = step(
    "crop_mirror_normalize",
    mirror=FLAGS,
    mean=st.just([120, 110, 100]),
    std=st.just(57.0),
    output_layout=st.sampled_from(["CHW", "HWC"]),
    **WINDOW,
)


def encoded(image):
    file = io.BytesIO()
    Image.fromarray(image).save(file, "JPEG", quality=90)
    return np.frombuffer(file.getvalue(), np.uint8)


@pytest.mark.slow
@settings(max_examples=120, deadline=None, derandomize=True)
@given(
    shapes=st.lists(st.tuples(EXTENTS, EXTENTS, st.just(3)), min_size=2, max_size=2),
    source=st.sampled_from(["HWC", "CHW", "jpeg"]),
    steps=st.tuples(
        st.lists(OTHERS, max_size=1),
        RESIZES,
        st.lists(OTHERS | RESIZES, max_size=2),
        NORMALISE,
        st.lists(OTHERS, max_size=1),
    ),
)
def test_a_fused_chain_equals_its_stored_steps(shapes, source, steps):
    before, resize, after, normalise, last = steps
    chain, images, layout = (
        [*before, resize, *after, normalise, *last],
        [noise(shape) for shape in shapes],
        source,
    )
    if source == "jpeg":
        chain, images, layout = [("decoders.image", {}), *chain], [encoded(image) for image in images], None
    elif source == "CHW":
        images = [image.transpose(2, 0, 1).copy() for image in images]

    def every_step(library, node):
        nodes = [node]
        for name, arguments in chain:
            nodes.append(call(name, **arguments)(library, nodes[-1]))
        return tuple(nodes)

    stored = apply(every_step, images, layout)[-1]
    fused = apply(lambda library, node: every_step(library, node)[-1], images, layout)
    assert fused.layout() == stored.layout()
    for got, want in zip(arrays(fused), arrays(stored), strict=True):
        assert_array_equal(got, want, strict=True)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(
    size=st.tuples(*[st.integers(4, 20)] * 3),
    corner=st.tuples(*[st.integers(0, 3)] * 4),
    name=st.integers(0, 5),
)
def test_a_window_of_a_resized_volume_equals_that_of_the_whole(size, corner, name):
    def operation(library, node):
        return library.fn.resize(node, size=size, interp_type=name)

    def window(library, node):
        return library.fn.slice(operation(library, node), start=corner, axes=[0, 1, 2, 3])

    volumes = [noise((4, 9, 30, 14), np.float32)]
    (whole,), (part,) = (arrays(apply(each, volumes, "CDHW")) for each in (operation, window))
    assert_array_equal(part, whole[tuple(slice(start, None) for start in corner)])


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    lengths=st.tuples(*[st.integers(1000, 30000)] * 2), at=SHARES, name=st.integers(0, 5), tall=st.booleans()
)
def test_far_from_the_origin_a_window_still_equals_that_of_the_whole(lengths, at, name, tall):
    """There, float32 positions are coarse."""
    shape, size = ((length, 2) if tall else (2, length) for length in lengths)

    def operation(library, node):
        whole = library.fn.resize(node, size=size, interp_type=name)
        window = {"crop": (40, 0) if tall else (0, 40), "crop_pos_x": at, "crop_pos_y": at}
        return library.fn.crop(whole, **window), whole

    images = [noise((*shape, 1))]
    stored = apply(operation, images)[0]
    fused = apply(lambda library, node: operation(library, node)[0], images)
    assert_array_equal(arrays(fused), arrays(stored))
