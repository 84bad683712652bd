"""Gives a pipeline's outputs the names of an iterator's `output_map`."""

from collections.abc import Sequence
from typing import Any

from feedline._core.errors import OperatorValueError
from feedline._core.nested import map_leaves
from feedline._pipeline.pipeline import Pipeline, internals
from feedline._tensors.frameworks import Converter, TensorList, tensor_or_list, whole
from feedline.plugin._counting import IteratorError


def output_names(output_map: Sequence[str] | None, pipes: Sequence[Pipeline]) -> list[str]:
    """The checked names. A pipeline that returns a dict brings its own."""
    structures = [internals(pipe).graph.outputs for pipe in pipes]
    if not output_map and isinstance(structures[0], dict):
        output_map = list(structures[0])
    if not output_map or isinstance(output_map, str):
        raise IteratorError(f"output_map must be a list with a name for each output, not {output_map!r}")
    names = list(output_map)
    if len(set(names)) < len(names):
        raise IteratorError(f"the names in output_map must be distinct, but they are {names}")
    for structure in structures:
        if len(structure) != len(names):
            raise IteratorError(f"output_map has {len(names)} names, but there are {len(structure)} outputs")
    return names


def by_name(names: Sequence[str], outputs: Any) -> dict[str, Any]:
    if isinstance(outputs, dict):
        outputs = [outputs[name] for name in names] if outputs.keys() == set(names) else outputs.values()
    return dict(zip(names, outputs, strict=True))


def dense_memory(name: str, batch: TensorList) -> Any:
    if not batch.is_dense_tensor():
        first, *others = batch.shape()
        raise OperatorValueError(
            f"the output {name!r} is not one tensor, since it has samples of shape {first} and "
            f"{next(shape for shape in others if shape != first)}; resize or pad them, or use feedline.Loader, "
            "which gives them as a list"
        )
    return whole(batch)


def dense_output(name: str, output: Any, convert: Converter, count: int) -> Any:
    """One tensor. A nested output keeps its structure, and there a part whose shapes differ is a list."""
    if isinstance(output, TensorList):
        return convert(dense_memory(name, output)[:count])
    return map_leaves(lambda part: tensor_or_list(part, convert, count=count), output)
