import re
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
def test_a_slice_of_the_soak_passes():
    script = Path(__file__).parents[2] / "tools" / "soak_checker.py"
    result = subprocess.run(
        [sys.executable, script, "--images", "1200"], capture_output=True, text=True, check=False
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert re.findall(r"(\w+): 1,200 images, 2\d\d bad", result.stdout) == ["rebuilding", "reusing"]
