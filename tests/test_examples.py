"""Runs the scripts under examples/, and judges what they give by the pixels and sounds themselves."""

import re
import runpy

import numpy as np
import pytest

from feedline import Loader
from tests.support.programs import ROOT, python

EXAMPLES = ROOT / "examples"
pytestmark = pytest.mark.slow


@pytest.fixture
def run(monkeypatch, tmp_path):
    """Runs an example as a script in this process, and gives its globals."""
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    return lambda name: runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")


def accuracy(output):
    return float(re.findall(r"^accuracy ([\d.]+)", output, re.MULTILINE)[-1])


def samples(example, **options):
    """Each sample of an epoch, as a tuple."""
    for batch in Loader(example["training"](), **options):
        yield from zip(*(batch.values() if isinstance(batch, dict) else batch), strict=True)


def bounds(is_set):
    """Left, top, right and bottom, from 0 to 1."""
    rows, columns = np.nonzero(is_set)
    return np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]) / len(is_set)


@pytest.mark.parametrize(
    "name",
    [
        pytest.param("classify_pytorch", marks=pytest.mark.torch),
        pytest.param("classify_lightning", marks=pytest.mark.torch),
        pytest.param("classify_keras", marks=pytest.mark.tf),
        pytest.param("classify_jax", marks=pytest.mark.jax),
    ],
)
def test_a_classifier_learns(run, name, capsys):
    run(name)
    assert accuracy(capsys.readouterr().out) > 0.85  # chance is a third


@pytest.mark.torch
def test_two_ranks_learn_and_count_each_image_once():
    launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]
    done = python(*launcher, EXAMPLES / "classify_pytorch.py", GLOO_SOCKET_IFNAME="lo")
    assert accuracy(done.stdout) > 0.85 and "on 75 images" in done.stdout


def test_boxes_enclose_their_objects(run):
    found = list(samples(run("detection"), ragged=["boxes", "labels"]))
    assert len(found) == 24
    for image, (box,), _ in found:
        # The tolerance is for the tips of triangles, which are too thin to be bright.
        np.testing.assert_allclose(box, bounds(image.mean(axis=0) > 0.5), atol=0.05)


def test_masks_cover_their_objects(run):
    classes = set()
    for image, mask in samples(run("segmentation")):
        is_bright = image.mean(axis=0) > 0.5
        assert (is_bright & (mask > 0)).sum() / (is_bright | (mask > 0)).sum() > 0.85
        classes.add(tuple(np.unique(mask).tolist()))
    assert classes == {(0, 1), (0, 2), (0, 3)}


def test_clips_move_as_their_labels_say(run):
    found = list(samples(run("video")))
    assert len(found) == 12
    for clip, label in found:
        places = [np.nonzero(frame > 0.5)[1].mean() for frame in clip[0]]
        assert (np.sign(np.diff(places)) == (1 if label else -1)).all()


def test_features_spell_their_transcripts(run):
    found = list(samples(run("speech"), ragged=["text"]))
    assert len(found) == 12
    for features, frames, text in found:
        loudest_bands = features[:, 10:frames:20].argmax(axis=0)  # in the middle of each letter
        assert "".join("abc"[each] for each in np.digitize(loudest_bands, [10, 24])) == bytes(text).decode()
        assert features[:, frames - 1].any() and not features[:, frames:].any()


def test_heatmaps_peak_on_their_objects(run):
    for images, targets in Loader(run("nested_labels")["training"]()):
        centres = [bounds(image.mean(axis=2) > 128).reshape(2, 2).mean(axis=0) for image in images]
        np.testing.assert_allclose(targets["centre"], centres, atol=0.03)
        for heatmaps, side in zip(targets["heatmaps"], (16, 32), strict=True):
            rows, columns = np.divmod(heatmaps.reshape(8, -1).argmax(axis=1), side)
            assert np.array_equal(np.c_[columns, rows], (targets["centre"] * side).astype(int))


def test_bad_images_are_found_and_left_out(run, capsys):
    run("bad_images")
    lines = capsys.readouterr().out.splitlines()
    assert [line.partition(": ")[0] for line in lines[:3]] == ["cross/3.jpg", "disc/7.jpg", "triangle/8.jpg"]
    assert lines[3:] == ["in the clean list: 9", "good in an epoch: 9", "left out: 3"]


def test_own_operators_get_each_samples_arguments(run):
    counts = set()
    for image, count, histogram in samples(run("custom_operator")):
        assert (~image.any(axis=(1, 2))).sum() == count
        assert np.array_equal(histogram, np.histogram(image, 4, (0, 256))[0])
        counts.add(count)
    assert counts == {0, 4, 8}


def test_every_example_is_listed():
    listed = re.findall(r"\]\((\w+\.py)\)", (EXAMPLES / "README.md").read_text("utf-8"))
    assert set(listed) == {path.name for path in EXAMPLES.glob("*.py")}
