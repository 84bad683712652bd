import os

import numpy as np
import pytest

from feedline import DataError
from tests.support.pipelines import apply


def read(paths):
    names = [np.frombuffer(os.fsencode(path), np.uint8) for path in paths]
    return apply(lambda library, node: library.fn.io.file.read(node), names)


def test_files_are_read_and_named(tmp_path):
    contents = {tmp_path / "é b": b"first", tmp_path / "empty": b"", tmp_path / "large": bytes(3 << 20)}
    for path, data in contents.items():
        path.write_bytes(data)
    got = {sample.source_info(): np.array(sample).tobytes() for sample in read(contents)}
    assert got == {str(path): data for path, data in contents.items()}


@pytest.mark.parametrize(
    ("path", "message"), [("gone.jpg", "gone.jpg.*No such file"), ("a\0b", "not a path")]
)
def test_a_bad_path_is_a_bad_sample(path, message):
    with pytest.raises(DataError, match=message):
        read([path])
