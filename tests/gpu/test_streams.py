"""Which streams are noted and waited for, on an emulated card whose streams only write down what they are asked."""

import contextlib
import signal
from types import SimpleNamespace

import numpy as np
import pytest

from feedline import fn, types
from feedline.tensors import TensorGPU, TensorListGPU
from tests.support.cards import EmulatedCard
from tests.support.pipelines import arrays, build, feed

pytestmark = [pytest.mark.torch, pytest.mark.parametrize("card", ["emulated"], indirect=True)]
DATA = np.arange(24, dtype=np.int16).reshape(4, 1, 6)


@pytest.fixture
def streams(card, monkeypatch):
    """Lists the streams that were `noted` and `awaited`. `pretend` makes a tensor pass for one on a GPU."""
    import torch

    seen = SimpleNamespace(noted=[], awaited=[])

    def stream(name):
        return SimpleNamespace(name=name, synchronize=lambda: seen.awaited.append(name))

    class Pretender(torch.Tensor):
        is_cuda = True

        def record_stream(self, stream):
            seen.noted.append(stream.name)

    monkeypatch.setattr("feedline._core.cuda.why_no_cuda", lambda: "")
    monkeypatch.setattr(torch.cuda, "current_stream", lambda device: stream("current"))
    monkeypatch.setattr(torch.cuda, "default_stream", lambda device: stream("legacy"))
    monkeypatch.setattr(torch.cuda, "ExternalStream", lambda handle, device: stream(handle))
    monkeypatch.setattr(torch.cuda, "device", contextlib.nullcontext)
    monkeypatch.setattr(
        EmulatedCard, "allocate", lambda _, size: Pretender(torch.zeros(size, dtype=torch.uint8))
    )
    return seen


def uploading(**options):
    return build(lambda: feed(DATA, "HW").gpu(), device_id=0, **options)


@pytest.mark.parametrize(
    ("given", "noted"), [(None, "legacy"), (-1, "legacy"), (1, "legacy"), (2, "legacy"), (7000, 7000)]
)
def test_dlpack_notes_the_consumers_stream_and_waits_for_none(streams, given, noted):
    import torch

    (batch,) = uploading().run()
    capsule = batch.__dlpack__(stream=given, max_version=(1, 0))
    assert "dltensor_versioned" in repr(capsule) and torch.from_dlpack(capsule).tolist() == DATA.tolist()
    assert streams.noted == ["current", noted] and not streams.awaited
    with pytest.raises(ValueError, match="at least -1, not -2"):
        batch.__dlpack__(stream=-2)


def test_a_copy_for_dlpack_is_complete(streams):
    import torch

    (batch,) = uploading().run()
    assert torch.from_dlpack(batch.__dlpack__(stream=7000, copy=True)).data_ptr() != batch.data_ptr()
    assert streams.awaited == ["current"]


def test_streams_of_any_library_can_be_named(streams):
    pipe = uploading()
    of_cupy, by_protocol = SimpleNamespace(ptr=7001), SimpleNamespace(__cuda_stream__=lambda: (0, 7002))
    for stream in (np.int64(7000), of_cupy, by_protocol):
        pipe.run(stream)
    assert streams.noted[1::2] == [7000, 7001, 7002]


@pytest.mark.parametrize(("given", "awaited"), [(None, []), (1, ["legacy"]), (2, ["legacy"]), (7000, [7000])])
def test_the_cuda_array_interface_is_read_after_its_stream(streams, monkeypatch, given, awaited):
    import torch

    def as_tensor(offer):
        interface = offer.__cuda_array_interface__
        assert not interface["data"][1], "PyTorch refuses read-only memory"
        return torch.from_numpy(np.array(SimpleNamespace(__array_interface__=interface)))

    monkeypatch.setattr(torch, "as_tensor", as_tensor)
    interface = DATA.__array_interface__ | {"data": (DATA.ctypes.data, True), "stream": given}
    pipe = build(lambda: fn.external_source(name="x"))
    (batch,) = pipe.run(x=SimpleNamespace(__cuda_array_interface__=interface))
    assert np.array_equal(batch, DATA) and streams.awaited == awaited
    with pytest.raises(TypeError, match="it has a mask"):
        pipe.run(x=SimpleNamespace(__cuda_array_interface__=interface | {"mask": DATA}))


def test_a_sources_stream_is_waited_for_before_each_batch_is_read(streams):
    pipe = build(lambda: fn.external_source([DATA] * 2, cuda_stream=7000))
    assert [len(pipe.run()[0]) for _ in range(2)] == [4, 4] and streams.awaited == [7000] * 2


def test_the_wait_for_the_gpu_has_the_timeout_and_can_be_interrupted(card, monkeypatch):
    gpu = SimpleNamespace(is_done=False, interrupts=False)

    def query():
        if gpu.interrupts:
            signal.raise_signal(signal.SIGINT)
        return gpu.is_done

    def synchronize():
        assert gpu.is_done, "this would block for ever"

    monkeypatch.setattr(EmulatedCard, "mark", lambda _: SimpleNamespace(query=query, synchronize=synchronize))
    pipe = build(lambda: fn.external_source([DATA, DATA + 1]).gpu(), device_id=0, timeout=0.2)
    for _ in range(100):  # the CPU's part may time out first
        with pytest.raises(TimeoutError) as caught:
            pipe.run()
        if "the GPU" in str(caught.value):
            break
    caught.match("the GPU has not finished")
    gpu.interrupts = True
    with pytest.raises(KeyboardInterrupt):
        pipe.run()
    gpu.is_done, gpu.interrupts = True, False
    assert np.array_equal(arrays(pipe.run()[0]), DATA)  # neither has lost the batch


def test_batches_are_made_from_arrays_and_lists_as_on_the_host(card):
    whole = TensorListGPU(DATA.copy(), "HW")
    ragged = TensorListGPU([whole[1], TensorGPU(DATA[2, :, :2].copy())])
    assert (whole.shape(), ragged.shape(), ragged.layout()) == ([(1, 6)] * 4, [(1, 6), (1, 2)], "HW")
    assert [each.tolist() for each in arrays(ragged)] == [DATA[1].tolist(), DATA[2, :, :2].tolist()]
    assert np.array_equal(TensorListGPU.broadcast(whole[3], 2).as_cpu(), DATA[[3, 3]])
    twin, sample = TensorListGPU(whole, "AB"), whole[0]
    twin.reinterpret(types.UINT16)
    assert (twin.dtype, twin.layout(), whole.dtype, whole.layout()) == (types.UINT16, "AB", types.INT16, "HW")
    assert twin.data_ptr() == whole.data_ptr() and sample.squeeze() and sample.get_property("layout") == "W"
    with pytest.raises(BufferError, match="differ in shape"):
        ragged.__dlpack__()
    with pytest.raises(TypeError, match="one type"):
        TensorListGPU([whole[0], twin[0]])
    ragged.reset()
    assert (len(ragged), ragged.ndim(), len(TensorListGPU())) == (0, 2, 0)
