"""Generated photos, and the ImageNet training recipe to run on them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from feedline import fn, pipeline_def, types

MEAN, STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)


def _landscape(rng: np.random.Generator) -> Image.Image:
    """Sky, sun, hills and grain, at about the size and the entropy of an ImageNet photo."""
    width, height = (500, 375) if rng.random() < 0.75 else (375, 500)
    top, horizon = rng.uniform((20, 60, 140), (110, 150, 250)), rng.uniform((200, 130, 90), (255, 230, 230))
    sky = np.linspace(top, horizon, height)[:, None].repeat(width, axis=1)
    image = Image.fromarray(sky.astype(np.uint8))
    draw, (x, y, radius) = ImageDraw.Draw(image), rng.uniform((40, 40, 18), (width - 40, height / 3, 45))
    draw.ellipse((x - radius, y - radius, x + radius, y + radius), (255, 240, 190))
    ground, columns = rng.uniform((30, 70, 20), (170, 170, 110)), np.arange(0, width + 4, 4)
    for nearness in np.linspace(0.3, 1, 5):
        slopes = rng.normal(0, 1, len(columns)).cumsum() * 0.6 + rng.normal(0, 3, len(columns))
        ridge = height * (0.2 + 0.65 * nearness) + (slopes - slopes.mean()).cumsum() * 0.6
        colour = tuple((horizon + (ground - horizon) * nearness).astype(int).tolist())
        draw.polygon(
            [(0, height), *zip(columns.tolist(), ridge.tolist(), strict=True), (width, height)], colour
        )
    grainy = np.asarray(image) + rng.normal(0, 9, (height, width, 1))
    return Image.fromarray(grainy.clip(0, 255).astype(np.uint8))


def write_photos(folder: Path, count: int) -> list[str]:
    rng, paths = np.random.default_rng(0), [str(folder / f"{number:04}.jpg") for number in range(count)]
    for number, path in enumerate(paths):
        _landscape(rng).save(path, quality=92, subsampling="4:2:0" if number % 2 else "4:4:4")
    return paths


@pipeline_def
def training_recipe(
    files: Sequence[str], dtype: types.DALIDataType = types.FLOAT, layout: str = "CHW"
) -> Any:
    jpegs, _ = fn.readers.file(files=files, random_shuffle=True)
    images = fn.resize(fn.decoders.image_random_crop(jpegs), size=(224, 224))
    mirror = fn.random.coin_flip()
    return fn.crop_mirror_normalize(
        images, mean=MEAN, std=STD, mirror=mirror, dtype=dtype, output_layout=layout
    )
