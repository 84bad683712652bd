import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import feedline
from feedline import DataError, fn
from feedline._cli.check import check
from tests.support import sounds
from tests.support.encoded import cut, picture, save
from tests.support.pipelines import build

JPEG = save(picture())


def test_the_verdict_on_each_row_is_the_pipelines(tmp_path):
    (tmp_path / "beside").write_bytes(JPEG)
    images = [{"bytes": data, "path": None} for data in (JPEG, cut(JPEG), b"<html>", b"", JPEG)]
    images += [None, {"bytes": None, "path": "beside"}, {"bytes": None, "path": "gone.jpg"}]
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table({"image": images, "caption": ["a"] * 8}), path, row_group_size=2)
    pipe = build(
        lambda: fn.decoders.image(fn.readers.parquet(path=path, columns="image", file_root=tmp_path)), 1
    )
    failures = []
    for _ in images:
        try:
            pipe.run()
        except DataError as error:
            failures.append((error.source, error.cause))
    report = feedline.check(tmp_path, file_root=tmp_path)
    assert report.bad == failures and len(failures) == 5 and report.summary["formats"] == {"JPEG": 3}
    with pytest.raises(ValueError, match="is data"):
        report.write_json(path)


def test_sounds_other_bytes_and_damaged_files(tmp_path):
    flac = bytes(sounds.written(sounds.voice(9000), "FLAC"))
    audio = [{"bytes": data, "path": "a.flac"} for data in (flac, cut(flac))]
    pq.write_table(pa.table({"audio": audio, "hash": [b"1", b"2"]}), tmp_path / "audio.parquet")
    options = {"compression": "none", "write_page_checksum": True, "write_statistics": False}
    pq.write_table(pa.table({"x": [*"abc", "last"]}), tmp_path / "text.parquet", 2, **options)
    whole = (tmp_path / "text.parquet").read_bytes()
    (tmp_path / "text.parquet").write_bytes(whole.replace(b"last", b"lost"))
    (tmp_path / "cut.parquet").write_bytes(whole[:-5])
    report = feedline.check(tmp_path)
    assert [Path(path).name for path, _ in report.bad] == [
        "audio.parquet at row 1 (audio)",
        "cut.parquet",
        "text.parquet at rows 2 to 3",
    ]
    assert report.summary["formats"] == {"FLAC": 1, "other records (not decoded)": 3}


def test_tables_and_arrays_on_a_server(web):
    pq.write_table(pa.table({"image": [JPEG, b""]}), web.folder / "a.parquet")
    np.save(web.folder / "whole.npy", np.zeros(1 << 14))
    (web.folder / "cut.npy").write_bytes((web.folder / "whole.npy").read_bytes()[:-1])
    root = web.publish()
    report = feedline.check([f"{root}/{name}" for name in ("a.parquet", "whole.npy", "cut.npy")])
    assert [path for path, _ in report.bad] == [f"{root}/a.parquet at row 1", f"{root}/cut.npy"]


def test_the_missing_extra_is_named(tmp_path, monkeypatch):
    (tmp_path / "a.parquet").touch()
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    result = CliRunner().invoke(check, [str(tmp_path)])
    assert result.exit_code == 2 and "feedline[parquet]" in result.output
