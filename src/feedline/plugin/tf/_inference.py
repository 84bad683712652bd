"""Which lengths of a graph's outputs are the same for every sample.

A trial batch supplies types, ranks, layouts and the lengths themselves. A rule only says which of them are
fixed. An operator that has no rule, and does not declare that it keeps its input's shape, fixes none.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from feedline._core.batch import Stored
from feedline._core.enums import DALIImageType
from feedline._graph.nodes import MERGE, Edge, Node
from feedline._schema.operator import Operator


class Form(NamedTuple):
    dtype: np.dtype
    shape: tuple[int | None, ...]
    layout: str


@dataclass(frozen=True)
class _Case:
    """One output of a node."""

    node: Node
    slot: int
    inputs: list[Form]
    ndim: int
    layout: str

    def constant(self, name: str) -> Any:
        """None for an argument that is a node."""
        if name in self.node.argument_inputs or name not in self.node.operator.arguments:
            return None
        return self.node.argument(name)

    def varies(self, *parts: str) -> bool:
        """Whether an argument with one of these in its name is a node."""
        return any(part in name for name in self.node.argument_inputs for part in parts)

    def kept(self) -> set[int]:
        """The axes that were fixed in the first input, wherever the layout has put them."""
        if not self.inputs:
            return set()
        source = self.inputs[0]
        if self.layout and sorted(self.layout) == sorted(source.layout):
            return self.named(source.layout[axis] for axis in _fixed(source))
        return _fixed(source)

    def named(self, letters: Iterable[str]) -> set[int]:
        return {self.layout.index(letter) for letter in letters if letter in self.layout}

    def all_if(self, condition: object) -> set[int]:
        return set(range(self.ndim)) if condition else set()

    @property
    def has_fixed_inputs(self) -> bool:
        return all(None not in each.shape for each in self.inputs)


_Rule = Callable[[_Case], set[int]]  # gives the axes that are fixed


def _fixed(form: Form) -> set[int]:
    return {axis for axis, length in enumerate(form.shape) if length is not None}


def _labels(case: _Case) -> set[int]:
    return case.all_if(case.slot == 1)


def _coco(case: _Case) -> set[int]:
    is_id = case.constant("image_ids") and case.slot == case.node.output_count - 1
    return {case.ndim - 1} if is_id or case.ndim > 1 else set()


def _tfrecord(case: _Case) -> set[int]:
    shape = case.constant("features")[case.slot].static_shape
    return {axis for axis, length in enumerate(shape) if length is not None}


def _numpy(case: _Case) -> set[int]:
    if not case.constant("roi_shape") or case.constant("out_of_bounds_policy") == "trim_to_shape":
        return set()
    return {axis % case.ndim for axis in case.constant("roi_axes") or range(case.ndim)}


def _channels(case: _Case) -> set[int]:
    colours = case.constant("output_type"), case.constant("image_type")
    return set() if DALIImageType.ANY_DATA in colours else case.named("C")


def _cropped(case: _Case, before: set[int]) -> set[int]:
    if case.constant("out_of_bounds_policy") == "trim_to_shape" or "crop" in case.node.argument_inputs:
        return before - case.named("DFHW")
    lengths = (None, None, *(case.constant("crop") or [case.constant(f"crop_{axis}") for axis in "dhw"]))[-3:]
    for letter, length in zip("DHW", lengths, strict=True):
        axis = case.named(letter if letter in case.layout else "F" * (letter == "D"))
        if f"crop_{letter.lower()}" in case.node.argument_inputs:
            before = before - axis
        elif length is not None and length >= 1:
            before = before | axis
    return before


def _resized(case: _Case) -> set[int]:
    if case.slot:
        return case.all_if(True)
    letters, kept = [letter for letter in "DHW" if letter in case.layout], case.kept()
    if case.varies("size") or not letters:
        return kept & case.named("CF")
    lengths = case.constant("size") or [
        case.constant(f"resize_{'zyx'['DHW'.index(each)]}") for each in letters
    ]
    is_exact = all(lengths) and case.constant("mode") in (None, "default", "stretch")
    is_alike = case.named(letters) <= kept and not case.varies("roi")
    return kept | case.named(letters) if is_exact or is_alike else kept & case.named("CF")


def _broadcast(case: _Case) -> set[int]:
    columns = zip(*((1,) * (case.ndim - len(each.shape)) + each.shape for each in case.inputs), strict=True)
    return {axis for axis, lengths in enumerate(columns) if None not in lengths or set(lengths) - {None, 1}}


def _transposed(case: _Case) -> set[int]:
    order = case.constant("perm") or range(case.ndim)[::-1]
    return {axis for axis, source in enumerate(order) if source in _fixed(case.inputs[0])}


def _reshaped(case: _Case) -> set[int]:
    if len(case.inputs) > 1 or case.node.argument_inputs:
        return set()
    if case.has_fixed_inputs:
        return case.all_if(True)
    if (shape := case.constant("shape")) is not None:
        return {axis for axis, length in enumerate(shape) if length >= 0}
    return set() if case.constant("rel_shape") or case.constant("src_dims") else _fixed(case.inputs[0])


def _expanded(case: _Case) -> set[int]:
    new = set(case.constant("axes"))
    old = [axis for axis in range(case.ndim) if axis not in new]
    return new | {old[axis] for axis in _fixed(case.inputs[0])}


def _drawn(case: _Case) -> set[int]:
    return case.kept() if case.inputs else case.all_if(not case.varies("shape"))


def _determined(case: _Case) -> set[int]:
    """For operators whose shapes follow from their inputs' shapes and their arguments."""
    return case.all_if(case.has_fixed_inputs and not case.node.argument_inputs)


def _axes(case: _Case) -> set[int]:
    """The axes of the first input that `axes` or `axis_names` choose. With neither, all."""
    source = case.inputs[0]
    rank = len(source.shape)
    if case.varies("axes"):
        return set(range(rank))
    if case.constant("axes") and "axis_names" not in case.node.arguments:
        return {axis % rank for axis in case.constant("axes")}
    return {source.layout.index(letter) for letter in case.constant("axis_names") or ""} or set(range(rank))


def _padded(case: _Case) -> set[int]:
    return case.kept() - _axes(case) if case.node.argument_inputs else case.kept()


def _sliced(case: _Case) -> set[int]:
    if len(case.inputs) == 1 and (whole := _determined(case)):
        return whole
    axes = _axes(case)
    is_exact = case.constant("shape") and case.constant("out_of_bounds_policy") != "trim_to_shape"
    is_exact = is_exact and (case.constant("axes") or case.constant("axis_names"))
    is_exact = is_exact and not case.varies("rel_start")
    return case.kept() | axes if is_exact else case.kept() - axes


def _reduced(case: _Case) -> set[int]:
    if case.ndim == len(case.inputs[0].shape) and not case.varies("axes"):
        return case.kept()
    rest = sorted(set(range(len(case.inputs[0].shape))) - _axes(case))
    return {axis for axis, source in enumerate(rest) if source in case.kept()}


def _joined(case: _Case) -> set[int]:
    if case.has_fixed_inputs:
        return case.all_if(True)
    if any(len(each.shape) != case.ndim for each in case.inputs):
        return set()
    return set.intersection(*map(_fixed, case.inputs))


def _merged(case: _Case) -> set[int]:
    columns = zip(*(each.shape for each in case.inputs), strict=False)
    return {axis for axis, lengths in enumerate(columns) if len(set(lengths)) == 1 and None not in lengths}


def _warped(case: _Case) -> set[int]:
    is_turned = "keep_size" in case.node.operator.arguments and not case.constant("keep_size")
    if case.constant("size"):
        return case.kept() | case.named("DHW")
    return case.kept() & case.named("CF") if is_turned or case.varies("size") else case.kept()


def _clips(case: _Case) -> set[int]:
    if case.slot:  # labels, frame numbers and times; the sound's length may vary
        return case.all_if(not case.constant("enable_audio") or case.slot < case.node.output_count - 1)
    return case.named("FC") | _resized(case)


_REDUCTIONS = ("sum", "mean", "mean_square", "rms", "min", "max", "std_dev", "variance")
_MAKERS = ("random.uniform", "random.normal", "random.coin_flip", "random.beta", "ones", "zeros")
_RULES: dict[str, _Rule] = {
    **dict.fromkeys(("readers.file", "readers.caffe", "readers.caffe2", "readers.mxnet"), _labels),
    "readers.coco": _coco,
    "readers.tfrecord": _tfrecord,
    "readers.numpy": _numpy,
    **dict.fromkeys(("readers.video", "readers.video_resize", "experimental.readers.video"), _clips),
    "readers.sequence": lambda case: _channels(case) | case.named("F"),
    **dict.fromkeys(("decoders.image", "decoders.image_random_crop", "decoders.image_slice"), _channels),
    "decoders.image_crop": lambda case: _cropped(case, _channels(case)),
    **dict.fromkeys(("crop", "crop_mirror_normalize"), lambda case: _cropped(case, case.kept())),
    "resize": _resized,
    "resize_crop_mirror": lambda case: _cropped(case, _resized(case)),
    "random_resized_crop": lambda case: case.kept() | case.named("HW"),
    **dict.fromkeys(("rotate", "warp_affine", "experimental.warp_perspective"), _warped),
    **dict.fromkeys((f"reductions.{name}" for name in _REDUCTIONS), _reduced),
    **dict.fromkeys(("cat", "stack"), _joined),
    MERGE: _merged,
    "filter": lambda case: case.kept() if case.constant("mode") == "same" else set(),
    "paste": lambda case: case.kept() & case.named("C"),
    "pad": _padded,
    "slice": _sliced,
    "random_bbox_crop": lambda case: case.all_if(True) if case.slot < 2 else set(range(1, case.ndim)),
    **dict.fromkeys(("spectrogram", "mel_filter_bank", "mfcc"), lambda case: case.named("f")),
    "_arithmetic": _broadcast,
    "transpose": _transposed,
    "reshape": _reshaped,
    "expand_dims": _expanded,
    **dict.fromkeys(_MAKERS, _drawn),
    **dict.fromkeys(
        ("_constant", "constant", "shapes", "peek_image_shape", "box_encoder"), lambda case: case.all_if(True)
    ),
    **dict.fromkeys(("one_hot", "squeeze", "_unpack", "element_extract", "sequence_rearrange"), _determined),
    **dict.fromkeys(
        ("reinterpret", "_subscript"),
        lambda case: _determined(case) if len(case.inputs) == 1 else set(),
    ),
}


def _rule_for(operator: Operator) -> _Rule | None:
    return _Case.kept if operator.keeps_shape else _RULES.get(operator.name)


def infer_forms(nodes: Sequence[Node], trial: Mapping[Edge, Stored]) -> dict[Edge, Form]:
    """The form of one sample, for each edge of the trial. Nothing is fixed after one that it lacks."""
    forms: dict[Edge, Form] = {}
    for node in nodes:
        inputs = [forms[edge] for edge in node.inputs if edge in forms]
        rule = _rule_for(node.operator) if len(inputs) == len(node.inputs) else None
        for edge in node.outputs:
            if (batch := trial.get(edge)) is not None:
                fixed = rule(_Case(node, edge.slot, inputs, batch.ndim, batch.layout)) if rule else set()
                shape = [
                    length if axis in fixed else None for axis, length in enumerate(batch.shapes[0].tolist())
                ]
                forms[edge] = Form(batch.dtype, tuple(shape), batch.layout)
    return forms
