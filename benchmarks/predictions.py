"""Whether a pretrained ResNet-18 predicts the same through feedline's validation recipe as through Pillow's.

    pip install torch safetensors huggingface_hub
    python benchmarks/predictions.py FOLDER

FOLDER holds photos at any depth. The weights are timm/resnet18.a1_in1k, from Hugging Face. The recipe takes the
shorter side to 256 and cuts out the central 224 x 224. DALI and torchvision round that geometry differently, which
moves the picture by up to a pixel, so each library follows each convention, and all four results are compared.
"""

import itertools
from pathlib import Path

import click
import numpy as np
import torch
from huggingface_hub import hf_hub_download
from PIL import Image, ImageOps
from safetensors.torch import load_file
from torch.nn import functional

from feedline import Loader, fn, math, pipeline_def

MEAN, STD = np.float32([123.675, 116.28, 103.53]), np.float32([58.395, 57.12, 57.375])


@pipeline_def(batch_size=20)
def validation(paths):
    files, numbers = fn.readers.file(files=paths)
    images = fn.decoders.image(files)
    as_dali = fn.crop(fn.resize(images, resize_shorter=256), crop=(224, 224))

    shape = fn.peek_image_shape(files)[:2]
    size = shape * 256 // math.min(shape[0], shape[1])
    top, left = (size - 224 + (size - 224) // 2 % 2) // 2  # halves round to the even number
    as_torchvision = fn.resize(images, size=size * 1.0)[top : top + 224, left : left + 224]
    return numbers[0], *(
        fn.crop_mirror_normalize(each, mean=MEAN, std=STD) for each in (as_dali, as_torchvision)
    )


def pillow_as_dali(image):
    """Both axes keep the exact scale, about the centre, and halves round up."""
    sides = np.array(image.size)
    scale = 256 / sides.min()
    size = np.floor(sides * scale + 0.5)
    corner = np.ceil((size - 224) / 2) + (sides * scale - size) / 2
    return image.resize((224, 224), Image.Resampling.BILINEAR, (*corner / scale, *(corner + 224) / scale))


def pillow_as_torchvision(image):
    width, height = (256 * side // min(image.size) for side in image.size)
    left, top = round((width - 224) / 2), round((height - 224) / 2)
    return image.resize((width, height), Image.Resampling.BILINEAR).crop((left, top, left + 224, top + 224))


def with_pillow(paths, recipe):
    images = np.stack([recipe(ImageOps.exif_transpose(Image.open(path)).convert("RGB")) for path in paths])
    return torch.from_numpy((images - MEAN) / STD).permute(0, 3, 1, 2).contiguous()


def resnet18(weights, x):
    def layer(x, convolution, norm, stride=1):
        kernel = weights[f"{convolution}.weight"]
        x = functional.conv2d(x, kernel, stride=stride, padding=kernel.shape[-1] // 2)
        parts = ("running_mean", "running_var", "weight", "bias")
        return functional.batch_norm(x, *(weights[f"{norm}.{part}"] for part in parts))

    x = functional.max_pool2d(layer(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for block in (f"layer{stage}.{number}" for stage in range(1, 5) for number in range(2)):
        halves = f"{block}.downsample.0.weight" in weights
        y = layer(x, f"{block}.conv1", f"{block}.bn1", 1 + halves).relu()
        shortcut = layer(x, f"{block}.downsample.0", f"{block}.downsample.1", 2) if halves else x
        x = (layer(y, f"{block}.conv2", f"{block}.bn2") + shortcut).relu()
    return functional.linear(x.mean((2, 3)), weights["fc.weight"], weights["fc.bias"])


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folder):
    paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg", ".png"))
    if not paths:
        raise click.UsageError(f"{folder} has no JPEG or PNG files")
    weights = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    predictions = []
    for numbers, *ours in Loader(validation(paths), "torch"):
        chosen = [paths[number] for number in numbers]
        theirs = [with_pillow(chosen, recipe) for recipe in (pillow_as_dali, pillow_as_torchvision)]
        predictions.append(torch.stack([resnet18(weights, images).argmax(1) for images in ours + theirs]))
    names = [
        f"{library} as {rules}" for library in ("feedline", "Pillow") for rules in ("DALI", "torchvision")
    ]
    print(f"the same top-1 prediction, of {len(paths)} photos:")
    for (name, one), (other_name, other) in itertools.combinations(
        zip(names, torch.cat(predictions, 1), strict=True), 2
    ):
        print(f"{(one == other).float().mean():7.1%}  {name}, {other_name}")


if __name__ == "__main__":
    main()
