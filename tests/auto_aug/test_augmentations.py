import importlib

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps

import feedline
from feedline.auto_aug import augmentations
from tests.support.pipelines import apply, arrays, dali, feed

RNG = np.random.default_rng(0)


def picture(height, width, channels=3):
    coarse = RNG.integers(30, (250, 180, 120), (5, 6, 3), np.uint8)
    return np.array(Image.fromarray(coarse).resize((width, height), Image.BILINEAR))[..., :channels]


IMAGES = [picture(40, 56), picture(33, 21), picture(1, 1), picture(17, 64), np.full((5, 7, 3), 9, np.uint8)]
VIDEOS = [np.stack([picture(12, 19) for _ in range(frames)]) for frames in (3, 1, 2, 2, 1)]
# How far each may be from DALI's, in grey levels
BOUNDS = dict.fromkeys(["posterize", "solarize", "solarize_add", "invert", "equalize", "identity"], 0)
BOUNDS |= dict.fromkeys(["brightness", "contrast", "color", "sharpness", "auto_contrast", "rotate"], 1)
BOUNDS |= dict.fromkeys(["shear_x", "shear_y", "translate_x", "translate_y"], 1)
BOUNDS |= dict.fromkeys(["translate_x_no_shape", "translate_y_no_shape"], 1)


def augmented(library, samples, layout):
    package = importlib.import_module(f"{library.__name__}.auto_aug.augmentations")
    core = importlib.import_module(f"{library.__name__}.auto_aug.core")

    def operations(_, data):
        bins = feed(list(np.int32([1, 30, 15, 3, 0])), library=library)
        signs = feed(list(np.int32([1, 0, 1, 0, 1])), library=library)
        options = {"magnitude_bin": core.signed_bin(bins, signs), "num_magnitude_bins": 31}
        shape = data.shape()[layout.index("H") :]
        return tuple(getattr(package, name)(data, shape=shape, **options) for name in BOUNDS)

    return apply(operations, samples, layout, library)


@pytest.mark.dali
@pytest.mark.parametrize("samples, layout", [(IMAGES, "HWC"), (VIDEOS, "FHWC")], ids=["images", "videos"])
def test_each_augmentation_is_dalis(samples, layout):
    ours, theirs = (augmented(library, samples, layout) for library in (feedline, dali()))
    for (name, bound), got, want in zip(BOUNDS.items(), ours, theirs, strict=True):
        assert (got.shape(), got.layout(), int(got.dtype)) == (want.shape(), want.layout(), int(want.dtype))
        for a, b in zip(arrays(got), arrays(want), strict=True):
            assert np.abs(a.astype(int) - b).max() <= bound, name


def stretched(_, data):
    contrast = augmentations.contrast.augmentation(np.array([0.6]), False)
    return contrast(data, magnitude_bin=0), augmentations.auto_contrast(data)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_contrasts_are_pillows(channels, dtype):
    samples = [np.ascontiguousarray(image[..., :channels]) for image in IMAGES]
    contrasts, stretches = map(arrays, apply(stretched, [each.astype(dtype) for each in samples], "HWC"))
    for sample, contrast, stretch in zip(samples, contrasts, stretches, strict=True):
        image = Image.fromarray(sample[..., 0] if channels == 1 else sample)
        for got, want in (
            (contrast, ImageEnhance.Contrast(image).enhance(1.6)),
            (stretch, ImageOps.autocontrast(image)),
        ):
            assert got.dtype == dtype
            assert np.abs(got.clip(0, 255) - np.array(want, float).reshape(got.shape)).max() < 1.5


def test_contrasts_of_empty_images():
    assert [each.shape() for each in apply(stretched, [np.zeros((0, 4, 3), np.uint8)], "HWC")] == [
        [(0, 4, 3)]
    ] * 2
