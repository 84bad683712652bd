import importlib

import numpy as np
import pytest

from feedline import Loader, fn
from feedline._pipeline.pipeline import internals
from tests.support.epochs import flat, numbers
from tests.support.pipelines import build, feed

FRAMEWORKS = [
    ("numpy", "numpy.ndarray"),
    pytest.param("torch", "torch.Tensor", marks=pytest.mark.torch),
    pytest.param("jax", "jax.Array", marks=pytest.mark.jax),
    pytest.param("tf", "tensorflow.Tensor", marks=pytest.mark.tf),
]


@pytest.mark.parametrize(("framework", "tensor_type"), FRAMEWORKS)
def test_batches_keep_the_structure_of_the_outputs(framework, tensor_type):
    module, name = tensor_type.split(".")
    tensor = getattr(importlib.import_module(module), name)
    boxes = [np.full((rows, 3), rows, np.float32) for rows in (1, 0, 2)]
    nested = [(np.uint8([n]), {"deep": [np.float16([n]), np.ones(2, bool)]}) for n in range(3)]

    def graph():
        return {
            "number": numbers(5),
            "boxes": feed(boxes),
            "nested": feed(nested),
            "listed": fn.random.uniform(),
        }

    first, last = Loader(build(graph, 3), framework, last_batch="pad", mask="real", ragged="listed")
    assert list(first) == ["number", "boxes", "nested", "listed", "real"]
    assert (flat(last["number"]), flat(last["real"])) == ([3, 4, 3], [True, True, False])
    assert [np.asarray(each).tolist() for each in first["boxes"]] == [each.tolist() for each in boxes]
    assert isinstance(first["listed"], list) and [tuple(each.shape) for each in first["listed"]] == [()] * 3
    small, inner = first["nested"]
    parts = [first["number"], first["real"], small, *inner["deep"], *first["boxes"]]
    assert all(isinstance(part, tensor) for part in parts)
    assert [np.asarray(part).dtype.name for part in parts[:5]] == [
        "int32",
        "bool",
        "uint8",
        "float16",
        "bool",
    ]
    assert flat(inner["deep"][0]) == [0, 1, 2]


@pytest.mark.parametrize(("framework", "_"), FRAMEWORKS)
def test_a_batch_is_no_copy_and_outlives_later_ones(framework, _, monkeypatch):
    def graph():
        number = numbers(40)
        return number, fn.flip(feed([np.zeros((256, 256, 1), np.uint8)] * 4, "HWC") + number)

    loader, addresses = Loader(build(graph), framework), []
    deliver = internals(loader.pipeline).deliver

    def note_address(values):
        outputs = deliver(values)
        addresses.append(outputs[1].data_ptr())
        return outputs

    monkeypatch.setattr(internals(loader.pipeline), "deliver", note_address)
    batches = list(loader)
    list(loader)
    for (number, images), address in zip(batches, addresses, strict=False):
        assert np.from_dlpack(images).ctypes.data == address
        assert flat(np.asarray(images)[:, 9, 9]) == flat(number)


@pytest.mark.gpu
@pytest.mark.torch
def test_outputs_arrive_on_their_device():
    import torch

    if not torch.cuda.is_available():
        pytest.skip("there is no CUDA device")
    rows = [np.arange(n) for n in (1, 2)]
    pipe = build(lambda: (numbers(2), numbers(2, name="n").gpu(), feed(rows).gpu()), 2, device_id=0)
    ((on_host, on_device, ragged),) = Loader(pipe, "torch")
    assert not on_host.is_cuda and on_device.is_cuda and on_device.tolist() == on_host.tolist()
    assert [(row.is_cuda, row.tolist()) for row in ragged] == [(True, [0]), (True, [0, 1])]
