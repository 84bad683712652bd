import os
from pathlib import Path

import numpy as np
import pytest
import simplejpeg
from click.testing import CliRunner

import feedline
from feedline._cli.check import check
from feedline._formats.records.kinds import write_index
from tests.support import records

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
