"""On one real cluster: a head without CPUs, and two nodes of one CPU. The last tests take it apart."""

import inspect
import os
import pickle
import re
import threading
import time
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import feedline
from feedline import DataError, Loader, Pipeline, fn, pipeline_def, types
from feedline._core.nested import leaves, map_leaves
from tests.support import records
from tests.support.programs import ROOT, run_code
from tests.support.sources import soon
from tools.loopback_cluster import loopback_cluster

pytestmark = [pytest.mark.ray, pytest.mark.slow]
COUNT = 30


@pytest.fixture(scope="module")
def cluster():
    with loopback_cluster(enable_worker_prestart=False, prestart_worker_first_driver=False) as (add, kill):
        from feedline.plugin import ray

        yield SimpleNamespace(nodes=[add(1), add(1)], kill=kill, plugin=ray)


@pytest.fixture(scope="module")
def executor(cluster):
    with cluster.plugin.RayExecutor(2) as executor:
        yield executor


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("ray") / "photos", np.random.default_rng(0)
    (root / "all").mkdir(parents=True)
    for number in range(COUNT):
        image = Image.fromarray(rng.integers(0, 256, (120, 160 + number, 3), np.uint8))
        image.save(root / "all" / f"{number:02}.jpg")
    return sorted(map(str, root.glob("all/*")))


@pytest.fixture(scope="module")
def damaged(photos, tmp_path_factory):
    """Some fail when they are read, some when they are opened, and some only in the last tape."""
    root, files = tmp_path_factory.mktemp("damaged"), list(photos)
    for number in (1, 4, 5, 6, 7, 13, 22):
        data = Path(photos[number]).read_bytes()
        files[number] = str(root / f"{number}.jpg")
        Path(files[number]).write_bytes({1: b"", 13: b"no image"}.get(number, data[: len(data) * 3 // 4]))
    return files


@pipeline_def(batch_size=4, num_threads=1, seed=3)
def training(files):
    jpegs, labels = fn.readers.file(files=files, random_shuffle=True)
    images = fn.resize(fn.decoders.image_random_crop(jpegs), size=(32, 32))
    mean = fn.random.uniform(range=(100, 130), shape=[3])
    return fn.crop_mirror_normalize(images, mean=mean, std=[58.0], mirror=fn.random.coin_flip()), labels


def items(get, count=COUNT, **options):
    class Items:  # a local class travels by value
        def __len__(self):
            return count

        def __getitem__(self, index):
            return get(index)

    pipe = Pipeline(**{"batch_size": 2, "num_threads": 1, "seed": 3} | options)
    with pipe:
        pipe.set_outputs(fn.readers.dataset(Items(), keys=[0])[0])
    return pipe


def described(batches):
    return [map_leaves(lambda each: (each.dtype, each.shape, each.tobytes()), batch) for batch in batches]


def numbers(batches):
    return [int(each) for batch in batches for each in batch[0]]


def test_it_gives_the_local_batches_as_bytes_and_keeps_the_seek_index_warm(executor, photos):
    local = Loader(training(photos, jpeg_index_budget=0))  # or the workers would share its index
    pipe = training(photos)
    for _ in range(3):
        batches = list(Loader(pipe, executor=executor))
        assert described(batches) == described(local)
    assert all(each.flags.writeable and each.flags.c_contiguous for each in leaves(batches))
    stats = pipe.stats()
    assert batches[0][0].dtype == np.float32
    assert stats["executor_bytes"] <= stats["executor_batches"] * 4 * (32 * 32 * 3 + 4)
    assert stats["jpeg_indexed"] >= COUNT


@pytest.mark.parametrize(
    "options",
    [{"rank": 2, "world_size": 4, "last_batch": "pad"}, {"weights": np.arange(COUNT), "seed": 9}],
    ids=["padded rank", "weights"],
)
def test_options_of_the_loader_mean_the_same(executor, damaged, options):
    local, remote = (
        Loader(training(damaged, on_error="skip", max_errors=99), mask=True, executor=each, **options)
        for each in (None, executor)
    )
    assert described(remote) == described(local)


@pytest.mark.parametrize("on_error", ["skip", "drop"])
@pytest.mark.parametrize("shuffle", [False, True])
def test_bad_samples_are_handled_and_listed_as_locally(executor, damaged, on_error, shuffle):
    pipes = [training(damaged, on_error=on_error, max_errors=99) for _ in range(2)]
    local, remote = (
        Loader(pipe, shuffle=shuffle, mask=True, executor=each)
        for pipe, each in zip(pipes, (None, executor), strict=True)
    )
    assert described(remote) == described(local)
    listed = [list(map(str, pipe.bad_samples())) for pipe in pipes]
    assert listed[0] == listed[1] and len(listed[0]) == 7


def test_an_error_costs_its_step_and_keeps_its_type(executor, damaged):
    def steps(executor):
        loop, seen = iter(Loader(training(damaged), shuffle=False, executor=executor)), []
        for _ in range(8):
            try:
                seen.append(described([next(loop)]))
            except DataError as error:
                seen.append((error.source, error.operator, error.cause))
        return seen

    remote = steps(executor)
    assert remote == steps(None) and remote[0][0] == damaged[1]


def test_graphs_of_all_kinds_travel(executor, photos):
    @feedline.operator
    def shifted(value, *, by: int = 1):
        return value + by

    @pipeline_def(batch_size=4, num_threads=1, seed=5, enable_conditionals=True)
    def everything():
        jpegs, labels = fn.readers.file(files=photos)
        ragged = fn.decoders.image(jpegs)
        (nested,) = fn.readers.dataset(
            [[{"a": np.arange(n % 3), "b": [np.float32(n), "name"]}] for n in range(COUNT)], keys=[0]
        )
        lock = threading.Lock()  # a source stays with the trainer, so it need not be picklable
        fed = fn.external_source(lambda info: np.int32(info.idx_in_epoch + lock.locked()), batch=False)
        small = fn.resize(ragged, size=(20, 20))
        either = fn.flip(small) if fn.random.coin_flip() else small
        deep = labels
        for _ in range(400):
            deep = fn.reshape(deep, shape=[1])
        return {
            "ragged": [ragged, fn.cast(fn.flip(ragged), dtype=types.FLOAT)],
            "scaled": (either / 255 - 0.5) * fn.random.uniform(range=(1, 2)),
            "nested": nested,
            "own": (shifted(fed, by=3), fn.python_function(labels, function=lambda label: label * 2)),
            "twice": (deep, deep),
        }

    assert described(Loader(everything(), executor=executor)) == described(Loader(everything()))


@pytest.mark.parametrize("ending", ["cast", "arithmetic", "transposed"])
def test_other_endings_run_on_the_trainers_side(executor, photos, ending):
    @pipeline_def(batch_size=COUNT, num_threads=1)
    def floats():
        images = fn.resize(fn.decoders.image(fn.readers.file(files=photos)[0]), size=(32, 32))
        if ending == "cast":
            return fn.cast(images, dtype=types.FLOAT)
        images = images / 127.5 - 1
        return fn.transpose(images, perm=[2, 0, 1]) if ending == "transposed" else images

    remote = Loader(floats(), executor=executor)
    assert described(remote) == described(Loader(floats()))
    stats = remote.pipeline.stats()
    assert stats["executor_bytes"] <= stats["executor_batches"] * COUNT * (32 * 32 * 3 + 16)


@pytest.mark.parametrize("kind", ["tfrecord", "webdataset", "mxnet", "caffe"])
def test_record_files_are_read_on_the_workers(executor, tmp_path, kind):
    records.write(kind, tmp_path / "shard", records.items())

    @pipeline_def(batch_size=5, num_threads=1, seed=1)
    def reading():
        return records.read(kind, [str(tmp_path / "shard")])

    local, remote = (Loader(reading(), shuffle=True, executor=each) for each in (None, executor))
    assert described(remote) == described(local)


def test_a_function_may_have_processes_of_its_own_there(executor):
    @pipeline_def(batch_size=4, num_threads=1, seed=1)
    def doubled():
        (number,) = fn.readers.dataset([(each,) for each in range(8)], num_workers=1)
        return fn.python_function(number, function=lambda each: 2 * each, num_workers=1)

    assert numbers(Loader(doubled(), executor=executor)) == list(range(0, 16, 2))


def test_a_pipeline_of_external_sources_moves_in_mid_stream(executor, photos):
    @pipeline_def(batch_size=2, num_threads=1, seed=1)
    def decoding():
        files = (np.fromfile(name, np.uint8) for name in photos)
        jpegs = fn.external_source(files, batch=False)
        return fn.resize(fn.decoders.image_random_crop(jpegs), size=(32, 32))

    pipe = decoding()
    batches = [*islice(Loader(pipe), 3), *islice(Loader(pipe, executor=executor), 6), *Loader(pipe)]
    assert described(batches) == described(Loader(decoding()))


def test_states_move_between_local_and_remote_loaders(executor, photos):
    expected, batches, state = described(Loader(training(photos))), [], None
    for each in (executor, None, executor):
        loader = Loader(training(photos), executor=each)
        if state:
            loader.load_state_dict(state)
        batches += islice(loader, 3)
        state = loader.state_dict()
    assert described(batches) == expected


def test_workers_run_no_further_ahead_than_in_flight(executor, tmp_path):
    def get(index):
        (tmp_path / str(index)).touch()
        return (index,)

    loader = Loader(items(get, 1000), executor=executor)
    assert numbers(islice(loader, 2)) == [0, 1, 2, 3]
    while loader.pipeline.stats()["executor_batches"] < 2 + 5:
        time.sleep(0.02)
    time.sleep(0.2)
    assert len(list(tmp_path.iterdir())) == 2 * (2 + 5)


def test_neither_held_nor_waiting_batches_keep_memory_in_rays_store(executor):
    from ray._private.internal_api import memory_summary

    def mebibytes():
        return int(re.search(r"Plasma memory usage (\d+) MiB", memory_summary(stats_only=True))[1])

    pipe = items(lambda index: [np.full((1 << 20) + index % 4 // 3, index, np.uint8)], 8)
    loop = iter(Loader(pipe, shuffle=False, executor=executor))
    held = [next(loop), next(loop)]  # one dense and one ragged
    assert soon(lambda: pipe.stats()["executor_batches"] >= 4 and mebibytes() < 2)
    assert [sample[-1] for (batch,) in held for sample in batch] == [0, 1, 2, 3]


def test_graphs_that_cannot_travel_are_refused(executor):
    lock = threading.Lock()
    with pytest.raises(
        TypeError, match=r"the dataset of fn.readers.dataset at .*test_ray.py.* cannot be sent.*lock"
    ):
        Loader(items(lambda index: (lock.locked(),)), executor=executor)
    with Pipeline(batch_size=2, num_threads=1) as pipe:
        pipe.set_outputs(fn.python_function(function=lambda: np.zeros(1)))
    with pytest.raises(ValueError, match=r"fn.python_function at .* must see all batches in order"):
        Loader(pipe, executor=executor)
    with pytest.raises(TypeError, match="executor must be"):
        Loader(pipe, executor="ray")


def test_a_worker_that_finds_other_files_says_so(executor, photos, tmp_path):
    (tmp_path / "class").mkdir()
    for number in range(3):
        (tmp_path / "class" / f"{number}.jpg").write_bytes(Path(photos[0]).read_bytes())
    with Pipeline(batch_size=2, num_threads=1) as pipe:
        pipe.set_outputs(fn.readers.file(file_root=str(tmp_path))[1])
    loader = Loader(pipe, executor=executor)
    (tmp_path / "class" / "1.jpg").unlink()
    with pytest.raises(RuntimeError, match=r"finds other data .* 2 samples, .* and the trainer 3 samples"):
        next(iter(loader))


def test_arguments_are_checked(cluster, executor):
    for name, value in {"workers": 0, "threads": 1.5, "in_flight": -1, "resend_after": 0}.items():
        with pytest.raises(ValueError, match=f"{name} must be"):
            cluster.plugin.RayExecutor(**{name: value})
    with pytest.raises(TypeError, match="`threads` says how many CPUs"):
        cluster.plugin.RayExecutor(num_cpus=2)
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(executor)


def test_it_needs_ray_and_a_cluster(cluster, monkeypatch):
    monkeypatch.setattr(cluster.plugin.ray, "is_initialized", lambda: False)
    with pytest.raises(RuntimeError, match=r"call ray\.init first"):
        cluster.plugin.RayExecutor()
    done = run_code("import sys; sys.modules['ray'] = None; import feedline.plugin.ray", status=1)
    assert "pip install 'feedline[ray]'" in done.stderr


def test_without_room_on_the_cluster_it_warns_and_times_out(cluster, caplog):
    pipe = items(lambda index: (index,), stall_warning=0.1, timeout=0.5)
    with cluster.plugin.RayExecutor(threads=64) as crowded:
        loop = iter(Loader(pipe, executor=crowded))
        with pytest.raises(TimeoutError, match=r"no Ray worker is ready\. Each needs 64 free CPUs"):
            next(loop)
    assert "no batch has come" in caplog.text
    with pytest.raises(RuntimeError, match="the RayExecutor is closed"):
        next(loop)
    assert numbers(Loader(pipe)) == list(range(COUNT))


def test_the_example_in_the_docs_runs(cluster, executor, photos, monkeypatch):
    """Its block is marked `py`, so that the general test of the docs does not look for a cluster."""
    signature = inspect.signature(cluster.plugin.RayExecutor)
    monkeypatch.setattr(cluster.plugin, "RayExecutor", lambda **given: signature.bind(**given) and executor)
    monkeypatch.setattr(cluster.plugin.ray, "init", lambda address: None)
    monkeypatch.chdir(Path(photos[0]).parents[2])
    page, names = (ROOT / "docs" / "many-machines.md").read_text("utf-8"), {}
    exec(re.search(r"^```py\n(.*?)^```", page, re.DOTALL | re.MULTILINE)[1], names)
    assert names["images"].shape == (COUNT, 3, 224, 224)


def once(folder):
    """A function that is true at its first call only, in whichever process."""

    def is_first():
        try:
            (folder / "met").touch(exist_ok=False)
        except FileExistsError:
            return False
        return True

    return is_first


def wait_for_both_workers(executor):
    loader, seen = Loader(items(lambda index: (os.getpid(),)), executor=executor), set()
    while len(seen) < 2:
        seen.update(numbers(loader))


def test_a_stuck_worker_is_passed_over(executor, tmp_path, monkeypatch):
    is_first = once(tmp_path)

    def get(index):
        if index == 9 and is_first():
            while not (tmp_path / "go on").exists():
                time.sleep(0.05)
        return (index,)

    wait_for_both_workers(executor)
    monkeypatch.setattr(executor, "_resend_after", 0.2)
    loader = Loader(items(get), executor=executor)
    try:
        assert numbers(loader) == list(range(COUNT))
    finally:
        (tmp_path / "go on").touch()
    assert loader.pipeline.stats()["executor_resent"] > 0


def test_a_stuck_batch_times_out_and_is_not_lost(executor, tmp_path):
    def get(index):
        while index == 2 and not (tmp_path / "go on").exists():
            time.sleep(0.05)
        return (index,)

    loop, batches = iter(Loader(items(get, 6, timeout=0.3), executor=executor)), []
    while len(batches) < 3:
        try:
            batches.append(next(loop))
        except TimeoutError as error:
            if re.search(r"the batch is with Ray, in process \d+ on", str(error)):
                (tmp_path / "go on").touch()
    assert numbers(batches) == list(range(6))


def test_a_batch_that_crashes_every_worker_is_an_error_and_they_are_replaced(cluster, executor, monkeypatch):
    monkeypatch.setattr(cluster.plugin, "_MOST_LOSSES", 1)
    monkeypatch.setattr(executor, "_in_flight", 1)
    loop = iter(Loader(items(lambda index: os._exit(1) if index == 2 else (index,), 6), executor=executor))
    assert numbers([next(loop)]) == [0, 1]
    with pytest.raises(RuntimeError, match="3 Ray workers were lost while they had the same batch"):
        next(loop)
    assert numbers(loop) == [4, 5]


def test_killing_a_node_in_mid_epoch_changes_no_batch(cluster, executor, damaged):
    local, remote = (
        Loader(training(damaged * 4, on_error="skip", max_errors=99), executor=each)
        for each in (None, executor)
    )
    wait_for_both_workers(executor)
    loop = iter(remote)
    batches = list(islice(loop, 8))
    resent = remote.pipeline.stats()["executor_resent"]
    cluster.kill(cluster.nodes[0])
    assert described([*batches, *loop]) == described(local)
    assert remote.pipeline.stats()["executor_resent"] > resent
    assert described(remote) == described(local)
    assert remote.state_dict() == local.state_dict()
