import codecs
from pathlib import Path

import pytest

from feedline import DataError
from feedline._formats.records import tar_index
from feedline._formats.records.components import STEM
from feedline._formats.records.index_text import read_pairs
from tests.support.reading import mutants

PAIRS = "0 1500\n1500 20\n"
COMPONENTS = "v1.2 2\njpg 512 7 a b.jpg cls 1536 1 a b.cls\njpg 2560 9 d/é,1.jpg\n"
EDITORS = {
    "as it is": str.encode,
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "no last newline": lambda text: text.rstrip().encode(),
    "BOM": lambda text: codecs.BOM_UTF8 + text.encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
    "blank lines and spaces": lambda text: ("\n" + text.replace("\n", "  \n\n ")).encode(),
    "a title and a comment": lambda text: f"My index of 2024\n# of 2 samples\n{text}".encode(),
}


def save(folder, data):
    (path := Path(folder, "index")).write_bytes(data)
    return str(path)


@pytest.mark.parametrize("editor", EDITORS.values(), ids=EDITORS)
def test_what_editors_save(tmp_path, editor):
    assert read_pairs(save(tmp_path, editor(PAIRS)), "a pair").tolist() == [[0, 1500], [1500, 20]]
    assert list(tar_index._read_index(editor(COMPONENTS), "index")) == [
        [(b"jpg", 512, 7, b"a b.jpg"), (b"cls", 1536, 1, b"a b.cls")],
        [(b"jpg", 2560, 9, "d/é,1.jpg".encode())],
    ]


@pytest.mark.parametrize("text", ["offset,size\n0,1500\n1500,20\n,\n", '"0";"1500.0"\n1500\t20'])
def test_what_spreadsheets_save(tmp_path, text):
    assert read_pairs(save(tmp_path, text.encode()), "a pair").tolist() == [[0, 1500], [1500, 20]]


@pytest.mark.parametrize(
    "line",
    ["1,500 20", "1.500 20", "1.5E+03 20", "-1 20", "15", "x 20", "#N/A 20", "about 0 20", f"{10**19} 20"],
)
@pytest.mark.parametrize("is_first", [True, False])
def test_a_doubtful_line_is_never_guessed_or_dropped(tmp_path, line, is_first):
    text = f"{line}\n1500 20\n" if is_first else f"{PAIRS}{line}\n"
    with pytest.raises(DataError, match=r"index: line \d"):
        read_pairs(save(tmp_path, text.encode()), "a pair")


@pytest.mark.parametrize(
    "text, cause",
    [
        (PAIRS, "not an index of a tar"),
        ("v1.3 0\n", "version v1.3"),
        ("v1.2 2\njpg 512 1 a.jpg\n", "lists 1"),
        ("v1.2 1\njpg 512\n", "line 2"),
    ],
)
def test_a_bad_index_of_an_archive(text, cause):
    with pytest.raises(DataError, match=cause):
        list(tar_index._read_index(text.encode(), "index"))


def test_the_quick_way_through_an_archives_index_agrees_with_the_careful_one():
    text = b"v1.2 3\njpg 512 7 ./a.jpg seg.png 1536 1 ./a.seg.png\njpg 2560 9 d/1.jpg\ncls 3584 0 2.cls\n"
    taken = 0
    for data in [text, *mutants(text, 2000, letters=b"0 \n./a,")]:
        if quick := tar_index._read_plain_index(data):
            assert list(quick) == list(tar_index._read_index(data, "index"))
            assert all(STEM.match(sample[0].name) for sample in quick)
            taken += 1
    assert taken > 50
