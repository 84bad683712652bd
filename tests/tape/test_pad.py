import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from feedline._core.batch import Ragged
from feedline._tape.pad import extend, pad
from tests.support.batches import compute, noise

MARGIN = 40


def windows(seed):
    rng = np.random.default_rng(seed)
    samples = [noise((*rng.integers(1, 25, 2), 3), np.uint8, seed) for _ in range(3)]
    starts, shapes = rng.integers(-12, 12, (3, 3)), rng.integers(0, 30, (3, 3))
    starts[:, 2], shapes[:, 2] = 0, 3
    return samples, starts, shapes


def cut(padded, start, shape):
    return padded[tuple(slice(MARGIN + a, MARGIN + a + n) for a, n in zip(start[:2], shape[:2], strict=True))]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(seed=st.integers(0, 9999), fill=st.sampled_from([7, [1, 2, 3], [[1], [2], [3]]]), planar=st.booleans())
def test_what_lies_outside_is_filled(seed, fill, planar):
    samples, starts, shapes = windows(seed)
    order, layout = ([2, 0, 1], "CHW") if planar else ([0, 1, 2], "HWC")
    batch = Ragged([sample.transpose(order).copy() for sample in samples], layout)
    results = compute(pad(batch, starts[:, order], shapes[:, order], fill))
    for index, sample in enumerate(samples):
        padded = np.empty((sample.shape[0] + 2 * MARGIN, sample.shape[1] + 2 * MARGIN, 3), np.uint8)
        padded[:] = np.broadcast_to(fill, (3, 3))[index]
        padded[MARGIN:-MARGIN, MARGIN:-MARGIN] = sample
        assert_array_equal(results[index], cut(padded, starts[index], shapes[index]).transpose(order))


@pytest.mark.parametrize(
    "border, mode",
    [("edge", "edge"), ("reflect_1001", "symmetric"), ("reflect_101", "reflect"), ("wrap", "wrap")],
)
@pytest.mark.parametrize("seed", range(4))
def test_borders_equal_numpys(border, mode, seed):
    samples, starts, shapes = windows(seed)
    for index, got in enumerate(compute(extend(Ragged(samples), starts, shapes, border))):
        padded = np.pad(samples[index], [(MARGIN, MARGIN)] * 2 + [(0, 0)], mode)
        assert_array_equal(got, cut(padded, starts[index], shapes[index]))
