"""Random numbers, casts, shaping, indexing and expressions."""

import importlib

import numpy as np


def cases(dali):
    fn, types, math = dali.fn, dali.types, importlib.import_module(f"{dali.__name__}.math")
    random = fn.random

    def choose(x):
        mask = random.coin_flip(dtype=types.BOOL)
        return mask * x + (mask ^ True) * (x ^ np.uint8(255))

    return {
        "nothing": ("label", lambda x: x),
        "uniform scalars": ("label", lambda x: (x, *[random.uniform(range=[0, 1]) for _ in range(10)])),
        "normal scalars": ("label", lambda x: (x, *[random.normal() for _ in range(10)])),
        "coin_flip scalars": ("label", lambda x: (x, *[random.coin_flip() for _ in range(10)])),
        "uniform image": ("image", random.uniform),
        "normal image": ("image", random.normal),
        "coin_flip image": ("image", random.coin_flip),
        "cast to float": ("image", lambda x: fn.cast(x, dtype=types.FLOAT)),
        "cast to uint8": ("floats", lambda x: fn.cast(x, dtype=types.UINT8)),
        "cast to float16": ("floats", lambda x: fn.cast(x, dtype=types.FLOAT16)),
        "transpose": ("image", lambda x: fn.transpose(x, perm=[2, 0, 1])),
        "transpose rows": ("image", lambda x: fn.transpose(x, perm=[1, 0, 2])),
        "reshape": ("image", lambda x: fn.reshape(x, shape=[-1, 3])),
        "expand_dims": ("image", lambda x: fn.expand_dims(x, axes=[0])),
        "copy": ("image", fn.copy),
        "pad": ("ragged", fn.pad),
        "pad boxes": ("boxes", lambda x: fn.pad(x, fill_value=-1)),
        "one_hot labels": ("label", lambda x: fn.one_hot(x, num_classes=1000)),
        "one_hot masks": ("classes", lambda x: fn.one_hot(x, num_classes=8)),
        "shape": ("ragged", lambda x: x.shape()),
        "index window": ("image", lambda x: x[10:200, 20:210]),
        "index channels": ("image", lambda x: x[:, :, ::-1]),
        "index channel": ("image", lambda x: x[:, :, 1]),
        "index every other": ("image", lambda x: x[::2, ::2]),
        "arithmetic scalars": ("label", lambda x: (x * 2 + 1) / 3 - x),
        "arithmetic boxes": ("boxes", lambda x: x * [2.0, 3.0, 2.0, 3.0] + 1),
        "arithmetic scale": ("floats", lambda x: x * random.uniform()),
        "arithmetic add": ("floats", lambda x: x + x),
        "arithmetic normalise": ("image", lambda x: (x - [124.0, 116.0, 104.0]) / [58.0, 57.0, 57.0]),
        "arithmetic choose": ("image", choose),
        "arithmetic mask": ("image", lambda x: x * (x[:, :, :1] > 99)),
        "arithmetic divide": ("image", lambda x: x // 7),
        "math clamp": ("image", lambda x: fn.cast(math.clamp(x * 1.2, 10, 240), dtype=types.UINT8)),
        "math exp": ("floats", math.exp),
        "math pow": ("floats", lambda x: x**2.2),
    }
