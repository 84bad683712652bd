import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[3]

OVERRUN = """
from feedline._codecs.jpeg.index import digest
from feedline._core.memory import address_of, allocate
from feedline._kernels.bounds import watching
memory = allocate(100)
at = address_of(memory)
with watching([(at, 100)]):
    digest(at, 100, at, at)
print("in range")
with watching([(at, 100)]):
    digest(at, 101, at, at)
"""


def run(*arguments):
    environment = {**os.environ, "FEEDLINE_CHECK_BOUNDS": "1"}
    return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)


def test_the_checked_build_notices_a_vector_load_one_byte_too_far():
    result = run("-c", OVERRUN)
    assert result.stdout == "in range\n"
    assert "IndexError: 64 bytes at offset 37 of range 0" in result.stderr


def test_damaged_files_do_no_harm():
    result = run(ROOT / "tools" / "fuzz_jpeg.py", "2000")
    assert result.returncode == 0, result.stderr
    assert int(re.search(r"'accepted': (\d+)", result.stdout)[1]) > 100
    assert int(re.search(r"'accepted progressive': (\d+)", result.stdout)[1]) > 50
