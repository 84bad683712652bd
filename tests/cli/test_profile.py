import json

import pytest

from tests.support.programs import python

pytestmark = pytest.mark.slow
SCRIPT = """
from nvidia.dali import fn, pipeline_def
import feedline

@pipeline_def(batch_size=4, num_threads=2)
def make(root):
    return fn.flip(fn.decoders.image(fn.readers.file(file_root=root, file_filters="*.png")[0]))

def loader(root):
    return feedline.Loader(make(root))

@pipeline_def(batch_size=4, debug=True)
def stepwise():
    return fn.random.uniform()

def broken():
    return 1 / 0

number = 3
"""


@pytest.fixture
def profile(tmp_path, numbered_files):
    (tmp_path / "train.py").write_text(SCRIPT)
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "class").symlink_to(numbered_files[0].rpartition("/")[0])
    return lambda *arguments, **options: python(
        "-m", "feedline", "profile", "--seconds", 0.1, *arguments, cwd=tmp_path, **options
    )


def test_the_report_and_the_trace_name_the_operators(profile, tmp_path):
    report = profile("train.py:make", "-a", "root=data", "-a", "batch_size=5", "--trace", "trace.json").stdout
    assert "samples/s on 2 threads" in report and "fn.decoders.image" in report and "not JPEG files" in report
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    threads = {each["tid"]: each["args"]["name"] for each in events if each["ph"] == "M"}
    decoding = [each for each in events if "fn.decoders.image" in each["name"]]
    batches = [each for each in events if each["name"] == "batch"]
    assert {threads[each["tid"]][:15] for each in decoding} == {"feedline-worker"}
    chunk = decoding[len(decoding) // 2]
    assert any(each["ts"] <= chunk["ts"] <= each["ts"] + each["dur"] - chunk["dur"] for each in batches)


def test_a_loader_in_a_module_gives_json(profile):
    stats = json.loads(profile("train:loader", "-a", "root=data", "--json", "--step-ms", 1).stdout)
    assert stats["samples"] == 4 * stats["batches"] > 0


@pytest.mark.parametrize(
    ("target", "status", "message"),
    [
        ("train.py", 2, "name the pipeline too"),
        ("absent.py:make", 2, "no script 'absent.py'"),
        ("train.py:maek", 2, "did you mean 'make'"),
        ("train.py:number", 2, "not a pipeline"),
        ("train.py:stepwise", 1, "debug=True"),
        ("train.py:broken", 1, "return 1 / 0"),
    ],
)
def test_mistakes_are_explained(profile, target, status, message):
    errors = profile(target, status=status).stderr
    assert message in errors and "Traceback" not in errors
