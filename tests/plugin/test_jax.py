import numpy as np
import pytest

from tests.support.epochs import flat, numbered, numbers
from tests.support.pipelines import build, feed
from tests.support.programs import python

pytestmark = pytest.mark.jax


@pytest.fixture
def plugin():
    from feedline.plugin import jax

    return jax


def shard(shard_id=0, num_shards=1):
    return numbers(16, shard_id=shard_id, num_shards=num_shards)


@pytest.mark.parametrize(
    ("count", "pmap", "shape"), [(1, None, (2, 1)), (1, True, (1, 2, 1)), (2, None, (2, 2, 1))]
)
def test_several_pipelines_add_an_axis(plugin, count, pmap, shape):
    pipes = [numbered(8, 2, {"num_shards": 2, "shard_id": rank}) for rank in range(count)]
    batch = next(
        plugin.DALIGenericIterator(pipes, ["id", "noise"], reader_name="Reader", pmap_compatible=pmap)
    )
    assert batch["id"].shape == shape and flat(batch["id"]) == [0, 1, 4, 5][: 2 * count]


def test_nested_outputs_are_stacked_part_by_part(plugin):
    def make(length):
        return build(lambda: {"x": feed([{"a": np.ones(length), "b": (np.ones(1),)}] * 2)}, 2)

    batch = next(plugin.DALIGenericIterator([make(3), make(3)], size=4))
    assert (batch["x"]["a"].shape, batch["x"]["b"][0].shape) == ((2, 2, 3), (2, 2, 1))
    with pytest.raises(ValueError, match="agree on the shape of 'x'"):
        plugin.DALIGenericIterator([make(3), make(4)], size=4)


def test_the_decorator_makes_an_iterator_that_resumes(plugin):
    make = plugin.data_iterator(output_map=["id"], reader_name="Reader")(shard)
    loader = make(batch_size=4, enable_checkpointing=True)
    next(loader)
    assert flat(next(make(batch_size=4, checkpoints=loader.checkpoints()))["id"]) == [4, 5, 6, 7]


def test_what_jax_cannot_take_is_refused(plugin):
    import jax

    partial = plugin.iterator.LastBatchPolicy.PARTIAL
    with pytest.raises(AssertionError, match="no partial last batch"):
        plugin.DALIGenericIterator(build(shard), ["id"], last_batch_policy=partial)
    with pytest.raises(ValueError, match="either sharding or devices"):
        plugin.data_iterator(shard, ["id"], sharding=jax.devices(), devices=jax.devices())
    with pytest.raises(ValueError, match="must divide by 2"):
        plugin.data_iterator(shard, ["id"], devices=jax.devices()[:1] * 2)(batch_size=3)


@pytest.mark.slow
def test_batches_are_spread_over_devices():
    """JAX takes the number of devices once per process."""
    code = "import runpy, sys; runpy.run_path(sys.argv[1])['spread_over_four_devices']()"
    python("-c", code, __file__, XLA_FLAGS="--xla_force_host_platform_device_count=4", JAX_PLATFORMS="cpu")


def spread_over_four_devices():
    import jax
    from jax.sharding import Mesh, NamedSharding, PartitionSpec

    from feedline.plugin.jax import DALIGenericIterator, data_iterator

    def first(**placement):
        array = next(data_iterator(shard, ["id"], reader_name="Reader", **placement)(batch_size=4))["id"]
        return array, {each.device.id: flat(each.data) for each in array.addressable_shards}

    devices = np.array(jax.devices())
    sharding = NamedSharding(Mesh(devices[::-1], ("batch",)), PartitionSpec("batch"))
    array, held = first(sharding=sharding)
    assert array.sharding == sharding and array.shape == (4, 1) and flat(array) == [0, 4, 8, 12]
    assert held == {3: [0], 2: [4], 1: [8], 0: [12]}
    with pytest.raises(ValueError, match="4 shards of each batch"):
        DALIGenericIterator(build(shard), ["id"], sharding=sharding)

    _, held = first(
        sharding=NamedSharding(Mesh(devices.reshape(2, 2), ("batch", "model")), PartitionSpec("batch"))
    )
    assert held == {0: [0, 1], 1: [0, 1], 2: [8, 9], 3: [8, 9]}

    array, held = first(devices=jax.devices()[:2])
    assert array.shape == (2, 2, 1) and held == {0: [0, 1], 1: [8, 9]}
    assert flat(jax.pmap(jax.numpy.sum)(array)) == [1, 17]


def test_peeking_takes_nothing_and_padding_is_marked():
    from feedline.plugin.jax.clu import peekable_data_iterator

    make = peekable_data_iterator(lambda: numbers(6, pad_last_batch=True), ["id"], reader_name="Reader")
    with pytest.warns(UserWarning, match="repeats samples"):
        loader = make(batch_size=4, enable_checkpointing=True)
    assert loader.element_spec["id"].shape == (4, 1)
    with pytest.raises(RuntimeError, match="peeked"):
        loader.checkpoints()
    for _ in range(2):
        steps = [(flat(step["id"]), flat(loader.is_nonpadding)) for step in loader]
        assert steps == [([0, 1, 2, 3], [True] * 4), ([4, 5, 5, 5], [True, True, False, False])]
        loader.reset()
        assert loader.peek_async().result() is loader.peek()


def test_a_peekable_iterator_refuses_a_change_of_shape():
    from feedline import fn
    from feedline.plugin.jax.clu import DALIGenericPeekableIterator

    loader = DALIGenericPeekableIterator(
        build(lambda: fn.external_source(lambda i: np.ones((4, i + 1)))), ["x"]
    )
    assert next(loader)["x"].shape == (4, 1)
    with pytest.raises(ValueError, match="one shape and type"):
        next(loader)
