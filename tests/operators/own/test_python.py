import gc
import itertools
import os
import threading
import weakref

import numpy as np
import psutil
import pytest

from feedline import DataError, Pipeline, fn, ops, types
from tests.support.batches import noise
from tests.support.pipelines import apply, arrays, assert_same_as_dali, build, feed, ints, numbered, pull

IMAGES = [noise(shape, seed=seed) for seed, shape in enumerate([(4, 5, 3), (1, 1, 3), (6, 2, 3)])]


def counted():
    return fn.external_source(lambda info: np.int64(info.idx_in_epoch), batch=False)


@pytest.mark.dali
@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.float16, np.float32, np.bool_])
def test_same_as_dali(dtype):
    def graph(library, x):
        call = library.fn.python_function
        return (
            call(x, function=lambda a: a[::-1].copy()),
            *call(x, x, function=lambda a, b: (a, b[0]), num_outputs=2, output_layouts=["HWC"]),
            *call(x, function=lambda a: (a, a), num_outputs=2, output_layouts="ABC"),
            call(x, function=lambda batch: batch[::-1], batch_processing=True),
            library.ops.PythonFunction(lambda a: np.array(a.size), 1)(x),
            library.fn.dl_tensor_python_function(x, function=lambda capsules: capsules[::-1]),
            *library.ops.DLTensorPythonFunction(lambda a, b: (b, a), 2, batch_processing=False)(x, x),
        )

    assert_same_as_dali(graph, [image.astype(dtype) for image in IMAGES], "HWC")


def test_the_function_may_write_to_its_input_and_reuse_its_result():
    buffer = np.zeros(1, np.int64)

    def bump(value):
        value += 1
        buffer[:] = value
        return buffer

    def graph():
        return (x := counted()), fn.python_function(x, function=bump, serial=True)

    before, after = pull(build(graph), 2)
    assert (ints(before), ints(after)) == (list(range(8)), list(range(1, 9)))


def test_samples_run_on_several_threads_at_once():
    meeting = threading.Barrier(2, timeout=30)
    pipe = build(
        lambda: fn.python_function(counted(), function=lambda _: meeting.wait()), 2, prefetch_queue_depth=1
    )
    assert sorted(ints(pull(pipe)[0])) == [0, 1]


@pytest.mark.parametrize("name", ["python_function", "dl_tensor_python_function"])
@pytest.mark.parametrize("has_input", [False, True])
def test_a_function_with_a_state_is_called_in_order(name, has_input):
    numbers, inputs = itertools.count(), (lambda: [counted()] * has_input)
    options = {"batch_processing": False, "serial": has_input or None, "output_layouts": "X"}
    pipe = build(lambda: getattr(fn, name)(*inputs(), function=lambda *_: [next(numbers)], **options))
    assert ints(pull(pipe, 30)[0]) == list(range(120))


def test_a_function_without_outputs_runs_and_knows_its_pipeline():
    seen = []

    def graph():
        x = counted()
        assert (
            fn.python_function(x, function=lambda _: seen.append(Pipeline.current()), num_outputs=0) is None
        )
        return x

    pipe = build(graph, prefetch_queue_depth=1)
    pipe.run()
    assert seen == [pipe] * 4
    seen.clear()
    watch = weakref.ref(pipe)
    del pipe
    gc.collect()
    assert watch() is None


@pytest.mark.parametrize("workers", [0, 2])
def test_data_errors_obey_on_error(numbered_files, workers):
    calls = []

    def picky(label):
        calls.append(label.item())
        if label % 4 == 1:
            raise DataError("too odd")
        return label

    def graph():
        labels = numbered(numbered_files, 8)[1]
        return labels, fn.python_function(labels, function=picky, num_workers=workers)

    with pytest.raises(DataError, match=r"fn.python_function: .*01.png: too odd"):
        build(graph, prefetch_queue_depth=1).run()
    calls.clear()
    labels, results = pull(build(graph, on_error="drop", prefetch_queue_depth=1), 2)
    assert ints(labels) == ints(results) == [0, 2, 3, 4, 6, 7]
    assert workers or sorted(calls) == list(range(8))  # nobody is called twice
    labels, results = pull(build(graph, on_error="skip"), 2)
    assert len(labels) == 8 and ints(labels) == ints(results) and not {1, 5} & set(ints(labels))


@pytest.mark.parametrize(
    ("name", "method"),
    [("python_function", "fork"), ("python_function", "spawn"), ("dl_tensor_python_function", "spawn")],
)
def test_processes_draw_the_same_numbers_however_many_there_are_and_end_with_the_pipeline(name, method):
    def run(workers):
        options = {
            "num_workers": workers,
            "start_method": method,
            "batch_processing": False,
            "num_outputs": 2,
        }
        pipe = build(
            lambda: tuple(getattr(fn, name)(function=lambda: (os.getpid(), np.random.rand()), **options))
        )
        pids, draws = pull(pipe, 2)
        pipe.close()
        assert len(set(ints(pids)) - {os.getpid()}) == workers and not any(map(psutil.pid_exists, ints(pids)))
        return np.array(draws).tolist()

    assert len(set(draws := run(1))) == 8
    assert method == "spawn" or draws == run(2)


def test_batches_go_to_processes_and_errors_come_back():
    def graph(function, **options):
        return lambda: fn.python_function(counted(), function=function, num_workers=2, **options)

    assert ints(pull(build(graph(lambda batch: batch[::-1], batch_processing=True)))[0]) == [3, 2, 1, 0]
    with pytest.raises(KeyError, match="missing"):
        build(graph(lambda _: {}["missing"])).run()
    with pytest.raises(RuntimeError, match="exited with code 3"):
        build(graph(lambda _: os._exit(3))).run()


def test_processes_start_when_the_pipeline_is_built():
    before = set(psutil.Process().children())
    pipe = build(lambda: fn.python_function(function=lambda: 1, num_workers=2, start_method="fork"))
    assert len(set(psutil.Process().children()) - before) == 2
    pipe.close()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"function": 3}, "function must be callable"),
        ({"function": lambda a: None}, "returned 0 outputs, but num_outputs is 1"),
        ({"function": lambda a: a, "num_outputs": 2}, "a tuple of 2 outputs"),
        ({"function": lambda a: {"a": a}}, "must return arrays"),
        ({"function": lambda a: a[0] if len(a) == 1 else a}, "differ in type or rank"),
        ({"function": lambda a: a[:2], "batch_processing": True}, "2 samples for a batch of 3"),
        ({"function": abs, "output_layouts": "HW"}, "'HW' for output 0, which has 3 axes"),
        ({"function": abs, "output_layouts": ["HWC", ""]}, "has 2 layouts"),
        ({"function": abs, "num_workers": -1}, "num_workers must be at least 0"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(RuntimeError, match=f"fn.python_function.*{message}"):
        apply(lambda _, x: fn.python_function(x, **arguments), IMAGES)


@pytest.mark.parametrize("arguments", [{}, {"batch_processing": True}, {"num_workers": 1}], ids=str)
def test_a_stray_stop_iteration_does_not_pass_for_the_end_of_the_epoch(arguments):
    pipe = build(lambda: fn.python_function(fn.zeros(), function=lambda _: next(iter(())), **arguments))
    with pytest.raises(RuntimeError, match=r"fn\.python_function.*raised StopIteration"):
        pipe.run()
    pipe.close()


def test_code_is_not_serialised():
    with pytest.raises(TypeError, match=r"fn\.python_function: function is Python's own"):
        build(lambda: fn.python_function(function=lambda: 1)).serialize()


def test_branches_and_debug_mode():
    def graph():
        x = counted()
        if x > 1:
            x = fn.python_function(x, function=lambda value: -value if value == 3 else 10 * value)
        return x

    for options in ({}, {"debug": True}):
        assert ints(pull(build(graph, enable_conditionals=True, **options))[0]) == [0, 1, 20, -3]


def test_compose_passes_outputs_on_and_keywords_to_the_first():
    split = ops.PythonFunction(lambda a: (a[:1], a), num_outputs=2)
    chain = ops.Compose(
        [ops.Flip(), ops.Compose([split, ops.Cat()]), ops.Cast(dtype=types.FLOAT, device="gpu")]
    )
    got = arrays(apply(lambda _, x: chain(x, vertical=1), IMAGES, "HWC"))
    for result, image in zip(got, IMAGES, strict=True):
        flipped = image[::-1, ::-1].astype(np.float32)
        np.testing.assert_array_equal(result, np.concatenate([flipped[:1], flipped]), strict=True)


@pytest.mark.torch
def test_torch_functions():
    import torch

    from feedline.plugin import pytorch

    def graph():
        x = feed(IMAGES)
        pair = pytorch.TorchPythonFunction(
            lambda a: (a.permute(2, 0, 1), a.float().sum()), 2, output_layouts=["CHW"]
        )
        flipped = pytorch.fn.torch_python_function(
            x, function=lambda batch: [torch.flip(a, [0]) for a in batch], batch_processing=True, serial=False
        )
        remote = pytorch.fn.torch_python_function(
            x, function=torch.bitwise_not, num_workers=1, start_method="spawn"
        )
        return *pair(x), flipped, remote

    for image, planes, total, flipped, inverse in zip(IMAGES, *pull(build(graph, 3)), strict=True):
        assert (planes == image.transpose(2, 0, 1)).all() and total == image.sum()
        assert (flipped == image[::-1]).all() and (inverse == ~image).all()


@pytest.mark.jax
def test_jax_functions():
    import jax

    from feedline.plugin.jax.fn import jax_function

    images, calls = noise((3, 4, 5, 3)), []
    sharding = jax.sharding.SingleDeviceSharding(jax.local_devices()[0])
    flip = jax_function(jax.jit(jax.vmap(lambda image: image[:, ::-1])))

    @jax_function(num_outputs=2, output_layouts=["WC"], sharding=sharding)
    def rows(batch):
        return batch[:, 0], batch.max(axis=(1, 2, 3))

    def graph(_, x):
        jax_function(lambda _: calls.append("kept"), num_outputs=0)(x)
        jax_function(lambda _: calls.append("dropped"), num_outputs=0, preserve=False)(x)
        return flip(x), *rows(x)

    outputs = apply(graph, images, "HWC")
    assert [output.layout() for output in outputs] == ["HWC", "WC", ""] and set(calls) == {"kept"}
    for output, want in zip(
        outputs, [images[:, :, ::-1], images[:, 0], images.max(axis=(1, 2, 3))], strict=True
    ):
        np.testing.assert_array_equal(output.as_array(), want, strict=True)
    with pytest.raises(ValueError, match=r"jax_function.*differ in shape"):
        apply(lambda _, x: flip(x), IMAGES)
    with pytest.raises(ValueError, match="first axis must count"):
        apply(lambda _, x: jax_function(lambda batch: batch[:1])(x), images)
