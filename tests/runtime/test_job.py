"""Bad samples under each `on_error`."""

import logging

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from feedline import DataError, fn
from tests.support.operators import plain
from tests.support.pipelines import arrays, build, ints, pull

BAD = {2: "fn.readers.file", 3: "fn.decoders.image", 9: "fn.decoders.image", 14: "_plain"}
GOOD = [i for i in range(20) if i not in BAD]


@pytest.fixture(scope="module")
def files(numbered_files, tmp_path_factory):
    """Faults at every stage: no file, no header, no pixels, and one that only a later operator sees."""
    root, files = tmp_path_factory.mktemp("bad"), numbered_files[:20]
    (root / "page.png").write_text("<html>Not found</html>")
    with open(files[9], "rb") as whole:
        (root / "cut.png").write_bytes(whole.read()[:48])
    files[2], files[3], files[9] = (str(root / name) for name in ("gone.png", "page.png", "cut.png"))
    return files


def dislike_14(image):
    if image[0, 0, 0] == 14:
        raise DataError("fourteen")
    return image


def graph(files, **reader):
    data, labels = fn.readers.file(files=files, **reader)
    return fn.flip(plain(fn.decoders.image(data), dislike_14)), labels, fn.random.uniform()


def test_raise_loses_one_batch_names_the_file_and_goes_on(files):
    pipe = build(lambda: graph(files), 2)
    for first in range(0, 20, 2):
        if bad := BAD.keys() & {first, first + 1}:
            with pytest.raises(DataError) as caught:
                pipe.run()
            assert caught.value.source == files[min(bad)] and caught.value.source in str(caught.value)
            assert caught.value.operator.lstrip("_") == BAD[min(bad)].lstrip("_")
        else:
            assert ints(arrays(pipe.run()[1])) == [first, first + 1]


def test_drop_shortens_batches_and_passes_over_an_empty_one(files):
    pipe = build(lambda: graph(files), 2, on_error="drop")
    batches = [ints(arrays(pipe.run()[1])) for _ in range(9)]
    assert batches == [[0, 1], [4, 5], [6, 7], [8], [10, 11], [12, 13], [15], [16, 17], [18, 19]]


@given(batch=st.sampled_from([1, 2, 4, 5, 10, 20]), threads=st.integers(1, 4))
def test_skip_keeps_every_good_sample_in_its_place(files, batch, threads):
    images, labels, noise = pull(
        build(lambda: graph(files), batch, on_error="skip", num_threads=threads), 20 // batch
    )
    labels = ints(labels)
    assert [int(image[0, 0, 0]) for image in images] == labels and set(labels) == set(GOOD)
    assert [labels[i] for i in GOOD] == GOOD
    _, whole_labels, whole_noise = pull(build(lambda: graph(files), 20, on_error="skip"))
    assert labels == ints(whole_labels) and noise == whole_noise


def test_skip_keeps_paired_readers_in_step(files, numbered_files):
    def paired():
        images, *_ = graph(files, random_shuffle=True, seed=3)
        return images, fn.readers.file(files=numbered_files[:20], random_shuffle=True, seed=3)[1]

    images, labels = pull(build(paired, 5, on_error="skip"), 12)
    assert [int(image[0, 0, 0]) for image in images] == ints(labels)


def test_skip_pads_a_batch_together_with_its_stand_ins(files):
    def padded():
        _, labels, _ = outputs = graph(files)
        return fn.pad(plain(labels, lambda label: np.ones(label[0]))), labels, outputs[0]

    pipe = build(padded, 4, on_error="skip")
    for _ in range(5):
        rows, labels, _ = (output.as_array() for output in pipe.run())
        assert rows.shape == (4, labels.max()) and rows.sum(axis=1).tolist() == labels.ravel().tolist()


def test_skip_drops_where_data_is_fed(files):
    encoded = [np.fromfile(files[i], np.uint8) for i in (0, 3, 5, 9)]
    pipe = build(lambda: fn.decoders.image(fn.external_source(lambda: encoded)), on_error="skip")
    assert pipe.run()[0].as_array()[:, 0, 0, 0].tolist() == [0, 5]
    assert [error.source for error in pipe.bad_samples()] == [
        "sample 1 of the stream",
        "sample 3 of the stream",
    ]


def test_each_bad_sample_is_logged_and_listed_once(files, caplog):
    pipe = build(lambda: graph(files), 5, on_error="skip")
    with caplog.at_level(logging.WARNING, "feedline"):
        pull(pipe, 12)
    assert sorted(error.source for error in pipe.bad_samples()) == sorted(files[i] for i in BAD)
    assert all(error.cause and error.operator for error in pipe.bad_samples())
    assert [sum(files[i] in line for line in caplog.messages) for i in BAD] == [1] * 4


def test_only_data_errors_are_skipped(numbered_files):
    pipe = build(
        lambda: plain(fn.readers.file(files=numbered_files)[1], lambda label: 1 // (int(label[0]) - 2)),
        on_error="skip",
    )
    with pytest.raises(ZeroDivisionError) as caught:
        pipe.run()
    assert numbered_files[2] in caught.value.__notes__[0]


@pytest.mark.parametrize("policy", ["skip", "drop"])
def test_the_budget_is_a_count_of_different_samples_or_a_share(files, policy):
    pull(build(lambda: graph(files), 10, on_error=policy, max_errors=4), 30)
    for budget in (3, 0.1):
        with pytest.raises(RuntimeError, match=f"over max_errors={budget}"):
            pull(build(lambda: graph(files), 10, on_error=policy, max_errors=budget), 30)


@pytest.mark.parametrize("policy", ["skip", "drop"])
def test_unreadable_data_stops_the_run_by_default(files, policy):
    with pytest.raises(RuntimeError, match=r"page\.png"):
        build(lambda: graph([files[3]] * 8), on_error=policy).run()


def test_skipping_survives_a_checkpoint(files):
    options = {"on_error": "skip", "enable_checkpointing": True}
    pipe = build(lambda: graph(files, random_shuffle=True), **options)
    pull(pipe, 3)
    resumed = build(lambda: graph(files, random_shuffle=True), checkpoint=pipe.checkpoint(), **options)
    assert list(map(str, resumed.bad_samples())) == list(map(str, pipe.bad_samples())) != []
    for got, want in zip(pull(resumed, 6), pull(pipe, 6), strict=True):
        assert np.array_equal(got, want)
