"""The decorators that declare operators. A function's signature is the schema, its docstring the reference.

Positional parameters are inputs, and their annotations say how the function is called:

- `Sample`: once per sample, on a worker thread. It returns a `Sample` or an array per output.
- `Batch`: once per batch. The input may be deferred, so the function sees only shapes, and plans.
- `Stored`: once per batch, with the data in memory.
- `Outline`: as `Batch`, with the promise never to use the data.
- `Batch | Nested`: as `Batch`, and structured samples are let in too.

A first parameter of type `Context` is filled in by the runtime. Keyword-only parameters are arguments.
"""

import inspect
import types
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Annotated, Any, Literal, TypeVar

from feedline._core.batch import Batch, Sample, Stored
from feedline._core.nested import Nested
from feedline._core.shared import Shared
from feedline._schema.arguments import Argument
from feedline._schema.context import Context
from feedline._schema.table import READER_HINTS, OrderOptions

Outline = Annotated[Batch, "shapes only"]
F = TypeVar("F", bound=Callable[..., Any])
Outputs = int | Callable[[Mapping[str, Any]], int | tuple[str, ...]]
INPUT_COUNT = "input count"  # among the arguments that such a function gets
Condition = bool | Callable[[Mapping[str, Any]], bool]  # or a function of the arguments that were given
Prepare = Callable[[Shared, Mapping[str, Any]], None]
Work = Literal["computing", "reading", "decoding", "user's code"]
BoxForm = Callable[[Mapping[str, Any]], str | None]


class Kind(Enum):
    SAMPLES = auto()
    BATCH = auto()
    READER = auto()
    FEED = auto()  # data that is pulled on the caller's thread and rides with the tickets


@dataclass(frozen=True)
class Input:
    name: str
    needs_storing: bool
    uses_data: bool
    takes_nested: bool
    is_required: bool
    is_variadic: bool


@dataclass(frozen=True, eq=False)
class Operator:
    name: str  # as under `fn`; a leading underscore keeps it out of the public API
    function: Callable[..., Any]
    kind: Kind
    inputs: tuple[Input, ...]
    arguments: Mapping[str, Argument]
    takes_context: bool
    outputs: Outputs
    hints: tuple[str, ...]
    is_random: bool
    is_pure: bool
    mixes_samples: Condition
    class_name: str
    is_serial: Condition = False
    prepare: Prepare | None = None
    work: Work = "computing"
    gains_from_crop: bool = False
    keeps_shape: bool = False
    divides_by: str | None = None
    box_form: BoxForm | None = None

    @property
    def title(self) -> str:
        return self.name[1:] if self.name.startswith("_") else f"fn.{self.name}"

    @property
    def only_computes(self) -> bool:
        """Whether it is our own code on batches, which neither waits for anything nor has other effects."""
        return self.is_pure and not self.prepare and self.kind is Kind.BATCH and self.work == "computing"

    @property
    def defaults(self) -> dict[str, Any]:
        return {name: argument.default for name, argument in self.arguments.items()}

    def input(self, index: int) -> Input:
        return self.inputs[min(index, len(self.inputs) - 1)]


OPERATORS: dict[str, Operator] = {}


def _members(annotation: Any) -> tuple[Any, ...]:
    is_union = typing.get_origin(annotation) in (typing.Union, types.UnionType)
    return typing.get_args(annotation) if is_union else (annotation,)


def _input(parameter: inspect.Parameter) -> Input:
    members, is_variadic = _members(parameter.annotation), parameter.kind is parameter.VAR_POSITIONAL
    return Input(
        parameter.name,
        needs_storing=Sample in members or Stored in members,
        uses_data=Outline not in members,
        takes_nested=Nested in members,
        is_required=parameter.default is parameter.empty and not is_variadic,
        is_variadic=is_variadic,
    )


def operator(
    name: str,
    *,
    outputs: Outputs = 1,
    hints: tuple[str, ...] = (),
    random: bool = False,
    pure: bool = True,
    mixes_samples: Condition = False,
    class_name: str | None = None,
    kind: Kind | None = None,
    serial: Condition = False,
    prepare: Prepare | None = None,
    work: Work = "computing",
    gains_from_crop: bool = False,
    keeps_shape: bool = False,
    divides_by: str | None = None,
    box_form: BoxForm | None = None,
) -> Callable[[F], F]:
    """Declares an operator, and leaves the function as it is.

    - `outputs` is a count, or a function of the arguments that gives it, or the keys of a dict of outputs.
    - `hints` are tuning arguments to accept and ignore.
    - `random` gives each node a seed. Nodes that are not `pure` are never merged or dropped.
    - `mixes_samples` says that a sample's result depends on others of its batch.
    - A `serial` node must see one batch at a time, in order.
    - An operator that runs users' code has `prepare`, which gets the given arguments before there are threads.
    - `work` says where its time goes. All but "computing" can stall, so it stays off the caller's thread.

    The rest change no result. They inform advice, TensorFlow's static shapes and previews.

    - `gains_from_crop`: it does far less if a crop or resize is its only user.
    - `keeps_shape`: which lengths of a sample are fixed is the same for its output as for its first input.
    - `divides_by` names the argument `d` of an operator that computes `(x - mean) / d * scale + shift`.
    - `box_form` gives "ltrb", "xywh" or "centre" for the boxes that it makes, or None if they cannot be drawn.
    """

    def declare(function: F) -> F:
        parameters = list(inspect.signature(function, eval_str=True).parameters.values())
        if kind is Kind.READER:
            parameters += inspect.signature(OrderOptions).parameters.values()
        takes_context = bool(parameters) and parameters[0].annotation is Context
        positional = [each for each in parameters[takes_context:] if each.kind is not each.KEYWORD_ONLY]
        on_samples = any(Sample in _members(each.annotation) for each in positional)
        assert name not in OPERATORS and not (on_samples and takes_context)
        OPERATORS[name] = Operator(
            name,
            function,
            kind or (Kind.SAMPLES if on_samples else Kind.BATCH),
            inputs=tuple(map(_input, positional)),
            arguments={each.name: Argument.of(each) for each in parameters if each.kind is each.KEYWORD_ONLY},
            takes_context=takes_context,
            outputs=outputs,
            hints=hints if kind is Kind.FEED else (*hints, "bytes_per_sample_hint"),
            is_random=random,
            is_pure=pure,
            mixes_samples=mixes_samples,
            class_name=class_name or name.rpartition(".")[2].title().replace("_", ""),
            is_serial=serial,
            prepare=prepare,
            work=work,
            gains_from_crop=gains_from_crop,
            keeps_shape=keeps_shape,
            divides_by=divides_by,
            box_form=box_form,
        )
        return function

    return declare


def reader(
    name: str,
    *,
    outputs: Outputs = 1,
    hints: tuple[str, ...] = (),
    class_name: str | None = None,
    work: Work = "reading",
) -> Callable[[F], F]:
    """Declares a reader: a function of its own arguments that returns a `Table` when the pipeline is built."""
    hints = (*READER_HINTS, *hints)
    return operator(
        name, outputs=outputs, hints=hints, random=True, class_name=class_name, kind=Kind.READER, work=work
    )
