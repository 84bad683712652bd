import gzip
import io
import json
from typing import Any

import pytest
from hypothesis import given
from hypothesis import strategies as st

from feedline import DataError
from feedline._formats import json_tables
from tests.support.reading import mutants

VALUES = st.recursive(
    st.none() | st.integers(-9, 9) | st.text('[]{}",\\:é\n a', max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["a", "b", "["]), inner),
    max_leaves=12,
)


def tables(data, block=7):
    found = {"a": [], "b": []}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_tables, "BLOCK", block)
        for name, first, rows in json_tables.read_tables(io.BytesIO(data), dict.fromkeys(found, Any)):
            assert first == len(found[name])
            found[name] += rows
    return found


@given(st.lists(VALUES), st.lists(VALUES), VALUES, st.integers(1, 40), st.sampled_from([None, 1]))
def test_blocks_may_end_anywhere(a, b, other, block, indent):
    text = json.dumps({"x": other, "b": b, "y": {"a": [1]}, "a": a}, indent=indent, ensure_ascii=False)
    assert tables(text.encode(), block) == {"a": a, "b": b}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_encodings(encoding, pack):
    assert tables(pack('\r\n{"a": ["é𝄞", Infinity]}\r\n'.encode(encoding)))["a"] == ["é𝄞", None]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("[{}]", "a JSON list"),
        ('{"a": [1,\n 2,\n 3 4, 5]}', "line 3, column 4"),
        ('{"a": [1,\n 2],\n "x" 4}', "line 3, column 6"),
        ('{"a": [1, 2', "ends inside 'a'"),
        ('{"a": []}\n{"a": []}', "line 2, column 1"),
        ('{"a": {"0": 1}}', "must be a list"),
        ('{"a": [], "a": [1]}', "only once"),
        ('{"a": ' + "[" * 100_000 + "]" * 100_000 + "}", "nested too deeply"),
    ],
    ids=range(9),
)
def test_faults_are_located(text, message):
    with pytest.raises(DataError, match=message):
        tables(text.encode())


def test_damaged_text_is_refused_or_read_as_python_reads_it():
    clean = json.dumps({"x": {"a": [1]}, "a": [{"b": [1, 2.5]}, "]\\", 30], "b": [[], {"c": None}]}).encode()
    accepted = 0
    for mutant in mutants(clean, 1500, letters=b'[]{}",\\: 1a'):
        try:
            want = json.loads(mutant)
        except ValueError:
            with pytest.raises(DataError):
                tables(mutant)
            continue
        if all(isinstance(want.get(name, []), list) for name in "ab") and mutant.count(b'"a"') < 3:
            assert tables(mutant) == {name: want.get(name, []) for name in "ab"}
            accepted += 1
    assert accepted > 50
