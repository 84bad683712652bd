"""Resizing, cropping and normalising beside DALI's, on one thread: CPU time per sample, and the ratio.

python benchmarks/geometry.py [WORD ...] runs the cases whose names hold one of the words.
"""

import importlib
import sys

import numpy as np
from general_operators import cpu_time

RNG = np.random.default_rng(0)
INPUTS = {  # samples in a batch, their shape, type and layout
    "photo": (32, (375, 500, 3), np.uint8, "HWC"),
    "crop": (32, (280, 300, 3), np.uint8, "HWC"),
    "mask": (32, (375, 500, 1), np.uint8, "HWC"),
    "large": (2, (3000, 4000, 3), np.uint8, "HWC"),
    "floats": (16, (3, 375, 500), np.float32, "CHW"),
    "tiny": (256, (32, 32, 3), np.uint8, "HWC"),
    "clip": (4, (16, 240, 320, 3), np.uint8, "FHWC"),
    "volume": (4, (4, 100, 120, 100), np.float32, "CDHW"),
}


def cases(dali):
    fn, types = dali.fn, dali.types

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
        "resize, normalise": ("crop", lambda x: normalize(resize(x))),
        "resize, normalise to float16 HWC": ("crop", lambda x: normalize(resize(x), **halves)),
        "resize, crop, normalise": (
            "photo",
            lambda x: normalize(fn.resize(x, resize_shorter=256), crop=(224, 224)),
        ),
        "random_resized_crop": ("photo", lambda x: fn.random_resized_crop(x, size=224)),
        "resize cubic": ("photo", lambda x: resize(x, interp_type=types.INTERP_CUBIC)),
        "resize lanczos": ("photo", lambda x: resize(x, interp_type=types.INTERP_LANCZOS3)),
        "resize without antialiasing": ("photo", lambda x: resize(x, antialias=False)),
        "resize mask, nearest": ("mask", lambda x: resize(x, interp_type=types.INTERP_NN)),
        "resize 12 megapixels": ("large", resize),
        "resize floats": ("floats", resize),
        "resize up": ("tiny", resize),
        "resize, crop, normalise clips": (
            "clip",
            lambda x: normalize(fn.resize(x, resize_shorter=128), crop=(112, 112), output_layout="CFHW"),
        ),
        "resize volumes": ("volume", lambda x: fn.resize(x, size=64)),
        "crop": ("photo", lambda x: fn.crop(x, crop=(224, 224), **anywhere("xy"))),
        "crop, flip volumes": ("volume", lambda x: fn.flip(fn.crop(x, crop=(64, 64, 64), **anywhere("xyz")))),
        "crop, normalise tiny": ("tiny", lambda x: normalize(x, crop=(28, 28), **anywhere("xy"))),
        "crop past the edges": ("photo", lambda x: fn.crop(x, crop=(512, 512), out_of_bounds_policy="pad")),
        "crop with reflection": (
            "photo",
            lambda x: fn.crop(x, crop=(512, 512), out_of_bounds_policy="reflect"),
        ),
        "pad, crop, normalise tiny": (
            "tiny",
            lambda x: normalize(
                fn.crop(x, crop=(40, 40), out_of_bounds_policy="pad"), crop=(32, 32), **anywhere("xy")
            ),
        ),
        "flip": ("photo", fn.flip),
        "normalise": ("crop", normalize),
    }


def time_per_sample(dali, name):
    source, graph = cases(dali)[name]
    count, shape, dtype, layout = INPUTS[source]
    data = RNG.integers(0, 256, (count, *shape), np.uint8).astype(dtype)

    @dali.pipeline_def(batch_size=count, num_threads=1, device_id=None, seed=1)
    def define():
        return graph(dali.fn.external_source(lambda: data, layout=layout, no_copy=True))

    return min(map(cpu_time, [define()] * 3)) / count


if __name__ == "__main__":
    libraries = [importlib.import_module(name) for name in ("feedline", "nvidia.dali")]
    print(f"{'':34}{'feedline':>12}{'DALI':>12}{'speed':>8}")
    for name in cases(libraries[0]):
        if not sys.argv[1:] or any(word in name for word in sys.argv[1:]):
            ours, theirs = (time_per_sample(library, name) for library in libraries)
            print(f"{name:34}{ours * 1e6:9.1f} µs{theirs * 1e6:9.1f} µs{theirs / ours:7.1f}x", flush=True)
