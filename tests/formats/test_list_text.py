"""Names that come from a text file, where the file system's encoding is not UTF-8."""

import json
import os
import subprocess

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support import sounds
from tests.support.encoded import picture, save
from tests.support.programs import ROOT, python, run_code
from tests.support.records import write_tar

JPEG = save(picture())
ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
STEMS = ["été", "猫"]


@pytest.fixture(params=["ascii", "iso8859-1"])
def run(request, tmp_path, tmp_path_factory):
    locale = dict(ASCII)
    if request.param != "ascii":
        folder = tmp_path_factory.mktemp("locales")
        locale |= {"LC_ALL": "latin", "LOCPATH": str(folder)}
        try:
            subprocess.run(["localedef", "-i", "C", "-f", "ISO-8859-1", folder / "latin"], check=True)
        except (OSError, subprocess.CalledProcessError):
            pytest.skip("needs localedef")
    encoding = run_code("import sys; print(sys.getfilesystemencoding())", **locale).stdout.strip()
    if encoding != request.param:
        pytest.skip("names are UTF-8 here in every locale")

    def run(code, *arguments, **options):
        return run_code(code, *arguments, cwd=tmp_path, PYTHONPATH=str(ROOT), **locale, **options)

    run.encoding = encoding
    return run


def test_every_reader_finds_its_files(run, tmp_path):
    for stem in STEMS:
        (tmp_path / f"{stem}.jpg").write_bytes(JPEG)
        (tmp_path / f"{stem}.wav").write_bytes(sounds.written(sounds.voice(100)))
        np.save(tmp_path / f"{stem}.npy", np.zeros(3))
    images = [{"id": n, "file_name": f"{stem}.jpg", "width": 9, "height": 9} for n, stem in enumerate(STEMS)]
    texts = {
        "images.txt": "été.jpg 0\n猫.jpg 1\n",
        "arrays.txt": "été.npy\n猫.npy\n",
        "coco.json": json.dumps({"images": images, "annotations": [], "categories": []}),
        "nemo.json": "\n".join(json.dumps({"audio_filepath": x}) for x in ("été.wav", f"{tmp_path}/猫.wav")),
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text, "utf-8")
    (tmp_path / "kind=%E7%8C%AB").mkdir()
    rows = [{"image": {"bytes": None, "path": f"{stem}.jpg"}} for stem in STEMS]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "kind=%E7%8C%AB/a.parquet")
    write_tar(tmp_path / "a.tar", [(f"{stem}.猫", JPEG) for stem in STEMS])
    code = r"""
        from feedline._formats.records.kinds import write_index
        from feedline.fn import readers
        from tests.support.pipelines import build

        saving = {"save_preprocessed_annotations": True, "save_preprocessed_annotations_dir": "saved"}
        pipe = build(lambda: (
            readers.file(file_list="images.txt")[0],
            readers.coco(annotations_file="coco.json", **saving)[0],
            readers.webdataset(paths="a.tar", index_paths=write_index("a.tar")[0], ext="\u732b"),
            *readers.parquet(path="kind*/*", columns=["image", "kind"], file_root="."),
            readers.numpy(file_list="arrays.txt"),
            readers.nemo_asr(manifest_filepaths="nemo.json", read_sample_rate=False, read_text=False),
        ), 2)
        again = build(lambda: readers.coco(preprocessed_annotations="saved", file_root=".")[0], 2)
        print([[shape[0] for shape in batch.shape()] for batch in (*again.run(), *pipe.run())])
    """
    assert json.loads(run(code).stdout) == [[len(JPEG)] * 2] * 5 + [[3, 3], [3, 3], [100, 100]]


def test_a_list_of_videos_names_them_from_the_working_folder(run, tmp_path):
    (tmp_path / "lists").mkdir()
    (tmp_path / "lists/videos.txt").write_text("猫.mp4 0\n", "utf-8")
    (tmp_path / "猫.mp4").touch()
    code = """
        import os
        from feedline._operators.video.listing import read_list

        print([os.path.exists(entry.path) for entry in read_list("lists/videos.txt")])
    """
    assert run(code).stdout == "[True]\n"


def test_a_members_name_is_a_property(run, tmp_path):
    write_tar(tmp_path / "a.tar", [("猫.jpg", JPEG)])
    code = r"""
        from feedline import fn
        from tests.support.pipelines import build

        pipe = build(lambda: fn.get_property(fn.readers.webdataset(paths="a.tar", ext="jpg"), key="source_info"))
        print(ascii(pipe.run()[0].at(0).tobytes().decode()))
    """
    assert r"\u732b.jpg" in run(code).stdout


def test_names_in_the_locales_encoding_and_urls(run, tmp_path):
    (tmp_path / os.fsdecode(b"\xe9.jpg")).touch()
    (tmp_path / "list").write_text("é.jpg 0\n猫.jpg 1\nmemory://b/é猫.jpg 2\n", "utf-8")
    code = """
        import json, os
        from feedline._formats.file_list import read_file_list

        table = read_file_list("list")
        print(json.dumps([os.path.exists(table.path(0)), table.path(2)]))
    """
    assert json.loads(run(code).stdout) == [run.encoding != "ascii", "memory://b/é猫.jpg"]


def test_a_check_and_its_outputs(run, tmp_path):
    (tmp_path / "é猫.jpg").write_bytes(JPEG)
    (tmp_path / "犬.jpg").touch()
    (tmp_path / "list.txt").write_text("é猫.jpg 0\n犬.jpg 1\n", "utf-8")
    outputs = "--json", "report.json", "--csv", "report.csv", "--clean-list", "clean.txt"
    done = run("from feedline._cli.main import main; main()", "check", "list.txt", *outputs, status=1)
    assert done.stdout.startswith(r"\u72ac.jpg: ")
    assert (tmp_path / "clean.txt").read_text("utf-8") == "é猫.jpg 0\n"
    assert [bad["path"] for bad in json.loads((tmp_path / "report.json").read_bytes())["bad"]] == ["犬.jpg"]
    assert '"犬.jpg"' in (tmp_path / "report.csv").read_text("utf-8")


def test_the_workers_of_a_check_spell_names_as_their_parent_does(tmp_path):
    (tmp_path / "猫.jpg").write_bytes(JPEG)
    code = "import sys, feedline; assert feedline.check(sys.argv[1]).ok"
    python("-X", "utf8", "-c", code, tmp_path, **ASCII)
