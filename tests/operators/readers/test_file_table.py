import os

import numpy as np
import pytest

from feedline import DataError, fn
from feedline._kernels import files as kernel
from tests.support.pipelines import build, pull


def read(paths, batch_size=1, **options):
    return build(lambda: fn.readers.file(files=paths)[0], batch_size, **options)


@pytest.mark.parametrize("natively", [True, False])
def test_files_of_very_different_sizes_arrive_whole(tmp_path, monkeypatch, natively):
    monkeypatch.setattr(kernel, "IS_AVAILABLE", kernel.IS_AVAILABLE and natively)
    contents = [
        np.random.default_rng(size).bytes(size) for size in (0, 1, 63, 64, 5_000_000, 65, 0, 300_000, 7)
    ]
    for number, content in enumerate(contents):
        (tmp_path / str(number)).write_bytes(content)
    (samples,) = pull(read([tmp_path / str(number) for number in range(9)], 3), 9)
    assert [sample.tobytes() for sample in samples] == contents * 3


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: None, "cannot be read: No such file"),
        (os.mkdir, "is a folder"),
        (getattr(os, "mkfifo", os.mkdir), "is not a regular file"),
        (lambda path: path.write_bytes(bytes(1001)), "has 1,001 bytes.*raise max_record_bytes"),
    ],
)
def test_what_cannot_be_read_is_named_with_the_cause(tmp_path, make, cause):
    make(tmp_path / "photo.jpg")
    with pytest.raises(DataError, match=f"fn.readers.file: .*photo.jpg: {cause}"):
        read([tmp_path / "photo.jpg"], max_record_bytes=1000).run()
