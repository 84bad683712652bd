import pytest
from click.testing import CliRunner

from feedline._cli.record_indexes import rec2idx, tfrecord2idx, wds2idx
from tests.support import records


def run(command, *arguments):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize(
    "command, kind, name, index, text",
    [
        (tfrecord2idx, "tfrecord", "a.tfrecord", "a.tfrecord.idx", "0 49\n49 50\n"),
        (rec2idx, "mxnet", "a.rec", "a.idx", "0\t0\n1\t36\n"),
        (
            wds2idx,
            "webdataset",
            "a.tar",
            "a.idx",
            "v1.2 2\nbin 512 1 000000.bin cls 1536 4 000000.cls\nbin 2560 2 000001.bin cls 3584 4 000001.cls\n",
        ),
    ],
)
def test_the_index_goes_beside_the_file_or_where_it_is_told(tmp_path, command, kind, name, index, text):
    path = records.write(kind, tmp_path / name, [b"x", b"yz"])
    assert "2 samples" in run(command, path).output and run(command, path, tmp_path / "other").exit_code == 0
    assert (tmp_path / index).read_text() == (tmp_path / "other").read_text() == text


def test_failures_leave_nothing_behind_and_harm_nothing(tmp_path):
    good = records.write("tfrecord", tmp_path / "good", [b"x", b"y"])
    whole = (tmp_path / "good").read_bytes()
    (tmp_path / "cut").write_bytes(whole[:-1])
    for command, arguments, cause in [
        (tfrecord2idx, [tmp_path / "cut"], "offset 49 is cut short"),
        (tfrecord2idx, [tmp_path / "none\x1b"], "none\\x1b: cannot be read"),
        (tfrecord2idx, [good, good], "must not replace"),
        (tfrecord2idx, [good, tmp_path / "no/folder"], "cannot be written"),
        (wds2idx, [good], "not a tar archive"),
    ]:
        result = run(command, *arguments)
        assert result.exit_code == 1 and cause in result.output
    assert (
        sorted(each.name for each in tmp_path.iterdir()) == ["cut", "good"]
        and (tmp_path / "good").read_bytes() == whole
    )
