"""Automatic augmentation: AutoAugment, RandAugment, TrivialAugment, and the parts to make others."""

from feedline.auto_aug import augmentations, auto_augment, core, rand_augment, trivial_augment

__all__ = ["augmentations", "auto_augment", "core", "rand_augment", "trivial_augment"]
