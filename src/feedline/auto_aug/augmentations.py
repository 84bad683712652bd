"""The transformations that the standard policies choose from. They take uint8 images (HWC) or videos (FHWC)."""

from typing import Any

import numpy as np

from feedline._core.enums import DALIInterpType
from feedline._trace.calls import call as _call
from feedline._trace.data_node import DataNode
from feedline.auto_aug.core import augmentation

_Interpolation = DALIInterpType | None


def warp_x_param(magnitude: float) -> list[float]:
    return [magnitude, 0]


def warp_y_param(magnitude: float) -> list[float]:
    return [0, magnitude]


def _warp(data: DataNode, matrix: DataNode, fill_value: int | None, interp_type: _Interpolation) -> DataNode:
    return _call(
        "warp_affine", data, matrix=matrix, fill_value=fill_value, interp_type=interp_type, inverse_map=False
    )


@augmentation(mag_range=(0, 0.3), randomly_negate=True, mag_to_param=warp_x_param)
def shear_x(
    data: DataNode, shear: Any, fill_value: int | None = 128, interp_type: _Interpolation = None
) -> DataNode:
    """Moves each row to the right, by the magnitude times its distance from the top."""
    return _warp(data, _call("transforms.shear", shear=shear), fill_value, interp_type)


@augmentation(mag_range=(0, 250), randomly_negate=True, mag_to_param=warp_x_param, name="translate_x")
def translate_x_no_shape(
    data: DataNode, offset: Any, fill_value: int | None = 128, interp_type: _Interpolation = None
) -> DataNode:
    """Moves the image to the right by a number of pixels."""
    return _warp(data, _call("transforms.translation", offset=offset), fill_value, interp_type)


@augmentation(mag_range=(0.0, 1.0), randomly_negate=True, mag_to_param=warp_x_param)
def translate_x(
    data: DataNode,
    rel_offset: Any,
    shape: Any,
    fill_value: int | None = 128,
    interp_type: _Interpolation = None,
) -> DataNode:
    """Moves the image to the right by a fraction of its width. `shape` starts with the height and the width."""
    return translate_x_no_shape.op(data, rel_offset * shape[1], fill_value, interp_type)


@augmentation(mag_range=(0, 0.3), randomly_negate=True, mag_to_param=warp_y_param)
def shear_y(
    data: DataNode, shear: Any, fill_value: int | None = 128, interp_type: _Interpolation = None
) -> DataNode:
    """Moves each column down, by the magnitude times its distance from the left."""
    return shear_x.op(data, shear, fill_value, interp_type)


@augmentation(mag_range=(0, 250), randomly_negate=True, mag_to_param=warp_y_param, name="translate_y")
def translate_y_no_shape(
    data: DataNode, offset: Any, fill_value: int | None = 128, interp_type: _Interpolation = None
) -> DataNode:
    """Moves the image down by a number of pixels."""
    return translate_x_no_shape.op(data, offset, fill_value, interp_type)


@augmentation(mag_range=(0.0, 1.0), randomly_negate=True, mag_to_param=warp_y_param)
def translate_y(
    data: DataNode,
    rel_offset: Any,
    shape: Any,
    fill_value: int | None = 128,
    interp_type: _Interpolation = None,
) -> DataNode:
    """Moves the image down by a fraction of its height. `shape` starts with the height and the width."""
    return translate_y_no_shape.op(data, rel_offset * shape[0], fill_value, interp_type)


@augmentation(mag_range=(0, 30), randomly_negate=True)
def rotate(
    data: DataNode,
    angle: Any,
    fill_value: int | None = 128,
    interp_type: _Interpolation = None,
    rotate_keep_size: bool = True,
) -> DataNode:
    """Turns the image counter-clockwise about its centre, in degrees."""
    return _call(
        "rotate",
        data,
        angle=angle,
        fill_value=fill_value,
        interp_type=interp_type,
        keep_size=rotate_keep_size,
    )


def shift_enhance_range(magnitude: float) -> float:
    """The factor of an enhancement, which at 1 changes nothing."""
    return 1 + magnitude


@augmentation(mag_range=(0, 0.9), randomly_negate=True, mag_to_param=shift_enhance_range)
def brightness(data: DataNode, parameter: Any) -> DataNode:
    """Scales all values."""
    return _call("brightness", data, brightness=parameter)


@augmentation(mag_range=(0, 0.9), randomly_negate=True, mag_to_param=shift_enhance_range)
def contrast(data: DataNode, parameter: Any) -> DataNode:
    """Scales each value's distance from the mean luma, as Pillow does."""
    return _call("_auto_aug.contrast", data, factor=parameter)


@augmentation(mag_range=(0, 0.9), randomly_negate=True, mag_to_param=shift_enhance_range)
def color(data: DataNode, parameter: Any) -> DataNode:
    """Scales the saturation."""
    return _call("saturation", data, saturation=parameter)


def sharpness_kernel(magnitude: float) -> np.ndarray:
    """A 3 x 3 filter that moves away from Pillow's smoothing filter by `magnitude`. At 0 it changes nothing."""
    unchanged = np.zeros((3, 3), np.float32)
    unchanged[1, 1] = 1
    smooth = (1 + 4 * unchanged) / 13
    return -magnitude * smooth + (1 + magnitude) * unchanged


def sharpness_kernel_shifted(magnitude: float) -> np.ndarray:
    """As `sharpness_kernel`, but it is at 1 that nothing changes."""
    return sharpness_kernel(magnitude - 1)


@augmentation(mag_range=(0, 0.9), randomly_negate=True, mag_to_param=sharpness_kernel, param_device="auto")
def sharpness(data: DataNode, kernel: Any) -> DataNode:
    """Sharpens, or with a negative magnitude blurs."""
    return _call("filter", data, kernel)


def poster_mask_uint8(magnitude: float) -> np.ndarray:
    """A byte whose highest `magnitude` bits are set: one at least."""
    bits = min(max(round(float(magnitude)), 1), 8)
    return np.array(256 - (256 >> bits), np.uint8)


@augmentation(mag_range=(0, 4), mag_to_param=poster_mask_uint8, param_device="auto")
def posterize(data: DataNode, mask: Any) -> DataNode:
    """Keeps only the highest bits of each value."""
    return data & mask


@augmentation(mag_range=(256, 0), param_device="auto")
def solarize(data: DataNode, threshold: Any) -> DataNode:
    """Inverts the values from the threshold up."""
    return _call("_auto_aug.solarize", data, threshold)


def solarize_add_shift(shift: float) -> np.uint8:
    if shift >= 128:
        raise ValueError(f"solarize_add takes shifts below 128, since the sums must fit a byte, not {shift}")
    return np.uint8(int(shift) % 256)


@augmentation(mag_range=(0, 110), mag_to_param=solarize_add_shift, param_device="auto")
def solarize_add(data: DataNode, shift: Any) -> DataNode:
    """Adds to the values below 128."""
    return data + (data < np.uint8(128)) * shift


@augmentation
def invert(data: DataNode, _: Any) -> DataNode:
    """Subtracts each value from 255."""
    return np.uint8(255) - data


@augmentation
def equalize(data: DataNode, _: Any) -> DataNode:
    """Flattens the histogram of each channel."""
    return _call("equalize", data)


@augmentation
def auto_contrast(data: DataNode, _: Any) -> DataNode:
    """Stretches each channel to span 0 to 255."""
    return _call("_auto_aug.auto_contrast", data)


@augmentation
def identity(data: DataNode, _: Any) -> DataNode:
    """Changes nothing."""
    return data
