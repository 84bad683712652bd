"""Warps, pasting, and the matrices that describe them."""

import numpy as np

RNG = np.random.default_rng(0)
VOLUMES = RNG.random((8, 48, 48, 48, 1), np.float32), "DHWC"
MASKS = RNG.integers(0, 8, (32, 224, 224, 1), np.uint8), "HWC"
MATRICES = RNG.random((32, 2, 3), np.float32), ""
SHEAR = [0.9, 0.2, -10, -0.1, 1.1, 5]
MOSAIC = {"in_ids": [0, 1, 2, 3], "out_anchors": np.int32([[0, 0], [0, 224], [224, 0], [224, 224]])}


def cases(dali):
    fn, transforms, nearest = dali.fn, dali.fn.transforms, dali.types.INTERP_NN

    def angle():
        return fn.random.uniform(range=[-30, 30])

    return {
        "warp_affine": ("image", lambda x: fn.warp_affine(x, matrix=SHEAR, fill_value=0)),
        "warp_affine nearest": ("image", lambda x: fn.warp_affine(x, matrix=SHEAR, interp_type=nearest)),
        "warp_affine floats": ("floats", lambda x: fn.warp_affine(x, matrix=SHEAR)),
        "rotate": ("ragged", lambda x: fn.rotate(x, angle=angle(), fill_value=128)),
        "rotate masks": (MASKS, lambda x: fn.rotate(x, angle=angle(), keep_size=True, interp_type=nearest)),
        "rotate volumes": (VOLUMES, lambda x: fn.rotate(x, angle=angle(), axis=[1, 2, 3], keep_size=True)),
        "warp_perspective": (
            "image",
            lambda x: fn.experimental.warp_perspective(x, matrix=[*SHEAR, 1e-4, 0, 1]),
        ),
        "sphere": ("image", fn.sphere),
        "water": ("image", fn.water),
        "paste": ("ragged", lambda x: fn.paste(x, ratio=2, fill_value=[124, 116, 104])),
        "multi_paste": ("image", lambda x: fn.multi_paste(x, **MOSAIC, output_size=[448, 448])),
        "tensor_resize": ("image", lambda x: fn.tensor_resize(x, sizes=[128, 160], axes=[0, 1])),
        "transforms.translation": (MATRICES, lambda x: transforms.translation(x, offset=[1, 2])),
        "transforms.scale": (MATRICES, lambda x: transforms.scale(x, scale=[1, 2], center=[3, 4])),
        "transforms.rotation": (MATRICES, lambda x: transforms.rotation(x, angle=angle(), center=[3, 4])),
        "transforms.shear": (MATRICES, lambda x: transforms.shear(x, angles=[10, 20])),
        "transforms.crop": (MATRICES, lambda x: transforms.crop(x, from_end=[3, 4], to_end=[5, 6])),
        "transforms.combine": ([MATRICES] * 3, transforms.combine),
    }
