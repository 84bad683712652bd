import ctypes

import numpy as np
import pytest

from feedline.tensors import TensorCPU
from tests.support.epochs import flat, numbered
from tests.support.pipelines import build, feed

pytestmark = pytest.mark.paddle


@pytest.fixture
def plugin():
    from feedline.plugin import paddle

    return paddle


def test_batches_are_tensors_that_paddle_computes_with(plugin):
    import paddle

    options = {"reader_name": "Reader", "last_batch_policy": plugin.LastBatchPolicy.PARTIAL}
    steps = list(plugin.DALIClassificationIterator(numbered(5, 2, {"pad_last_batch": True}), **options))
    assert [flat(paddle.to_tensor(batch["data"]) * 2) for (batch,) in steps] == [[0, 2], [4, 6], [8]]
    assert isinstance(steps[0][0]["label"], paddle.framework.core.DenseTensor)


@pytest.mark.parametrize(
    ("shapes", "levels", "shape", "lod"),
    [
        ([(3,), (2,), (9,)], 1, (5, 1), [[0, 3, 5]]),
        ([(3, 4), (0, 4), (9, 4)], 1, (3, 4), [[0, 3, 3]]),
        ([(2, 3, 5), (1, 4, 5), (9, 9, 5)], 2, (10, 5), [[0, 2, 3], [0, 3, 6, 10]]),
    ],
)
def test_lod_levels_join_samples_of_different_lengths(plugin, shapes, levels, shape, lod):
    samples = [np.random.default_rng(0).random(each, np.float32) for each in shapes]
    options = {"size": 2, "last_batch_padded": True, "last_batch_policy": plugin.LastBatchPolicy.PARTIAL}
    ((batch,),) = plugin.DALIGenericIterator(build(lambda: feed(samples), 3), [("x", levels)], **options)
    assert (np.array(batch["x"]).shape, batch["x"].lod()) == (shape, lod)
    assert flat(batch["x"]) == flat(samples[0]) + flat(samples[1])


def test_samples_must_agree_beyond_their_lod_levels(plugin):
    with pytest.raises(ValueError, match="'x' has 1 LoD levels"):
        plugin.DALIGenericIterator(build(lambda: feed([np.ones((1, 2)), np.ones((1, 3))])), [("x", 1)])


def test_feed_ndarray_fills_a_tensor_through_its_address(plugin):
    import paddle

    source, target = TensorCPU(np.float32([1, 2])), paddle.framework.core.DenseTensor()
    target._set_dims([2])
    address = target._mutable_data(paddle.CPUPlace(), plugin.to_paddle_type(source))
    plugin.feed_ndarray(source, ctypes.c_void_p(address))
    assert flat(target) == [1, 2]
