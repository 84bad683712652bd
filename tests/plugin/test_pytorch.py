import numpy as np
import pytest

from feedline import fn, types
from feedline.tensors import TensorCPU, TensorListCPU
from tests.support.epochs import numbers
from tests.support.pipelines import build, dali, feed

pytestmark = pytest.mark.torch
ROWS = [np.int32([[1, 0], [3, 4]]), np.int32([[5, 6, 7]]), np.int32([[8]])]


@pytest.fixture
def plugin():
    from feedline.plugin import pytorch

    return pytorch


def test_the_classification_iterator_names_its_outputs(plugin):
    pipe = build(lambda: (fn.cast(number := numbers(4), dtype=types.FLOAT16), number), 2)
    loader = plugin.DALIClassificationIterator(pipe, -1, "Reader")
    (_,), (last,) = loader
    assert isinstance(loader, plugin.DALIGenericIterator)
    assert last["data"].tolist() == last["label"].tolist() == [[2], [3]]
    assert last["data"].dtype is plugin.to_torch_type[types.FLOAT16]


def test_a_tensor_is_the_pipelines_own_memory(plugin):
    data = np.zeros((2, 3), np.float32)
    pipe = build(lambda: fn.external_source(lambda: data, no_copy=True), 2)
    assert next(plugin.DALIGenericIterator(pipe, ["x"]))[0]["x"].data_ptr() == data.ctypes.data


def test_nested_outputs_keep_their_structure(plugin):
    pipe = build(lambda: feed([(np.ones(2), {"rows": [row]}) for row in ROWS]), 3)
    options = {"size": 2, "last_batch_padded": True, "last_batch_policy": plugin.LastBatchPolicy.PARTIAL}
    ((step,),) = plugin.DALIGenericIterator(pipe, ["x"], **options)
    dense, inner = step["x"]
    assert dense.shape == (2, 2) and [row.tolist() for row in inner["rows"][0]] == [
        ROWS[0].tolist(),
        [[5, 6, 7]],
    ]


def test_a_ragged_output_is_refused_by_name(plugin):
    with pytest.raises(RuntimeError, match=r"'rows' is not one tensor.*\(2, 2\) and \(1, 3\)"):
        plugin.DALIGenericIterator(build(lambda: feed(ROWS), 3), ["rows"])


def test_the_ragged_iterator_gives_lists_and_sparse_tensors(plugin):
    options = {"size": 5, "last_batch_padded": True, "last_batch_policy": plugin.LastBatchPolicy.PARTIAL}
    pipe = build(lambda: (feed(ROWS), feed(ROWS), feed(np.arange(3))), 3)
    tags = ["sparse_list", "sparse_coo", "dense"]
    (whole,), (cut,) = plugin.DALIRaggedIterator(pipe, ["list", "coo", "dense"], output_types=tags, **options)
    assert [row.tolist() for row in whole["list"]] == [row.tolist() for row in ROWS]
    assert len(cut["list"]) == len(cut["dense"]) == 2 and whole["coo"].shape == (3, 2, 3)
    assert cut["coo"].to_dense().tolist() == [[[1, 0, 0], [3, 4, 0]], [[5, 6, 7], [0, 0, 0]]]
    with pytest.raises(ValueError, match="output_types must have"):
        plugin.DALIRaggedIterator(build(lambda: feed(ROWS), 3), ["rows"], output_types=["list"])


@pytest.mark.dali
def test_sparse_tensors_are_as_dalis(plugin):
    import nvidia.dali.plugin.pytorch as theirs

    def sparse(module, **library):
        pipe = build(
            lambda: feed([np.int32([1, 0]), np.int32([2]), np.int32([3, 4, 5])], **library), 3, **library
        )
        tensor = next(module.DALIRaggedIterator(pipe, ["x"], output_types=["sparse_coo"]))[0]["x"].coalesce()
        return tensor.shape, tensor.dtype, tensor.indices().tolist(), tensor.values().tolist()

    assert sparse(plugin) == sparse(theirs, library=dali())


def test_feed_ndarray_copies_into_a_tensor_that_fits(plugin):
    import torch

    data = np.arange(6, dtype=np.int16).reshape(2, 3)
    for source in (TensorCPU(data), TensorListCPU(list(data))):
        target = torch.empty((3, 2), dtype=torch.int16).T
        assert plugin.feed_ndarray(source, target) is target and target.tolist() == data.tolist()
    for wrong in (torch.empty((2, 3)), torch.empty((1, 2, 3), dtype=torch.int16)):
        with pytest.raises(AssertionError, match="must match"):
            plugin.feed_ndarray(TensorCPU(data), wrong)


@pytest.mark.gpu
def test_outputs_arrive_on_their_device(plugin):
    import torch

    if not torch.cuda.is_available():
        pytest.skip("there is no CUDA device")

    def make():
        return build(lambda: (feed(np.arange(3)).gpu(), feed(ROWS).gpu()), 3, device_id=0)

    (step,) = next(plugin.DALIRaggedIterator(make(), ["a", "b"], output_types=["dense", "sparse_coo"]))
    assert step["a"].is_cuda and step["b"].is_cuda and step["b"].to_dense().sum() == 34
    target, stream = torch.empty_like(step["a"]), torch.cuda.Stream()
    plugin.feed_ndarray(make().run()[0], target, stream.cuda_stream)
    stream.synchronize()
    assert target.tolist() == [0, 1, 2]


def test_to_torch_tensor_copies_only_if_asked():
    from feedline.plugin.pytorch.torch_utils import to_torch_tensor
    from feedline.tensors import TensorListCPU

    batch = TensorListCPU(np.ones((2, 3), np.float32))
    shared, own = (to_torch_tensor(batch, copy) for copy in (False, True))
    assert shared.data_ptr() == batch.data_ptr() != own.data_ptr() and own.tolist() == shared.tolist()
