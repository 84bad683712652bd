import numpy as np
import pytest

from feedline import fn
from feedline._pipeline.pipeline import internals
from tests.support.operators import plain
from tests.support.pipelines import build, feed, ints, numbered, pull


def stages(pipe):
    return [[node.operator.name for node in stage.nodes] for stage in internals(pipe).plan.stages]


def test_dead_nodes_go_and_equal_ones_are_shared_but_random_ones_are_not(numbered_files):
    def graph():
        fn.readers.file(file_root="no such folder")
        data, _ = numbered(numbered_files, 4)
        return fn.decoders.image(data), fn.decoders.image(data), fn.random.uniform(), fn.random.uniform()

    pipe = build(graph)
    assert sorted(name for (name,) in stages(pipe)) == [
        "decoders.image",
        "random.uniform",
        "random.uniform",
        "readers.file",
    ]
    first, second, a, b = pull(pipe)
    assert np.array_equal(first, second) and not np.array_equal(a, b)


def test_a_preserved_node_runs_though_nothing_uses_it():
    seen = []

    def graph():
        values = feed([np.int32(1), np.int32(2)])
        plain(values, lambda value: seen.append(int(value)) or value, preserve=True)
        plain(values, lambda value: seen.append(-1) or value)
        return values

    build(graph, 2, prefetch_queue_depth=1).run()
    assert sorted(seen) == [1, 2]


def test_plain_operators_run_as_one_chain_per_sample():
    def graph():
        doubled = plain(feed([np.int32(1), np.int32(2)]), lambda value: 2 * value)
        return plain(doubled, np.add, amount=fn.random.coin_flip(probability=1))

    pipe = build(graph, 2)
    assert stages(pipe) == [["random.coin_flip"], ["_plain", "_plain"]] and ints(pull(pipe)[0]) == [3, 5]


def test_a_long_graph_needs_no_recursion():
    def graph():
        value = feed([np.int32([0])])
        for _ in range(600):
            value = fn.flip(fn.reshape(value + 1, shape=[1, 1, 1], layout="HWC"))
        return value

    assert ints(pull(build(graph, 1))[0]) == [600]


def test_two_operators_cannot_share_a_name(numbered_files):
    with pytest.raises(ValueError, match=r"named 'Reader', at .*pipelines.py"):
        build(lambda: (numbered(numbered_files, 4)[1], numbered(numbered_files, 5)[1]))
