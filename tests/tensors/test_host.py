import copy
import ctypes
import pickle

import numpy as np
import pytest
from PIL import Image

import feedline
from feedline import fn, types
from feedline.tensors import TensorCPU, TensorListCPU
from tests.support.pipelines import build, dali, numbered

DATA = np.arange(24, dtype=np.int16).reshape(2, 3, 4, 1)


def test_no_view_of_a_batch_is_a_copy(numbered_files):
    (batch,) = build(lambda: fn.decoders.image(numbered(numbered_files, 4)[0])).run()
    views = batch.as_array(), np.asarray(batch.as_tensor()), np.asarray(batch), np.from_dlpack(batch)
    views += (
        batch.at(0),
        np.asarray(batch[0]),
        np.from_dlpack(batch[-4]),
        np.asarray(batch.as_reshaped_tensor([4, 144])),
    )
    assert {view.ctypes.data for view in views} == {batch.data_ptr()}
    assert [sample.source_info() for sample in batch] == numbered_files[:4]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda batch: pickle.loads(pickle.dumps(batch))])
def test_a_copy_of_a_batch_has_memory_of_its_own(numbered_files, duplicate):
    def graph():
        images = fn.decoders.image(numbered(numbered_files, 4)[0])
        return images, fn.crop(images, crop_h=2, crop_w=fn.external_source(lambda: np.float32([1, 2, 3, 4])))

    for batch in build(graph).run():
        twin = duplicate(batch)
        assert (twin.shape(), twin.layout()) == (batch.shape(), "HWC")
        assert [sample.source_info() for sample in twin] == numbered_files[:4]
        for index in range(4):
            assert np.array_equal(twin.at(index), batch.at(index))
            assert not np.shares_memory(twin.at(index), batch.at(index))


@pytest.mark.dali
def test_methods_answer_as_dalis_do():
    def answers(tensors):
        batch = tensors.TensorListCPU(DATA.copy(), "HWC")
        sample, whole = batch[1], batch.as_tensor()
        before = sample.shape(), sample.layout(), sample.ndim(), sample.dtype.value
        squeezed = sample.squeeze(), sample.shape(), sample.layout()
        return (
            len(batch),
            batch.shape(),
            batch.ndim(),
            batch.is_dense_tensor(),
            whole.shape(),
            whole.layout(),
            before,
            squeezed,
        )

    assert answers(feedline.tensors) == answers(dali().tensors)


def test_a_ragged_batch_is_no_array_but_can_be_copied_out():
    batch, target = (
        TensorListCPU([TensorCPU(DATA[0], "HWC"), TensorCPU(DATA[1, :1], "HWC")]),
        np.zeros(16, np.int16),
    )
    with pytest.raises(RuntimeError, match=r"sample 0 is \(3, 4, 1\), sample 1 is \(1, 4, 1\)"):
        batch.as_array()
    batch.copy_to_external(ctypes.c_void_p(target.ctypes.data))
    assert target.tolist() == list(range(16)) and batch.layout() == "HWC"


def test_reinterpreting_and_wrong_input():
    batch = TensorListCPU(-DATA)
    batch.reinterpret(types.UINT16)
    assert batch.at(0)[0, 1, 0] == 65535
    with pytest.raises(ValueError, match="another size"):
        batch.reinterpret(types.UINT8)
    with pytest.raises(ValueError, match="'HW' does not fit"):
        TensorListCPU(DATA, "HW")
    with pytest.raises(IndexError):
        batch.at(2)
    with pytest.raises(TypeError, match="one sample at a time"):
        batch[:1]


@pytest.mark.parametrize("index", [np.int8(1), np.array(1), np.array(-1)])
def test_whatever_indexes_a_list_indexes_a_batch(index):
    batch = TensorListCPU(DATA)
    np.testing.assert_array_equal(batch[index], DATA[1])
    np.testing.assert_array_equal(batch.at(index), DATA[1])


@pytest.mark.parametrize("samples", [[DATA, DATA + 1], [DATA, DATA[:1] + 1], [DATA] * 2])
def test_the_samples_follow_the_data_pointer_without_gaps(samples):
    batch = TensorListCPU([TensorCPU(sample, "ABCD") for sample in samples])
    wanted = b"".join(sample.tobytes() for sample in samples)
    assert ctypes.string_at(batch.data_ptr(), len(wanted)) == wanted
    assert batch.data_ptr() == batch[0].data_ptr()
    assert (batch.shape(), batch.layout()) == ([sample.shape for sample in samples], "ABCD")


def test_tensors_are_made_from_capsules_and_bytes_and_read_by_pillow():
    np.testing.assert_array_equal(TensorCPU(DATA.__dlpack__()), DATA)
    np.testing.assert_array_equal(TensorListCPU.from_dlpack_list([DATA.__dlpack__()]).at(0), DATA)
    assert np.array(TensorCPU(b"ab")).tolist() == [97, 98]
    pixels = np.arange(24, dtype=np.uint8).reshape(2, 4, 3)
    np.testing.assert_array_equal(Image.fromarray(TensorCPU(pixels)), pixels)
    with pytest.raises(TypeError, match="one layout"):
        TensorListCPU([TensorCPU(pixels, "HWC"), TensorCPU(pixels, "CHW")])


def test_a_printed_batch_shows_its_ends_until_it_is_reset():
    batch = TensorListCPU(np.arange(100, 110).reshape(10, 1))
    assert [str(value) in str(batch) for value in (100, 105, 109)] == [True, False, True]
    batch.reset()
    assert (len(batch), batch.shape()) == (0, [])


@pytest.mark.parametrize("take", [np.asarray, np.from_dlpack])
def test_the_protocols_copy_exactly_when_they_are_told_to(take):
    dense, apart = TensorListCPU(DATA), TensorListCPU([DATA[0], DATA[1]])
    assert np.shares_memory(take(dense, copy=False), DATA) and np.shares_memory(
        take(dense[1], copy=False), DATA
    )
    assert not np.shares_memory(take(dense, copy=True), DATA) and np.array_equal(take(apart), DATA)
    with pytest.raises(ValueError if take is np.asarray else BufferError, match="copy=False cannot be met"):
        take(apart, copy=False)


def test_what_dlpack_cannot_carry_is_a_buffer_error():
    with pytest.raises(BufferError, match="differ in shape"):
        np.from_dlpack(TensorListCPU([DATA, DATA[:1]]))
    with pytest.raises(BufferError, match="device"):
        TensorListCPU(DATA).__dlpack__(dl_device=(2, 0))


def test_an_address_is_a_number_or_a_pointer():
    tensor, target = TensorCPU(np.uint8([7, 8])), np.zeros((3, 2), np.uint8)
    tensor.copy_to_external(np.int64(target.ctypes.data))
    tensor.copy_to_external(target[1].ctypes.data_as(ctypes.POINTER(ctypes.c_uint8)))
    tensor.copy_to_external((ctypes.c_uint8 * 2).from_buffer(target[2]))
    assert target.tolist() == [[7, 8]] * 3
    with pytest.raises(TypeError, match="an integer or a ctypes pointer, not b'ab'"):
        tensor.copy_to_external(b"ab")
    with pytest.raises(ValueError, match="address 0"):
        tensor.copy_to_external(ctypes.c_void_p())
    TensorCPU(np.uint8([])).copy_to_external(0)  # where PyTorch keeps an empty tensor
