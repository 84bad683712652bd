"""JPEG files of many kinds, and our decoder called directly on one of them."""

import io

import cv2
import numpy as np
from PIL import Image

from feedline._codecs.jpeg import decoder, job
from feedline._codecs.jpeg.store import IndexStore
from feedline._core.memory import View, address_of, allocate

SAMPLINGS = ("grey", "444", "422", "420", "440")


def picture(height, width, seed=0, noise=20):
    """Waves, hard edges, a flat corner and noise, so that blocks of every kind occur."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[:height, :width][..., None]
    pixels = 128 + 90 * np.sin(y / rng.uniform(3, 40, 3) + x / rng.uniform(3, 40, 3))
    pixels += rng.normal(0, noise, pixels.shape) + 150 * ((x + 2 * y) // 23 % 5 == 0) * rng.choice([-1, 1], 3)
    pixels[: height // 3, : width // 3] = 255
    return pixels.clip(0, 255).astype(np.uint8)


def encode(pixels, sampling="420", quality=90, optimize=False, restart=0, orientation=1, progressive=False):
    options = {cv2.IMWRITE_JPEG_QUALITY: quality, cv2.IMWRITE_JPEG_OPTIMIZE: optimize}
    options |= {cv2.IMWRITE_JPEG_RST_INTERVAL: restart, cv2.IMWRITE_JPEG_PROGRESSIVE: progressive}
    if sampling != "grey":
        options[cv2.IMWRITE_JPEG_SAMPLING_FACTOR] = getattr(cv2, f"IMWRITE_JPEG_SAMPLING_FACTOR_{sampling}")
    flat = [int(number) for pair in options.items() for number in pair]
    data = cv2.imencode(".jpg", pixels[..., 0] if sampling == "grey" else pixels, flat)[1].tobytes()
    if orientation == 1:
        return data
    exif = Image.Exif()
    exif.endian, exif[274] = "<>"[orientation % 2], orientation
    return with_segment(data, 0xE1, exif.tobytes())


def with_segment(data, marker, content):
    return data[:2] + bytes([0xFF, marker]) + (len(content) + 2).to_bytes(2) + content + data[2:]


def by_pillow(data, shrink=0):
    """The stored pixels as RGB."""
    image = Image.open(io.BytesIO(data))
    if shrink:
        image.draft(None, (image.width >> shrink, image.height >> shrink))
    return np.asarray(image.convert("RGB"))


def new_store(budget=None):
    return IndexStore.for_pipeline(budget, None, "")


def by_fast_path(data, window=None, store=None, shrink=0):
    """RGB pixels of (top, left, height, width), or None if the decoder declines."""
    file, store = np.frombuffer(data, np.uint8), store or IndexStore()
    jobs = decoder.read_headers(np.array([address_of(file)]), np.array([len(file)]), 1 << 28, job.RGB, True)
    if not jobs["usable"][0]:
        return None
    jobs["shrink"], jobs["shape"][0, :2] = shrink, -(-jobs["shape"][0, :2] >> shrink)
    if window:
        jobs["start"][0, :2], jobs["shape"][0, :2] = window[:2], window[2:]
    work = allocate(decoder.lay_out_all(jobs))
    work[:] = 0xA5
    stages = decoder.stages(jobs, (8, 4, 2, 1) if shrink else (8,))
    if decoder.decode(address_of(jobs), address_of(work), stages, store.address):
        return None
    shape, strides = (tuple(jobs[name][0].tolist()) for name in ("shape", "strides"))
    return np.array(View(address_of(work) + int(jobs["origin"][0]), shape, "|u1", strides, work))
