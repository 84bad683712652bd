import array
import collections
import enum
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from feedline import fn, tensors
from tests.support.pipelines import arrays, build, feed

PIXELS = np.arange(24, dtype=np.uint8).reshape(2, 4, 3)
Point = collections.namedtuple("Point", "x y")


def through(batch, **options):
    (output,) = build(lambda: fn.external_source(lambda: batch), **options).run()
    return output


def assert_identical(got, want):
    np.testing.assert_array_equal(got, want, strict=True)


class OnlyDLPack:
    def __dlpack__(self, **options):
        return PIXELS.__dlpack__(**options)


@pytest.mark.parametrize(
    ("value", "want"),
    [
        (PIXELS[::-1, ::2], PIXELS[::-1, ::2]),
        (np.asfortranarray(PIXELS), PIXELS),
        (np.broadcast_to(np.float16(2), (3,)), np.float16([2, 2, 2])),
        (np.arange(3, dtype=">i4"), np.int32([0, 1, 2])),
        (np.frombuffer(bytes(9), np.float32, 2, offset=1), np.float32([0, 0])),
        (np.float32(1.5), np.float32(1.5)),
        (3, np.int64(3)),
        (0.1, np.float64(0.1)),
        (True, np.True_),
        (enum.IntEnum("Kind", "CAT DOG").DOG, np.int64(2)),
        ([[1, 2], (3, 4)], np.int64([[1, 2], [3, 4]])),
        ([np.uint8(1), np.uint8(2)], np.uint8([1, 2])),
        (range(2), np.int64([0, 1])),
        (b"a\0", np.uint8([97, 0])),
        (bytearray(b"a"), np.uint8([97])),
        ("", np.uint8([])),
        ("é", np.uint8([0xC3, 0xA9])),
        (np.str_("a"), np.uint8([97])),
        (Path("a"), np.uint8([97])),
        (array.array("h", [1, -2]), np.int16([1, -2])),
        (Image.fromarray(PIXELS), PIXELS),
        (Image.fromarray(PIXELS[..., 0]), PIXELS[..., 0]),
        (OnlyDLPack(), PIXELS),
        (tensors.TensorCPU(PIXELS), PIXELS),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_a_sample_may_be(value, want):
    for got in arrays(through([value, value])):
        assert_identical(got, want)


def test_a_bare_dlpack_capsule_is_a_batch_or_a_sample():
    assert_identical(through(PIXELS.__dlpack__()).as_array(), PIXELS)
    assert_identical(through([PIXELS.__dlpack__()]).at(0), PIXELS)


def test_images_bring_a_layout_and_true_booleans():
    assert through([Image.fromarray(PIXELS)]).layout() == "HWC"
    assert through([Image.new("1", (2, 1), 1)]).at(0).view(np.uint8).tolist() == [[1, 1]]


@pytest.mark.parametrize(
    "batch",
    [np.array(["a", "bc"]), np.array([b"a", b"bc"], object), ("a", "bc"), collections.deque(["a", "bc"])],
    ids=["strings", "objects", "tuple", "deque"],
)
def test_what_a_batch_may_be(batch):
    assert [bytes(sample) for sample in arrays(through(batch))] == [b"a", b"bc"]


def test_another_pipelines_batch_keeps_its_layout_and_file_names(numbered_files):
    (images,) = build(lambda: fn.decoders.image(fn.readers.file(files=numbered_files)[0])).run()
    again = through(images)
    assert again.layout() == "HWC" and again[3].source_info() == numbered_files[3]
    assert_identical(again.as_array(), images.as_array())


@pytest.mark.torch
def test_torch_tensors():
    import torch

    values = torch.arange(6.0, requires_grad=True).reshape(2, 3)
    want = np.arange(6, dtype=np.float32).reshape(2, 3)
    assert_identical(through(values.T).as_array(), want.T)
    assert_identical(through(list(values.bfloat16())).as_array(), want)


@pytest.mark.jax
def test_jax_arrays():
    import jax.numpy as jnp

    assert_identical(through(jnp.asarray(PIXELS)).as_array(), PIXELS)
    assert_identical(through([jnp.ones(2, jnp.bfloat16)]).at(0), np.float32([1, 1]))


def test_structures_come_out_as_they_went_in():
    samples = [{"at": Point(i, 0.5), "maps": [np.full(i, i), (np.ones(2), "x")]} for i in (1, 2)]
    batch = through(samples)
    assert type(batch["at"]) is Point and batch["at"].x.as_array().tolist() == [1, 2]
    assert type(batch["maps"]) is list and type(batch["maps"][1]) is tuple
    assert batch["maps"][0].shape() == [(1,), (2,)]


def test_a_dict_of_batches_is_a_batch_of_dicts():
    batch = through({"image": PIXELS, "about": {"label": [4, 5]}})
    assert_identical(batch["image"].as_array(), PIXELS)
    assert batch["about"]["label"].as_array().tolist() == [4, 5]


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        (
            [{"a": [PIXELS, 1]}, {"a": [PIXELS, None]}],
            r"part \['a'\]\[1\] of sample 1 cannot be used: it is None",
        ),
        ([object()], "sample 0 cannot be used: it is a object"),
        ([np.complex64(1)], "sample 0 .* complex64"),
        ([[2**70]], "sample 0 .* 64 bits"),
        ([1, 2**70], "sample 1 .* 64 bits"),
        (3, "lone int.*batch=False"),
        ("abc", "lone str"),
        (Image.fromarray(PIXELS), "lone Image"),
        (np.zeros(5), "5 samples.*at most 4"),
        (iter(int, 1), "at most 4"),
    ],
)
def test_nonsense_is_named(batch, message):
    with pytest.raises((TypeError, ValueError), match=f"fn.external_source: .*{message}"):
        through(batch)


def test_nesting_is_limited():
    sample = [[[PIXELS]]]
    assert len(through([sample], max_nesting=3)[0][0][0]) == 1
    with pytest.raises(ValueError, match="max_nesting=2"):
        through([sample], max_nesting=2)
    loop = []
    loop.append(loop)
    with pytest.raises(ValueError, match="max_nesting=32"):
        build(lambda: feed([loop])).run()
