"""A transformation whose strength is picked from a scale of magnitudes."""

from __future__ import annotations

from collections.abc import Callable, Container
from typing import Any, Self

import numpy as np

from feedline._core.enums import DALIDataType
from feedline._core.nested import leaves
from feedline._trace.calls import call, constant
from feedline._trace.constants import ScalarConstant, constant_array
from feedline._trace.data_node import DataNode
from feedline._trace.flow.conversion import converted
from feedline._trace.scope import warn
from feedline.auto_aug.core._args import MissingArgException, check_bin, keywords

_MagnitudeRange = tuple[float, float] | np.ndarray


def uniform_integers(count: int, seed: int | None, shape: tuple[int, ...] | None = None) -> DataNode:
    """Draws from `range(count)`."""
    return call("random.uniform", values=range(count), dtype=DALIDataType.INT32, seed=seed, shape=shape)


def entry(table: Any, index: DataNode, device: str = "cpu") -> DataNode:
    """Each sample's row of a constant table."""
    return call("_auto_aug.entry", index, table=constant_array(table), device=device)


class _SignedMagnitudeBin:
    """See `signed_bin`. Indexing it picks one of several signs."""

    def __init__(self, magnitude_bin: Any, random_sign: DataNode, signed_magnitude_idx: DataNode) -> None:
        self.bin, self.random_sign, self.signed_magnitude_idx = (
            magnitude_bin,
            random_sign,
            signed_magnitude_idx,
        )

    def __getitem__(self, index: int) -> _SignedMagnitudeBin:
        own = self.bin[index] if isinstance(self.bin, DataNode) else self.bin
        return _SignedMagnitudeBin(own, self.random_sign[index], self.signed_magnitude_idx[index])


def signed_bin(
    magnitude_bin: int | DataNode,
    random_sign: DataNode | None = None,
    seed: int | None = None,
    shape: tuple[int, ...] | None = None,
) -> _SignedMagnitudeBin:
    """A magnitude bin together with a sign, for augmentations that are declared with `randomly_negate`.

    `random_sign` is 1 to negate and 0 not to. Without it, signs of this `shape` are drawn with this `seed`.
    """
    check_bin("magnitude_bin", magnitude_bin)
    if random_sign is None:
        random_sign = uniform_integers(2, seed, shape)
    elif seed is not None or shape is not None:
        raise ValueError("seed and shape are for drawing the signs, so they cannot be given with random_sign")
    return _SignedMagnitudeBin(magnitude_bin, random_sign, 2 * magnitude_bin + random_sign)


class Augmentation:
    """What `@augmentation` makes of a function. That decorator describes the settings."""

    def __init__(
        self,
        op: Callable[..., DataNode],
        mag_range: _MagnitudeRange | None = None,
        randomly_negate: bool | None = None,
        mag_to_param: Callable[[Any], Any] | None = None,
        param_device: str | None = None,
        name: str | None = None,
    ) -> None:
        if param_device not in (None, "cpu", "gpu", "auto"):
            raise ValueError(f"param_device must be 'cpu', 'gpu' or 'auto', not {param_device!r}")
        self.op, self._keywords, self.__doc__ = op, keywords(op), op.__doc__
        self._settings: dict[str, Any] = {
            "mag_range": mag_range,
            "mag_to_param": mag_to_param,
            "randomly_negate": randomly_negate,
            "param_device": param_device,
            "name": name,
        }
        self.mag_range, self.mag_to_param = mag_range, mag_to_param or np.array
        self.randomly_negate, self.param_device = bool(randomly_negate), param_device or "cpu"
        self.name: str = name or getattr(op, "__name__", type(op).__name__)

    def __repr__(self) -> str:
        settings = "".join(
            f", {name}={value!r}" for name, value in self._settings.items() if value is not None
        )
        return f"Augmentation({self.op!r}{settings})"

    def augmentation(
        self,
        mag_range: Any = ...,
        randomly_negate: Any = ...,
        mag_to_param: Any = ...,
        param_device: Any = ...,
        name: Any = ...,
        augmentation_cls: type[Self] | None = None,
    ) -> Self:
        """A copy with the given settings changed. None puts a setting back to its default."""
        given = locals()
        settings = {key: value if given[key] is ... else given[key] for key, value in self._settings.items()}
        return (augmentation_cls or type(self))(self.op, **settings)

    def __call__(
        self,
        data: DataNode,
        *,
        magnitude_bin: int | DataNode | _SignedMagnitudeBin | None = None,
        num_magnitude_bins: int | None = None,
        **kwargs: Any,
    ) -> DataNode:
        """Applies the function with the parameter of that bin. It gets those of `kwargs` that it names."""
        if missing := self._missing(kwargs):
            raise MissingArgException(
                f"the augmentation {self.name} needs keyword arguments that were not given: {', '.join(missing)}"
            )
        device = getattr(data, "device", "cpu") if self.param_device == "auto" else self.param_device
        parameter = (
            None if self.mag_range is None else self._parameter(magnitude_bin, num_magnitude_bins, device)
        )
        own = {name: value for name, value in kwargs.items() if name in self._keywords}
        return converted(self.op)(data, parameter, **own)

    def _missing(self, given: Container[str]) -> list[str]:
        return [name for name, is_required in self._keywords.items() if is_required and name not in given]

    def _signed_parameters(self, count: int | None) -> np.ndarray:
        """Two for each bin: with its magnitude, and with the negative one if signs count."""
        magnitudes = self._get_magnitudes(count)
        pairs = np.stack([magnitudes, -magnitudes if self.randomly_negate else magnitudes], axis=1)
        return self._map_mags_to_params(pairs.reshape(-1, *magnitudes.shape[1:]))

    def _parameter(self, magnitude_bin: Any, count: int | None, device: str) -> DataNode:
        if magnitude_bin is None:
            raise TypeError(f"the augmentation {self.name} has a mag_range, so it needs a magnitude_bin")
        if isinstance(magnitude_bin, ScalarConstant):
            magnitude_bin = magnitude_bin.value
        if self.randomly_negate and not isinstance(magnitude_bin, _SignedMagnitudeBin):
            warn(
                f"the augmentation {self.name} has randomly_negate=True but got a bin without a sign, so it draws "
                "signs of its own; pass signed_bin(...) to draw them once for all augmentations"
            )
            magnitude_bin = signed_bin(magnitude_bin)
        if self.randomly_negate:
            return entry(self._signed_parameters(count), magnitude_bin.signed_magnitude_idx, device)
        magnitudes = self._get_magnitudes(count)
        index = magnitude_bin.bin if isinstance(magnitude_bin, _SignedMagnitudeBin) else magnitude_bin
        check_bin("magnitude_bin", index)
        if isinstance(index, DataNode):
            return entry(self._map_mags_to_params(magnitudes), index, device)
        if not -len(magnitudes) <= index < len(magnitudes):
            raise IndexError(
                f"the augmentation {self.name} has {len(magnitudes)} bins, so there is no bin {index}"
            )
        return constant(self._map_mags_to_params(magnitudes[[index]])[0, ...], device=device)

    def _get_magnitudes(self, num_magnitude_bins: int | None) -> np.ndarray:
        scale = self.mag_range
        if isinstance(scale, np.ndarray):
            if num_magnitude_bins not in (None, len(scale)):
                raise ValueError(
                    f"the mag_range of the augmentation {self.name} lists {len(scale)} magnitudes, "
                    f"but num_magnitude_bins is {num_magnitude_bins}"
                )
            return scale
        if not isinstance(scale, tuple | list) or len(scale) != 2:
            raise TypeError(
                f"the mag_range of the augmentation {self.name} must be (low, high) or an array, not {scale!r:.80}"
            )
        if num_magnitude_bins is None:
            raise TypeError(f"the augmentation {self.name} needs num_magnitude_bins to divide its mag_range")
        return np.linspace(scale[0], scale[1], num_magnitude_bins, dtype=np.float32)

    def _map_mags_to_params(self, magnitudes: np.ndarray) -> np.ndarray:
        parameters = [self.mag_to_param(magnitude) for magnitude in magnitudes]
        if any(isinstance(leaf, DataNode) for leaf in leaves(parameters)):
            raise TypeError(
                f"the mag_to_param of the augmentation {self.name} must return numbers or arrays; "
                "it runs before the pipeline does, so it cannot use operators"
            )
        arrays = list(map(np.asarray, parameters))
        if len(kinds := dict.fromkeys(f"{array.dtype} of shape {array.shape}" for array in arrays)) > 1:
            raise TypeError(
                f"the mag_to_param of the augmentation {self.name} must return one type and shape for all "
                f"magnitudes, but it returned {' and '.join(kinds)}"
            )
        return constant_array(np.stack(arrays))
