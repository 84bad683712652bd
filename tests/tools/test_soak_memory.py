import re

import pytest

from tests.support.programs import python
from tools import soak_memory


@pytest.mark.slow
def test_a_slice_of_the_soak_runs_every_period():
    lines = python("tools/soak_memory.py", "--minutes", 0).stdout.splitlines()
    batches = [int(re.search(r"(\d+) batches", line)[1]) for line in lines[:-1]]
    assert batches == [batches[0] * period for period in range(1, 21)] and batches[0] > 7


def test_growth_tells_a_leak_from_a_warm_up_and_a_spike():
    assert soak_memory.growth([(100 + 5 * period, 9) for period in range(20)]).tolist() == [55, 0]
    assert soak_memory.growth([(50, 4), *[(100, 9)] * 18, (300, 20)]).tolist() == [0, 0]
