"""Resizing, cropping, normalising and decoding images. The JPEG cases are those of a later pass."""

import io
from functools import cache

import numpy as np
from _inputs import RNG
from PIL import Image


@cache
def noise(*shape, layout="HWC", dtype="B"):
    return RNG.integers(0, 256, shape, np.uint8).astype(dtype, copy=False), layout


@cache
def files(format, **options):
    encoded = []
    for coarse in noise(8, 94, 125, 3)[0]:
        stream = io.BytesIO()
        Image.fromarray(coarse).resize((500, 375)).save(stream, format, quality=90, **options)
        encoded.append(np.frombuffer(stream.getvalue(), np.uint8).copy())
    return encoded, ""


def cases(library):
    fn, types = library.fn, library.types
    photo, crop, mask = noise(32, 375, 500, 3), noise(32, 280, 300, 3), noise(32, 375, 500, 1)
    large, tiny = noise(2, 3000, 4000, 3), noise(256, 32, 32, 3)
    floats, clip = noise(16, 3, 375, 500, layout="CHW", dtype="f"), noise(4, 16, 240, 320, 3, layout="FHWC")
    volume = noise(4, 4, 100, 120, 100, layout="CDHW", dtype="f")

    def normalize(x, **more):
        return fn.crop_mirror_normalize(
            x, mean=[124, 116, 104], std=[58, 57, 57], mirror=fn.random.coin_flip(), **more
        )

    def resize(x, **more):
        return fn.resize(x, size=[224, 224], **more)

    def anywhere(axes):
        return {f"crop_pos_{axis}": fn.random.uniform(range=[0, 1]) for axis in axes}

    halves = {"dtype": types.FLOAT16, "output_layout": "HWC", "pad_output": True}
    return {
        "resize, normalise": (crop, lambda x: normalize(resize(x))),
        "resize, normalise to float16 HWC": (crop, lambda x: normalize(resize(x), **halves)),
        "resize, crop, normalise": (
            photo,
            lambda x: normalize(fn.resize(x, resize_shorter=256), crop=(224, 224)),
        ),
        "random_resized_crop": (photo, lambda x: fn.random_resized_crop(x, size=224)),
        "resize cubic": (photo, lambda x: resize(x, interp_type=types.INTERP_CUBIC)),
        "resize lanczos": (photo, lambda x: resize(x, interp_type=types.INTERP_LANCZOS3)),
        "resize without antialiasing": (photo, lambda x: resize(x, antialias=False)),
        "resize mask, nearest": (mask, lambda x: resize(x, interp_type=types.INTERP_NN)),
        "resize 12 megapixels": (large, resize),
        "resize floats": (floats, resize),
        "resize up": (tiny, resize),
        "resize, crop, normalise clips": (
            clip,
            lambda x: normalize(fn.resize(x, resize_shorter=128), crop=(112, 112), output_layout="CFHW"),
        ),
        "resize volumes": (volume, lambda x: fn.resize(x, size=64)),
        "crop": (photo, lambda x: fn.crop(x, crop=(224, 224), **anywhere("xy"))),
        "crop, flip volumes": (volume, lambda x: fn.flip(fn.crop(x, crop=(64, 64, 64), **anywhere("xyz")))),
        "crop, normalise tiny": (tiny, lambda x: normalize(x, crop=(28, 28), **anywhere("xy"))),
        "crop past the edges": (photo, lambda x: fn.crop(x, crop=(512, 512), out_of_bounds_policy="pad")),
        "crop with reflection": (
            photo,
            lambda x: fn.crop(x, crop=(512, 512), out_of_bounds_policy="reflect"),
        ),
        "pad, crop, normalise tiny": (
            tiny,
            lambda x: normalize(
                fn.crop(x, crop=(40, 40), out_of_bounds_policy="pad"), crop=(32, 32), **anywhere("xy")
            ),
        ),
        "resize_crop_mirror": (
            photo,
            lambda x: fn.resize_crop_mirror(x, resize_shorter=256, crop=(224, 224), mirror=1),
        ),
        "slice": (photo, lambda x: fn.slice(x, start=(70, 90), shape=(224, 224), axes=(0, 1))),
        "decoders.image": (files("JPEG"), fn.decoders.image),
        "decoders.image, progressive": (files("JPEG", progressive=True), fn.decoders.image),
        "decoders.image, PNG": (files("PNG", compress_level=1), fn.decoders.image),
        "decoders.image_crop": (files("JPEG"), lambda x: fn.decoders.image_crop(x, crop=(224, 224))),
        "decoders.image_random_crop": (files("JPEG"), fn.decoders.image_random_crop),
        "decoders.image_slice": (
            files("JPEG"),
            lambda x: fn.decoders.image_slice(x, start=(70, 90), shape=(224, 224)),
        ),
        "peek_image_shape": (files("JPEG"), fn.peek_image_shape),
        "flip": (photo, fn.flip),
        "normalise": (crop, normalize),
    }
