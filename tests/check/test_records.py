import gzip
import os
import tempfile
from pathlib import Path

import numpy as np
import pytest
import simplejpeg
from click.testing import CliRunner

import feedline
from feedline._check import run
from feedline._cli.check import check
from feedline._formats.records.kinds import write_index
from tests.support import records, sounds, videos

JPEG = simplejpeg.encode_jpeg(np.random.default_rng(0).integers(0, 255, (24, 32, 3), np.uint8))
ITEMS = [JPEG, b"<html>Not found</html>", JPEG, JPEG[:700], JPEG]
pytestmark = pytest.mark.slow


def write_all(folder):
    for kind in ("tfrecord", "mxnet", "caffe"):
        records.write(kind, folder / kind, ITEMS)
    members = (pair for n, item in enumerate(ITEMS) for pair in [(f"{n}.jpg", item), (f"{n}.cls", b"1")])
    records.write_tar(folder / "tar", members)


def test_bad_images_are_found_in_every_format_and_named_as_the_readers_name_them(tmp_path):
    write_all(tmp_path)
    report = feedline.check(tmp_path)
    assert report.summary["formats"] == {"JPEG": 12, "other records (not decoded)": 5}
    places = [Path(each.path).name for each in report.bad]
    assert places[:2] == ["caffe at key 00000001", "caffe at key 00000003"] and len(places) == 8
    assert places[2] == f"mxnet at index {32 + len(JPEG) + -len(JPEG) % 4}"
    assert places[4].endswith(":1.jpg") and all("HTML" in each.cause for each in report.bad[::2])
    with pytest.raises(ValueError, match="cannot name records"):
        report.write_clean_list(tmp_path / "clean.txt")
    with pytest.raises(ValueError, match="is data"):
        report.write_csv(tmp_path / "tar")


def test_an_archive_that_was_left_among_the_photos_does_not_cost_the_clean_list(tmp_path):
    (tmp_path / "cat").mkdir()
    (tmp_path / "cat/a.jpg").write_bytes(JPEG)
    records.write_tar(tmp_path / "cat.tar", [("a.jpg", JPEG)])
    with pytest.warns(UserWarning, match="cannot name records"):
        feedline.check(tmp_path).write_clean_list(tmp_path / "clean.txt")
    assert (tmp_path / "clean.txt").read_text() == "cat/a.jpg 0\n"


def test_checksums_cuts_and_stale_indexes(tmp_path):
    for kind in records.INDEXED_KINDS:
        write_index(records.write(kind, tmp_path / f"stale-{kind}", records.items(9, 2000)))
        records.write(kind, tmp_path / f"stale-{kind}", records.items(9, 100))
        write_index(records.write(kind, tmp_path / f"sound-{kind}", records.items(3)))
        os.truncate(records.write(kind, tmp_path / f"cut-{kind}", records.items(3)), 1000)
    path = Path(records.write("tfrecord", tmp_path / "changed", [b"first", b"second"]))
    path.write_bytes(path.read_bytes().replace(b"second", b"sec0nd"))
    causes = {Path(path).name.split()[0].split(":")[0]: cause for path, cause in feedline.check(tmp_path).bad}
    assert "checksum" in causes.pop("changed")
    for kind in records.INDEXED_KINDS:
        assert "cut short" in causes.pop(f"cut-{kind}") and "stale" in causes.pop(f"stale-{kind}.idx")
    assert not causes


def test_the_command_takes_urls(web):
    (web.folder / "photos/cat").mkdir(parents=True)
    (web.folder / "photos/cat/bad.jpg").write_bytes(b"")
    records.write("tfrecord", web.folder / "a", ITEMS)
    root = web.publish()
    result = CliRunner().invoke(check, [f"{root}/a", f"{root}/photos/"])
    assert result.exit_code == 1 and "6 checked: 3 good, 3 bad" in result.output


def test_a_failed_download_with_a_record_files_name_is_not_passed_over(tmp_path):
    names = ["a.rec", "a.tar", "a.tfrecord", "empty.rec", "empty.tar", "empty.tfrecord"]
    for name in names:
        (tmp_path / name).write_bytes(b"" if "empty" in name else b"<html>Not found</html>" * 99)
    assert [Path(path).name.split()[0].split(":")[0] for path, _ in feedline.check(tmp_path).bad] == names


def test_compressed_files_are_unpacked_a_few_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr(run, "_MOST_UNPACKED", 0)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    for name in "ab":
        plain = Path(records.write("tfrecord", tmp_path / name, ITEMS))
        plain.write_bytes(gzip.compress(plain.read_bytes()))
    report = feedline.check(tmp_path)
    assert report.checked == 10 and [Path(path).name[0] for path, _ in report.bad] == list("aabb")
    assert sorted(os.listdir(tmp_path)) == ["a", "b"]


def test_sounds_and_videos_are_decoded_as_files_and_in_archives(tmp_path):
    videos.record(tmp_path / "clip.avi")
    whole = {
        ".avi": (tmp_path / "clip.avi").read_bytes(),
        ".flac": bytes(sounds.written(sounds.voice(9000), "FLAC")),
        ".aiff": bytes(sounds.written(sounds.voice(9000), "AIFF")),
    }
    files = {f"good{suffix}": data for suffix, data in whole.items()}
    files |= {f"cut{suffix}": data[: len(data) // 2] for suffix, data in whole.items()}
    (folder := tmp_path / "data/kind").mkdir(parents=True)
    for name, data in files.items():
        (folder / name).write_bytes(data)
    report = feedline.check(folder.parent)
    assert [Path(path).name for path, _ in report.bad] == ["cut.aiff", "cut.avi", "cut.flac"]
    assert report.summary["formats"] == {"AIFF": 1, "FLAC": 1, "video": 1}
    report.write_clean_list(folder / "clean.txt")
    assert (folder / "clean.txt").read_text() == "good.flac 0\n"  # all that readers.file would take
    archived = feedline.check(records.write_tar(tmp_path / "all.tar", sorted(files.items())))
    assert [cause for _, cause in archived.bad] == [cause for _, cause in report.bad]
