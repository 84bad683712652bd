"""Encoded images for tests, sound and damaged."""

import io

import numpy as np
from PIL import Image, ImageOps


def picture(height=45, width=67, seed=0):
    """Smooth colours with some grain and no symmetry."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[:height, :width]
    waves = np.dstack([np.sin(x / 11 + seed), np.cos(y / 7), np.sin((x - 2 * y) / 17)])
    return (128 + 100 * waves + rng.integers(-9, 10, (height, width, 1))).astype(np.uint8)


def save(image, format="JPEG", **options):
    stream = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(stream, format, **options)
    return stream.getvalue()


def by_pillow(data, mode="RGB"):
    return np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert(mode))


def exif(orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    return tags


def cut(data):
    return data[: len(data) * 3 // 4]


def zero_tail(data):
    return cut(data).ljust(len(data), b"\0")
