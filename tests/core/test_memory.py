import weakref

import numpy as np

from feedline._core.memory import Pool, address_of

SIZE = 1 << 20


def test_a_buffer_is_reused_only_when_its_last_view_is_gone():
    pool = Pool()
    buffer = pool.allocate(SIZE)
    address, view = address_of(buffer), buffer.view(np.float32).reshape(-1, 4)[3:5]
    del buffer
    other = pool.allocate(SIZE)
    assert address % 64 == 0 and address_of(other) != address
    del view
    assert address_of(pool.allocate(SIZE)) == address


def test_an_outsized_buffer_is_not_used_for_small_batches_and_is_freed():
    pool = Pool()
    huge = pool.allocate(50 * SIZE)
    memory = weakref.ref(huge.base.owner)
    del huge
    pool.tick()
    assert memory() is not None
    for _ in range(20):
        pool.allocate(SIZE)
        pool.tick()
    assert memory() is None
