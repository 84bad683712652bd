"""The counting of epochs, on an iterator that needs no framework."""

import json
import warnings
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import feedline
from feedline import DataError, fn
from feedline.plugin._named import NamedIterator
from feedline.plugin._outputs import dense_output
from feedline.plugin.base_iterator import LastBatchPolicy
from tests.runtime.test_interrupts import interrupted_at, interrupted_everywhere
from tests.support.epochs import counting_source, flat, numbered, numbers
from tests.support.pipelines import build, dali

pytestmark = pytest.mark.filterwarnings("ignore:.*feedline.Loader gives")
FILL, DROP, PARTIAL = LastBatchPolicy


class Plain(NamedIterator):
    def _convert_output(self, name, output, count):
        return flat(dense_output(name, output, np.asarray, count))


def iterate(count, batch_size, policy=FILL, reader=None, pipeline=None, **options):
    options = options if "size" in options else {"reader_name": "Reader", **options}
    pipe = numbered(count, batch_size, reader, **pipeline or {})
    return Plain(pipe, ["id", "noise"], last_batch_policy=policy, **options)


def ids(steps):
    return [step[0]["id"] for step in steps]


@pytest.mark.dali
@settings(max_examples=150)
@given(st.integers(3, 20), st.integers(1, 5), st.integers(1, 3), st.sampled_from(LastBatchPolicy), st.data())
def test_the_same_samples_come_as_from_dali(count, batch_size, shards, policy, data):
    padded, sticks, is_named, auto_reset, prepares = (data.draw(st.booleans()) for _ in range(5))
    ranks = data.draw(st.lists(st.integers(0, shards - 1), min_size=1, unique=True))
    loops = data.draw(st.lists(st.sampled_from(["whole", "reset", "len", "one"]), min_size=4, max_size=6))
    size = {"reader_name": "Reader"} if is_named else {"size": count, "last_batch_padded": padded}
    if policy is DROP and count < batch_size * (shards if is_named else len(ranks)):
        return

    def transcript(library):
        module = __import__(f"{library.__name__}.plugin.pytorch", fromlist=["_"])
        reader = {"num_shards": shards, "pad_last_batch": padded, "stick_to_shard": sticks}
        loader = module.DALIGenericIterator(
            [
                numbered(count, batch_size, reader | {"shard_id": rank}, library, num_threads=1)
                for rank in ranks
            ],
            ["id", "noise"],
            last_batch_policy=module.LastBatchPolicy[policy.name],
            auto_reset=auto_reset,
            prepare_first_batch=prepares,
            **size,
        )
        for loop in loops:
            steps = islice(loader, {"len": len(loader), "one": 1}.get(loop))
            yield len(loader), loader.size, [[flat(batch["id"]) for batch in step] for step in steps]
            if loop == "reset":
                loader.reset()

    with warnings.catch_warnings(action="ignore"):
        assert list(transcript(feedline)) == list(transcript(dali()))


def test_filling_without_padding_shortens_the_next_epoch(caplog):
    loader = iterate(10, 4, auto_reset=True)
    assert [len(loader), *ids(loader)] == [3, [0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 0, 1]]
    assert [len(loader), *ids(loader)] == [2, [2, 3, 4, 5], [6, 7, 8, 9]]
    assert not caplog.records


def test_a_reset_in_mid_epoch_is_ignored(caplog):
    loader = iterate(4, 2)
    next(loader)
    loader.reset()
    assert "cannot be reset" in caplog.text and ids(loader) == [[2, 3]]
    assert next(loader, None) is None and ids(loader) == [[0, 1], [2, 3]]


@pytest.mark.parametrize(
    ("count", "policy", "reader", "warning"),
    [
        (8, FILL, {}, None),
        (10, FILL, {}, "repeats samples"),
        (10, PARTIAL, {}, "discards the start"),
        (10, DROP, {}, "discards the start"),
        (10, PARTIAL, {"pad_last_batch": True}, None),
        (10, DROP, {"pad_last_batch": True}, None),
        (9, DROP, {"pad_last_batch": True, "num_shards": 2}, "batch of padding"),
    ],
)
def test_settings_that_lose_or_repeat_samples_are_warned_of_once(count, policy, reader, warning):
    with warnings.catch_warnings(record=True, action="always") as caught:
        loader = iterate(count, 4, policy, reader)
        list(loader), list(loader)
    assert [warning in str(each.message) and each.filename == __file__ for each in caught] == [True] * bool(
        warning
    )


def test_old_arguments_work():
    with pytest.warns(DeprecationWarning) as caught:
        loader = iterate(3, 2, reader={"pad_last_batch": True}, fill_last_batch=False, dynamic_shape=True)
    assert len(caught) == 2 and ids(loader) == [[0, 1], [2]]


@pytest.mark.parametrize("auto_reset", [False, True])
def test_without_a_size_the_source_ends_each_epoch(auto_reset):
    batches = [[0, 1], [2], [3, 4]]
    pipe = build(lambda: fn.external_source(list(map(np.int32, batches)), cycle="raise"))
    loader = Plain(pipe, ["id"], auto_reset=auto_reset)
    assert ids(list(loader)) == ids(islice(loader, 2)) + ids(loader) == ids(loader) == batches
    assert loader
    with pytest.raises(TypeError, match="no length"):
        len(loader)


def test_a_source_that_ends_before_the_size_ends_the_epoch():
    loader = Plain(build(lambda: counting_source(2), 1), ["id"], size=5)
    assert ids(loader) + ids(loader) == [[0, 0], [0, 1], [1, 0], [1, 1]]


def with_a_missing_file(missing, **options):
    files = [f"{__file__}.gone" if number == missing else __file__ for number in range(5)]
    return build(lambda: fn.readers.file(files=files, name="Reader", pad_last_batch=True)[1], 2, **options)


def test_an_error_costs_all_pipelines_one_step():
    loader = Plain([with_a_missing_file(2), with_a_missing_file(None)], ["id"], reader_name="Reader")
    next(loader)
    with pytest.raises(DataError, match="gone"):
        next(loader)
    assert list(loader) == [[{"id": [4, 4]}] * 2]


def test_dropped_samples_make_a_batch_shorter():
    pipe = with_a_missing_file(2, on_error="drop")
    assert ids(Plain(pipe, ["id"], reader_name="Reader", last_batch_policy=PARTIAL)) == [[0, 1], [3], [4]]


def test_named_outputs_need_no_map():
    def first(*output_map):
        return next(Plain(build(lambda: {"a": numbers(2), "b": 7}, 2), *output_map))

    assert first() == first(["b", "a"]) == [{"a": [0, 1], "b": [7, 7]}]
    assert first(["x", "y"]) == [{"x": [0, 1], "y": [7, 7]}]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": 0}, "size cannot be 0"),
        ({"size": 4, "reader_name": "Reader"}, "size comes from the reader"),
        ({"last_batch_padded": True, "reader_name": "Reader"}, "last_batch_padded comes from"),
        ({"pipelines": [(4, 2), (4, 2)]}, "need a size or a reader_name"),
        ({"pipelines": [(4, 2), (4, 1)], "size": 4}, "same batch size"),
        ({"pipelines": [(4, 2), (6, 2)], "reader_name": "Reader"}, r"agree on epoch_size, but have \[4, 6\]"),
        ({"last_batch_policy": "DROP"}, "must be LastBatchPolicy"),
        ({"auto_reset": "always"}, "auto_reset must be"),
        ({"output_map": ["a", "a"]}, "distinct"),
        ({"output_map": ["a"]}, "1 names, but there are 2 outputs"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    pipes = [numbered(*each) for each in options.get("pipelines", [(4, 2)])]
    with pytest.raises(AssertionError, match=message):
        Plain(**{"output_map": ["a", "b"], **options, "pipelines": pipes})


def test_an_epoch_without_a_batch_is_refused():
    with pytest.raises(RuntimeError, match="no data in the pipeline"):
        iterate(3, 4, DROP, auto_reset=True)


def test_a_subclass_may_count_and_step_by_the_private_names():
    class Subclass(Plain):
        def _advance_and_check_drop_last(self, dry_run=False, end_iteration=True):
            self._counter += self.batch_size
            if (self._counter_per_gpu + self._counter > self._shard_sizes_per_gpu).any():
                self._end_iteration()

        def reset(self):
            self._counter, self._shards_id = 0, (self._shards_id + 1) % self._shards_num
            for pipe in self._pipes:
                with pipe._check_api_type_scope(feedline.types.PipelineAPIType.ITERATOR):
                    pipe.schedule_run()

    pipe = numbered(10, 2, {"num_shards": 2, "pad_last_batch": True})
    loader = Subclass(pipe, ["id", "noise"], reader_name="Reader", last_batch_policy=DROP, auto_reset=True)
    assert ids(loader) + ids(loader) == [[0, 1], [2, 3], [5, 6], [7, 8]]
    ((batch, _),) = loader._get_outputs()
    assert flat(batch) == [0, 1] and (loader._size_no_pad, loader._is_stick_to_shard) == (10, False)


@pytest.mark.dali
@pytest.mark.parametrize("policy", ["FILL", "DROP", "PARTIAL"])
@pytest.mark.parametrize("padded", [False, True])
def test_an_iterator_may_be_built_on_the_base_class(policy, padded):
    def transcript(library):
        base = __import__(f"{library.__name__}.plugin.base_iterator", fromlist=["_"])

        class Own(base._DaliBaseIterator):
            def __init__(self, checkpoints=(None, None)):
                shards = [{"num_shards": 2, "shard_id": rank, "pad_last_batch": padded} for rank in (0, 1)]
                options = {"num_threads": 1, "enable_checkpointing": True}
                pipes = [
                    numbered(11, 4, shard, library, checkpoint=checkpoint, **options)
                    for shard, checkpoint in zip(shards, checkpoints, strict=True)
                ]
                super().__init__(pipes, -1, "Reader", True, last_batch_policy=base.LastBatchPolicy[policy])
                self._stride = self._results = self._first_batch = None
                self._first_batch = self.__next__()
                self._ever_consumed = False

            def __next__(self):
                self._ever_consumed = True
                step, self._first_batch = self._first_batch, None
                if step is None:
                    step = [flat(outputs[0].as_array()) for outputs in self._get_outputs()]
                    self._schedule_runs()
                    self._advance_and_check_drop_last()
                    cuts, counts = self._remove_padded()
                    if np.any(cuts):
                        step = [batch[:count] for batch, count in zip(step, counts, strict=True)]
                return step

        loader = Own()
        resumed = Own(loader.checkpoints())
        return [list(each) for each in (loader, loader, loader, resumed)]

    assert transcript(feedline) == transcript(dali())


def calls(loader, count):
    return [next(loader, None) for _ in range(count)]


@pytest.mark.slow
@settings(max_examples=60)
@given(st.integers(6, 14), st.sampled_from(LastBatchPolicy), st.integers(0, 2), st.integers(0, 6), st.data())
def test_a_restored_iterator_does_what_the_saved_one_does(count, policy, epochs, steps, data):
    padded, auto_reset, prepares, is_named = (data.draw(st.booleans()) for _ in range(4))
    reader = {"num_shards": 2, "shard_id": 1, "pad_last_batch": padded, "random_shuffle": True}
    options = {
        "auto_reset": auto_reset,
        "prepare_first_batch": prepares,
        **({} if is_named else {"size": count}),
    }
    loader = iterate(count, 3, policy, reader, {"enable_checkpointing": True}, **options)
    for _ in range(epochs):
        list(loader)
    calls(loader, steps)
    resumed = iterate(count, 3, policy, reader, {"checkpoint": loader.checkpoints()[0], "seed": 1}, **options)
    assert resumed.checkpoints() == loader.checkpoints()
    assert [list(resumed) for _ in range(3)] == [list(loader) for _ in range(3)]


@pytest.mark.parametrize("auto_reset", [False, True])
@pytest.mark.parametrize("steps", range(6))
def test_an_iterator_over_a_source_resumes(steps, auto_reset):
    def make(**options):
        return Plain(build(lambda: counting_source(3), 1, **options), ["id"], auto_reset=auto_reset)

    loader = make(enable_checkpointing=True)
    calls(loader, steps)
    resumed = make(checkpoint=loader.checkpoints()[0])
    assert [ids(resumed), ids(resumed)] == [ids(loader), ids(loader)]


def test_a_checkpoint_of_other_settings_is_refused():
    (saved,) = iterate(8, 2, pipeline={"enable_checkpointing": True}).checkpoints()
    with pytest.raises(ValueError, match="another iterator"):
        iterate(8, 2, DROP, pipeline={"checkpoint": saved})
    with pytest.raises(ValueError, match="all pipelines must be restored"):
        Plain([numbered(8, 2, checkpoint=saved), numbered(8, 2)], ["a", "b"], reader_name="Reader")
    with pytest.raises(RuntimeError, match="enable_checkpointing"):
        iterate(8, 2).checkpoints()


def test_a_checkpoint_of_version_1_goes_on_with_the_same_samples():
    saved = Path(__file__).with_name("checkpoint_v1.json").read_bytes()
    assert json.loads(saved)["version"] == 1
    loader = iterate(10, 4, pipeline={"checkpoint": saved})
    assert [ids(loader), len(ids(loader))] == [[[6, 7, 8, 9]], 3]


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_an_interrupt_costs_no_step_and_spoils_no_checkpoint():
    def two(checkpoints=(None, None)):
        pipes = [numbered(2000, 2, enable_checkpointing=True, checkpoint=each) for each in checkpoints]
        return Plain(pipes, ["id", "noise"], reader_name="Reader")

    usual, iterator = two(), two()
    assert interrupted_everywhere(iterator.__next__, 800) == list(islice(usual, 800))
    for point in range(0, 600, 40):
        if not interrupted_at(point, iterator.__next__):
            assert next(two(iterator.checkpoints())) == next(iterator)
