"""Colour adjustments, tables, filters, noise and erasing."""

import numpy as np
from _inputs import INPUTS

GREY = np.ascontiguousarray(INPUTS["image"][0][..., :1]), "HWC"
VOLUMES = INPUTS["floats"][0][:8].reshape(8, 56, 56, 48), "DHW"


def cases(dali):
    fn, types = dali.fn, dali.types
    levels = list(range(256))

    def factor():
        return fn.random.uniform(range=[0.5, 1.5])

    def space(source, target):
        return lambda x: fn.color_space_conversion(x, image_type=source, output_type=target)

    def table(dtype):
        return lambda x: fn.lookup_table(x, keys=levels, values=levels[::-1], dtype=dtype)

    def box(size):
        return lambda x: fn.filter(x, np.full((size, size), size**-2, np.float32))

    def debayer(algorithm):
        return lambda x: fn.debayer(x, blue_position=[0, 0], algorithm=algorithm)

    def clahe(**options):
        return lambda x: fn.clahe(x, tiles_x=8, tiles_y=8, clip_limit=2.0, **options)

    def erase(x):
        return fn.erase(
            x, anchor=fn.random.uniform(range=[0, 120], shape=[2]), shape=[100, 100], fill_value=[1, 2, 3]
        )

    return {
        "brightness": ("image", lambda x: fn.brightness(x, brightness=factor())),
        "contrast": ("image", lambda x: fn.contrast(x, contrast=factor())),
        "brightness_contrast floats": ("floats", lambda x: fn.brightness_contrast(x, contrast=factor())),
        "color_twist": ("image", lambda x: fn.color_twist(x, hue=factor(), contrast=factor())),
        "color_twist floats": ("floats", lambda x: fn.color_twist(x, hue=factor(), contrast=factor())),
        "hsv": ("image", lambda x: fn.hsv(x, value=factor())),
        "hue": ("image", lambda x: fn.hue(x, hue=20)),
        "saturation": ("image", lambda x: fn.saturation(x, saturation=factor())),
        "RGB to BGR": ("image", space(types.RGB, types.BGR)),
        "RGB to grey": ("image", space(types.RGB, types.GRAY)),
        "grey to RGB": (GREY, space(types.GRAY, types.RGB)),
        "RGB to YCbCr": ("image", space(types.RGB, types.YCbCr)),
        "lookup_table": ("image", table(types.UINT8)),
        "lookup_table floats": ("image", table(types.FLOAT)),
        "equalize": ("image", fn.equalize),
        "equalize grey": (GREY, fn.equalize),
        "clahe": ("image", clahe()),
        "clahe channels": ("image", clahe(luma_only=False)),
        "clahe grey": (GREY, clahe()),
        "debayer": (GREY, debayer("bilinear_ocv")),
        "debayer edge-aware": (GREY, debayer("edgeaware_ocv")),
        "debayer VNG": (GREY, debayer("vng_ocv")),
        "debayer grey": (GREY, debayer("gray_ocv")),
        "gaussian_blur": ("image", lambda x: fn.gaussian_blur(x, sigma=factor())),
        "gaussian_blur 23": ("image", lambda x: fn.gaussian_blur(x, window_size=23)),
        "gaussian_blur volumes": (VOLUMES, lambda x: fn.gaussian_blur(x, sigma=1.0)),
        "laplacian": ("image", lambda x: fn.laplacian(x, dtype=types.FLOAT)),
        "filter 3": ("image", box(3)),
        "filter 9": ("image", box(9)),
        "filter 31": ("image", box(31)),
        "filter 3 floats": ("floats", box(3)),
        "noise.gaussian": (GREY, lambda x: fn.noise.gaussian(x, stddev=10)),
        "noise.shot": (GREY, fn.noise.shot),
        "noise.salt_and_pepper": ("image", fn.noise.salt_and_pepper),
        "jpeg_compression_distortion": ("image", fn.jpeg_compression_distortion),
        "erase": ("image", erase),
        "grid_mask": ("image", lambda x: fn.grid_mask(x, tile=40, angle=factor())),
    }
