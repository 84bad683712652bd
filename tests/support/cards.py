"""Runs the GPU plan on a real card, or on one made of host memory and Triton's interpreter."""

import contextlib
import dataclasses
from types import SimpleNamespace

import numpy as np
import pytest

from feedline._core.cuda import why_no_cuda
from feedline._gpu.card import Card
from feedline.tensors import TensorListGPU
from tests.support.pipelines import arrays, build

_GUARD, _POISON = 256, 0xCD


class EmulatedCard(Card):
    """Its memory starts out poisoned, and has guard bytes on both sides."""

    block = 1 << 12  # the interpreter's time goes by programs, not by pixels

    def __init__(self, index):
        import torch

        self.index, self.device, self.buffers = None, torch.device("cpu"), []

    stream = 0

    def why_no_kernels(self):
        return ""

    def working(self):
        return contextlib.nullcontext()

    def mark(self):
        for buffer in self.buffers:
            assert (buffer[:_GUARD] == _POISON).all() and (buffer[-_GUARD:] == _POISON).all()
        return SimpleNamespace(synchronize=lambda: None, query=lambda: True)

    def allocate(self, size):
        import torch

        buffer = torch.full((size + 2 * _GUARD,), _POISON, dtype=torch.uint8)
        self.buffers = [*self.buffers[-15:], buffer.numpy()]
        return buffer[_GUARD:-_GUARD]

    def _lock_pages(self, size):
        import torch

        return torch.full((size,), _POISON, dtype=torch.uint8)

    def launch(self, *arguments, **constants):
        with np.errstate(all="ignore"):
            super().launch(*arguments, **constants)


def _interpret_quickly(monkeypatch):
    """Spares the interpreter patching the language anew for each helper, and widening every sum to check it."""
    from triton.runtime import interpreter

    builder = interpreter.interpreter_builder
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    monkeypatch.setattr(
        interpreter.InterpretedFunction, "__call__", lambda self, *args: self.rewrite()(*args)
    )
    monkeypatch.setattr(builder, "options", dataclasses.replace(builder.options, sanitize_overflow=False))


@pytest.fixture
def cuda():
    if why_no_cuda():
        pytest.skip("there is no CUDA device")


@pytest.fixture(
    params=[pytest.param("emulated", marks=pytest.mark.torch), pytest.param("real", marks=pytest.mark.gpu)]
)
def card(request, monkeypatch):
    """Has `is_real`, and lists the names of the kernels that are `launched` and the sizes of the `uploads`."""
    seen = SimpleNamespace(is_real=request.param == "real", launched=[], uploads=[])
    if seen.is_real:
        request.getfixturevalue("cuda")
    elif not why_no_cuda():
        pytest.skip("one process cannot both compile and interpret kernels")
    else:
        _interpret_quickly(monkeypatch)
        monkeypatch.setattr("feedline._pipeline.outputs.why_no_cuda", lambda: "")
        monkeypatch.setattr("feedline._pipeline.outputs.Card", EmulatedCard)
    launch, upload = Card.launch, Card.upload

    def noting_launch(self, kernel, *arguments, **constants):
        seen.launched.append(kernel.fn.__name__)
        launch(self, kernel, *arguments, **constants)

    def noting_upload(self, source, target):
        seen.uploads.append(len(source))
        upload(self, source, target)

    monkeypatch.setattr(Card, "launch", noting_launch)
    monkeypatch.setattr(Card, "upload", noting_upload)
    return seen


def on_both(graph, batch_size=4, **options):
    """The first batch's outputs by the CPU plan and by the GPU plan. `graph` returns a tuple of nodes."""
    options = {"prefetch_queue_depth": 1, **options}
    on_cpu = build(lambda: tuple(node.cpu() for node in graph()), batch_size, **options).run()
    on_gpu = build(lambda: tuple(node.gpu() for node in graph()), batch_size, device_id=0, **options).run()
    assert all(isinstance(output, TensorListGPU) for output in on_gpu)
    return on_cpu, on_gpu


def differences(on_cpu, on_gpu):
    """Of all elements of two batches, which must be alike in everything else."""
    assert (on_gpu.shape(), on_gpu.dtype, on_gpu.layout()) == (on_cpu.shape(), on_cpu.dtype, on_cpu.layout())
    pairs = zip(arrays(on_cpu), arrays(on_gpu), strict=True)
    return np.concatenate([np.abs(want.astype(np.float64) - got).ravel() for want, got in pairs])


def assert_plans_agree(graph, batch_size=4, atol=0, **options):
    for on_cpu, on_gpu in zip(*on_both(graph, batch_size, **options), strict=True):
        assert differences(on_cpu, on_gpu).max(initial=0) <= atol
