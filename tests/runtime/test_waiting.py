import logging
import threading

import pytest

from feedline import fn
from tests.support.operators import plain
from tests.support.pipelines import arrays, build, ints


@pytest.fixture
def stalling(numbered_files):
    """A graph that is stuck on file 1 until the event is set."""
    release, reached = threading.Event(), threading.Event()

    def wait(label):
        if label[0] == 1:
            reached.set()
            release.wait(60)
        return label

    def start(**options):
        pipe = build(lambda: plain(fn.readers.file(files=numbered_files)[1], wait), **options)
        pipe._prefetch()
        assert reached.wait(60)
        return pipe

    yield start, release
    release.set()


def test_a_timeout_names_operator_and_file_and_loses_nothing(stalling, numbered_files):
    start, release = stalling
    pipe = start(timeout=0.2)
    with pytest.raises(TimeoutError, match=f"is in plain, on {numbered_files[1]}"):
        pipe.run()
    release.set()
    assert ints(arrays(pipe.run()[0])) == [0, 1, 2, 3]


def test_a_stall_is_explained_and_waited_out(stalling, numbered_files, caplog):
    start, release = stalling
    pipe, logger = start(stall_warning=0.1), logging.getLogger("feedline")

    def release_on_warning(record):
        release.set()
        return True

    logger.addFilter(release_on_warning)
    try:
        assert ints(arrays(pipe.run()[0])) == [0, 1, 2, 3]
    finally:
        logger.removeFilter(release_on_warning)
    assert numbered_files[1] in caplog.text
