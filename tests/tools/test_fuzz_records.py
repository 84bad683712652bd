import pytest

from tests.support.programs import python


@pytest.mark.slow
def test_a_slice_of_the_fuzzing_finds_nothing_and_reaches_each_outcome():
    report = python("tools/fuzz_records.py", "--cases", 100).stdout
    assert report.count("'in part'") == 5 and report.count("'refused'") == 6 and "'the same'" in report
    assert "'painted'" in report
