import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from feedline._core.batch import Dense, Ragged
from feedline._tape.convert import convert
from tests.support.batches import compute, noise

TYPES = ["bool", "uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64"]
TYPES += ["float16", "float32", "float64"]
AWKWARD = [0, 0.49999997, 0.5, 1.5, 2.5, -0.5, -1.5, 127.5, -128.5, 255.5, 1e-6, 2049, 65519, 7e4, -7e4]
AWKWARD += [2**31, -(2**31) - 1, 2**32, 2**63, -(2**63), 2**64, 1e30, -1e30]


def rounded(value, dtype):
    """The cast by exact arithmetic on Python numbers."""
    if dtype == "bool":
        return value != 0
    if dtype == "float16":
        return value * math.inf if abs(value) >= 65520 else float(np.float32(value)) * (1 + 1e-9)
    if np.dtype(dtype).kind == "f":
        return value
    whole = int(value) + (abs(value - int(value)) >= 0.5) * (1 if value > 0 else -1)
    return max(np.iinfo(dtype).min, min(np.iinfo(dtype).max, whole))


@pytest.mark.parametrize(
    "source, target",
    [("float32", "uint8"), ("float32", "float16"), ("int32", "int8")]
    + [
        pytest.param(source, target, marks=pytest.mark.slow)
        for index, source in enumerate(TYPES)
        for target in (TYPES[(index + 1) % 12], TYPES[(index + 5) % 12])
    ],
)
def test_casts_round_away_from_zero_and_saturate(source, target):
    data = np.array(
        [rounded(value, source) for value in AWKWARD if source != "float16" or abs(value) < 7e4], source
    )
    expected = np.array([rounded(value, target) for value in data.tolist()], target)
    vectors, scalars = compute(convert(Ragged([data, np.repeat(data, 2)[::2]]), dtype=target))
    assert_array_equal(vectors, expected, strict=True)
    assert_array_equal(scalars, expected, strict=True)


def test_every_half_survives_the_way_through_float32():
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    wide = convert(Ragged([halves]), dtype=np.float32)
    assert_array_equal(compute(wide)[0], halves.astype(np.float32))
    assert_array_equal(compute(convert(wide, dtype=np.float16))[0], halves)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.data())
def test_flips_transpositions_and_crops_equal_numpys(data):
    rank = data.draw(st.integers(0, 6))
    shape = st.tuples(
        *[st.sampled_from([0, 1, 1, 3, 3, 3, 19] if axis > rank - 4 else [1, 2]) for axis in range(rank)]
    )
    samples = [
        noise(each, np.uint8, seed)
        for seed, each in enumerate(data.draw(st.lists(shape, min_size=1, max_size=3)))
    ]
    axes = data.draw(st.permutations(range(rank)))
    rng = np.random.default_rng(data.draw(st.integers(0, 99)))
    flips = rng.random((len(samples), rank)) < 0.5
    expected = [
        np.flip(x, tuple(np.flatnonzero(f))).transpose(axes) for x, f in zip(samples, flips, strict=True)
    ]
    batch = convert(Ragged(samples), flips=flips, axes=axes)
    starts = rng.integers(0, batch.shapes // 4 + 1)
    cropped = compute(batch.crop(starts, batch.shapes - starts))
    for got, part, want, start in zip(compute(batch), cropped, expected, starts, strict=True):
        assert_array_equal(got, want, strict=True)
        assert_array_equal(part, want[tuple(slice(first, None) for first in start)])


@pytest.mark.parametrize("source, target", [("HWC", "CHW"), ("HWC", "HWC"), ("CHW", "CHW"), ("CHW", "HWC")])
@pytest.mark.parametrize(
    "dtype, padding", [(np.float32, 0), pytest.param(np.float16, 1, marks=pytest.mark.slow)]
)
def test_each_sample_and_channel_has_its_own_terms(source, target, dtype, padding):
    images = [noise((5, width, 3), np.uint8, width) for width in (1, 15, 16, 17, 50, 50)]
    mean, scale = np.random.default_rng(0).uniform(1, 9, (2, 6, 3)).astype(np.float32)
    flips = np.outer(np.arange(6) % 2, [axis == "W" for axis in source]).astype(bool)
    batch = Ragged([np.einsum(f"HWC->{source}", image).copy() for image in images], source)
    axes = [source.index(axis) for axis in target]
    result = convert(batch, dtype=dtype, mean=mean, scale=scale, flips=flips, axes=axes, padding=padding)
    assert result.layout == target
    for index, got in enumerate(compute(result)):
        want = (images[index][:, :: -1 if index % 2 else 1] - mean[index]) * scale[index]
        want = np.pad(want, [(0, 0), (0, 0), (0, padding)]) * np.float64(1 + 1e-9)
        assert_array_equal(got, np.einsum(f"HWC->{target}", want.astype(dtype)), strict=True)


@pytest.mark.parametrize("width", [224, 300, 301])
def test_a_batch_too_large_for_the_cache_is_written_whole(width):
    images = noise((16, 224, width, 3), np.uint8)
    result = convert(Dense(images, "HWC"), dtype=np.float32, scale=[1, 2, 4], shift=1, axes=(2, 0, 1))
    assert_array_equal(compute(result), (images * np.float32([1, 2, 4]) + 1).transpose(0, 3, 1, 2))


@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 0, 1)])
@pytest.mark.parametrize("shift", [None, 1])
def test_reversed_channels_and_repeated_pixels_equal_numpys(axes, shift):
    images = np.random.default_rng(0).integers(0, 255, (2, 5, 37, 3), np.uint8)
    repeated = (np.broadcast_to(part, images.shape) for part in (images[:, :, :1], images[:, :1, :1, :1]))
    for view in (images[..., ::-1], images[:, :, ::-1, ::-1], *repeated):
        got = compute(convert(Dense(view), shift=shift, axes=axes))
        assert_array_equal(got, (view + (shift or 0)).transpose(0, *np.add(axes, 1)))
