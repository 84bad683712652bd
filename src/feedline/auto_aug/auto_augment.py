"""AutoAugment (Cubuk et al., 2018): each sample gets one of a policy's short sequences of operations."""

from collections.abc import Sequence
from typing import Any

from feedline._core.enums import DALIInterpType
from feedline._trace.calls import call as _call
from feedline._trace.data_node import DataNode
from feedline.auto_aug import _policies, _warps
from feedline.auto_aug import augmentations as a
from feedline.auto_aug.core import Policy, _Augmentation, _augmentation, _utils, signed_bin

__all__ = [
    "Policy",
    "apply_auto_augment",
    "auto_augment",
    "auto_augment_image_net",
    "get_image_net_policy",
    "get_reduced_cifar10_policy",
    "get_reduced_image_net_policy",
    "get_svhn_policy",
]


def auto_augment(
    data: DataNode,
    policy_name: str = "image_net",
    shape: DataNode | Sequence[int] | None = None,
    fill_value: int | None = 128,
    interp_type: DALIInterpType | None = None,
    max_translate_abs: int | tuple[int, int] | None = None,
    max_translate_rel: float | tuple[float, float] | None = None,
    seed: int | None = None,
) -> DataNode:
    """Applies the policy "image_net", "reduced_image_net", "svhn" or "reduced_cifar10".

    The other arguments are those of `rand_augment`. Translations reach 250 pixels by default, or with `shape`
    the whole image.
    """
    translating = {
        "image_net": get_image_net_policy,
        "svhn": get_svhn_policy,
        "reduced_cifar10": get_reduced_cifar10_policy,
    }
    if policy_name == "reduced_image_net":
        if any(each is not None for each in (shape, max_translate_abs, max_translate_rel)):
            raise ValueError(
                "the policy 'reduced_image_net' has no translations, so it takes none of shape, "
                "max_translate_abs and max_translate_rel"
            )
        policy = get_reduced_image_net_policy()
    elif isinstance(policy_name, str) and policy_name in translating:
        policy = translating[policy_name](shape is not None, max_translate_abs, max_translate_rel)
    else:
        names = ", ".join(map(repr, [*translating, "reduced_image_net"]))
        raise ValueError(f"policy_name must be one of {names}, not {policy_name!r:.80}")
    return apply_auto_augment(policy, data, seed, **_utils.warp_keywords(shape, fill_value, interp_type))


def auto_augment_image_net(
    data: DataNode,
    shape: DataNode | Sequence[int] | None = None,
    fill_value: int | None = 128,
    interp_type: DALIInterpType | None = None,
    max_translate_abs: int | tuple[int, int] | None = None,
    max_translate_rel: float | tuple[float, float] | None = None,
    seed: int | None = None,
) -> DataNode:
    """`auto_augment` with the policy "image_net"."""
    return auto_augment(
        data, "image_net", shape, fill_value, interp_type, max_translate_abs, max_translate_rel, seed
    )


def apply_auto_augment(policy: Policy, data: DataNode, seed: int | None = None, **kwargs: Any) -> DataNode:
    """Applies a policy of your choice. Each augmentation gets those of `kwargs` that its function names."""
    if not policy.sub_policies:
        raise ValueError(f"the policy {policy.name} has no sub-policies to choose from")
    _utils.refuse_unused(policy.augmentations.values(), kwargs, "apply_auto_augment")
    if not (length := max(map(len, policy.sub_policies))):
        return data
    chosen = _augmentation.uniform_integers(len(policy.sub_policies), _utils.seed_for("operations", seed))
    for place in range(length):
        steps = [each[place] if place < len(each) else (a.identity, 0, 0) for each in policy.sub_policies]
        suite = list(dict.fromkeys([a.identity, *(step[0] for step in steps)]))
        numbers = _augmentation.entry([suite.index(step[0]) for step in steps], chosen)
        probabilities = _augmentation.entry([float(step[1]) for step in steps], chosen)
        bins = _augmentation.entry([step[2] or 0 for step in steps], chosen)
        is_taken = _call(
            "random.coin_flip", probability=probabilities, seed=_utils.seed_for(f"coin {place}", seed)
        )
        signed = signed_bin(bins, seed=_utils.seed_for(f"sign {place}", seed))
        choice = numbers * is_taken  # a step that is skipped becomes the identity
        data = _warps.apply_one(suite, choice, data, signed, policy.num_magnitude_bins, kwargs)
    return data


def _policy(name: str, table: str, use_shape: bool, *limits: Any) -> Policy:
    suite: list[_Augmentation] = [
        *_utils.get_translations(use_shape, 250, 1.0, *limits),
        *_utils.enhancements_by_factor(),
        a.solarize.augmentation((0, 256)),
        *(a.shear_x, a.shear_y, a.rotate, a.posterize, a.solarize_add, a.invert, a.equalize, a.auto_contrast),
    ]
    by_name = {each.name: each for each in suite}

    def step(
        operation: str, probability: str, magnitude: str = ""
    ) -> tuple[_Augmentation, float, int | None]:
        return by_name[operation], float(probability), int(magnitude) if magnitude else None

    lines = table.strip().splitlines()
    return Policy(name, 11, [[step(*words.split()) for words in line.split(",")] for line in lines])


def get_image_net_policy(
    use_shape: bool = False, max_translate_abs: Any = None, max_translate_rel: Any = None
) -> Policy:
    """The ImageNet policy that EfficientNet was trained with, known as v0."""
    return _policy("ImageNetPolicy", _policies.IMAGE_NET, use_shape, max_translate_abs, max_translate_rel)


def get_reduced_cifar10_policy(
    use_shape: bool = False, max_translate_abs: Any = None, max_translate_rel: Any = None
) -> Policy:
    """The paper's policy from a part of CIFAR-10."""
    return _policy("ReducedCifar10Policy", _policies.CIFAR10, use_shape, max_translate_abs, max_translate_rel)


def get_svhn_policy(
    use_shape: bool = False, max_translate_abs: Any = None, max_translate_rel: Any = None
) -> Policy:
    """The paper's policy from a part of SVHN."""
    return _policy("SvhnPolicy", _policies.SVHN, use_shape, max_translate_abs, max_translate_rel)


def get_reduced_image_net_policy() -> Policy:
    """The paper's policy from a part of ImageNet."""
    return _policy("ReducedImageNetPolicy", _policies.REDUCED_IMAGE_NET, False)
