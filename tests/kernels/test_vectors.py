import numpy as np
from numpy.testing import assert_array_equal

from feedline._core.memory import address_of
from feedline._kernels import vectors as v
from feedline._kernels.jit import Kernel


@v.emitted
def _row(address):
    return v.load(address, v.int16, 16), address + 32


@v.emitted
def _combine(first, second, target) -> None:
    products = v.multiply_pairs(first, second)
    v.store(target, products)
    v.store(target + 32, v.pack(first, second, v.uint8))
    v.store(target + 64, v.multiply_high(first, 1000))


@v.emitted
def _transpose_and_sum(source, target, count):
    for index, row in enumerate(v.transpose([v.load(source + 16 * row, v.int16, 8) for row in range(8)])):
        v.store(target + 16 * index, row)
    total = v.Variable(0)
    with v.loop(0, count) as at:
        element = v.load(source + 2 * at, v.int16)
        with v.when(element > 0):
            total.value += element
    return total.value


@Kernel
def _exercise(source, target):
    first, following = _row(source)
    _combine(first, _row(following)[0], target)
    return _transpose_and_sum(source, target + 96, 64)


def test_vector_operations_agree_with_numpy():
    source = np.random.default_rng(0).integers(-500, 500, 64).astype(np.int16)
    target = np.zeros(224, np.uint8)
    assert _exercise(address_of(source), address_of(target)) == source[source > 0].sum()
    first, second = source[:32].astype(int).reshape(2, 16)
    assert_array_equal(target[:32].view(np.int32), (first * second).reshape(8, 2).sum(axis=1))
    assert_array_equal(target[32:64], source[:32].reshape(2, 2, 8).swapaxes(0, 1).clip(0, 255).ravel())
    assert_array_equal(target[64:96].view(np.int16), first * 1000 >> 16)
    assert_array_equal(target[96:].view(np.int16).reshape(8, 8), source.reshape(8, 8).T)
