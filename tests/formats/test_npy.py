import io
import warnings

import numpy as np
import pytest

from feedline import DataError
from feedline._formats.npy import view_array
from tests.support.reading import mutants

ARRAY = np.arange(12, dtype=np.int16).reshape(3, 4)


def written(array, version=None):
    np.lib.format.write_array(stream := io.BytesIO(), array, version)
    return stream.getvalue()


def parse(data):
    return view_array(np.frombuffer(data, np.uint8))


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_versions(version):
    np.testing.assert_array_equal(parse(written(ARRAY.T, version)), ARRAY.T, strict=True)


def test_the_long_integers_of_python_2():
    np.testing.assert_array_equal(parse(written(ARRAY).replace(b"(3, 4), }  ", b"(3L, 4L), }")), ARRAY)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (written(np.array([None])), "pickled objects"),
        (written(np.zeros(1, "i4,f4")), "records"),
        (written(np.zeros(1, complex)), "c16"),
        (b"PK\x03\x04", ".npz"),
        (written(ARRAY)[:50], "inside its header"),
        (written(ARRAY)[:-1], "cut short"),
    ],
    ids=range(6),
)
def test_refusals(data, message):
    with pytest.raises(DataError, match=message):
        parse(data)


def test_damaged_files_are_refused_or_read_as_numpy_reads_them():
    compared = 0
    for mutant in [*mutants(written(ARRAY), 1500), *mutants(written(ARRAY), 1500, 1, b"0123456789,() <>fiu")]:
        try:
            got = parse(mutant)
        except DataError:
            continue
        try:
            with warnings.catch_warnings(action="ignore"):
                want = np.load(io.BytesIO(mutant))
        except Exception:  # damage to the punctuation, which says nothing
            continue
        np.testing.assert_array_equal(got, want, strict=True)
        compared += 1
    assert compared > 100
