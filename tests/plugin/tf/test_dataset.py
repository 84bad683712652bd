import gc
import threading

import numpy as np
import pytest

from feedline import fn, pipeline_def, types
from tests.support.pipelines import numbered

pytestmark = [pytest.mark.tf, pytest.mark.slow]


@pytest.fixture(scope="module")
def tf():
    import tensorflow

    return tensorflow


@pytest.fixture(scope="module")
def plugin():
    from feedline.plugin import tf

    return tf


def define(graph, batch_size=2, **options):
    return pipeline_def(graph, batch_size=batch_size, num_threads=2, **options)()


@pytest.fixture
def photos(numbered_files):
    def graph(**options):
        data, labels = numbered(numbered_files, 6, **options)
        return fn.resize(fn.decoders.image(data, device="mixed"), size=(3, 4)), labels

    return graph


def labels_of(dataset, count):
    return [int(label) for _, labels in dataset.take(count) for label in labels.numpy().ravel()]


def test_types_and_shapes_are_inferred_and_each_iterator_starts_anew(tf, plugin, photos):
    dataset = plugin.DALIDataset(define(photos))
    assert dataset.element_spec == (tf.TensorSpec((2, 3, 4, 3), tf.uint8), tf.TensorSpec((2, 1), tf.int32))
    assert dataset.cardinality() == tf.data.INFINITE_CARDINALITY
    assert labels_of(dataset, 4) == labels_of(dataset, 4) == [0, 1, 2, 3, 4, 5, 0, 1]
    held = list(dataset.take(3))
    assert [np.unique(image).tolist() for images, _ in held for image in images] == [[n] for n in range(6)]


def test_dropped_iterators_leave_no_threads(tf, plugin, photos):
    dataset, before = plugin.DALIDataset(define(photos)), set(threading.enumerate())
    iterator = iter(dataset)
    next(iterator)
    started = [thread for thread in set(threading.enumerate()) - before if "feedline" in thread.name]
    del iterator
    gc.collect()
    tf.constant(np.zeros(1))  # TensorFlow lets go of arrays at its next call
    for thread in started:
        thread.join(5)
    assert started and not any(thread.is_alive() for thread in started)


def test_structures(tf, plugin, photos):
    single = plugin.DALIDataset(define(lambda: photos()[1]), tf.int32, (None,), batch_size=3)
    assert single.element_spec == tf.TensorSpec((3,), tf.int32) and next(iter(single)).numpy().tolist() == [
        0,
        1,
        2,
    ]
    named = plugin.DALIDataset(
        define(lambda: dict(zip("yx", photos(), strict=True))), output_shapes={"x": [2]}
    )
    batch = next(iter(named))
    assert (batch["y"].shape, batch["x"].numpy().tolist()) == ((2, 3, 4, 3), [0, 1])
    with pytest.warns(DeprecationWarning, match="write output_dtypes"):
        assert len(plugin.DALIDataset(define(photos), dtypes=[tf.uint8, tf.int32]).element_spec) == 2


@pytest.mark.parametrize(
    ("dtype", "shape", "message"),
    [
        ("int32", (2, 3, 1, 1), "pipeline gives .2, 1, 3, 1."),
        ("int32", (2, None, None), "ambiguous"),
        ("int32", (6,), "should have the shape"),
        ("int64", None, "declared as int64, but the pipeline gives int32"),
    ],
)
def test_a_broken_promise_is_an_error(tf, plugin, dtype, shape, message):
    pipe = define(lambda: types.Constant(np.zeros((1, 3, 1), np.int32)))
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        next(iter(plugin.DALIDataset(pipe, tf.as_dtype(dtype), shape)))


def test_in_a_function_and_in_a_session(tf, plugin, photos):
    @tf.function
    def total():
        result = 0
        for _, labels in plugin.DALIDataset(define(photos)).take(3):
            result += tf.reduce_sum(labels)
        return result

    assert total() == 15
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        iterator = tf.compat.v1.data.make_initializable_iterator(plugin.DALIDataset(define(photos)))
        labels = iterator.get_next()[1]
        for _ in range(2):
            session.run(iterator.initializer)
            assert [session.run(labels)[0, 0] for _ in range(2)] == [0, 2]


def test_keras_learns(tf, plugin, photos):
    model = tf.keras.Sequential(
        [tf.keras.layers.Flatten(), tf.keras.layers.Dense(1, kernel_initializer="zeros")]
    )
    model.compile(tf.keras.optimizers.SGD(1e-3), "mse")
    history = model.fit(
        plugin.DALIDataset(define(photos)), epochs=2, steps_per_epoch=9, shuffle=False, verbose=0
    )
    assert history.history["loss"][-1] < 0.01 < history.history["loss"][0]


def test_each_replica_reads_its_own_shard(tf, plugin, numbered_files):
    def shard(context):
        options = {"shard_id": context.input_pipeline_id, "num_shards": context.num_input_pipelines}
        return plugin.DALIDataset(define(lambda: numbered(numbered_files, 8, **options)[1]), tf.int32, (2,))

    def first_step(options):
        strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
        batches = iter(strategy.distribute_datasets_from_function(shard, options))
        step = tf.function(lambda: strategy.run(tf.identity, (next(batches),)))
        return [each.numpy().tolist() for each in step().values]

    mode = tf.distribute.InputReplicationMode.PER_REPLICA
    each_its_own = tf.distribute.InputOptions(
        experimental_fetch_to_device=False, experimental_replication_mode=mode
    )
    assert first_step(each_its_own) == [[0, 1], [4, 5]]
    assert first_step(None) == [[0, 1], [2, 3]]


def test_an_iterator_resumes_from_a_tensorflow_checkpoint(tf, plugin, photos, tmp_path):
    def start():
        return iter(
            plugin.DALIDataset(define(lambda: photos(random_shuffle=True), enable_checkpointing=True))
        )

    def take(iterator, count):
        return [next(iterator)[1].numpy().tolist() for _ in range(count)]

    first, second = start(), start()
    take(first, 2)
    path = tf.train.Checkpoint(data=first).save(str(tmp_path / "step"))
    tf.train.Checkpoint(data=second).restore(path)
    assert take(first, 8) == take(second, 8)


def test_inputs_of_samples_batches_and_sources(tf, plugin):
    def graph():
        ragged, batched = fn.external_source(name="a"), fn.external_source(name="b")
        counted = fn.external_source(lambda info: np.int32(info.idx_in_epoch), batch=False)
        return fn.pad(ragged, fill_value=-1), fn.flip(batched), counted

    inputs = {
        "a": tf.data.Dataset.range(5).map(lambda n: tf.range(n + 1)),
        "b": plugin.experimental.Input(
            tf.data.Dataset.from_tensors(np.uint8([[[[1], [2]]]] * 2)).repeat(), layout="HWC", batch=True
        ),
    }
    dataset = plugin.experimental.DALIDatasetWithInputs(
        define(graph), input_datasets=inputs, output_dtypes=(tf.int64, tf.uint8, tf.int32)
    )
    for _ in range(2):
        _, (padded, flipped, counted) = dataset.as_numpy_iterator()
        assert padded.tolist() == [[0, 1, 2, -1], [0, 1, 2, 3]]
        assert (flipped.ravel().tolist(), counted.tolist()) == ([2, 1, 2, 1], [2, 3])


def test_a_source_that_ends_ends_the_data_set(tf, plugin):
    pipe = define(lambda: fn.external_source([np.float32([1, 2]), np.float32([3, 4])]))
    dataset = plugin.experimental.DALIDatasetWithInputs(pipe, tf.float32, (2,))
    assert [batch.tolist() for batch in dataset.as_numpy_iterator()] == [[1, 2], [3, 4]]


def test_inputs_must_match_the_sources(tf, plugin):
    pipe, numbers = define(lambda: fn.external_source(name="images")), tf.data.Dataset.range(4)
    with pytest.raises(ValueError, match="DALIDatasetWithInputs"):
        plugin.DALIDataset(pipe, tf.int64)
    for inputs, message in (
        ({"image": numbers}, "did you mean 'images'"),
        ({}, "an entry in input_datasets"),
    ):
        with pytest.raises(ValueError, match=message):
            plugin.experimental.DALIDatasetWithInputs(pipe, tf.int64, input_datasets=inputs)
    with pytest.raises(TypeError, match="cannot be inferred"):
        plugin.experimental.DALIDatasetWithInputs(pipe, input_datasets={"images": numbers})
