"""The pixel kernels under other builds. Their results are tested through the operators."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run(*arguments, **environment):
    command = [sys.executable, *arguments]
    done = subprocess.run(
        command, cwd=ROOT, env={**os.environ, **environment}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]


@pytest.mark.slow
def test_a_generic_cpu_gives_the_same_results():
    files = "tests/tape/test_convert.py", "tests/operators/geometry/test_resize.py"
    chosen = "every_half or float32-float16 or too_large or pillow or flat or same_size"
    run("-m", "pytest", "-q", *files, "-k", chosen, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="")


@pytest.mark.slow
def test_no_kernel_leaves_its_memory():
    run("-m", "tests.support.checked_pixels", FEEDLINE_CHECK_BOUNDS="1")
