"""Boxes and masks on top of a picture."""

import colorsys

import numpy as np
from PIL import Image, ImageDraw


def _colour(label: int) -> tuple[int, ...]:
    """Neighbouring labels get far-apart hues."""
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(label * 0.618 % 1, 0.85, 1))


def draw_mask(picture: Image.Image, mask: np.ndarray) -> None:
    """Tints each class but 0."""
    rows, columns = (
        ((np.arange(size) + 0.5) * length / size).astype(int)
        for size, length in zip(picture.size[::-1], mask.shape, strict=True)
    )
    classes = mask[np.ix_(rows, columns)].astype(np.int64)
    labels, places = np.unique(classes, return_inverse=True)
    tints = np.array([_colour(label) for label in labels.tolist()], np.uint8)[places.reshape(classes.shape)]
    picture.paste(Image.fromarray(tints), mask=Image.fromarray((classes != 0).astype(np.uint8) * 128))


def corners(boxes: np.ndarray, form: str, height: int, width: int) -> np.ndarray:
    """Left, top, right and bottom, from 0 to 1. Boxes that reach beyond 2 are taken to be in pixels."""
    first, second = np.split(np.nan_to_num(boxes.astype(np.float64)), 2, axis=1)
    starts = {"ltrb": first, "xywh": first, "centre": first - second / 2}[form]
    result = np.hstack([starts, second if form == "ltrb" else starts + second])
    return result / (width, height, width, height) if result.max(initial=0) > 2 else result


def draw_boxes(picture: Image.Image, boxes: np.ndarray, labels: np.ndarray | None) -> None:
    """`boxes` comes from `corners`. Those without area are padding."""
    pen = ImageDraw.Draw(picture)
    for number, (left, top, right, bottom) in enumerate((boxes.clip(-1, 2) * (picture.size * 2)).tolist()):
        if right > left and bottom > top:
            label = None if labels is None else int(labels[number])
            pen.rectangle((left, top, right, bottom), outline=_colour(label or 0), width=2)
            if label is not None:
                x, y = max(left, 0), max(top, 0)
                pen.rectangle((x, y, x + pen.textlength(str(label)) + 4, y + 12), _colour(label))
                pen.text((x + 2, y), str(label), "black")
