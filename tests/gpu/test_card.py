"""What only a real device shows: races between streams, and its memory."""

import itertools

import numpy as np
import pytest

from feedline import Loader, fn, types
from tests.support.pipelines import build, feed
from tests.support.programs import run_code

pytestmark = [pytest.mark.gpu, pytest.mark.usefixtures("cuda")]
STEPS, SIDE = 24, 512
DELAY = 40_000_000  # clock cycles, in which several batches are made


class Numbered:
    """Every pixel of sample i is i."""

    def __len__(self):
        return 4 * STEPS

    def __getitem__(self, index):
        return np.full((SIDE, SIDE, 3), index, np.uint8)


def numbered(device="gpu", **options):
    def graph():
        images = fn.reshape(fn.readers.dataset(dataset=Numbered()), layout="HWC")
        return fn.resize(images, size=SIDE // 2, dtype=types.FLOAT, device=device)

    return build(graph, device_id=0, **options)


def assert_in_order(means):
    np.testing.assert_allclose(np.concatenate(means), np.arange(4 * STEPS), atol=0.01)


@pytest.mark.parametrize("way", ["loader", "iterator", "dlpack", "interface", "argument", "copy"])
@pytest.mark.parametrize("has_own_stream", [False, True])
def test_a_slow_consumer_reads_what_it_was_given(way, has_own_stream):
    import torch

    from feedline.plugin.pytorch import DALIGenericIterator

    stream, pipe, means = (
        torch.cuda.Stream() if has_own_stream else torch.cuda.default_stream(),
        numbered(),
        [],
    )
    if way == "loader":
        batches = iter(Loader(pipe, "torch", shuffle=False))
    elif way == "iterator":
        batches = ((step[0]["x"],) for step in DALIGenericIterator(pipe, ["x"]))
    for _ in range(STEPS):
        if way not in ("loader", "iterator"):
            (batch,) = pipe.run(stream if way == "argument" else None)
            images = torch.from_dlpack(batch) if way == "argument" else None
        with torch.cuda.stream(stream):
            torch.cuda._sleep(DELAY)
            if way in ("loader", "iterator"):
                (images,) = next(batches)
            elif way == "dlpack":
                images = torch.from_dlpack(batch.as_tensor())
            elif way == "interface":
                images = torch.as_tensor(batch.as_tensor(), device="cuda")
            elif way == "copy":
                images = torch.empty(batch.as_tensor().shape(), device="cuda")
                batch.copy_to_external(images.data_ptr(), stream, non_blocking=True)
            means.append(images.mean(dim=(1, 2, 3)))
        batch = images = None
    was_behind = not stream.query()  # so nothing waited for the whole device
    stream.synchronize()
    assert_in_order([each.cpu() for each in means])
    assert was_behind


def test_pinned_memory_outlives_a_slow_copy():
    import torch

    means = []
    for (images,) in Loader(numbered("cpu", pin_memory=True), "torch", shuffle=False):
        torch.cuda._sleep(DELAY)
        means += [part.to("cuda", non_blocking=True).mean(dim=(1, 2, 3)) for part in images.split(2)]
    assert_in_order([each.cpu() for each in means])


def test_a_slow_cupy_stream_reads_what_it_was_given():
    cupy, torch = pytest.importorskip("cupy"), pytest.importorskip("torch")
    pipe, means = numbered(), []
    with cupy.cuda.ExternalStream((stream := torch.cuda.Stream()).cuda_stream):
        for _ in range(STEPS):
            with torch.cuda.stream(stream):
                torch.cuda._sleep(DELAY)
            means.append(cupy.from_dlpack(pipe.run()[0])[:, 5, 5, 0].copy())
        assert_in_order([each.get() for each in means])


def test_slow_jax_reads_what_it_was_given(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    if jax.default_backend() != "gpu":
        pytest.skip("this JAX has no GPU")
    delay = jax.jit(lambda matrix: matrix @ matrix @ matrix @ matrix @ matrix)
    read = jax.jit(lambda images, late: images[:, 5, 5, 0] + late[0, 0])
    matrix, means = jax.numpy.zeros((8192, 8192)), []
    for (images,) in Loader(numbered(), "jax", shuffle=False):
        assert images.device.platform == "gpu"
        means.append(read(images, matrix := delay(matrix)))
    assert_in_order(means)


def test_arrays_on_the_device_can_be_fed():
    cupy, torch = pytest.importorskip("cupy"), pytest.importorskip("torch")
    tensor = torch.arange(8, device="cuda").view(4, 2)

    class OnlyInterface:
        __cuda_array_interface__ = tensor.__cuda_array_interface__

    class OnlyDLPack:
        __dlpack__, __dlpack_device__ = tensor.__dlpack__, tensor.__dlpack_device__

    pipe = build(lambda: fn.external_source(name="x", device="gpu"), device_id=0)
    for given in (tensor, cupy.asarray(tensor), OnlyInterface(), OnlyDLPack(), torch.to_dlpack(tensor)):
        assert torch.equal(torch.from_dlpack(pipe.run(x=given)[0]), tensor)


def test_fed_data_is_read_after_the_stream_that_writes_it():
    import torch

    pipe, stream = build(lambda: fn.external_source(name="x")), torch.cuda.Stream()
    with torch.cuda.stream(stream):
        tensor = torch.zeros(4, device="cuda")
        torch.cuda._sleep(10 * DELAY)
        tensor += 7
    pipe.feed_input("x", tensor, cuda_stream=stream)
    assert pipe.run()[0].as_array().tolist() == [7] * 4


def test_memory_stays_level_and_is_given_back():
    import torch

    before, pipe, used = torch.cuda.memory_allocated(), numbered(), []
    for _ in range(60):
        pipe.run()
        used.append(torch.cuda.memory_allocated() - before)
    assert max(used) <= 8 * 4 * SIDE * SIDE * 3
    pipe.close()
    assert torch.cuda.memory_allocated() <= before


def test_running_out_of_memory_is_a_clear_error_that_costs_one_batch():
    sides = itertools.chain([32000], itertools.repeat(8))
    count = 64  # of a gigapixel each, in float32

    def graph():
        side = fn.external_source(lambda: np.full(count, next(sides), np.float32))
        return fn.resize(
            feed(np.ones((count, 8, 8, 1), np.float32), "HWC").gpu(), resize_x=side, resize_y=side
        )

    pipe = build(graph, count, device_id=0, max_pixels=1 << 30)
    with pytest.raises(MemoryError, match=r"GPU 0 has no room for 250,000 MiB.*Lower batch_size"):
        pipe.run()
    assert pipe.run()[0].shape() == [(8, 8, 1)] * count


def test_a_device_that_is_not_there_is_refused():
    with pytest.raises(ValueError, match="device_id is 99, but the CUDA devices here are 0 to"):
        build(lambda: fn.random.uniform().gpu(), device_id=99)


def test_a_graph_for_the_cpu_does_not_start_cuda():
    code = """
        import sys
        from feedline import fn
        from tests.support.pipelines import build
        build(lambda: fn.random.uniform().gpu().cpu(), device_id=0).run()
        print("torch" in sys.modules)
        build(lambda: fn.random.uniform().gpu(), device_id=0)
        print(sys.modules["torch"].cuda.is_initialized())
    """
    assert run_code(code).stdout.split() == ["False", "False"]
