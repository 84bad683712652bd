import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from feedline import fn, types
from tests.support.pipelines import arrays, build


def pipeline(*batches, **options):
    return build(lambda: fn.external_source(batches, **options))


structures = st.recursive(
    st.builds("{} {}".format, st.sampled_from(["u1", "i4", "f2", "f8", "?"]), st.integers(0, 3)),
    lambda parts: (
        st.lists(parts, min_size=1, max_size=3)
        | st.lists(parts, min_size=1, max_size=3).map(tuple)
        | st.dictionaries(st.text(max_size=2), parts, min_size=1, max_size=3)
    ),
    max_leaves=6,
)


def mapped(function, tree):
    if isinstance(tree, dict):
        return {key: mapped(function, part) for key, part in tree.items()}
    return (
        type(tree)(mapped(function, part) for part in tree)
        if isinstance(tree, list | tuple)
        else function(tree)
    )


@given(structures, st.integers(1, 4), st.sampled_from([(2, 3), (0, 3), (24, 25), (20, 24)]))
def test_any_structure_of_arrays_comes_back(structure, count, sides):
    rng = np.random.default_rng(0)

    def make(leaf):
        dtype, ndim = leaf.split()
        return rng.integers(0, 9, rng.integers(*sides, int(ndim))).astype(dtype)

    def plain(array):
        return array.dtype, array.shape, array.tobytes()

    samples = [mapped(make, structure) for _ in range(count)]
    samples = [mapped(np.asarray, sample) for sample in samples]
    (batch,) = pipeline(samples).run()
    for index, sample in enumerate(samples):
        assert mapped(lambda part, index=index: plain(part.at(index)), batch) == mapped(plain, sample)


def test_python_numbers_take_the_declared_type_or_their_neighbours():
    assert pipeline([1, 2.5], dtype=types.FLOAT).run()[0].dtype == types.FLOAT
    assert pipeline([np.uint8(1), 2]).run()[0].dtype == types.UINT8
    assert pipeline([[1], [2.5, 3]]).run()[0].at(0).dtype == np.float64
    with pytest.raises(ValueError, match="sample 1 holds a number that uint8 cannot"):
        pipeline([255, 256], dtype=types.UINT8).run()


def test_python_numbers_may_turn_out_to_be_floats():
    pipe = pipeline([1], [0.5])
    assert [pipe.run()[0].at(0).item() for _ in range(2)] == [1, 0.5]


def test_an_empty_list_fits_in_with_boxes():
    boxes = np.float32([[1, 2, 3, 4]])
    pipe = pipeline([[]], [[], boxes], [[]])
    pipe.run()
    assert [(each.dtype, each.shape) for each in arrays(pipe.run()[0])] == [("f4", (0, 4)), ("f4", (1, 4))]
    (last,) = pipe.run()
    assert (last.dtype, last.ndim()) == (types.FLOAT, 2)


A, B = np.zeros(2, np.int32), np.zeros(2, np.float32)


@pytest.mark.parametrize(
    ("batch", "options", "message"),
    [
        ([A, A, B], {}, r"sample 2 is float32 of shape \(2,\), but sample 0 is int32"),
        ([[A, A], [A, A[None]]], {}, r"part \[1\] of sample 1 is int32 of shape \(1, 2\)"),
        ([{"m": [A]}, {"m": [A, A]}], {}, r"part \['m'\] of sample 1 is a sequence of 2 parts"),
        ([{"a": A}, {"b": A}], {}, "sample 1 is a dict with the keys 'b'"),
        ([A, [A]], {}, "sample 1 is a sequence of 1 parts, but sample 0 is one array"),
        ({"a": [1], "b": [1, 2]}, {}, "differ in their number of samples"),
        ([A], {"dtype": types.FLOAT}, "int32, but dtype says float32"),
        ([A], {"ndim": 2}, "1 axes, but ndim says 2"),
        ([A], {"layout": "HW"}, "layout 'HW' does not fit"),
        (([A], [A, A]), {"num_outputs": 2}, "one batch size"),
        (([A], [A, B]), {"num_outputs": 2}, "output 1: sample 1"),
        (([A],), {"num_outputs": 2}, "2 items, but got 1"),
    ],
)
def test_a_batch_that_makes_no_sense_is_explained(batch, options, message):
    with pytest.raises(RuntimeError, match=message):
        pipeline(batch, **options).run()


@pytest.mark.parametrize(("second", "what"), [(B, "dtype"), (A[None], "ndim")])
def test_arrays_keep_their_form_and_only_the_odd_batch_is_lost(second, what):
    pipe = pipeline([A], [second], [A + 1])
    pipe.run()
    with pytest.raises(ValueError, match=f"the {what} of the batch has changed"):
        pipe.run()
    assert pipe.run()[0].at(0).tolist() == [1, 1]
