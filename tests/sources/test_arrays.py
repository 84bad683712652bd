import ctypes
import gc
import weakref

import numpy as np
import pytest

from feedline.tensors import TensorCPU
from tests.support.pipelines import apply, arrays

DATA = np.arange(6, dtype=np.int16).reshape(2, 3)
pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Modern:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class Early(Modern):
    """From before capsules had versions."""

    def __init__(self, array):
        self.__dlpack__ = lambda stream=None: array.__dlpack__()


OFFERS = [Modern, Early, np.ndarray.__dlpack__, lambda array: array.__dlpack__(max_version=(1, 0))]


@pytest.mark.parametrize("offer", OFFERS)
def test_dlpack_lends_the_memory_for_as_long_as_it_is_held(offer):
    array = DATA.copy()
    tensor, address, alive = TensorCPU(offer(array)), array.ctypes.data, weakref.ref(array)
    del array
    assert tensor.data_ptr() == address and alive() is not None and np.array_equal(tensor, DATA)
    del tensor
    gc.collect()
    assert alive() is None


def test_read_only_memory_is_taken_and_stays_so():
    tensor = TensorCPU(Modern(np.frombuffer(b"ab", np.uint8)))
    assert bytes(tensor) == b"ab" and not np.from_dlpack(tensor).flags.writeable
    with pytest.raises(BufferError):
        tensor.__dlpack__()  # a capsule without a version cannot say so


def test_a_capsule_is_used_once_and_only_in_a_known_version():
    TensorCPU(capsule := DATA.__dlpack__())
    with pytest.raises(TypeError, match="capsule that has been used"):
        TensorCPU(capsule)
    capsule = DATA.__dlpack__(max_version=(1, 0))
    ctypes.c_uint32.from_address(pointer_in(capsule, b"dltensor_versioned")).value = 2
    with pytest.raises(TypeError, match="capsule of DLPack 2"):
        TensorCPU(capsule)


@pytest.mark.torch
@pytest.mark.parametrize(
    ("version", "name", "offset"), [(None, b"dltensor", 8), ((1, 0), b"dltensor_versioned", 40)]
)
def test_a_capsule_of_gpu_memory_goes_through_pytorch(monkeypatch, version, name, offset):
    import torch

    capsule, from_dlpack, taken = DATA.__dlpack__(max_version=version), torch.from_dlpack, []
    device = ctypes.c_int32.from_address(pointer_in(capsule, name) + offset)
    assert device.value == 1
    device.value = 2

    def as_if_from_the_gpu(given):
        taken.append(device.value)
        device.value = 1
        return from_dlpack(given)

    monkeypatch.setattr(torch, "from_dlpack", as_if_from_the_gpu)
    assert np.array_equal(TensorCPU(capsule), DATA) and taken == [2]


@pytest.mark.torch
def test_bfloat16_comes_through_dlpack_too():
    import torch

    tensor = torch.tensor([1.5, -2], dtype=torch.bfloat16)
    for sample in arrays(apply(lambda library, x: x, [Modern(tensor)] * 2)):
        np.testing.assert_array_equal(sample, np.float32([1.5, -2]), strict=True)
