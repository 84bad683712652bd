"""Runs Python code in an interpreter of its own."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[2]


def python(*arguments, status=0, cwd=ROOT, **environment):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=240,
        cwd=cwd,
        env=os.environ | environment,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


def run_code(code, *arguments, **options):
    return python("-c", textwrap.dedent(code), *arguments, **options)
