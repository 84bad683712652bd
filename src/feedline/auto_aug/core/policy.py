"""AutoAugment's policies."""

import numbers
from collections.abc import Sequence
from typing import Any

from feedline._trace.scope import warn as _warn
from feedline.auto_aug.core import _args
from feedline.auto_aug.core._augmentation import Augmentation

__all__ = ["Policy"]

_Step = tuple[Augmentation, float, int | None]


class Policy:
    """Sequences of `(augmentation, probability, magnitude bin)`, of which each sample gets one at random.

    The bin is None for an augmentation without a `mag_range`. If different augmentations share a name, all get
    a number in front of theirs.
    """

    def __init__(self, name: str, num_magnitude_bins: int, sub_policies: Sequence[Sequence[_Step]]) -> None:
        _args.check_integer("num_magnitude_bins", num_magnitude_bins, 1)
        self.name, self.num_magnitude_bins = name, num_magnitude_bins
        if not all(isinstance(each, list | tuple) for each in _listed(sub_policies)):
            raise TypeError(f"sub_policies must be a list of lists of steps, not {sub_policies!r:.80}")
        used = dict.fromkeys(self._checked(step) for steps in sub_policies for step in steps)
        renamed = {each: each for each in used}
        if len({each.name for each in used}) < len(used):
            width = len(str(len(used) - 1))
            renamed = {
                each: each.augmentation(name=f"{at:0{width}}__{each.name}") for at, each in enumerate(used)
            }
        self.sub_policies = tuple(
            tuple((renamed[each], probability, magnitude) for each, probability, magnitude in steps)
            for steps in sub_policies
        )

    def _checked(self, step: Any) -> Augmentation:
        if not isinstance(step, list | tuple) or len(step) != 3:
            raise TypeError(
                f"a step of a policy must be (augmentation, probability, magnitude), not {step!r:.80}"
            )
        augmentation, probability, magnitude = step
        if not isinstance(augmentation, Augmentation):
            raise TypeError(f"{augmentation!r:.80} is no augmentation; decorate it with @augmentation")
        where = f"{augmentation.name} in the policy {self.name}"
        if not isinstance(probability, numbers.Real) or not 0 <= float(probability) <= 1:
            raise ValueError(f"the probability of {where} must be from 0 to 1, not {probability!r:.80}")
        if augmentation.mag_range is not None or magnitude is not None:
            _args.check_integer(f"the magnitude bin of {where}", magnitude, 0, self.num_magnitude_bins - 1)
            if augmentation.mag_range is None:
                _warn(f"the magnitude bin {magnitude} of {where} is ignored, since it has no mag_range")
        return augmentation

    @property
    def augmentations(self) -> dict[str, Augmentation]:
        """Those that the policy uses, by name."""
        used = {step[0].name: step[0] for steps in self.sub_policies for step in steps}
        return dict(sorted(used.items()))

    def __repr__(self) -> str:
        steps = [[(each.name, *rest) for each, *rest in steps] for steps in self.sub_policies]
        return (
            f"Policy(name={self.name!r}, num_magnitude_bins={self.num_magnitude_bins}, "
            f"sub_policies={steps}, augmentations={self.augmentations})"
        )


def _listed(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value]
