"""The corners of DALI's Python API that programs lean on."""

import importlib
import inspect
import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pytest

import feedline
from feedline import Pipeline, backend, fn, plugin_manager, types
from tests.support.pipelines import arrays, build, dali, feed, ints, pull


def public(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


@pytest.mark.dali
@pytest.mark.parametrize("path", ["Pipeline", "tensors.TensorCPU", "tensors.TensorListCPU"])
def test_classes_have_all_of_dalis_members_and_parameters(path):
    ours, theirs = (eval(path, vars(library)) for library in (feedline, dali()))
    assert public(theirs) - public(ours) == set()
    for name, method in inspect.getmembers(theirs, inspect.isfunction):
        if name == "__init__" or not name.startswith("_"):
            wanted, found = (inspect.signature(each).parameters for each in (method, getattr(ours, name)))
            assert wanted.keys() - found.keys() == set(), name


@pytest.mark.parametrize("name", ["backend", "backend_impl"])
def test_the_backend_has_the_tensors_and_takes_memory_hints(name):
    module = importlib.import_module(f"feedline.{name}")
    assert module is getattr(feedline, name)
    assert module.TensorListCPU is feedline.tensors.TensorListCPU and module.types is types
    module.PreallocateDeviceMemory(1 << 20, device_id=0)
    module.ReleaseUnusedMemory()
    with pytest.raises(AttributeError, match=r"feedline has no backend\.GetSchema"):
        _ = module.GetSchema


def test_plug_ins_are_refused_only_when_one_is_loaded():
    for load in (plugin_manager.load_library, plugin_manager.load_directory):
        with pytest.raises(NotImplementedError, match=r"libmine.*feedline\.operator"):
            load("libmine.so")


def test_a_node_can_be_told_from_a_list_of_nodes_and_still_be_unpacked():
    node = feed([np.int32([3, 4])])
    first, second = node
    assert not isinstance(node, Iterable)
    assert [ints(column) for column in pull(build(lambda: (second, first), 1))] == [[4], [3]]


def test_enum_members_of_value_zero_are_true():
    assert all((types.UINT8, types.RGB, types.INTERP_NN, types.PipelineAPIType.BASIC))


def test_constants_of_enums_and_of_arrays_with_one_number():
    assert types.Constant(np.array(3)) == types.ScalarConstant(np.array([3])) == 3
    with pytest.raises(TypeError, match="one number"):
        types.ScalarConstant(types.INT16)
    filters = build(lambda: types.Constant(2, dtype=types.INTERP_TYPE), 1)
    assert ints(filters.run()[0]) == [types.INTERP_CUBIC.value]


def test_a_tuple_of_numbers_is_one_output():
    pair, number = build(lambda: ((1.0, 2.0), 3), 1).run()
    assert (pair.at(0).tolist(), number.at(0).tolist()) == ([1, 2], 3)


def test_whole_floats_serve_as_counts_and_seeds():
    ours, plain = (build(lambda kind=kind: fn.random.uniform(seed=kind(5)), kind(3)) for kind in (float, int))
    assert pull(ours) == pull(plain)


def test_settings_read_back_as_in_dali():
    hints = {"stream_policy": feedline.StreamPolicy.SINGLE, "concurrency": feedline.OperatorConcurrency.FULL}
    pipe = Pipeline(1, 1, types.CPU_ONLY_DEVICE_ID, seed=-5, **hints)
    assert (pipe.device_id, pipe.seed, pipe.stream_policy, pipe.concurrency) == (None, None, *hints.values())


def test_a_bare_pipeline_takes_the_stored_batch_size():
    pipe = Pipeline()
    pipe.deserialize_and_build(build(lambda: 7, 3).serialize())
    assert ints(pipe.run()[0]) == [7] * 3


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: build(lambda: 1).epoch_size("Reader"),
        lambda: build(lambda: (fn.zeros(name="twin"), fn.ones(name="twin"))),
        lambda: Pipeline.deserialize(b"nonsense"),
        lambda: backend.TensorListCPU(np.ones((2, 3))).at(2),
        lambda: backend.TensorListCPU(np.ones((2, 3))).as_reshaped_tensor([5]),
        lambda: backend.TensorListCPU(np.float32(1)),
        lambda: backend.TensorCPU(np.ones(3)).squeeze(1),
        lambda: backend.TensorCPU(np.ones(3)).reinterpret(types.UINT8),
        lambda: backend.TensorCPU(np.ones(3), "HWC"),
    ],
)
def test_what_is_a_runtime_error_in_dali_is_one_here(mistake):
    with pytest.raises(RuntimeError):
        mistake()


def test_signed_bytes_serve_as_paths_and_as_files(numbered_files):
    path, content = numbered_files[5], Path(numbered_files[5]).read_bytes()
    read, decoded = build(
        lambda: (
            fn.io.file.read(np.frombuffer(path.encode(), np.int8)),
            fn.decoders.image(np.frombuffer(content, np.int8)),
        ),
        1,
    ).run()
    assert bytes(read[0]) == content and (arrays(decoded)[0] == 5).all()
    if sys.version_info >= (3, 12):
        assert memoryview(decoded[0]).shape == (6, 8, 3)


def test_a_subclass_may_use_everyday_private_names():
    class Mine(Pipeline):
        def __init__(self):
            super().__init__(1, 1)
            self._options = {"value": 1}
            self._setup()

        def _setup(self):
            self._options["value"] += 1

        def define_graph(self):
            return self._options["value"]

    pipe = Mine()
    assert ints(pipe.run()[0]) == [pipe._options["value"]] == [2]
