import numpy as np
import pytest

from feedline._core.batch import Dense
from feedline._pictures.tiles import Part, sample_tile
from tests.support.batches import noise

GREY = np.full((112, 224, 3), 100, np.uint8)


def tile(*parts):
    return sample_tile(
        [Part("x", Dense(np.asarray(data)[None], layout), **more) for data, layout, more in parts], 0
    )


def changed(picture):
    """The first and last row and column that are no longer grey."""
    rows, columns = np.nonzero((np.asarray(picture) != 100).any(axis=2))
    return rows.min(), rows.max(), columns.min(), columns.max()


@pytest.mark.parametrize(
    ("data", "layout"),
    [
        (lambda x: x, "HWC"),
        (lambda x: x, ""),
        (lambda x: x.transpose(2, 0, 1) / 255, ""),
        (lambda x: x.transpose(2, 0, 1).astype("f2"), "CHW"),
        (lambda x: x.astype("u2") * 257, "HWC"),
    ],
)
def test_an_image_looks_the_same_in_any_type_and_layout(data, layout):
    image = noise((100, 224, 3))
    np.testing.assert_array_equal(tile((data(image), layout, {})).picture, image)


@pytest.mark.parametrize(
    ("form", "box"),
    [
        ("ltrb", [0.25, 0.25, 0.5, 0.75]),
        ("ltrb", [56, 28, 112, 84]),
        ("xywh", [0.25, 0.25, 0.25, 0.5]),
        ("centre", [0.375, 0.5, 0.25, 0.5]),
    ],
)
def test_boxes_are_drawn_where_they_are_and_take_their_labels(form, box):
    drawn = tile(
        (GREY, "HWC", {}), ([box, [-1] * 4], "", {"box_form": form}), ([7, -1], "", {}), ([0.5], "", {})
    )
    assert changed(drawn.picture) == (28, 84, 56, 112) and drawn.caption == ["x: 0.5"]


def test_a_mask_tints_its_classes():
    mask = np.zeros((112, 224), np.int32)
    mask[10:20, 30:50] = 300
    assert changed(tile((GREY, "HWC", {}), (mask, "HW", {})).picture) == (10, 19, 30, 49)


def test_a_clip_is_a_strip_from_its_first_frame_to_its_last():
    clip = np.broadcast_to(np.arange(15, dtype=np.uint8)[:, None, None], (3, 15, 8, 8))
    row = np.asarray(tile((clip, "CFHW", {})).picture)[0]
    assert row[::226, 0].tolist() == list(range(0, 15, 2))
    assert np.ptp(row[224::226], axis=1).all()  # coloured lines part the grey frames


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ("grüß dich".encode(), '"grüß dich"'),
        (b"a" * 99, f'"{"a" * 60}..."'),
        (b"abc", "97, 98, 99"),
        (b"\xff\xd8 no text", "uint8 10"),
    ],
)
def test_bytes_that_are_text_are_shown_as_text(data, words):
    assert tile((np.frombuffer(data, np.uint8), "", {})).caption == [f"x: {words}"]


def test_a_tone_is_a_line_at_its_pitch():
    picture = np.asarray(tile((np.sin(np.arange(8000) * np.pi / 4), "", {})).picture)
    assert abs(picture.sum(axis=(1, 2)).argmax() / len(picture) - 0.75) < 0.02


@pytest.mark.parametrize(
    ("data", "layout"),
    [(np.zeros((0, 5, 3)), "HWC"), (np.zeros((80, 0)), "ft"), (noise(5000), ""), (True, "")],
)
def test_other_samples_are_put_in_words(data, layout):
    assert (made := tile((data, layout, {}))).picture is None and len(made.caption) == 1
