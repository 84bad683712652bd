from click.testing import CliRunner

from feedline import fn
from feedline._cli.main import main
from tests.support.jpegs import encode, picture
from tests.support.pipelines import build


def index(*arguments):
    return CliRunner().invoke(main, ["index", *map(str, arguments)])


def photos(folder):
    (folder / "owl").mkdir()
    for seed in range(6):
        (folder / "owl" / f"{seed}.JPEG").write_bytes(encode(picture(100, 130, seed)))
    return folder


def test_even_the_first_epoch_is_indexed(tmp_path):
    assert "6 files: 6 added, 0 already" in index(photos(tmp_path)).output
    pipe = build(
        lambda: fn.decoders.image(fn.readers.file(file_root=str(tmp_path))[0]),
        jpeg_index_file=tmp_path / "feedline.index",
    )
    pipe.run()
    assert pipe.stats()["jpeg_indexed"] >= 4 and pipe.stats()["jpeg_unindexed"] == 0


def test_a_second_run_adds_only_what_is_new(tmp_path):
    index(photos(tmp_path))
    (tmp_path / "owl" / "loop").symlink_to(tmp_path)
    (tmp_path / "new.jpg").write_bytes(encode(picture(100, 130, 9)))
    (tmp_path / "broken.jpg").write_bytes(b"<html>")
    assert "8 files: 1 added, 6 already in the index\n1 not indexed" in index(tmp_path).output


def test_mistakes_are_explained(tmp_path):
    assert "no JPEG files" in index(tmp_path).output
    photo = photos(tmp_path) / "owl" / "0.JPEG"
    assert "not a seek index" in index(tmp_path, "-o", photo).output
    assert photo.read_bytes() == encode(picture(100, 130, 0))
    assert "cannot write" in index(tmp_path, "-o", tmp_path / "nowhere/index").output
    result = index(tmp_path, "--budget", 1024)
    assert result.exit_code == 1 and "incomplete" in result.output
