import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import feedline
from feedline._runtime.order import Order
from feedline._schema.table import OrderOptions
from tests.support.pipelines import build, dali, ints, numbered, pull


@pytest.mark.dali
@settings(max_examples=60)
@given(st.data(), st.integers(1, 23), st.integers(1, 9), st.booleans(), st.booleans())
def test_shards_and_padding_are_dalis(numbered_files, data, count, batch, stick, pad):
    shards = data.draw(st.integers(1, min(count, 5)))
    options = {
        "num_shards": shards,
        "shard_id": data.draw(st.integers(0, shards - 1)),
        "stick_to_shard": stick,
        "pad_last_batch": pad,
    }

    def observe(library):
        pipe = build(lambda: numbered(numbered_files, count, library, **options)[1], batch, library)
        return ints(pull(pipe, 15)[0]), pipe.reader_meta("Reader")

    assert observe(feedline) == observe(dali())


@given(
    st.integers(6, 500),
    st.integers(1, 6),
    st.sampled_from(["random_shuffle", "shuffle_after_epoch"]),
    st.integers(0, 10**9),
)
def test_ranks_with_seeds_of_their_own_share_out_every_epoch(size, shards, shuffle, epoch):
    seen, per_epoch = [], -(-size // shards)
    for rank in range(shards):
        options = OrderOptions(num_shards=shards, shard_id=rank, pad_last_batch=True, **{shuffle: True})
        order = Order(size, options, 1, seed=rank, mixed_shards=True)
        seen += set(order.positions(np.arange(per_epoch) + epoch * per_epoch).tolist())
    assert sorted(seen) == list(range(size))


def test_each_pass_over_a_shard_is_a_new_permutation_of_it():
    order = Order(100, OrderOptions(num_shards=3, shard_id=2, random_shuffle=True), 8, 1, mixed_shards=False)
    passes = np.split(order.positions(np.arange(200)), [34, 67, 100, 134, 167])
    assert [sorted(each) for each in passes] == [
        list(range(66, 100)),
        list(range(33)),
        list(range(33, 66)),
    ] * 2
    assert passes[0].tolist() != passes[3].tolist()
