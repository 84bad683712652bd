"""Arguments with a value for each frame. The operator is shown every frame as a sequence of its own."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from feedline._core.batch import Ragged, Sample, Stored
from feedline._core.errors import SampleErrors
from feedline._graph.nodes import Edge, Node
from feedline._schema.context import Context


def has_frame_arguments(node: Node, values: Mapping[Edge, Any]) -> bool:
    """Whether any is given per frame, apart from those whose type says that the operator `takes_frames`."""
    for name, edge in node.argument_inputs.items():
        if values[edge].layout[:1] == "F" and not getattr(
            node.operator.arguments[name].element, "takes_frames", False
        ):
            return True
    return False


def split_frames(node: Node, samples: Mapping[Edge, Sample]) -> list[tuple[list[Sample], dict[str, Sample]]]:
    """The inputs and the arguments for each frame of one sample."""
    inputs = [samples[edge] for edge in node.inputs]
    arguments = {name: samples[edge] for name, edge in node.argument_inputs.items()}
    lengths = {name: len(each.data) for name, each in arguments.items() if each.layout.startswith("F")}
    if inputs and not inputs[0].layout and inputs[0].data.ndim == 4:
        inputs[0] = Sample(inputs[0].data, "FHWC")
    if inputs and "F" not in inputs[0].layout:
        raise ValueError(
            f"{min(lengths)} is given per frame, but the input's layout {inputs[0].layout!r} has no F"
        )
    count = inputs[0].data.shape[inputs[0].layout.index("F")] if inputs else max(lengths.values())
    for name, length in lengths.items():
        if length not in (1, count) or not count:
            raise ValueError(f"{name} has values for {length} frames, but there are {count}")

    def one_frame(sample: Sample, frame: int) -> Sample:
        axis = sample.layout.find("F")
        if axis < 0 or sample.data.shape[axis] != count:
            return sample
        return sample.with_data(sample.data[(*[slice(None)] * axis, slice(frame, frame + 1))])

    return [
        (
            [one_frame(each, frame) for each in inputs],
            arguments
            | {name: Sample(arguments[name].data[frame % length, ...]) for name, length in lengths.items()},
        )
        for frame in range(count)
    ]


def join_frames(frames: Sequence[Sample]) -> Sample:
    arrays, layout = [np.asarray(frame.data) for frame in frames], frames[0].layout
    if len({array.shape for array in arrays}) > 1:
        raise ValueError("the arguments that are given per frame make frames of different sizes")
    if "F" in layout:
        return Sample(np.concatenate(arrays, layout.index("F")), layout)
    return Sample(np.stack(arrays), "F" + (layout or "*" * arrays[0].ndim))


def call_per_frame(
    node: Node, context: Context, values: Mapping[Edge, Any], call: Callable[..., Sequence[Any]]
) -> list[Stored]:
    """`call(context, inputs, arguments)` runs an operator on batches. A sample's frames share its random numbers."""

    def stored(batches: Sequence[Any]) -> list[Stored]:
        if all(isinstance(batch, Stored) for batch in batches):
            return list(batches)
        return context.store(batches)

    def for_each_sample(function: Callable[[int], Any]) -> list[Any]:
        results: list[Any] = [None] * context.size
        context.map(lambda sample: results.__setitem__(sample, function(sample)))
        return results

    def batch(samples: Sequence[Sample]) -> Ragged:
        return Ragged([sample.data for sample in samples], samples[0].layout)

    given = dict(zip(node.edges, stored([values[edge] for edge in node.edges]), strict=True))
    split = for_each_sample(
        lambda at: split_frames(
            node, {edge: Sample(each.sample(at), each.layout) for edge, each in given.items()}
        )
    )
    frames = [frame for sample in split for frame in sample]
    owners = np.arange(context.size).repeat([len(sample) for sample in split])
    inputs = [batch(column) for column in zip(*(frame[0] for frame in frames), strict=True)]
    arguments = {name: batch([frame[1][name] for frame in frames]) for name in node.argument_inputs}
    try:
        outputs = stored(
            call(replace(context, tickets=context.tickets.take(owners), sources=None), inputs, arguments)
        )
    except SampleErrors as failed:
        raise SampleErrors({int(owners[frame]): error for frame, error in failed.errors.items()}) from None

    def join(sample: int) -> list[Sample]:
        own = range(*owners.searchsorted([sample, sample + 1]))
        return [join_frames([Sample(each.sample(frame), each.layout) for frame in own]) for each in outputs]

    return [batch(column) for column in zip(*for_each_sample(join), strict=True)]
