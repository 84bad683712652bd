"""Puts a sample's parts together: pictures with their boxes and masks, and the rest as captions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image

from feedline._core.batch import Stored
from feedline._core.enums import DALIImageType
from feedline._pictures.overlays import corners, draw_boxes, draw_mask
from feedline._pictures.samples import (
    frame_pictures,
    frames_of,
    in_words,
    picture_layout,
    sound_picture,
    strip,
)


@dataclass(frozen=True)
class Part:
    """An output, with what the graph tells of it."""

    name: str
    batch: Stored
    undo: tuple[np.ndarray, np.ndarray] | None = None  # a factor and an offset, for all channels or for each
    box_form: str | None = "ltrb"  # or "xywh", or "centre" for anchors; None if four columns are no boxes
    colours: DALIImageType = DALIImageType.RGB


class Tile(NamedTuple):
    picture: Image.Image | None
    caption: list[str]


def _frames(part: Part, index: int) -> np.ndarray | None:
    array = part.batch.sample(index)
    if not (layout := picture_layout(array, part.batch.layout)):
        return None
    frames = frames_of(array, layout)
    if part.undo is None:
        return frames
    factor, offset = part.undo
    channels = max(len(factor), len(offset))
    return (frames[..., :channels] if channels > 1 else frames) * factor + offset


def _is_mask(frames: np.ndarray, image: np.ndarray) -> bool:
    if frames.shape != (*image.shape[:3], 1):
        return False
    values = np.unique(frames)
    return bool((values == np.round(values.astype(float))).all()) and (
        frames.dtype != np.uint8 or len(values) <= 64
    )


def sample_tile(parts: Sequence[Part], index: int) -> Tile:
    """Boxes and masks belong to the image before them, and labels of their number to the boxes."""
    pictures: list[Image.Image] = []
    latest: list[Image.Image] = []
    image, caption, used = None, [], set()
    for number, part in enumerate(parts):
        array, frames = part.batch.sample(index), _frames(part, index)
        if number in used:
            continue
        if frames is not None and image is not None and _is_mask(frames, image):
            for picture, mask in zip(latest, frames, strict=True):
                draw_mask(picture, mask[..., 0])
        elif frames is not None:
            image, latest = frames, frame_pictures(frames, part.colours)
            pictures += latest
        elif image is not None and part.box_form and array.ndim == 2 and array.shape[1] == 4:
            after = parts[number + 1].batch.sample(index) if number + 1 < len(parts) else np.empty((1, 1, 1))
            has_labels = after.dtype.kind in "iu" and after.shape in ((len(array),), (len(array), 1))
            labels = after.ravel() if has_labels else None
            used.add(number + has_labels)
            if labels is not None and part.box_form == "centre":  # most anchors hold the background
                array, labels = array[labels > 0], labels[labels > 0]
            for picture in latest:
                draw_boxes(picture, corners(array, part.box_form, *image.shape[1:3]), labels)
        elif sound := sound_picture(array, part.batch.layout):
            pictures.append(sound)
        else:
            caption.append(f"{part.name}: {in_words(array)}" if part.name else in_words(array))
    source = next(filter(None, (part.batch.source(index) for part in parts)), "")
    height = max((picture.height for picture in pictures), default=0)
    padded = [picture.crop((0, 0, picture.width, height)) for picture in pictures]
    return Tile(strip(padded) if padded else None, [source, *caption] if source else caption)
