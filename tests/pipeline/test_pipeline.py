import copy
import functools
import inspect
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import feedline
from feedline import Pipeline, fn, ops, pipeline_def, types
from feedline._cli.photos import training_recipe, write_photos
from tests.support.pipelines import arrays, build, dali, feed, ints, numbered, pull


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return write_photos(tmp_path_factory.mktemp("photos"), 7)


@given(seed=st.integers(0, 2**31), threads=st.sampled_from([2, 8]), depth=st.integers(1, 4))
def test_threads_and_prefetching_never_change_a_batch(photos, seed, threads, depth):
    alone = training_recipe(photos, batch_size=5, seed=seed, num_threads=1)
    together = training_recipe(
        photos, batch_size=5, seed=seed, num_threads=threads, prefetch_queue_depth=depth
    )
    assert np.array_equal(pull(alone, 3), pull(together, 3))


def test_pipelines_without_a_seed_differ():
    first, second = (pull(build(fn.random.uniform, seed=None)) for _ in range(2))
    assert first != second


def test_the_three_styles_give_the_same(numbered_files):
    class Subclass(Pipeline):
        def define_graph(self):
            data, labels = ops.readers.File(files=numbered_files)()
            return [ops.decoders.Image()(data), labels]

    def graph():
        data, labels = fn.readers.file(files=numbered_files)
        return fn.decoders.image(data), labels

    with Pipeline(3, 1) as plain:
        assert Pipeline.current() is plain
        plain.set_outputs(*graph())
    assert Pipeline.current() is None
    for pipe in (plain, Subclass(3, 2), pipeline_def(batch_size=9)(graph)(batch_size=3)):
        images, labels = pull(pipe, 2)
        assert [int(image.max()) for image in images] == ints(labels) == list(range(6))


def test_outputs_keep_their_names_and_structure(numbered_files):
    batch = build(
        lambda: {"label": numbered(numbered_files, 9)[1], "more": (7, [feed([0.5] * 4), [1, 2]])}
    ).run()
    seven, (half, pair) = batch["more"]
    assert ints(arrays(batch["label"])) == [0, 1, 2, 3] and ints(arrays(seven)) == [7] * 4
    assert half.as_array().tolist() == [0.5] * 4 and pair.as_array().tolist() == [[1, 2]] * 4


def test_writing_into_an_output_changes_no_later_one(numbered_files):
    pipe = build(lambda: (np.arange(3), numbered(numbered_files, 4)[1]))
    for _ in range(5):
        constant, labels = (output.as_array() for output in pipe.run())
        assert constant.tolist() == [[0, 1, 2]] * 4 and ints(labels) == [0, 1, 2, 3]
        constant[...] = labels[...] = -1


def test_held_batches_outlive_later_runs_and_the_pipeline(photos):
    pipe = training_recipe(photos, batch_size=2, seed=1)
    held = [pipe.run()[0].as_array() for _ in range(3)]
    copies = np.array(held)
    pull(pipe, 10)
    pipe.close()
    assert np.array_equal(held, copies)


def test_scheduled_runs_and_their_mixing_with_run(numbered_files):
    pipe, seen = build(lambda: numbered(numbered_files, 5)[1], 2), []
    assert pipe.empty()
    for _ in range(3):
        pipe.schedule_run()
        assert not pipe.empty()
        seen += ints(arrays(pipe.share_outputs()[0]))
        pipe.release_outputs()
    assert seen == [0, 1, 2, 3, 4, 0]
    with pytest.raises(RuntimeError, match=r"already driven by schedule_run"):
        pipe.run()


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_draining_gives_what_was_scheduled_and_ends(numbered_files, depth):
    pipe, seen = build(lambda: numbered(numbered_files, 9)[1], 1, prefetch_queue_depth=depth), []
    for rounds in (1, 2):
        pipe.schedule_run()
        while not pipe.empty() and len(seen) < 9:
            seen += ints(arrays(pipe.share_outputs()[0]))
            pipe.release_outputs()
        assert seen == list(range(rounds * depth))


class Shifted(Pipeline):
    def define_graph(self):
        return fn.random.uniform() + self.shift


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda pipe: pickle.loads(pickle.dumps(pipe))])
def test_a_subclass_can_be_copied_until_it_has_a_graph(clone):
    pipe = Shifted(4, 1, seed=3)
    pipe.shift = 10
    other = clone(pipe)
    other.shift = 20
    np.testing.assert_allclose(other.run()[0].as_array(), pipe.run()[0].as_array() + 10, rtol=1e-6)
    for holder in (pipe, feedline.Loader(build(lambda: fn.readers.dataset([1, 2])))):
        with pytest.raises(TypeError, match=r"cannot be pickled.*state_dict"):
            clone(holder)


def test_declared_outputs_are_checked():
    def graph():
        return feed([np.zeros((2, 3), np.float32)])

    pipe = build(graph, 1, output_dtype=types.FLOAT, output_ndim=[2], output_layout="HW")
    assert (pipe.run()[0].layout(), pipe.output_dtype(), pipe.output_ndim()) == ("HW", [types.FLOAT], [2])
    for wrong in (
        {"output_dtype": types.UINT8},
        {"output_ndim": 3},
        {"output_layout": "HWC"},
        {"output_ndim": [2, 2]},
    ):
        with pytest.raises(ValueError, match=next(iter(wrong))):
            build(graph, 1, **wrong).run()


@pytest.mark.parametrize(
    "options",
    [
        {"batch_size": 0},
        {"batch_size": 2.5},
        {"num_threads": 0},
        {"device_id": -123},
        {"prefetch_queue_depth": 0},
        {"on_error": "ignore"},
        {"max_errors": 1.5},
        {"timeout": -1},
        {"max_pixels": -1},
        {"py_start_method": "clone"},
        {"bach_size": 4},
    ],
    ids=str,
)
def test_a_wrong_setting_is_named(options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        Pipeline(**options)


def test_an_error_in_a_run_names_operator_sample_file_and_line(numbered_files):
    pipe = build(lambda: fn.crop(fn.decoders.image(numbered(numbered_files, 4)[0]), crop=(99, 99)))
    with pytest.raises(RuntimeError, match=rf"(?s)fn.crop: sample 0 \({numbered_files[0]}\).*{__file__}"):
        pipe.run()


def test_an_unknown_reader_gets_a_suggestion(numbered_files):
    with pytest.raises(KeyError, match="did you mean 'Reader'"):
        build(lambda: numbered(numbered_files, 4)).epoch_size("reader")


@pytest.mark.dali
@pytest.mark.parametrize("padded", [False, True])
def test_epoch_size_counts_padding_as_in_dali(numbered_files, padded):
    def size(library):
        options = {"num_shards": 3, "pad_last_batch": padded}
        return build(lambda: tuple(numbered(numbered_files, 4, library, **options)), 5, library).epoch_size()

    assert size(feedline) == size(dali())


def test_a_sink_runs_though_no_output_needs_it():
    seen = []

    def graph():
        Pipeline.current().add_sink(fn.python_function(fn.ones(), function=lambda one: seen.append(1) or one))
        return fn.zeros()

    build(graph, 3, prefetch_queue_depth=1).run()
    assert seen == [1, 1, 1]


def test_the_feed_count_fills_the_queue_and_an_input_is_a_node_or_a_name():
    pipe = build(lambda: fn.external_source(name="x"), 1, prefetch_queue_depth=3)
    for number in range(pipe.input_feed_count("x")):
        pipe.feed_input("x", np.int32([number]))
    assert ints(pull(pipe, 3)[0]) == [0, 1, 2]
    with pytest.raises(TypeError, match="as a node or by name, not 0"):
        pipe.feed_input(0, np.int32([0]))


def test_an_unknown_argument_is_named_though_the_function_has_no_name():
    with pytest.raises(TypeError, match="'batchsize'; did you mean 'batch_size'"):
        pipeline_def(functools.partial(lambda count: fn.zeros(shape=count), 1))(batchsize=1)


@pytest.mark.parametrize("seed", ["1", b"1", [1]])
def test_a_seed_that_is_no_number_is_named(seed):
    with pytest.raises(TypeError, match="seed must be an integer"):
        Pipeline(1, seed=seed)


def test_the_constructor_shows_its_parameters():
    assert list(inspect.signature(Pipeline).parameters)[:4] == [
        "batch_size",
        "num_threads",
        "device_id",
        "seed",
    ]
