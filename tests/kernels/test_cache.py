import os
import shutil
from pathlib import Path

import pytest

import feedline
from tests.support.programs import run_code

pytestmark = pytest.mark.slow
DRAW = """
import numpy as np
from feedline._kernels import philox
print(philox.uniform(0, np.arange(1), 1)[0, 0].round(3), philox._uniform._compiled.cache_hits)
"""


def test_kernels_are_cached_until_a_file_that_they_import_changes(tmp_path):
    shutil.copytree(Path(feedline.__file__).parent, tmp_path / "feedline")
    options = {"cwd": tmp_path, "FEEDLINE_CACHE_DIR": str(tmp_path / "cache")}
    assert [run_code(DRAW, **options).stdout for _ in range(2)] == ["0.399 0\n", "0.399 1\n"]
    with open(tmp_path / "feedline/_kernels/memory.py", "a") as file:
        file.write("# changed\n")
    assert run_code(DRAW, **options).stdout == "0.399 0\n"


def test_a_program_that_is_upgraded_while_it_runs_does_not_cache_its_old_code(tmp_path):
    shutil.copytree(Path(feedline.__file__).parent, tmp_path / "feedline")
    options = {"cwd": tmp_path, "FEEDLINE_CACHE_DIR": str(tmp_path / "cache")}
    upgrade = "import feedline._kernels.philox; open('feedline/_kernels/memory.py', 'a').write('# changed')"
    assert [run_code(code, **options).stdout for code in (upgrade + DRAW, DRAW)] == ["0.399 0\n"] * 2


def test_a_new_build_removes_only_idle_builds_of_its_own_module(tmp_path):
    idle, recent, other = (
        tmp_path / "kernels" / name for name in ("philox-" + "0" * 16, "philox-" + "1" * 16, "philox-notes")
    )
    for folder in (idle, recent, other):
        folder.mkdir(parents=True)
    for folder in (idle, other):
        os.utime(folder, (0, 0))
    run_code(DRAW, FEEDLINE_CACHE_DIR=str(tmp_path))
    assert [folder.exists() for folder in (idle, recent, other)] == [False, True, True]

    (own,) = {stored.parents[1] for stored in tmp_path.rglob("*.nbc")}
    os.utime(own, (0, 0))
    assert run_code(DRAW, FEEDLINE_CACHE_DIR=str(tmp_path)).stdout == "0.399 1\n"
    assert own.stat().st_mtime > 0


def test_a_damaged_cache_is_compiled_again(tmp_path):
    run_code(DRAW, FEEDLINE_CACHE_DIR=str(tmp_path))
    (stored,) = tmp_path.rglob("*.nbc")
    stored.write_bytes(stored.read_bytes()[:100])
    assert run_code(DRAW, FEEDLINE_CACHE_DIR=str(tmp_path)).stdout == "0.399 0\n"


def test_kernels_run_where_no_folder_can_be_made(tmp_path):
    (tmp_path / "file").touch()
    nowhere = str(tmp_path / "file" / "below")
    code = f"import tempfile; tempfile.tempdir = {nowhere!r}{DRAW}"
    done = run_code(
        code + "from feedline._kernels.cache import *; print(cache_root())",
        FEEDLINE_CACHE_DIR=nowhere,
        XDG_CACHE_HOME=nowhere,
    )
    assert (done.stdout, done.stderr) == ("0.399 0\nNone\n", "")


def test_kernels_ignore_the_switch_that_users_debug_their_own_numba_code_with(tmp_path):
    code = DRAW + "import numba; print(numba.config.DISABLE_JIT, repr(numba.config.CACHE_DIR))"
    done = run_code(code, FEEDLINE_CACHE_DIR=str(tmp_path), NUMBA_DISABLE_JIT="1", NUMBA_CACHE_DIR="theirs")
    assert done.stdout == "0.399 0\n1 'theirs'\n"
