"""RandAugment (Cubuk et al., 2019): `n` random operations in a row, all at magnitude `m`."""

from collections.abc import Sequence
from typing import Any

from feedline._core.enums import DALIInterpType
from feedline._trace.data_node import DataNode
from feedline._trace.scope import warn as _warn
from feedline.auto_aug import _warps
from feedline.auto_aug import augmentations as a
from feedline.auto_aug.core import _args, _Augmentation, _augmentation, _utils, signed_bin

__all__ = [
    "apply_rand_augment",
    "get_rand_augment_non_monotonic_suite",
    "get_rand_augment_suite",
    "rand_augment",
]


def rand_augment(
    data: DataNode,
    n: int,
    m: int,
    num_magnitude_bins: int = 31,
    shape: DataNode | Sequence[int] | None = None,
    fill_value: int | None = 128,
    interp_type: DALIInterpType | None = None,
    max_translate_abs: int | tuple[int, int] | None = None,
    max_translate_rel: float | tuple[float, float] | None = None,
    seed: int | None = None,
    monotonic_mag: bool = True,
    excluded: Sequence[str] | None = None,
) -> DataNode:
    """RandAugment with the standard operations, on uint8 images (HWC) or videos (FHWC).

    Args:
        m: The bin, from 0 to `num_magnitude_bins - 1`.
        shape: The height and the width. With it, translations are fractions of the image.
        fill_value: What warps bring in from outside. With None the outermost pixels repeat.
        interp_type: For warps: `INTERP_LINEAR` by default, or `INTERP_NN`.
        max_translate_abs: The longest translation without `shape`: 100 pixels by default.
        max_translate_rel: The longest translation with `shape`: 100/224 by default.
        monotonic_mag: Whether a higher bin is always stronger. Otherwise the ranges are AutoAugment's.
        excluded: The names of operations to leave out.
    """
    get_suite = get_rand_augment_suite if monotonic_mag else get_rand_augment_non_monotonic_suite
    suite = _utils.without(get_suite(shape is not None, max_translate_abs, max_translate_rel), excluded)
    keywords = _utils.taken_keywords(suite, _utils.warp_keywords(shape, fill_value, interp_type))
    return apply_rand_augment(suite, data, n, m, num_magnitude_bins, seed, **keywords)


def apply_rand_augment(
    augmentations: Sequence[_Augmentation],
    data: DataNode,
    n: int,
    m: int,
    num_magnitude_bins: int = 31,
    seed: int | None = None,
    **kwargs: Any,
) -> DataNode:
    """RandAugment with operations of your choice. Each gets those of `kwargs` that its function names."""
    _args.check_integer("n", n, 0)
    _args.check_integer("num_magnitude_bins", num_magnitude_bins, 1)
    _args.check_integer("m", m, 0, num_magnitude_bins - 1)
    if not n:
        _warn("RandAugment with n=0 changes nothing")
        return data
    if not augmentations:
        raise ValueError("RandAugment needs at least one augmentation to choose from")
    _utils.refuse_unused(augmentations, kwargs, "apply_rand_augment")
    for step in range(n):
        choice = _augmentation.uniform_integers(
            len(augmentations), _utils.seed_for(f"operation {step}", seed)
        )
        bins = signed_bin(m, seed=_utils.seed_for(f"sign {step}", seed))
        data = _warps.apply_one(augmentations, choice, data, bins, num_magnitude_bins, kwargs)
    return data


def _standard_warps(use_shape: bool, max_translate_abs: Any, max_translate_rel: Any) -> list[_Augmentation]:
    translations = _utils.get_translations(use_shape, 100, 100 / 224, max_translate_abs, max_translate_rel)
    return [*translations, a.shear_x, a.shear_y, a.rotate]


def get_rand_augment_suite(
    use_shape: bool = False, max_translate_abs: Any = None, max_translate_rel: Any = None
) -> list[_Augmentation]:
    """The 14 standard operations, each of which grows stronger with the bin."""
    return [
        *_standard_warps(use_shape, max_translate_abs, max_translate_rel),
        *(a.brightness, a.contrast, a.color, a.sharpness),
        a.posterize.augmentation((8, 4)),
        *(a.solarize, a.equalize, a.auto_contrast, a.identity),
    ]


def get_rand_augment_non_monotonic_suite(
    use_shape: bool = False, max_translate_abs: Any = None, max_translate_rel: Any = None
) -> list[_Augmentation]:
    """The same operations with AutoAugment's ranges: enhancements are weakest in the middle bin."""
    return [
        *_standard_warps(use_shape, max_translate_abs, max_translate_rel),
        *_utils.enhancements_by_factor(),
        a.posterize,
        a.solarize.augmentation((0, 256)),
        *(a.equalize, a.auto_contrast, a.identity),
    ]
