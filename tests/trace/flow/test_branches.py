"""Branches at run time: images, bad samples, random streams and storing."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import feedline
from feedline import DataError, Pipeline, fn, ops, types
from tests.support.operators import plain
from tests.support.pipelines import apply, arrays, assert_same_as_dali, build, feed, ints, numbered, pull

RNG = np.random.default_rng(0)
IMAGES = [RNG.integers(0, 256, (20 + index, 31 - index, 3), np.uint8) for index in range(9)]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    paths = [str(tmp_path_factory.mktemp("images") / f"{index}.png") for index in range(11)]
    for index, path in enumerate(paths):
        Image.fromarray(IMAGES[index % 9]).save(path)
    return paths


def indices(library=feedline, count=9):
    return feed([np.array(index, np.int32) for index in range(count)], library=library)


def assert_equal(got, wanted):
    assert len(got) == len(wanted)
    for ours, theirs in zip(got, wanted, strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_a_branch_runs_only_for_its_own_samples():
    seen = []

    def graph():
        number = indices()
        if number % 3 == 0:
            plain(number, lambda sample: seen.append(int(sample)) or sample, preserve=True)
        if number > 100:
            number = plain(number, lambda sample: 1 / 0)
        return number

    pull(build(graph, 9, enable_conditionals=True, prefetch_queue_depth=1))
    assert sorted(seen) == [0, 3, 6]


@pytest.mark.parametrize("after", ["output", "crop", "flip", "shared"])
def test_merged_images_go_on_like_any_others(after):
    def finish(image):
        if after == "shared":
            return image, fn.flip(image)
        return {"output": image, "crop": image[2:9, 3:], "flip": fn.flip(image)}[after]

    def graph():
        image, number = fn.flip(feed(IMAGES, "HWC"), horizontal=0, vertical=1), indices()
        if number % 2 == 0:
            image = 255 - fn.cast(image, dtype=types.INT32) if number > 3 else image[1:] + 0
            image = fn.cast(image, dtype=types.UINT8)
        elif number == 3:
            image = plain(image, lambda sample: sample[:, 1:])
            image = fn.reshape(image, layout="HWC")
        return finish(image)

    wanted = [image[::-1] for image in IMAGES]
    wanted[0], wanted[2], wanted[3] = wanted[0][1:], wanted[2][1:], wanted[3][:, 1:]
    wanted[4::2] = [255 - image for image in wanted[4::2]]
    expected = apply(lambda _, image: finish(image), wanted, "HWC")
    for got, want in zip(
        pull(build(graph, 9, enable_conditionals=True)),
        expected if after == "shared" else [expected],
        strict=True,
    ):
        assert_equal(got, arrays(want))


def split_by_hand(library, images):
    split, merge = library.fn._conditional.split, library.fn._conditional.merge
    is_even, is_late = indices(library) % 2 == 0, indices(library) > 4
    even, odd = split(images, predicate=is_even)
    is_late = split(is_late, predicate=is_even)[0]
    late, early = split(even, predicate=is_late)
    return merge(merge(library.fn.flip(late), early[1:], predicate=is_late), odd[:, 2:], predicate=is_even)


def test_split_and_merge_by_hand():
    wanted = [
        image[:, 2:] if index % 2 else image[:, ::-1] if index > 4 else image[1:]
        for index, image in enumerate(IMAGES)
    ]
    assert_equal(arrays(apply(split_by_hand, IMAGES, "HWC")), wanted)
    with pytest.raises(ValueError, match="exists only for the samples that take one branch"):
        apply(lambda _, images: fn._conditional.split(images, predicate=indices() > 3)[0], IMAGES)


@pytest.mark.dali
def test_split_and_merge_are_dalis():
    assert_same_as_dali(split_by_hand, IMAGES, "HWC")


def test_a_branch_draws_what_the_whole_batch_would():
    def graph():
        coin, everywhere = fn.random.coin_flip(), fn.random.uniform(seed=3)
        return coin, everywhere, fn.random.uniform(seed=3) if coin else 9.0

    coins, everywhere, drawn = pull(build(graph, 16, enable_conditionals=True), 2)
    assert_equal(drawn, np.where(coins, everywhere, 9))


class Sometimes:
    """As in self-supervised recipes: operator objects made before any pipeline, behind a coin."""

    def __init__(self, operation, probability):
        self.operation, self.coin = operation, ops.random.CoinFlip(probability=probability, dtype=types.BOOL)

    def __call__(self, images):
        if self.coin():
            images = self.operation(images)
        return images


class Views:
    def __init__(self, files):
        self.reader = ops.readers.File(files=files[:11], random_shuffle=True)
        self.steps = [
            ops.RandomResizedCrop(size=16),
            Sometimes(lambda images: fn.color_twist(images, hue=fn.random.uniform(range=(-36, 36))), 0.8),
            Sometimes(lambda images: fn.gaussian_blur(images, window_size=3), 0.5),
            Sometimes(lambda images: images ^ np.uint8(255), 0.2),
        ]

    def view(self, images):
        for step in self.steps:
            images = step(images)
        return fn.crop_mirror_normalize(images)

    @feedline.pipeline_def(enable_conditionals=True, batch_size=5, seed=1)
    def pipeline(self):
        images = fn.decoders.image(self.reader()[0])
        return tuple(self.view(images) for _ in range(2))


def test_results_survive_threads_serialising_and_checkpoints(files):
    views = Views(files)
    pipe = views.pipeline(num_threads=1, enable_checkpointing=True)
    first, saved, later = pull(pipe), pipe.checkpoint(), pull(pipe, 2)
    assert not np.array_equal(*first)
    assert_equal(pull(Pipeline.deserialize(pipe.serialize(), num_threads=3)), first)
    assert_equal(pull(views.pipeline(num_threads=2, checkpoint=saved), 2), later)


def fail_on(*bad):
    def check(sample):
        if int(sample.item()) in bad:
            raise DataError("unreadable")
        return sample

    return check


@pytest.mark.parametrize("on_error", ["raise", "skip", "drop"])
def test_bad_samples_in_branches(files, tmp_path, on_error):
    (broken := tmp_path / "broken.png").write_bytes(Path(files[4]).read_bytes()[:-400])
    paths = [*files[:4], str(broken), *files[5:]]

    def graph():
        data, labels = numbered(paths, 10)
        label, whole = labels[0], fn.decoders.image(fn.readers.file(files=files[:10])[0])
        if label % 2 == 0:
            image = fn.flip(fn.decoders.image(data))
        else:
            if label == 7:
                label = plain(label, fail_on(7))  # the only sample of its branch
            image = whole
        return plain(label, fail_on(1)), image, whole

    pipe = build(graph, 10, enable_conditionals=True, on_error=on_error)
    if on_error == "raise":
        with pytest.raises(DataError, match=r"unreadable|broken\.png"):
            pipe.run()
        return
    labels, images, wholes = pull(pipe)
    good = [0, 2, 3, 5, 6, 8, 9]
    assert ints(labels) == good if on_error == "drop" else [ints(labels)[slot] for slot in good] == good
    assert_equal(
        images, [each if n % 2 else each[:, ::-1] for n, each in zip(ints(labels), wholes, strict=True)]
    )
    assert sorted(error.source for error in pipe.bad_samples()) == sorted([files[1], str(broken), files[7]])
