import ctypes

import numpy as np
import pytest

from feedline import fn
from feedline._core.cuda import why_no_cuda
from feedline.tensors import TensorListCPU, TensorListGPU
from tests.support.pipelines import arrays, build, feed, numbered
from tests.support.programs import run_code

needs_cuda = pytest.mark.skipif("why_no_cuda()", reason="no CUDA device")


@pytest.mark.slow
def test_without_a_gpu_outputs_stay_on_the_host_with_one_warning():
    code = """
        from feedline import fn
        from tests.support.pipelines import build
        print(type(build(lambda: fn.random.uniform(device="gpu"), device_id=3).run()[0]).__name__)
        print(type(build(lambda: fn.random.uniform().gpu(), device_id=0).run()[0]).__name__)
    """
    done = run_code(code, CUDA_VISIBLE_DEVICES="")
    assert done.stdout.split() == ["TensorListCPU"] * 2 and done.stderr.count("stay in host memory") == 1


@pytest.mark.gpu
@needs_cuda
def test_outputs_for_the_gpu_arrive_there(numbered_files):
    import torch

    def graph():
        data, labels = numbered(numbered_files, 8)
        return fn.flip(fn.decoders.image(data, device="mixed")), labels, labels.gpu().cpu()

    images, labels, back = build(graph, device_id=0).run()
    assert (type(images), type(labels), type(back)) == (TensorListGPU, TensorListCPU, TensorListCPU)
    tensor = torch.from_dlpack(images.as_tensor())
    assert tensor.device == torch.device("cuda", 0) and tensor.data_ptr() == images.data_ptr()
    assert (
        tensor[:, 0, 0, 0].tolist() == [0, 1, 2, 3] and torch.as_tensor(images[2], device="cuda").max() == 2
    )
    assert (images.layout(), images.as_cpu()[3].source_info()) == ("HWC", numbered_files[3])
    stream, target = torch.cuda.Stream(), torch.zeros_like(tensor)
    torch.cuda.synchronize()
    images.copy_to_external(ctypes.c_void_p(target.data_ptr()), stream)
    assert torch.equal(target, tensor)


@pytest.mark.gpu
@needs_cuda
def test_a_ragged_batch_makes_the_round_trip():
    samples = [np.full((rows, 2), rows, np.float16) for rows in (3, 0, 1)]
    (batch,) = build(lambda: feed(samples).gpu(), 3, device_id=0).run()
    assert not why_no_cuda() and batch.shape() == [(3, 2), (0, 2), (1, 2)]
    assert [sample.tolist() for sample in arrays(batch)] == [sample.tolist() for sample in samples]
    assert np.asarray(batch[2].as_cpu()).tolist() == [[1, 1]]
