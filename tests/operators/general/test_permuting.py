from collections import Counter

import numpy as np
import pytest

from feedline import fn
from tests.support.batches import noise
from tests.support.pipelines import apply, assert_same_as_dali, build, ints, numbered, pull


@pytest.mark.parametrize(
    ("repeats", "moves", "outcomes"),
    [(False, False, 6), (False, True, 2), (True, False, 27), (True, True, 8)],
)
def test_every_allowed_permutation_is_about_as_likely(repeats, moves, outcomes):
    pipe = build(lambda: fn.batch_permutation(allow_repetitions=repeats, no_fixed_points=moves), 3)
    rows = np.reshape(ints(pull(pipe, 40 * outcomes)[0]), (-1, 3))
    counts = Counter(map(tuple, rows))
    assert len(counts) == outcomes and 20 < min(counts.values()) <= max(counts.values()) < 65
    assert moves != (rows == np.arange(3)).any()


def test_a_lone_sample_keeps_its_place():
    assert ints(pull(build(lambda: fn.batch_permutation(no_fixed_points=True), 1))[0]) == [0]


@pytest.mark.dali
def test_permuting_equals_dalis():
    samples = [noise((rows, 2), seed=rows) for rows in (3, 0, 1)]
    assert_same_as_dali(lambda library, x: library.fn.permute_batch(x, indices=[2, 0, 0]), samples, "HW")


def test_samples_keep_their_file_names(numbered_files):
    def graph():
        data, labels = numbered(numbered_files, 4)
        indices = fn.batch_permutation(no_fixed_points=True)
        return fn.permute_batch(data, indices=indices), fn.permute_batch(labels, indices=indices)

    data, labels = build(graph).run()
    assert [each.source_info() for each in data] == [numbered_files[label] for label in ints(labels)]


@pytest.mark.parametrize(("indices", "message"), [([0], "each of the 2 samples"), ([0, 2], "has 2")])
def test_wrong_indices_are_refused(indices, message):
    with pytest.raises(ValueError, match=message):
        apply(lambda library, x: library.fn.permute_batch(x, indices=indices), [noise(2)] * 2)
