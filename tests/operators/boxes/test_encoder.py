import itertools

import numpy as np
import pytest

from tests.support.geometry import describe
from tests.support.warps import assert_as_dali, floats, ints, run, some_boxes

BOXES, LABELS = some_boxes([3, 0, 1, 60, 20, 20])


def grid(cells):
    """Anchors as SSD lays them out. A small box lies wholly within many of one size."""
    centres, shapes = (np.arange(cells) + 0.5) / cells, [(0.1, 0.1), (0.2, 0.1), (0.3, 0.45)]
    anchors = [(x - w, y - h, x + w, y + h) for x, y, (w, h) in itertools.product(centres, centres, shapes)]
    return np.clip(anchors, 0, 1).ravel().tolist()


@pytest.mark.dali
@pytest.mark.parametrize(
    "arguments",
    [
        {"anchors": grid(19)},
        {"anchors": grid(4), "criteria": 0.0},
        {"anchors": grid(5), "criteria": 1.0},
        {"anchors": [0, 0, 0.1, 0.1]},
        {"anchors": [0, 0, 0.1, 0.1] * 17},
        {"anchors": grid(7), "offset": True, "criteria": 0.3},
        {
            "anchors": grid(7),
            "offset": True,
            "scale": 300,
            "means": [1, 2, 3, 4],
            "stds": [0.1, 0.2, 0.3, 0.4],
        },
    ],
    ids=describe,
)
def test_matches_are_dalis(arguments):
    atol = 2e-5 * ("offset" in arguments)
    assert_as_dali("box_encoder", BOXES, LABELS, atol=atol, **arguments)
    small = floats([each / 10 + 0.4 for each in BOXES.samples])
    assert_as_dali(
        "box_encoder", small, ints([each[:, None] for each in LABELS.samples]), atol=atol, **arguments
    )


def test_a_box_that_is_not_a_number_spoils_one_anchor_only():
    (encoded,), (labels,) = run("box_encoder", floats([[[np.nan] * 4]]), ints([[5]]), anchors=grid(3))
    assert np.count_nonzero(labels) == np.isnan(encoded).any(axis=1).sum() == 1


@pytest.mark.parametrize(
    "labels, arguments, message",
    [
        (LABELS, {"anchors": [1, 2, 3]}, "anchors must be"),
        (LABELS, {"anchors": []}, "anchors must be"),
        (LABELS, {"criteria": 2}, "criteria must be"),
        (LABELS, {"stds": [1, 1, 0, 1]}, "stds no 0"),
        (floats(LABELS.samples), {}, "one integer for each box"),
        (ints([[1]] * 6), {}, "1 labels for 3 boxes"),
    ],
)
def test_bad_arguments_are_named(labels, arguments, message):
    with pytest.raises(RuntimeError, match=f"fn.box_encoder.*{message}"):
        run("box_encoder", BOXES, labels, **{"anchors": grid(2), **arguments})
