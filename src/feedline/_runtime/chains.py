"""Runs a chain of plain operators on one sample after another."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from feedline._core.batch import Ragged, Sample, Sources
from feedline._core.errors import explained
from feedline._core.nested import Nested
from feedline._graph.nodes import Edge, Node
from feedline._plan.plan import Stage
from feedline._runtime.per_frame import has_frame_arguments, join_frames, split_frames


def refuse_nested(node: Node, values: Mapping[Edge, Any]) -> None:
    for index, edge in enumerate(node.edges):
        if isinstance(values.get(edge), Nested) and not (
            index < len(node.inputs) and node.operator.input(index).takes_nested
        ):
            raise TypeError(
                "these samples are lists, tuples or dicts; pick a part first, as in x[0] or x['mask']"
            )


def _apply(node: Node, inputs: list[Sample], given: Mapping[str, Sample]) -> list[Sample]:
    operator, arguments = node.operator, dict(node.arguments)
    for name, sample in given.items():
        arguments[name] = operator.arguments[name].convert(sample.data)
    results, samples = operator.function(*inputs, **arguments), []
    for result in results if isinstance(results, tuple | list) else [results]:
        samples.append(sample := result if isinstance(result, Sample) else Sample(result))
        sample.data = np.asarray(sample.data)  # NumPy gives scalars for results with no axes
    return samples


class Chain:
    def __init__(self, stage: Stage, values: Mapping[Edge, Any], count: int) -> None:
        for node in stage.nodes:
            try:
                refuse_nested(node, values)
            except TypeError as error:
                raise explained(error, node.title, node.whereabouts) from None
        self._stage = stage
        self._inputs = {edge: values[edge] for edge in stage.reads}
        self._results: list[list[Sample]] = [[]] * count
        self.last_node = [stage.nodes[0]] * count

    def run_sample(self, index: int) -> None:
        samples = {edge: Sample(batch.sample(index), batch.layout) for edge, batch in self._inputs.items()}
        for node in self._stage.nodes:
            self.last_node[index] = node
            if has_frame_arguments(node, samples):
                frames = [_apply(node, *frame) for frame in split_frames(node, samples)]
                results = list(map(join_frames, zip(*frames, strict=True)))
            else:
                given = {name: samples[edge] for name, edge in node.argument_inputs.items()}
                results = _apply(node, [samples[edge] for edge in node.inputs], given)
            for slot, sample in enumerate(results):
                samples[Edge(node, slot)] = sample
        self._results[index] = [samples[edge] for edge in self._stage.keeps]

    def keep(self, indices: np.ndarray) -> None:
        self._results = [self._results[index] for index in indices.tolist()]

    def results(self, values: Mapping[Edge, Any]) -> dict[Edge, Ragged]:
        sources: dict[Node, Sources | None] = {}
        for node in self._stage.nodes:
            inherited = (
                sources[edge.node] if edge.node in sources else values[edge].sources for edge in node.inputs
            )
            sources[node] = next(filter(None, inherited), None)
        batches = {}
        for edge, samples in zip(self._stage.keeps, zip(*self._results, strict=True), strict=True):
            if len(kinds := {(sample.data.ndim, sample.data.dtype) for sample in samples}) > 1:
                names = sorted(f"{ndim}-D {dtype}" for ndim, dtype in kinds)
                error = TypeError(f"the results differ in type or rank: {', '.join(names)}")
                raise explained(error, edge.node.title, edge.node.whereabouts)
            batches[edge] = Ragged([sample.data for sample in samples], samples[0].layout)
            batches[edge].sources = sources[edge.node]
        return batches
