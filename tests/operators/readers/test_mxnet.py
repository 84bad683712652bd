from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import feedline
from feedline import DataError
from feedline._formats.records.kinds import write_index
from tests.support.pipelines import build, dali, pull
from tests.support.records import MAGIC, write_recordio


def read(count, library=feedline, **options):
    data, labels = pull(build(lambda: tuple(library.fn.readers.mxnet(**options)), count, library))
    return [(label.tolist(), bytes(item)) for label, item in zip(labels, data, strict=True)]


payloads = st.lists(st.sampled_from([MAGIC, b"abcd", b"x"]), max_size=6).map(b"".join)


@given(
    st.lists(
        st.tuples(st.lists(st.sampled_from([0.5, -2.0]), min_size=1, max_size=3), payloads),
        min_size=1,
        max_size=4,
    )
)
def test_records_in_several_parts_with_several_labels(tmp_path_factory, written):
    path = write_recordio(tmp_path_factory.mktemp("a") / "a.rec", written)
    assert (
        read(len(written), path=path)
        == read(len(written), path=path, index_path=write_index(path)[0])
        == written
    )


@pytest.mark.dali
def test_one_index_in_any_order_for_several_files(tmp_path):
    written = [(1, b"a"), ([2.0, 3.0], b"1234" + MAGIC * 2 + b"5"), (4, b""), (5, b"bcdef")]
    paths = [write_recordio(tmp_path / "a", written[:2]), write_recordio(tmp_path / "b", written[2:])]
    index = Path(write_index(write_recordio(tmp_path / "both", written))[0])
    index.write_text("".join(index.read_text().splitlines(True)[::-1]))
    options = {"path": paths, "index_path": [str(index)]}
    assert read(4, **options) == read(4, dali(), **options)


def test_more_labels_than_the_record_holds(tmp_path):
    path = Path(write_recordio(tmp_path / "a", [(1, b"abcd")]))
    path.write_bytes(path.read_bytes()[:8] + b"\2" + path.read_bytes()[9:])
    with pytest.raises(DataError, match="offset 0 has a damaged header"):
        read(1, path=path)
