"""What AutoAugment, RandAugment and TrivialAugment have in common."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from feedline._plan.plan import derive_seed
from feedline._trace.calls import suggestion
from feedline.auto_aug import augmentations
from feedline.auto_aug.core._args import UnusedArgException
from feedline.auto_aug.core._augmentation import Augmentation


def seed_for(purpose: str, seed: int | None) -> int | None:
    """Operators with one seed draw the same numbers, which would tie a sample's signs to its operations."""
    return None if seed is None or seed < 0 else derive_seed(purpose, int(seed))


def get_translations(
    use_shape: bool,
    default_translate_abs: int,
    default_translate_rel: float,
    max_translate_abs: Any = None,
    max_translate_rel: Any = None,
) -> list[Augmentation]:
    """The translations along x and y, in fractions of the image or in pixels. A limit may be (height, width)."""
    if use_shape:
        if max_translate_abs is not None:
            raise ValueError("max_translate_abs is for use without a shape; with one, give max_translate_rel")
        limit = default_translate_rel if max_translate_rel is None else max_translate_rel
        along_x, along_y = augmentations.translate_x, augmentations.translate_y
    else:
        if max_translate_rel is not None:
            raise ValueError("max_translate_rel needs a shape; without one, give max_translate_abs")
        limit = default_translate_abs if max_translate_abs is None else max_translate_abs
        along_x, along_y = augmentations.translate_x_no_shape, augmentations.translate_y_no_shape
    height, width = limit if isinstance(limit, list | tuple) else (limit, limit)
    return [along_x.augmentation((0, width), True), along_y.augmentation((0, height), True)]


def warp_keywords(shape: Any, fill_value: int | None, interp_type: Any) -> dict[str, Any]:
    return {"fill_value": fill_value, "interp_type": interp_type} | (
        {} if shape is None else {"shape": shape}
    )


def without(suite: Sequence[Augmentation], excluded: Iterable[str] | None) -> list[Augmentation]:
    names, unwanted = [each.name for each in suite], list(excluded or ())
    for name in unwanted:
        if name not in names:
            raise ValueError(f"excluded has {name!r}, which is not among {', '.join(names)}")
    return [each for each in suite if each.name not in unwanted]


def taken_keywords(suite: Iterable[Augmentation], keywords: Mapping[str, Any]) -> dict[str, Any]:
    known = {name for each in suite for name in each._keywords}
    return {name: value for name, value in keywords.items() if name in known}


def refuse_unused(suite: Iterable[Augmentation], keywords: Mapping[str, Any], caller: str) -> None:
    known = {name for each in suite for name in each._keywords}
    for name in keywords.keys() - known:
        raise UnusedArgException(
            f"{caller}: no augmentation takes the argument {name!r}{suggestion(name, known)}"
        )


def enhancements_by_factor() -> list[Augmentation]:
    """Brightness, contrast, colour and sharpness with unsigned factors from 0.1 to 1.9."""
    plain = augmentations.brightness, augmentations.contrast, augmentations.color
    return [
        *(each.augmentation((0.1, 1.9), False, None) for each in plain),
        augmentations.sharpness.augmentation((0.1, 1.9), False, augmentations.sharpness_kernel_shifted),
    ]
