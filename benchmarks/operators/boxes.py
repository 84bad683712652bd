"""Boxes and points."""

import numpy as np

RNG = np.random.default_rng(0)
COUNTS = [1 + i % 14 for i in range(32)]
BOXES = [np.sort(RNG.random((count, 2, 2), np.float32), axis=1).reshape(-1, 4) for count in COUNTS], ""
LABELS = [RNG.integers(1, 80, count, np.int32) for count in COUNTS], ""
POINTS = [RNG.random((17 * count, 2), np.float32) for count in COUNTS], ""
CORNERS = RNG.uniform(0, 0.5, (8732, 2))
ANCHORS = np.hstack([CORNERS, CORNERS + 0.3]).ravel().tolist()
SSD = {"aspect_ratio": [0.5, 2.0], "thresholds": [0, 0.1, 0.3, 0.5, 0.7, 0.9], "scaling": [0.3, 1.0]}


def cases(dali):
    fn, pair = dali.fn, [BOXES, LABELS]
    return {
        "bb_flip": (BOXES, lambda x: fn.bb_flip(x, ltrb=True, horizontal=fn.random.coin_flip())),
        "bbox_paste": (BOXES, lambda x: fn.bbox_paste(x, ratio=fn.random.uniform(range=[1, 4]), ltrb=True)),
        "bbox_rotate": (
            pair,
            lambda *x: fn.bbox_rotate(*x, angle=30, input_shape=[480, 640], keep_size=True),
        ),
        "box_encoder": (pair, lambda *x: fn.box_encoder(*x, anchors=ANCHORS)),
        "random_bbox_crop": (pair, lambda *x: fn.random_bbox_crop(*x, **SSD, num_attempts=50)),
        "ssd_random_crop": (["image", *pair], fn.ssd_random_crop),
        "coord_flip": (POINTS, lambda x: fn.coord_flip(x, flip_x=fn.random.coin_flip())),
        "coord_transform": (POINTS, lambda x: fn.coord_transform(x, MT=[1, 2, 3, 4, 5, 6])),
        "coord_transform colours": ("image", lambda x: fn.coord_transform(x, M=0.5, dtype=dali.types.UINT8)),
    }
