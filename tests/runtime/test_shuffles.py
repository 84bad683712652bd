import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from feedline._runtime.order import Order
from feedline._schema.table import Blocks, OrderOptions


@given(
    st.lists(st.integers(0, 90), min_size=1, max_size=6),
    st.integers(1, 5),
    st.none() | st.builds(Blocks, st.integers(2, 30), st.integers(1, 9)),
    st.sampled_from(
        [("random_shuffle",), ("shuffle_after_epoch",), ("random_shuffle", "shuffle_after_epoch")]
    ),
    st.integers(0, 10**9),
)
def test_ranks_share_out_every_epoch(files, shards, blocks, shuffles, epoch):
    bounds = np.cumsum([0, 5, *files])
    seen, size = [], int(bounds[-1])
    per_epoch = -(-size // shards)
    for rank in range(shards):
        options = OrderOptions(
            num_shards=shards, shard_id=rank, pad_last_batch=True, **dict.fromkeys(shuffles, True)
        )
        order = Order(size, options, 1, rank, False, blocks, bounds)
        seen += set(order.positions(np.arange(per_epoch) + epoch * per_epoch).tolist())
    assert sorted(seen) == list(range(size))


def test_a_window_mixes_a_few_runs_from_all_over_the_shard():
    options = OrderOptions(num_shards=3, shard_id=1, random_shuffle=True, stick_to_shard=True)
    first, second = (
        Order(30_010, options, 1, 0, False, Blocks(10, 8)).positions(np.arange(20_006)).reshape(2, -1)
    )
    for positions in (first, second):
        windows = positions[:10_000].reshape(-1, 80)
        assert max(len(set(window // 10)) for window in windows) <= 10
        assert np.median(np.ptp(windows, axis=1)) > 6000 and np.mean(np.diff(positions) == 1) < 0.03
    assert len(set(first[:800] // 10) & set(second[:800] // 10)) < 20


def test_after_each_epoch_files_change_places_but_are_read_through():
    order = Order(60, OrderOptions(shuffle_after_epoch=True), 1, 0, False, None, np.arange(0, 61, 10))
    files = order.positions(np.arange(180)).reshape(3, 6, 10)
    assert (np.diff(files) == 1).all() and len({tuple(epoch[:, 0]) for epoch in files}) == 3


def test_only_record_files_take_both_kinds_of_shuffling():
    with pytest.raises(ValueError, match="drop one"):
        Order(9, OrderOptions(shuffle_after_epoch=True, random_shuffle=True), 1, 0, False)
