"""Makes an operator, which is in no catalogue, from a user's function and its signature."""

import inspect
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted

from feedline._core.batch import Dense, Stored
from feedline._core.enums import DALIDataType, DALIImageType, DALIInterpType
from feedline._core.errors import SampleErrors
from feedline._operators.own.calling import Call, count_outputs, hire, with_layouts
from feedline._operators.own.compiled import call_returning, form_of
from feedline._schema.arguments import Argument
from feedline._schema.context import Context
from feedline._schema.operator import Input, Kind, Operator
from feedline._sources.steps import UserFunction

CODE = "its code"  # an argument that no parameter can collide with; it keeps a graph from being serialised
_NUMBERS = (int, float, bool)
_CHECKED = (*_NUMBERS, str, np.dtype, DALIDataType, DALIImageType, DALIInterpType)


class _AsItIs:
    """For an annotation that we cannot check. A node gives each sample's array."""

    wanted, takes_batch, takes_frames = "anything", True, True

    @staticmethod
    def from_argument(value: Any) -> Any:
        return value


def _argument(parameter: inspect.Parameter, namespace: dict[str, Any]) -> Argument:
    try:
        annotation = parameter.annotation
        if isinstance(annotation, str):
            annotation = eval(annotation, namespace)
        argument = Argument.of(parameter.replace(annotation=annotation))
    except (NameError, ValueError):  # a name for type checkers only, or a union of several types
        pass
    else:
        if argument.element in _CHECKED or typing.get_origin(argument.element) is typing.Literal:
            return replace(argument, per_sample=argument.element in _NUMBERS, may_be_ragged=argument.is_tuple)
    return Argument(parameter.name, _AsItIs, False, True, False, parameter.default)


def _input(parameter: inspect.Parameter) -> Input:
    is_variadic = parameter.kind is parameter.VAR_POSITIONAL
    is_required = parameter.default is parameter.empty and not is_variadic
    return Input(parameter.name, True, True, False, is_required, is_variadic)


def _positional(function: Any) -> Any:
    """A Numba function whose keyword-only parameters are positional, as compiled callers need them."""
    plain, code = function.py_func, function.py_func.__code__
    code = code.replace(co_argcount=code.co_argcount + code.co_kwonlyargcount, co_kwonlyargcount=0)
    twin = type(plain)(code, plain.__globals__, plain.__name__, None, plain.__closure__)
    options = {**function.targetoptions, "nogil": True, "forceinline": True}
    return numba.jit(locals=function.locals, **options)(twin)


class _Declared:
    def __init__(self, function: Callable[..., Any], options: Mapping[str, Any]) -> None:
        self._options, self._is_compiled = options, is_jitted(function)
        plain = getattr(function, "py_func", function)
        parameters = dict(inspect.signature(plain).parameters)
        if any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
            raise TypeError(
                "an operator's arguments are checked by name, so its function cannot take **keywords"
            )
        self._positional = [each for each in parameters.values() if each.kind is not each.KEYWORD_ONLY]
        self._keywords = [each for each in parameters.values() if each.kind is each.KEYWORD_ONLY]
        self.inputs = tuple(map(_input, self._positional))
        namespace = getattr(inspect.unwrap(plain), "__globals__", {})
        self.arguments = {
            each.name: _argument(each, namespace) for each in self._keywords if each.name != "rng"
        }
        takes_rng = len(self.arguments) < len(self._keywords)
        if self._is_compiled:
            if any(each.is_variadic for each in self.inputs):
                raise TypeError("a Numba function must name each of its inputs")
            self._compiled = _positional(function)
            function = self._call_compiled
        self.function = UserFunction(function, takes_rng=takes_rng)

    def _call_compiled(self, *inputs: Any, **arguments: Any) -> Any:
        absent = [each.default for each in self._positional[len(inputs) :]]
        return self._compiled(
            *inputs, *absent, *(arguments.get(each.name, each.default) for each in self._keywords)
        )

    def run(self, context: Context, *inputs: Stored, **given: Any) -> Sequence[Stored]:
        del given[CODE]
        count, layouts, workers, method = self._options.values()
        if self._is_compiled and not workers and not self.function.takes_rng:
            values = [*inputs, *(each.default for each in self._positional[len(inputs) :])]
            values += [given.get(name, argument.default) for name, argument in self.arguments.items()]
            arguments = [*[None] * len(self._positional), *self.arguments.values()]
            if all(map(_fits_a_tape, values, arguments)):
                pairs = [_operand(*each, context.size) for each in zip(values, arguments, strict=True)]
                batches, forms = [batch for batch, _ in pairs], tuple(form for _, form in pairs)
                outputs, errors = call_returning(context, self._compiled, batches, forms, count)
                outputs = with_layouts(outputs, layouts, inputs)
                if errors:
                    raise SampleErrors(errors, outputs)
                return outputs
        varying = {
            name: self.arguments[name]
            for name, value in given.items()
            if _varies(value, self.arguments[name])
        }

        def own_arguments(index: int) -> dict[str, Any]:
            return given | {
                name: np.array(given[name].sample(index))
                if argument.element is _AsItIs
                else argument.convert(given[name][index])
                for name, argument in varying.items()
            }

        call = Call(context, self.function, inputs, count, layouts, workers, method, inherits_layouts=True)
        return call.per_sample(False, own_arguments)


def _varies(value: Any, argument: Argument | None) -> bool:
    return isinstance(value, Stored if argument is None or argument.element is _AsItIs else np.ndarray)


def _fits_a_tape(value: Any, argument: Argument | None) -> bool:
    """Whether compiled code can find the value in memory."""
    if isinstance(value, np.ndarray):
        return value.dtype.kind in "biuf" and value.size > 0
    if isinstance(value, tuple):
        return len(set(map(type, value))) == 1 and type(value[0]) in _NUMBERS
    return value is None or isinstance(value, Stored) or type(value) in _NUMBERS


def _operand(value: Any, argument: Argument | None, count: int) -> tuple[Any, Any]:
    """The value as a batch, and the form in which the function takes it."""
    if value is None:
        return None, None
    if isinstance(value, Stored):
        return value, form_of(value)
    array, varies = np.array(value, order="C", copy=None), _varies(value, argument)
    batch = Dense(array if varies else np.broadcast_to(array, (count, *array.shape)))
    if isinstance(value, np.ndarray) and not varies:
        return batch, form_of(batch)
    return batch, form_of(batch)._replace(is_python=True, length=array.shape[-1] if batch.ndim else 0)


def declare(
    function: Callable[..., Any], num_outputs: int, output_layouts: Any, num_workers: int, start_method: str
) -> tuple[Operator, UserFunction]:
    """The operator, and the value for its argument `CODE`."""
    options = {"num_outputs": num_outputs, "output_layouts": output_layouts}
    options |= {"num_workers": num_workers, "start_method": start_method}
    declared, name = _Declared(function, options), getattr(function, "__name__", type(function).__name__)
    code = Argument(CODE, UserFunction, False, False, False, inspect.Parameter.empty)
    made = Operator(
        name=f"_{name}()",
        function=declared.run,
        kind=Kind.BATCH,
        inputs=declared.inputs,
        arguments={**declared.arguments, CODE: code},
        takes_context=True,
        outputs=count_outputs(options),
        hints=(),
        is_random=True,
        is_pure=num_outputs > 0,
        mixes_samples=False,
        class_name=name,
        prepare=lambda shared, _: hire(shared, {**options, "function": declared.function}),
    )
    return made, declared.function
