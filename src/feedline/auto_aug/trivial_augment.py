"""TrivialAugment (Müller and Hutter, 2021): one random operation at a random magnitude."""

from collections.abc import Sequence
from typing import Any

from feedline._core.enums import DALIInterpType
from feedline._trace.data_node import DataNode
from feedline.auto_aug import _warps
from feedline.auto_aug import augmentations as a
from feedline.auto_aug.core import _args, _Augmentation, _augmentation, _utils, signed_bin

__all__ = ["apply_trivial_augment", "get_trivial_augment_wide_suite", "trivial_augment_wide"]


def trivial_augment_wide(
    data: DataNode,
    num_magnitude_bins: int = 31,
    shape: DataNode | Sequence[int] | None = None,
    fill_value: int | None = 128,
    interp_type: DALIInterpType | None = None,
    max_translate_abs: int | tuple[int, int] | None = None,
    max_translate_rel: float | tuple[float, float] | None = None,
    seed: int | None = None,
    excluded: Sequence[str] | None = None,
) -> DataNode:
    """TrivialAugment with the paper's wide ranges. The arguments are those of `rand_augment`.

    Translations reach 32 pixels by default, or with `shape` the whole image.
    """
    suite = get_trivial_augment_wide_suite(shape is not None, max_translate_abs, max_translate_rel)
    suite = _utils.without(suite, excluded)
    keywords = _utils.taken_keywords(suite, _utils.warp_keywords(shape, fill_value, interp_type))
    return apply_trivial_augment(suite, data, num_magnitude_bins, seed, **keywords)


def apply_trivial_augment(
    augmentations: Sequence[_Augmentation],
    data: DataNode,
    num_magnitude_bins: int = 31,
    seed: int | None = None,
    **kwargs: Any,
) -> DataNode:
    """TrivialAugment with operations of your choice. Each gets those of `kwargs` that its function names."""
    _args.check_integer("num_magnitude_bins", num_magnitude_bins, 1)
    if not augmentations:
        raise ValueError("TrivialAugment needs at least one augmentation to choose from")
    _utils.refuse_unused(augmentations, kwargs, "apply_trivial_augment")
    choice = _augmentation.uniform_integers(len(augmentations), _utils.seed_for("operations", seed))
    unsigned = _augmentation.uniform_integers(num_magnitude_bins, _utils.seed_for("magnitudes", seed))
    bins = signed_bin(unsigned, seed=_utils.seed_for("signs", seed))
    return _warps.apply_one(augmentations, choice, data, bins, num_magnitude_bins, kwargs)


def get_trivial_augment_wide_suite(
    use_shape: bool = False, max_translate_abs: Any = None, max_translate_rel: Any = None
) -> list[_Augmentation]:
    """The 14 standard operations, with wider ranges than RandAugment's."""
    return [
        *_utils.get_translations(use_shape, 32, 1.0, max_translate_abs, max_translate_rel),
        *(each.augmentation((0, 0.99)) for each in (a.shear_x, a.shear_y)),
        a.rotate.augmentation((0, 135)),
        *(each.augmentation((0.01, 0.99)) for each in (a.brightness, a.contrast, a.color, a.sharpness)),
        a.posterize.augmentation((8, 2)),
        *(a.solarize, a.equalize, a.auto_contrast, a.identity),
    ]
