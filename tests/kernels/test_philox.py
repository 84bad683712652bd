import itertools
from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from feedline._kernels.philox import permute, uniform


def test_the_published_answer_of_philox4x32_10_for_zeros():
    words = 0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8
    want = [(high << 21 | low >> 11) / 2**53 for high, low in (words[:2], words[2:])]
    assert uniform(0, np.array([0]), 2).tolist() == [want]


def test_a_samples_numbers_depend_on_neither_its_batch_nor_how_many_are_drawn():
    whole = uniform(5, np.arange(100), 7)
    assert np.array_equal(uniform(5, np.array([42, 3]), 3), whole[[42, 3], :3])
    assert stats.kstest(whole.ravel(), "uniform").pvalue > 0.001


@given(st.integers(0, 2**63 - 1), st.integers(1, 3000), st.integers(0, 2**40))
def test_every_index_gets_a_place_of_its_own(key, size, variant):
    assert sorted(permute(key, np.arange(size), size, variant)) == list(range(size))


def test_all_permutations_of_a_small_set_are_equally_likely():
    rounds = 12000
    drawn = permute(1, np.tile(np.arange(4), rounds), 4, np.arange(rounds).repeat(4)).reshape(-1, 4)
    counts = Counter(map(tuple, drawn.tolist()))
    assert stats.chisquare([counts[each] for each in itertools.permutations(range(4))]).pvalue > 0.001
