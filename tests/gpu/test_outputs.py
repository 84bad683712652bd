import numpy as np
import pytest

from feedline import Loader, fn
from feedline._gpu.card import pinned_tensor_under
from feedline._pipeline.pipeline import internals
from feedline.tensors import TensorListCPU, TensorListGPU
from tests.support.pipelines import arrays, build, feed

ROWS = [np.arange(count * 400.0, dtype=np.float32).reshape(count, 400, 1) for count in (3, 0, 1, 2)]


def lists(batch):
    return [sample.tolist() for sample in arrays(batch)]


def test_one_node_can_land_on_both_devices(card):
    def graph():
        flipped = fn.flip(feed(ROWS, "HWC").gpu())
        return flipped, flipped.cpu(), flipped

    outputs = build(graph, device_id=0).run()
    assert list(map(type, outputs)) == [TensorListGPU, TensorListCPU, TensorListGPU]
    assert all(lists(each) == [rows[:, ::-1].tolist() for rows in ROWS] for each in outputs)


@pytest.mark.parametrize("dtype", ["bool", "uint16", "int64", "float16", "float64"])
def test_any_type_and_rank_is_uploaded(card, dtype):
    for samples in (
        [np.ones((), dtype)] * 2,
        [np.zeros((0, 3), dtype)] * 2,
        [np.eye(n, dtype=dtype) for n in (2, 3)],
    ):
        (batch,) = build(lambda samples=samples: feed(samples).gpu(), 2, device_id=0).run()
        assert lists(batch) == [each.tolist() for each in samples] and arrays(batch)[0].dtype == dtype


def test_nested_samples_are_uploaded_part_by_part(card):
    items = [{"x": np.full(2, n), "y": (n, np.ones(n))} for n in range(4)]
    (batch,) = build(lambda: fn.external_source(lambda: items, device="gpu"), device_id=0).run()
    assert isinstance(batch["y"][1], TensorListGPU) and lists(batch["y"][1]) == [[1] * n for n in range(4)]
    assert lists(batch["x"]) == [[n, n] for n in range(4)]


def test_a_batch_from_the_gpu_can_be_fed_again(card):
    import torch

    (batch,) = build(lambda: feed(ROWS, "HWC").gpu(), device_id=0).run()
    pipe = build(lambda: fn.external_source(name="rows", device="gpu") + 1, device_id=0)
    for given in (batch, list(batch), [torch.from_dlpack(each) for each in batch]):
        assert lists(pipe.run(rows=given)[0]) == [(rows + 1).tolist() for rows in ROWS]


def test_without_triton_results_are_uploaded_with_a_warning(card, monkeypatch):
    pipe = build(lambda: fn.flip(feed(ROWS, "HWC").gpu()), device_id=0, prefetch_queue_depth=1)
    monkeypatch.setattr(internals(pipe).delivery.card, "why_no_kernels", lambda: "Triton is not installed")
    with pytest.warns(UserWarning, match="only their results go to the GPU: Triton is not installed"):
        (batch,) = pipe.run()
    assert lists(batch) == [rows[:, ::-1].tolist() for rows in ROWS] and not card.launched


def test_pinned_outputs_reach_pytorch_as_views_of_their_tensor(card):
    def graph():
        return fn.readers.dataset(dataset=np.arange(8).reshape(4, 2)), fn.flip(feed(ROWS, "HWC"))

    dense, ragged = build(graph, pin_memory=True).run()
    assert pinned_tensor_under(dense.as_array()) is not None and pinned_tensor_under(ragged.at(2)) is not None
    ((numbers, rows),) = Loader(build(graph, pin_memory=True), "torch", shuffle=False)
    assert numbers.tolist() == dense.as_array().tolist() and [row.tolist() for row in rows] == lists(ragged)
    assert rows[0].untyped_storage().data_ptr() == rows[3].untyped_storage().data_ptr()
    assert numbers.is_pinned() == rows[3].is_pinned() == card.is_real and not card.uploads
