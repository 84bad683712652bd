import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from feedline._cli.main import main
from tests.support.encoded import picture, save


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("photos/cat").mkdir(parents=True)
    Path("photos/cat/a.jpg").write_bytes(save(picture()))
    Path("train.csv").write_text("file,age,kind\ncat/a.jpg,3,cat\n")


def check(*arguments):
    return CliRunner().invoke(main, ["check", *arguments])


def test_good_files_exit_with_0():
    result = check(
        "train.csv", "--file-root", "photos", "--label-columns", "age", "--clean-list", "clean.txt"
    )
    assert (result.exit_code, result.stdout.splitlines()[0]) == (0, "1 checked: 1 good, 0 bad")
    assert Path("clean.txt").read_text() == "photos/cat/a.jpg 3\n"


def test_bad_files_exit_with_1_and_are_named_harmlessly():
    Path("photos/cat/\x1b[31m.jpg").touch()
    result = check("photos", "--json", "-", "--csv", "bad.csv")
    assert result.exit_code == 1 and "photos/cat/\\x1b[31m.jpg: the file is empty\n" in result.stderr
    assert json.loads(result.stdout)["bad"] == [
        {"path": "photos/cat/\x1b[31m.jpg", "cause": "the file is empty"}
    ]
    assert "the file is empty" in Path("bad.csv").read_text()


def test_annotations_and_manifests_are_lists_of_files():
    images = [{"id": n, "file_name": f"cat/{name}.jpg"} for n, name in enumerate("ab")]
    found = [{"image_id": 0, "category_id": 1, "bbox": [0, 0, 1, 1]}]
    Path("coco.json").write_text(
        json.dumps({"images": images, "annotations": found, "categories": [{"id": 1}]})
    )
    assert "--file-root" in check("coco.json").stderr
    Path("a.wav").write_text("<html>")
    Path("speech.json").write_text('{"audio_filepath": "a.wav"}\n' * 2)
    report = json.loads(check("coco.json", "speech.json", "--file-root", "photos", "--json", "-").stdout)
    assert [Path(each["path"]).name for each in report["bad"]] == ["b.jpg", "a.wav"]
    assert report["summary"]["checked"] == 3


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["nowhere"], "does not exist"),
        (["train.csv"], "line 2: it is unclear which columns are labels. Pass --label-columns"),
        (["train.csv", "--csv", "train.csv"], "changes no file"),
        (["photos", "--clean-list", "photos/cat/a.jpg"], "changes no file"),
        (["photos", "--json", "nowhere/report.json"], "cannot write"),
        (["photos", "--json", "out", "--csv", "out"], "same name"),
        (["photos", "--filter", "jpg"], "a filter is a pattern"),
        (["photos", "--timeout", "0"], "above 0"),
    ],
)
def test_a_check_that_cannot_be_done_exits_with_2(arguments, message):
    result = check(*arguments)
    assert result.exit_code == 2 and message in result.stderr
