import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices

from feedline import fn, newaxis, types
from tests.support.expressions import assert_all_as_dali, counting, results
from tests.support.pipelines import build, ints, pull

BATCHES = [[(4, 5, 3)] * 2, [(40, 21, 3), (4, 5, 3), (3, 1, 3)]]


@pytest.mark.dali
@pytest.mark.parametrize("dtype", ["uint8", "float16", "int64"])
@pytest.mark.parametrize("layout", ["HWC", None])
@pytest.mark.parametrize("shapes", BATCHES)
def test_constant_indices_match_dali(shapes, layout, dtype):
    def graph(library, x):
        new = library.newaxis
        keys = [
            0,
            -1,
            (1, 0, 2),
            np.s_[:],
            np.s_[1:, :-1],
            np.s_[:, :, ::-1],
            np.s_[::2, ::-3, 1],
            np.s_[9:2],
        ]
        keys += [np.s_[-99:99], np.s_[99:-99:-2], np.s_[new], np.s_[:, new, 0, new], np.s_[0, 0, 0, new("X")]]
        keys += [np.s_[new("F"), :, 0], np.s_[:, :, 0, new("D")]] if layout else []
        return [x[key] for key in keys] + [x[1:][::-1][0], x[library.types.Constant(1)]]

    assert_all_as_dali(graph, counting(*shapes, dtype=dtype), layouts=[layout])


@pytest.mark.dali
@pytest.mark.parametrize("dtype", ["int8", "int64"])
@pytest.mark.parametrize("shapes", BATCHES)
def test_indices_per_sample_match_dali(shapes, dtype):
    at, step = ([np.array(value, dtype) for value in row[: len(shapes)]] for row in ([-2, 1, 0], [2, -1, -3]))
    assert_all_as_dali(
        lambda _, x, at, step: [x[at], x[at:], x[:at, at::step], x[::step, :, at], x[: x.shape()[0] // 2]],
        counting(*shapes),
        at,
        step,
        layouts=["HWC", None, None],
    )


@pytest.mark.parametrize("is_deferred", [False, True])
@given(key=basic_indices((4, 5, 3), allow_newaxis=True), more=st.integers(0, 20))
def test_any_basic_index_equals_numpy(key, more, is_deferred):
    ours = tuple(newaxis if each is None else each for each in (key if isinstance(key, tuple) else (key,)))
    samples = counting((4, 5, 3), (4 + more, 5 + more, 3))
    got = results(lambda x: (fn.copy(x) if is_deferred else x)[ours], samples)
    for result, sample in zip(got, samples, strict=True):
        np.testing.assert_array_equal(result, sample[key], strict=True)


@given(
    st.lists(
        st.tuples(st.integers(0, 7), *[st.integers(-9, 9)] * 2, st.integers(-4, 4).filter(bool)),
        min_size=1,
        max_size=20,
    )
)
def test_slices_per_sample_equal_pythons(rows):
    samples, *bounds = zip(*rows, strict=True)
    inputs = [
        counting(*[(length,) for length in samples]),
        *[list(np.array(each)[:, None]) for each in bounds],
    ]
    got = results(lambda x, start, stop, step: x[start:stop:step], *inputs)
    assert [each.tolist() for each in got] == [
        x[slice(*row[1:])].tolist() for x, row in zip(inputs[0], rows, strict=True)
    ]


def test_none_means_the_whole_axis_and_warns():
    with pytest.warns(UserWarning, match="newaxis"):
        assert results(lambda x: x[None, 0], counting((2, 3)))[0].tolist() == [0, 3]


def structured():
    samples = [
        {"pair": (np.int32(i), np.int32([i, -i])), "maps": [np.full([1] * k, i + k) for k in range(3)]}
        for i in range(2)
    ]
    return fn.external_source(samples, batch=False, cycle=True)


def test_nested_samples_can_be_indexed_sliced_and_unpacked():
    def graph():
        item = structured()
        number, (plus, minus) = item["pair"]
        (last,) = item["maps"][2:]
        return number, plus, minus, item["maps"][-2] * 2, last

    assert [ints(each) for each in pull(build(graph, 2))] == [[0, 1], [0, 1], [0, -1], [2, 4], [2, 3]]


def first_of_two(node):
    first, _ = node
    return first


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (lambda item: item["mask"], r"no key 'mask'.*\['pair', 'maps'\]"),
        (lambda item: item["maps"][3], "out of range for samples of 3 parts"),
        (lambda item: item["maps"]["a"], "must be a number"),
        (lambda item: item["maps"][0, 0], "one constant index"),
        (lambda item: first_of_two(item["maps"]), "3 parts into 2 names"),
        (first_of_two, "cannot unpack dicts"),
        (lambda item: item + 1, "pick a part"),
    ],
)
def test_misused_nested_samples_are_explained(graph, message):
    with pytest.raises(RuntimeError, match=message):
        build(lambda: graph(structured()), 2).run()


@pytest.mark.parametrize("shapes", [[(3, 2)] * 2, [(9, 2), (3, 2)]])
@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (lambda x: x[3], "index 3 is out of range for axis 0 of length 3"),
        (lambda x: x[10**30], "out of range"),
        (lambda x: x[:, :, :], "too many indices"),
        (lambda x: x["mask"], "tensors, not dicts"),
        (lambda x: x[fn.random.uniform()], "integral type"),
        (lambda x: x[x.shape()], "scalar"),
        (lambda x: x[:: types.Constant(0, device="cpu")], "cannot be zero"),
        (lambda x: x[newaxis("C")], "only if the others do"),
        (first_of_two, "first axis of length"),
        (lambda x: first_of_two(x[0, 0]), "single numbers"),
    ],
)
def test_bad_indices_are_explained(graph, message, shapes):
    with pytest.raises(RuntimeError, match=message):
        results(graph, counting(*shapes))


@pytest.mark.parametrize("key", [1.5, [0, 1], np.s_[::0], np.s_[..., ...], (newaxis, newaxis("C"))])
def test_malformed_indices_fail_while_the_graph_is_defined(key):
    with pytest.raises((TypeError, ValueError, IndexError), match=r"index|step|name"):
        fn.random.uniform(shape=[3])[key]


def test_iterating_over_a_node_fails_at_once():
    node = fn.random.uniform(shape=[3])
    with pytest.raises(TypeError, match="not iterable"):
        list(node)
    with pytest.raises(TypeError, match="not iterable"):
        _, *_rest = node
    with pytest.raises(TypeError, match="not iterable"):
        _, _ = list(node)
    with pytest.raises(TypeError, match="not iterable"):
        assert 1 in node
