"""Turns a pipeline's result into the batch that a Loader gives."""

import importlib
from collections.abc import Iterable
from typing import Any

import numpy as np

from feedline._core.nested import map_leaves
from feedline._tensors.frameworks import CONVERTERS, tensor_or_list

_MODULES = {"tf": "tensorflow"}


class Presentation:
    def __init__(self, structure: Any, framework: str, mask: bool | str, ragged: Iterable[int | str]) -> None:
        if framework not in CONVERTERS:
            raise ValueError(
                f"framework must be one of {', '.join(map(repr, CONVERTERS))}, not {framework!r}"
            )
        importlib.import_module(_MODULES.get(framework, framework))
        self._convert, self._is_named = CONVERTERS[framework], isinstance(structure, dict)
        self._keys = list(structure) if self._is_named else list(range(len(structure)))
        self._ragged = [ragged] if isinstance(ragged, int | str) else list(ragged)
        for key in self._ragged:
            if key not in self._keys:
                raise ValueError(f"ragged names the output {key!r}, but the outputs are {self._keys}")
        if not isinstance(mask, bool | str):
            raise TypeError(f"mask must be True, False or the key to put it under, not {mask!r}")
        self.mask_key = "mask" if mask is True else mask or None
        if self.mask_key in self._keys:
            raise ValueError(
                f"an output is already named {self.mask_key!r}; give the mask another key, as in mask='valid'"
            )

    def __call__(self, outputs: Any, mask: np.ndarray) -> Any:
        batch = {key: self._output(outputs[key], key in self._ragged) for key in self._keys}
        if self.mask_key:
            batch[self.mask_key] = self._convert(mask)
        return batch if self._is_named else tuple(batch.values())

    def _output(self, output: Any, as_list: bool) -> Any:
        return map_leaves(lambda part: tensor_or_list(part, self._convert, as_list), output)
