"""The `@augmentation` decorator."""

from collections.abc import Callable
from typing import Any, overload

from feedline._trace.data_node import DataNode
from feedline.auto_aug.core._augmentation import Augmentation, _MagnitudeRange

__all__ = ["augmentation"]

_Function = Callable[..., DataNode]


@overload
def augmentation(function: _Function, **settings: Any) -> Augmentation: ...
@overload
def augmentation(function: None = None, **settings: Any) -> Callable[[_Function], Augmentation]: ...
def augmentation(  # type: ignore[misc]
    function: _Function | None = None,
    *,
    mag_range: _MagnitudeRange | None = None,
    randomly_negate: bool | None = None,
    mag_to_param: Callable[[Any], Any] | None = None,
    param_device: str | None = None,
    name: str | None = None,
    augmentation_cls: type[Augmentation] | None = None,
) -> Any:
    """Makes a function of `(data, parameter, ...)` usable in policies, which deal in magnitude bins.

    Args:
        mag_range: `(low, high)`, over which the bins are spread evenly, or an array with each bin's magnitude.
            Without it the parameter is None.
        randomly_negate: Whether each sample's magnitude gets a random sign.
        mag_to_param: Turns a magnitude into the parameter, a number or an array, while the graph is defined.
        param_device: The parameter's device: "cpu" by default, "gpu", or "auto" for that of the data.
        name: The function's own by default.
        augmentation_cls: A subclass to make instead.
    """

    def decorate(op: _Function) -> Augmentation:
        if isinstance(op, Augmentation):
            raise TypeError(
                f"{op.name} is an augmentation already; change it with {op.name}.augmentation(...)"
            )
        if not callable(op):
            raise TypeError(f"@augmentation decorates a function, not {op!r:.80}")
        return (augmentation_cls or Augmentation)(
            op, mag_range, randomly_negate, mag_to_param, param_device, name
        )

    return decorate if function is None else decorate(function)
