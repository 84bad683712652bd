import importlib.metadata

import pytest

from tests.support.programs import python

pytestmark = pytest.mark.slow
PROGRAM = """
import multiprocessing, subprocess, sys
import nvidia.dali as dali
import nvidia.dali.fn as fn
import nvidia.dali.fn.random
from nvidia.dali.pipeline import Pipeline, pipeline_def
from nvidia.dali.plugin.base_iterator import LastBatchPolicy
import feedline

def whose():
    return nvidia.dali.__name__

if __name__ == "__main__":
    assert dali is feedline and Pipeline is feedline.Pipeline and fn.__spec__.name == "feedline.fn"
    pipe = pipeline_def(lambda: fn.random.coin_flip(probability=1))(batch_size=2, num_threads=1)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        child = pool.apply(whose)
    code = "from nvidia import dali; print(dali.__name__)"
    grandchild = subprocess.check_output([sys.executable, "-c", code], text=True)
    print(sys.argv[1:], pipe.run()[0].as_array().tolist(), child, grandchild.strip())
    sys.exit(3)
"""


@pytest.mark.parametrize("how", [["train.py"], ["-m", "train"]], ids=["script", "module"])
def test_a_dali_program_and_its_children_run_on_feedline(tmp_path, how):
    (tmp_path / "train.py").write_text(PROGRAM)
    done = python("-m", "feedline", "run", *how, "-m", "--help", "a b", cwd=tmp_path, status=3)
    assert done.stdout == "['-m', '--help', 'a b'] [1, 1] feedline feedline\n"


def test_other_nvidia_packages_and_the_users_sitecustomize_still_work(tmp_path):
    (tmp_path / "site/nvidia").mkdir(parents=True)
    (tmp_path / "site/nvidia/other.py").write_text("name = 'other'")
    (tmp_path / "site/sitecustomize.py").write_text("print('customised')")
    (tmp_path / "train.py").write_text(
        "import nvidia.other, nvidia.dali.types as t; print(nvidia.other.name, t.__name__)"
    )
    done = python("-m", "feedline", "run", tmp_path / "train.py", PYTHONPATH=str(tmp_path / "site"))
    assert done.stdout == "customised\n" * 2 + "other feedline.types\n"  # the command, then the program


@pytest.mark.parametrize("module", ["experimental.dynamic", "plugin.triton", "no_such_module"])
def test_what_we_lack_is_never_taken_from_an_installed_dali(tmp_path, module):
    (tmp_path / "train.py").write_text(f"import nvidia.dali.{module}")
    assert module in python("-m", "feedline", "run", tmp_path / "train.py", status=1).stderr.splitlines()[-1]


def test_a_program_that_asks_for_dalis_version_gets_that_of_the_api(tmp_path):
    (tmp_path / "train.py").write_text(
        "import feedline; print(feedline.__version__); import nvidia.dali.fn; print(nvidia.dali.__version__)"
    )
    own, as_dali = python("-m", "feedline", "run", tmp_path / "train.py").stdout.split()
    assert own == importlib.metadata.version("feedline")
    assert as_dali == f"2.4.0+feedline.{own}"


def test_a_missing_script_is_named():
    assert "no script 'train.py'" in python("-m", "feedline", "run", "train.py", status=2).stderr
