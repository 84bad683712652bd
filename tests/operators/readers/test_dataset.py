import os
import random
import signal
import time

import numpy as np
import psutil
import pytest
from PIL import Image

from feedline import DataError, fn, ops
from tests.support.pipelines import build, ints, pull
from tests.support.sources import Squares, soon


class Computed:
    def __init__(self, function, count=8):
        self.function, self.count = function, count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return self.function(index)


@pytest.mark.parametrize(
    ("workers", "method"),
    [(0, "fork"), (3, "fork"), (2, "thread"), pytest.param(1, "spawn", marks=pytest.mark.slow)],
)
def test_items_come_in_order(workers, method):
    pipe = build(lambda: fn.readers.dataset(Squares(10), num_workers=workers, start_method=method))
    squares, labels = pull(pipe, 3)
    assert ints(labels) == [*range(10), 0, 1]
    for square, label in zip(squares, labels, strict=True):
        np.testing.assert_array_equal(square, Squares(10)[int(label)][0], strict=True)


def test_dicts_give_dicts_whose_parts_operators_take():
    items = [{"image": Image.new("RGB", (5 + i, 4)), "about": {"id": i}, "text": "ab"} for i in range(4)]

    def graph():
        item = fn.readers.dataset(items)
        return {"image": fn.resize(item["image"], size=(2, 2)), "id": item["about"]["id"]}

    batch = build(graph).run()
    assert batch["image"].as_array().shape == (4, 2, 2, 3) and batch["id"].as_array().tolist() == [0, 1, 2, 3]
    assert batch["image"][2].source_info() == "list[2]"


@pytest.mark.parametrize("items", [np.eye(4), np.eye(4).tolist()], ids=["array", "lists of numbers"])
def test_other_items_give_one_node(items):
    np.testing.assert_array_equal(
        build(lambda: ops.readers.Dataset(items)() * 2).run()[0].as_array(), 2 * np.eye(4)
    )


def test_keys_choose_parts_without_reading_an_item():
    unread = Computed(lambda _: pytest.fail("an item was read"))
    assert list(fn.readers.dataset(unread, keys=["a", "b"])) == ["a", "b"]
    pipe = build(lambda: fn.readers.dataset([(1, None, 3)], keys=[2, 0]), 1)
    assert [ints(output) for output in pull(pipe)] == [[3], [1]]


def test_shards_shuffle_and_resume_like_any_readers():
    def shard(number, **options):
        order = {"shard_id": number, "num_shards": 2, "random_shuffle": True, "stick_to_shard": True}
        return build(lambda: fn.readers.dataset(range(16), name="r", **order), **options)

    first, second = (ints(pull(shard(number), 2)[0]) for number in range(2))
    assert sorted(first + second) == list(range(16)) and first != sorted(first)
    pipe = shard(0, enable_checkpointing=True)
    pipe.run()
    assert pipe.epoch_size("r") == 16
    assert ints(pull(shard(0, checkpoint=pipe.checkpoint()))[0]) == first[4:]


@pytest.mark.parametrize("workers", [0, 2])
def test_a_data_error_is_named_or_skipped(workers):
    def graph():
        return fn.readers.dataset(Squares(8, bad={0, 6}), num_workers=workers)[1]

    with pytest.raises(DataError, match=r"fn.readers.dataset: Squares\[0\]: unreadable"):
        build(graph).run()
    pipe = build(graph, on_error="drop")
    assert ints(pull(pipe, 2)[0]) == [1, 2, 3, 4, 5, 7]
    assert [error.source for error in pipe.bad_samples()] == ["Squares[0]", "Squares[6]"]
    assert len(pull(build(graph, on_error="skip"), 2)[0]) == 8


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize(
    ("second", "kind", "message"),
    [
        (lambda: int("x"), ValueError, r"Computed\[1\].*invalid literal"),
        (lambda: {}["k"], KeyError, r"Computed\[1\]"),
        (lambda: next(iter([])), RuntimeError, "raised StopIteration"),
        (lambda: (1, None), TypeError, r"Computed\[1\].*part \[1\] of the item cannot be used"),
        (lambda: (1, 2, 3), ValueError, r"Computed\[1\].*not a sequence of 2 parts"),
        (lambda: (1, [2]), TypeError, r"part \[1\] of Computed\[1\] is int64 of shape \(1,\)"),
    ],
)
def test_other_errors_name_the_item_and_are_never_skipped(workers, second, kind, message):
    items = Computed(lambda index: second() if index == 1 else (1, 2))
    with pytest.raises(kind, match=message):
        build(lambda: fn.readers.dataset(items, num_workers=workers), on_error="skip").run()


def test_an_error_from_a_worker_has_its_traceback():
    items = Computed(lambda index: int("x") if index else 0)
    with pytest.raises(ValueError, match="in __getitem__"):
        build(lambda: fn.readers.dataset(items, num_workers=1)).run()


def test_without_workers_one_item_is_fetched_at_a_time():
    inside = []

    def fetch(_):
        inside.append(None)
        time.sleep(0.002)
        count = len(inside)
        inside.pop()
        return count

    assert set(
        ints(pull(build(lambda: fn.readers.dataset(Computed(fetch)), prefetch_queue_depth=3), 5)[0])
    ) == {1}


def test_with_workers_the_parent_never_reads_and_they_end_with_the_pipeline():
    calls = []
    pipe = build(
        lambda: fn.readers.dataset(Computed(lambda _: calls.append(0) or os.getpid()), num_workers=2)
    )
    pids = set(ints(pull(pipe)[0]))
    pipe.close()
    assert len(pids) == 2 and not calls and soon(lambda: not any(map(psutil.pid_exists, pids)))


def test_a_killed_worker_is_an_error():
    items = Computed(lambda index: os.kill(os.getpid(), signal.SIGKILL) if index == 3 else 0)
    with pytest.raises(RuntimeError, match=r"fn.readers.dataset: worker process \d+ was killed"):
        build(lambda: fn.readers.dataset(items, num_workers=2), on_error="skip").run()


def test_the_seed_fixes_what_workers_draw_however_many_there_are():
    def draws(workers, seed):
        items = Computed(lambda _: [random.random(), np.random.random()], count=4)
        return np.ravel(
            pull(build(lambda: fn.readers.dataset(items, num_workers=workers), seed=seed), 2)
        ).tolist()

    assert draws(1, seed=1) == draws(3, seed=1) != draws(1, seed=2)
    assert len(set(draws(2, seed=1))) == 16


@pytest.mark.torch
def test_a_torch_data_set():
    import torch

    data = torch.utils.data.TensorDataset(torch.eye(4), torch.arange(4))
    rows, labels = build(
        lambda: fn.readers.dataset(torch.utils.data.Subset(data, [3, 1]), num_workers=1), 2
    ).run()
    assert rows.as_array().argmax(axis=1).tolist() == labels.as_array().tolist() == [3, 1]


@pytest.mark.parametrize(
    ("dataset", "options", "message"),
    [
        (iter([]), {}, "use fn.external_source"),
        ("photos/", {}, "__len__ and __getitem__"),
        ([], {}, "no samples"),
        ([1], {"keys": "image"}, "keys must be a list"),
        ([1], {"num_workers": -1}, "at least 0"),
        (Squares(2, bad={0, 1}), {}, "none of the first 2 items"),
    ],
)
def test_wrong_arguments_are_refused(dataset, options, message):
    with pytest.raises(RuntimeError, match=message):
        fn.readers.dataset(dataset, **options)
