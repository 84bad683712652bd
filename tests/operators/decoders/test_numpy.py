import io

import numpy as np
import pytest

from feedline import DataError
from tests.support.pipelines import apply, arrays
from tests.support.reading import assert_equal

SAMPLES = [np.array([[1.5, 2.5, -3], [300, 0, 7]]), np.asfortranarray(np.arange(8.0).reshape(4, 2))]


def encoded(array):
    np.save(stream := io.BytesIO(), array)
    return np.frombuffer(stream.getvalue(), np.uint8)


def test_arrays_are_decoded_and_cast():
    plain = apply(lambda library, data: library.fn.decoders.numpy(data), list(map(encoded, SAMPLES)))
    assert_equal([arrays(plain)], [SAMPLES])
    cast = apply(
        lambda library, data: library.fn.decoders.numpy(data, dtype=library.types.UINT8),
        [encoded(SAMPLES[0])],
    )
    assert_equal([arrays(cast)], [[np.uint8([[2, 3, 0], [255, 0, 7]])]])


def test_types_may_differ_only_if_they_are_cast():
    files = [encoded(np.arange(3, dtype=kind)) for kind in (">i4", "f2")]
    cast = apply(lambda library, data: library.fn.decoders.numpy(data, dtype=library.types.INT32), files)
    assert np.array(arrays(cast)).tolist() == [[0, 1, 2]] * 2
    with pytest.raises(ValueError, match="one type"):
        apply(lambda library, data: library.fn.decoders.numpy(data), files)


def test_a_cut_file_is_a_bad_sample():
    with pytest.raises(DataError, match="cut short"):
        apply(lambda library, data: library.fn.decoders.numpy(data), [encoded(SAMPLES[0])[:-3]])
