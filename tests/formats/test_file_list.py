import csv
import io
import os
import unicodedata

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from feedline._core.errors import DataError
from feedline._formats.file_list import read_file_list

NAMES = ["a.jpg", "my cat/IMG 2 (1).jpg", "été/b, c.png"]


@pytest.fixture
def read(tmp_path):
    def read(text, files=NAMES, **options):
        for name in files:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).touch()
        (tmp_path / "train.txt").write_bytes(text.encode() if isinstance(text, str) else text)
        table = read_file_list(tmp_path / "train.txt", **options)
        return [os.path.relpath(table.path(i), tmp_path) for i in range(len(table))], table.labels

    return read


A, B, C = NAMES
PLAIN = f"{A} 3\n{B} 14\n{C} -1\n"
TABLE = f'{A},3\n{B},14\n"{C}",-1\n'
SAME = {
    "plain": PLAIN,
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "no final newline": PLAIN[:-1],
    "dos end": PLAIN + "\x1a",
    "padding": f"\n\n  {A}    3 \n \t\n{B}\t14\n{C}\u00a0−1\n\n",
    "comments": f"# made by hand\n{A} 3\n#old.jpg 9\n{B} 14\n{C} -1\n# the end",
    "many comments": "#old.jpg 9\n" * 3000 + PLAIN,
    "many indented comments": "  # made by hand\n" * 30 + TABLE,
    "quotes": f'"{A}" 3\n\'{B}\' 14\n"{C}" "-1"\n',
    "header": "path label\n" + PLAIN,
    "header of several words": "File name Class number\n" + PLAIN,
    "backslashes": PLAIN.replace("/", "\\"),
    "decomposed": unicodedata.normalize("NFD", PLAIN),
    "joined lists": f'\ufeffpath,label\n{A},3\n\ufeffpath,label\n{B},14\n"{C}",-1\n',
    "tabs": f"{A}\t3\n{B}\t14\n{C}\t-1\n",
    "tabs, then spaces": f"{A}\t3\n{B} 14\n{C} -1\n",
    "aligned with tabs": f"{A}\t\t\t3\n{B}\t14\n{C}\t\t-1\n",
    "commas": TABLE,
    "commas and spaces": f'{A}, 3\n{B} , 14\n"{C}", -1\n',
    "semicolons": f"sep=;\nBild;Klasse\n{A};3\n{B};14\n{C};-1\n;\n",
    "pipes": f"{A}|3\n{B}|14\n{C}|-1\n",
    "title rows": "Training set 2024,\n,\nfile,label\n" + TABLE + ",\n,\n",
    "empty columns": f',{A},3,,\n,{B},14,,\n,"{C}",-1,,\n',
    "row numbers": f',path,label\n0,{A},3\n1,{B},14\n2,"{C}",-1\n',
    "numbered columns": "0,1\n" + TABLE,
    "label first": f'label,file\n3,{A}\n14,{B}\n-1,"{C}"\n',
    "label first, with spaces": f"3 {A}\n14 {B}\n-1 {C}\n",
    "further columns": f'id,file,label,split\n7,{A},3,train\n8,{B},14,train\n9,"{C}",-1,\n',
    **{
        name: (bom + PLAIN).encode(name)
        for bom, names in [("\ufeff", ["utf-8", "utf-16-be", "utf-32-le"]), ("", ["utf-16", "utf-16-le"])]
        for name in names
    },
    **{name: PLAIN.encode(name) for name in ["cp1252", "mac_roman", "cp850"]},
}


@pytest.mark.parametrize("kind", SAME)
def test_the_way_a_list_is_saved_changes_nothing(read, kind):
    names, labels = read(SAME[kind])
    assert (names, labels.tolist(), labels.dtype) == (NAMES, [[3], [14], [-1]], np.int32)


def test_shift_jis_names_whose_second_byte_is_a_backslash(read):
    assert read("表/ソ.jpg 1\n".replace("/", "\\").encode("cp932"), ["表/ソ.jpg"])[0] == ["表/ソ.jpg"]


@pytest.mark.parametrize(
    "encoding, stems",
    [
        ("koi8_r", ["кот", "пёс"]),
        ("euc_jp", ["犬", "猫"]),  # the second's bytes happen to be UTF-8 too
        ("iso8859_15", [*(f"é{n}" for n in range(200)), "œuf"]),  # only the last differs from cp1252
    ],
)
def test_names_in_the_code_pages_of_unix(read, encoding, stems):
    names = [f"{stem}.jpg" for stem in stems]
    assert read("".join(f"{name} 1\n" for name in names).encode(encoding), names)[0] == names


def test_a_code_page_is_never_guessed(read):
    with pytest.raises(DataError, match=r"train\.txt: line 2: the name .*not UTF-8"):
        read(f"{A} 1\ngone ö.jpg 2\n".encode("cp1252"))
    with pytest.raises(DataError, match=r"train\.txt: line 2: the label .*not UTF-8"):
        read(f"{A},cat\n{B},кот\n".encode("cp1251"))
    names = [os.fsdecode(b"\xe9.jpg"), os.fsdecode(b"gone \xe9.jpg")]
    assert read(b"# Gr\xf6\xdfe\n\xe9.jpg 1\ngone \xe9.jpg 2\n", names[:1])[0] == names


@pytest.mark.parametrize(
    "text, options, want",
    [
        ("{} 0.5\n{} 2", {}, np.float32([[0.5], [2]])),
        ("{} 1\n{} -2e-1", {}, np.float32([[1], [-0.2]])),
        ("{};0,5\n{};12,25", {}, np.float32([[0.5], [12.25]])),
        ("{}\t0,5\n{}\tnan", {"label_type": "float"}, np.float32([[0.5], [np.nan]])),
        ("{} 1\n{} 2", {"label_type": "float"}, np.float32([[1], [2]])),
        ("{} 1.0\n{} 2e1", {"label_type": "int"}, np.int32([[1], [20]])),
        ("{} 1\n{} 9007199254740993", {}, np.int64([[1], [9007199254740993]])),
        ("{} 1 2\n{} 3 4", {}, np.int32([[1, 2], [3, 4]])),
        ("file,x,y\n{},1,2.5\n{},3,4", {}, np.float32([[1, 2.5], [3, 4]])),
        ("file,x,y\n{},1,2\n{},3,4", {"label_columns": ["y", "x"]}, np.int32([[2, 1], [4, 3]])),
        ("file x y\n{} 1 2\n{} 3 4", {"label_columns": ["y"]}, np.int32([[2], [4]])),
        ("{} cat 2\n{} dog 4", {"label_columns": [2]}, np.int32([[2], [4]])),
        ("{},x,1,2\n{},y,3,4", {"label_columns": 2}, np.int32([[1, 2], [3, 4]])),
        ("{}\n{}", {"label_columns": 0}, np.int32([[0], [1]])),
        ("{} 5\n{} 6", {"label_columns": 0}, np.int32([[0], [1]])),
        ("{} dog\n{} cat", {}, np.int32([[1], [0]])),
        ("file class\n{} dog\n{} arctic fox", {}, np.int32([[1], [0]])),
        ("{},TRUE\n{},FALSE", {}, np.int32([[1], [0]])),
        ("{} dog\n{} 747", {"label_type": "class"}, np.int32([[1], [0]])),
        ("{} dog\n{} cat", {"classes": ["ant", "dog", "bee", "cat"]}, np.int32([[1], [3]])),
    ],
)
@pytest.mark.parametrize("files", [NAMES, []], ids=["present", "absent"])
def test_kinds_of_label(read, text, options, want, files):
    names, labels = read(text.format(A, B), files, **options)
    assert names == [A, B]
    np.testing.assert_array_equal(labels, want, strict=True)


@pytest.mark.parametrize(
    "text, words",
    [
        ('{} she said "hi"\n{} "yes" or "no"', ['"yes" or "no"', 'she said "hi"']),
        ('{} "a 5"" nail"\n{} b', ['a 5" nail', "b"]),
        ('{},"one, two\nthree, as in a.jpg"\n{},z', ["one, two\nthree, as in a.jpg", "z"]),
        ('{},"one\nfrom example.com, 2019"\n{},z', ["one\nfrom example.com, 2019", "z"]),
    ],
)
def test_captions_keep_their_quotation_marks_and_lines(read, tmp_path, text, words):
    read(text.format(A, B), label_type="text")
    assert list(read_file_list(tmp_path / "train.txt", label_type="text").words) == words


def test_files_on_disk_tell_a_number_in_a_name_from_a_label(read):
    assert read("img 2 7\n", ["img 2"])[1].tolist() == [[7]]
    assert read("pic 2 7\n", ["pic"])[1].tolist() == [[2, 7]]
    with pytest.raises(DataError, match=r"line 1: both 'img 2' and 'img' are files.*label_columns"):
        read("img 2 7\n", ["img"])
    assert read("img 2 7\n", label_columns=1)[0] == ["img 2"]
    assert read("img 2 7\n", label_columns=2)[0] == ["img"]
    assert read("img 2\n", label_columns=0)[0] == ["img 2"]


@pytest.mark.parametrize("first", ["gone.jpg 5", "gone.jpg,5"])
def test_a_missing_first_file_is_not_taken_for_a_header(read, first):
    names, _ = read(f"{first}\n{A}{first[-2]}1\n")
    assert names == [first[:-2], A]


@pytest.mark.parametrize(
    "text, message",
    [
        ("{} 0\n{} dog", "line 2: .*mixture.*'dog'"),
        ("{} dog\n\n{} 1", "line 3: .*line 1 has 'dog'"),
        ("gone 5\n{} 0\n{} 1", "line 1: .*'gone' is not a file"),
        ("{} 0\n{} nan", "line 2"),
        ("{} 0\n{}", "line 2"),
        ("{}\n{} 1\na.jpg 2", "line 1"),
        ("{},0\n{},", "line 2: the label is missing"),
        ("{},0\n{},1,2\na.jpg,3", "line 2: .*3 columns"),
        ("{} 0\n{} 1 2\na.jpg 3", "line 2"),
        ("{} 0 1\n{} 1\na.jpg 3 4", "line 2"),
        ("{},0\n{},1\nTotal,1", "line 3"),
        ("{},0\n,1\n{},1", "line 2"),
        ('{},0\n"{},1\na.jpg,2\n', "line 2"),
        ('{},"cat\n{},dog\n', "line 1: a quotation mark"),
        ('file,label,note\n{},1,"big\n{},2,5" wide\n', "line 2: a quotation mark"),
        ("{};1,234\n{};2", "line 1: .*thousands"),
        ("{}\t1,2\n{}\t2", "line 1: .*two labels"),
        ("{} 1_0\n{} 2_0", "line 1: .*not a number"),
        ("{},5%\n{},6%", "line 1: .*not a number"),
        ("{} cat\n{} Cat", "line 2: .*look like one"),
        ("{};2,5\n{};1.400", "line 2: .*thousands"),
        ("{};2\n{};1.400", "line 2: .*thousands"),
        ("file,x,y\n{},1,\n{},2,", "line 2"),
        ("file,x,y\n{},NaN,1\n{},2,3", "line 2"),
        ("file,label\n", "empty"),
        ("{} cat 1\n{} dog 2", "line 1: .*label_columns"),
        ("7,{},1\n8,{},2", "line 1: .*label_columns"),
        ("{} 1\n{} 99999999999999999999", "line 2: .*64 bits"),
        ("{}\n{}", "line 1: .*label_columns=0"),
        ("{} 1\n{} 2\n\0\0", "line 3: .*zero bytes"),
        ("", "empty"),
        ("\n \n# nothing\n", "empty"),
        ("PK\x03\x04", "spreadsheet"),
        ('[["{}", 1]]', "JSON"),
    ],
)
def test_what_cannot_be_read_for_certain_is_named(read, text, message):
    with pytest.raises(DataError, match=rf"train\.txt: .*{message}"):
        read(text.format(A, B))


@pytest.mark.parametrize("gap", [" ", "\t", ","])
def test_a_flaw_far_down_a_long_list_is_named(read, gap):
    start = "".join(f"{n}.jpg{gap}{n}\n" for n in range(9000))
    names, labels = read(f"file{gap}label\n{start}\nx y.jpg{gap}0.5\n{start}")
    assert labels.ravel().tolist() == [*range(9000), 0.5, *range(9000)]
    assert names[8999:9002] == ["8999.jpg", "x y.jpg", "0.jpg"]
    for flaw in ["x.jpg dog", "x.jpg 1 2", "x.jpg", "Total 5"]:
        with pytest.raises(DataError, match=r"train\.txt: line 9002:"):
            read(f"file{gap}label\n{start}{flaw.replace(' ', gap)}\n{start}")


def test_names_are_relative_to_the_root_unless_absolute(tmp_path):
    (tmp_path / "list").write_text(f"a.jpg 0\n{tmp_path}/b.jpg 1\n")
    table = read_file_list(tmp_path / "list", "photos")
    assert [table.path(0), table.path(1)] == [os.path.join("photos", "a.jpg"), f"{tmp_path}/b.jpg"]


def test_a_missing_list_is_named(tmp_path):
    with pytest.raises(DataError, match=r"gone\.txt: cannot read"):
        read_file_list(tmp_path / "gone.txt")


QUICK = settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
STEMS = st.from_regex(r"[a-zé猫0-9][a-zé猫0-9 ,;'\"#.|()-]{0,8}", fullmatch=True)


@QUICK
@given(
    st.lists(st.tuples(STEMS.map("{}.jpg".format), st.integers(-5, 2000)), min_size=1, max_size=5),
    st.sampled_from(",;\t "),
    st.booleans(),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_what_a_csv_writer_saves_comes_back(read, rows, delimiter, has_header, encoding):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("file", "label")] * has_header + rows)
    names, labels = read(text.getvalue().encode(encoding), [name for name, _ in rows])
    assert list(zip(names, labels.ravel().tolist(), strict=True)) == rows


@settings(QUICK, max_examples=300)
@given(st.lists(st.sampled_from([A, B, "x", "1", "0.5", "file", *" ,;\t\n\n\"'#|\\é"]), max_size=14))
def test_any_text_gives_a_table_or_a_data_error(read, pieces):
    try:
        names, labels = read("".join(pieces))
    except DataError as error:
        assert "line " in error.cause or "empty" in error.cause
    else:
        assert len(names) == len(labels) > 0


@pytest.mark.parametrize("mark", ",.")
def test_an_earlier_label_shows_which_mark_is_the_decimal_one(read, mark):
    assert read(f"{A};12{mark}5\n{B};3{mark}125\n")[1].tolist() == [[12.5], [3.125]]
