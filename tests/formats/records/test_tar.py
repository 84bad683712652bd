import os
import subprocess
import tarfile
from pathlib import Path

import pytest

from feedline import DataError
from feedline._formats.records import tar
from feedline._formats.records.shards import File
from tests.support.records import write_tar


def scan(path):
    return tar.scan(File(str(path), str(path), os.path.getsize(path)))


def assert_as_tarfile(path, count):
    found = scan(path)
    with tarfile.open(path, ignore_zeros=True) as archive:
        want = [(os.fsencode(each.name), each.offset_data, each.size) for each in archive if each.isreg()]
    assert list(zip(found.names, found.offsets, found.sizes, strict=True)) == want
    assert len(want) == count and not found.damage


@pytest.fixture
def gnu_tar(tmp_path):
    def run(*options):
        return subprocess.run(["tar", *options], cwd=tmp_path, check=True, capture_output=True).stdout

    try:
        if b"GNU" not in run("--version"):
            pytest.skip("needs GNU tar")
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("needs GNU tar")
    return run


@pytest.mark.parametrize("form", ["v7", "ustar", "oldgnu", "gnu", "posix"])
def test_each_format_of_gnu_tar(tmp_path, gnu_tar, form):
    folder = tmp_path / "d" / ("é" * (20 if form == "v7" else 45))
    folder.mkdir(parents=True)
    for number in range(3):
        (folder / f"{number:020}.a").write_bytes(b"x" * 256 * number)
    os.symlink("t" * (9 if form in ("v7", "ustar") else 200), folder / "0.link")
    labelled = [] if form in ("v7", "ustar") else ["--label=disk.1"]
    gnu_tar("cf", "a.tar", f"--format={form}", "--sort=name", "-b1", *labelled, "d")
    assert_as_tarfile(tmp_path / "a.tar", 3)


def test_the_long_name_of_a_folder_in_an_incremental_dump_is_its_own(tmp_path, gnu_tar):
    (tmp_path / "d" / ("f" * 120)).mkdir(parents=True)
    (tmp_path / "d/0.a").write_bytes(b"x")
    gnu_tar("cf", "a.tar", "--format=gnu", "--listed-incremental=state", "d")
    assert scan(tmp_path / "a.tar").names == [b"d/0.a"]


@pytest.mark.parametrize("version", ["", "0.0", "0.1", "1.0"])
def test_sparse_files_are_refused(tmp_path, gnu_tar, version):
    with open(tmp_path / "0.a", "wb") as file:
        file.seek(1 << 20)
        file.write(b"x")
    form = ["--format=posix", f"--sparse-version={version}"] if version else ["--format=gnu"]
    gnu_tar("cf", "a.tar", "--sparse", *form, "0.a")
    if (tmp_path / "a.tar").stat().st_size > 1 << 20:
        pytest.skip("the file system has no holes")
    with pytest.raises(DataError, match="sparse file"):
        scan(tmp_path / "a.tar")


@pytest.mark.parametrize("form", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_a_size_that_octal_digits_cannot_hold(tmp_path, form):
    large = tarfile.TarInfo("large.a")
    large.size = 8**11 + 512
    rest = Path(write_tar(tmp_path / "rest", [("small.a", b"x")], pax_headers={"comment": "a path=b"}))
    with open(tmp_path / "a.tar", "wb") as file:
        file.write(large.tobuf(form))
        file.seek(large.size, os.SEEK_CUR)
        file.write(rest.read_bytes())
    assert_as_tarfile(tmp_path / "a.tar", 2)
    os.unlink(tmp_path / "a.tar")


def test_a_checksum_of_signed_bytes(tmp_path):
    path = Path(write_tar(tmp_path / "a.tar", [("é.a", b"x")], format=tarfile.GNU_FORMAT))
    data = bytearray(path.read_bytes())
    data[148:156] = b"%06o\0 " % (int(data[148:154], 8) - 2 * 256)
    path.write_bytes(data)
    assert_as_tarfile(path, 1)


def test_a_download_that_left_zeros_in_place_of_the_rest(tmp_path, caplog):
    os.truncate(path := write_tar(tmp_path / "a.tar", [("0.a", b"x")]), 3 << 20)
    assert scan(path).names == [b"0.a"] and "from offset 1024 on are zero" in caplog.text


def test_bytes_without_a_checksum_are_no_header_whatever_they_add_up_to():
    head = (b"\xff" * 200 + b"\x7f\x48").ljust(tar.BLOCK, b"\0")
    assert sum(head) == 256 * 200 - 1 and not tar.starts_here(head)  # taken as signed, they make -1
