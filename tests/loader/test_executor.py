"""What needs no cluster: requests and replies are pickled, and answered in this process."""

import pickle
from pathlib import Path

import numpy as np
import pytest

from feedline import DataError, Loader, fn, pipeline_def
from feedline._loader.executor import Connection, Executor
from feedline._loader.outpost import Outpost
from tests.support.cards import card, cuda  # noqa: F401
from tests.support.jpegs import encode, picture


class Here(Executor, Connection):
    _in_flight = 1

    def _connect(self, shipped):
        self.outpost, self.replies = Outpost(shipped, 1), []
        return self

    def compute(self, request, waiting):
        self.replies.append(self.outpost.compute(pickle.loads(pickle.dumps(request))))
        return pickle.loads(pickle.dumps(self.replies[-1]))

    def counts(self):
        return {}

    def close(self):
        self.outpost.close()


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Files 1 and 6 are found to be bad only when their pixels are decoded."""
    root = tmp_path_factory.mktemp("files")
    for number in range(8):
        data = encode(picture(96, 128, number, noise=4), "444")
        (root / f"{number}.jpg").write_bytes(data[: len(data) // 2] if number in (1, 6) else data)
    return sorted(map(str, root.iterdir()))


def normalised(jpegs, device="cpu"):
    images = fn.resize(fn.decoders.image(jpegs), size=(16, 16))
    mean, mirror = fn.random.uniform(range=(100, 130), shape=[3]), fn.random.coin_flip()
    return fn.crop_mirror_normalize(images.gpu() if device == "gpu" else images, mean=mean, mirror=mirror)


@pipeline_def(batch_size=4, num_threads=1, seed=1, max_errors=9)
def reading(files, device="cpu"):
    return normalised(fn.readers.file(files=files)[0], device)


def test_samples_that_are_lost_after_the_cut_take_their_arguments_with_them(files):
    executor = Here()
    loaders = (Loader(reading(files, on_error="drop"), executor=each) for each in (executor, None))
    for (got,), (expected,) in zip(*loaders, strict=True):
        np.testing.assert_array_equal(got, expected)
    assert [reply.kept.tolist() for reply in executor.replies[:2]] == [[0, 2, 3], [0, 1, 3]]
    assert executor.replies[0].parts[0].data.dtype == np.uint8


def test_bad_samples_of_external_sources_are_listed_as_locally(files):
    def source(info):
        if info.idx_in_epoch == 8:
            raise StopIteration
        if info.idx_in_epoch == 3:
            raise DataError("no such row")
        return np.frombuffer(Path(files[info.idx_in_epoch]).read_bytes(), np.uint8)

    @pipeline_def(batch_size=4, num_threads=1, seed=1, on_error="drop", max_errors=9)
    def fed():
        return normalised(fn.external_source(source, batch=False))

    loaders = Loader(fed(), executor=Here()), Loader(fed())
    for (got,), (expected,) in zip(*loaders, strict=True):
        np.testing.assert_array_equal(got, expected)
    got, expected = (list(map(str, loader.pipeline.bad_samples())) for loader in loaders)
    assert got == expected and len(got) == 3


def test_the_last_steps_of_a_gpu_output_run_on_the_gpu(files, card):  # noqa: F811
    pipe = reading(files, "gpu", on_error="skip", device_id=0)
    loaders = Loader(pipe, "torch", executor=Here()), Loader(reading(files, on_error="skip"))
    for (got,), (expected,) in zip(*loaders, strict=True):
        np.testing.assert_allclose(got.cpu().numpy(), expected, atol=1e-4)
    pipe.close()
    assert set(card.launched) == {"copy"} and max(card.uploads) < expected.nbytes
