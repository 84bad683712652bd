"""Users' own steps as they are written in a graph: Python functions, and the `operator` decorator."""

from __future__ import annotations

import functools
import importlib.util
import weakref
from collections.abc import Callable, Sequence
from typing import Any, Literal, overload

import numpy as np

from feedline._trace.calls import COMMON_ARGUMENTS, call, check_arguments, operators
from feedline._trace.data_node import DataNode
from feedline._trace.scope import current_pipeline, current_recorder, stack

# From the number of the card that the data belongs on, or None, to what converts an array for the function.
Exporter = Callable[[int | None], Callable[[np.ndarray], Any]]
Layouts = str | Sequence[str] | None
StartMethod = Literal["fork", "forkserver", "spawn"]


class _InPipeline:
    """Makes `Pipeline.current()` answer inside a user's function, and keeps no pipeline alive."""

    def __init__(self, pipeline: Any = None) -> None:
        self._pipeline = pipeline and weakref.ref(pipeline)

    def __reduce__(self) -> tuple[Any, ...]:
        return _InPipeline, ()

    def __call__(self) -> _InPipeline:
        return self

    def __enter__(self) -> None:
        stack.pipelines.append(self._pipeline and self._pipeline())

    def __exit__(self, *_: object) -> None:
        stack.pipelines.pop()


def call_function(name: str, exporter: Exporter, inputs: Sequence[Any], arguments: dict[str, Any]) -> Any:
    """Calls an operator whose argument `function` takes the arrays that `exporter` makes."""
    from feedline._sources.steps import UserFunction

    if callable(function := arguments.get("function")):
        pipeline, recorder = current_pipeline(), current_recorder()
        is_on_gpu = any(isinstance(each, DataNode) and each.device == "gpu" for each in inputs)
        device = arguments.get("device") or ("gpu" if is_on_gpu else "cpu")
        card = recorder.gpu if recorder and device == "gpu" else None
        arguments = {**arguments, "function": UserFunction(function, exporter(card), _InPipeline(pipeline))}
    return call(name, *inputs, **arguments)


def _to_cupy(card: int, array: np.ndarray) -> Any:
    cupy = importlib.import_module("cupy")
    with cupy.cuda.Device(card):
        return cupy.asarray(array)


def _numpy_or_cupy(card: int | None) -> Callable[[np.ndarray], Any]:
    has_cupy = card is not None and importlib.util.find_spec("cupy")
    return functools.partial(_to_cupy, card) if card is not None and has_cupy else np.asarray


def _to_tensor(card: int | None, array: np.ndarray) -> Any:
    torch = importlib.import_module("torch")
    tensor = torch.from_numpy(array)
    return tensor.cuda(card) if card is not None and torch.cuda.is_available() else tensor


def tensors(card: int | None) -> Callable[[np.ndarray], Any]:
    return functools.partial(_to_tensor, card)


def _to_capsule(card: int | None, array: np.ndarray) -> Any:
    has_torch = card is not None and importlib.util.find_spec("torch")
    return (_to_tensor(card, array) if has_torch else array).__dlpack__()


def python_function(
    *inputs: Any,
    function: Callable[..., Any],
    num_outputs: int = 1,
    batch_processing: bool = False,
    output_layouts: Layouts = None,
    serial: bool | None = None,
    num_workers: int = 0,
    start_method: StartMethod = "fork",
    **common: Any,
) -> Any:
    """Calls `function` with a NumPy array from each input, and gives a node for each array that it returns.

    With `batch_processing` it takes and returns lists of samples. It runs on all of the pipeline's threads at
    once, or in `num_workers` processes, or with `serial` one call at a time and in order.
    """
    arguments = dict(locals())
    arguments |= arguments.pop("common")
    return call_function("python_function", _numpy_or_cupy, arguments.pop("inputs"), arguments)


def dl_tensor_python_function(
    *inputs: Any,
    function: Callable[..., Any],
    num_outputs: int = 1,
    batch_processing: bool = True,
    output_layouts: Layouts = None,
    synchronize_stream: bool = True,
    **others: Any,
) -> Any:
    """As `python_function`, with DLPack capsules for arrays. By default it is called with whole batches."""
    arguments = dict(locals())
    arguments |= arguments.pop("others")
    return call_function(
        "dl_tensor_python_function",
        lambda card: functools.partial(_to_capsule, card),
        arguments.pop("inputs"),
        arguments,
    )


class FunctionObject:
    """The `ops` form of one of these functions. Each call adds a node, and may give more arguments."""

    preserve = True

    def __init__(self, add_node: Callable[..., Any], **arguments: Any) -> None:
        self._add_node, self._arguments = add_node, arguments

    @property
    def device(self) -> str:
        return self._arguments.get("device") or "cpu"

    def __call__(self, *inputs: Any, **arguments: Any) -> Any:
        return self._add_node(*inputs, **(self._arguments | arguments))


class PythonFunction(FunctionObject):
    """`fn.python_function` with some of its arguments."""

    def __init__(
        self,
        function: Callable[..., Any],
        num_outputs: int = 1,
        device: str | None = None,
        batch_processing: bool = False,
        **arguments: Any,
    ) -> None:
        arguments |= {"function": function, "num_outputs": num_outputs, "batch_processing": batch_processing}
        super().__init__(self._function(), device=device, **arguments)

    @staticmethod
    def _function() -> Callable[..., Any]:
        return python_function


class DLTensorPythonFunction(FunctionObject):
    """`fn.dl_tensor_python_function` with some of its arguments."""

    def __init__(
        self,
        function: Callable[..., Any],
        num_outputs: int = 1,
        device: str | None = None,
        synchronize_stream: bool = True,
        batch_processing: bool = True,
        **arguments: Any,
    ) -> None:
        arguments |= {"function": function, "num_outputs": num_outputs, "batch_processing": batch_processing}
        super().__init__(dl_tensor_python_function, device=device, **arguments)


class Compose:
    """Chains operator objects, or any functions of nodes. Keywords of a call go to the first one."""

    def __init__(self, op_list: Sequence[Callable[..., Any]]) -> None:
        self._steps = list(op_list)

    def __call__(self, *inputs: Any, **arguments: Any) -> Any:
        for step in self._steps:
            outputs, arguments = step(*inputs, **arguments), {}
            inputs = tuple(outputs) if isinstance(outputs, list | tuple) else (outputs,)
        return inputs[0] if len(inputs) == 1 else list(inputs)


@overload
def operator(function: Callable[..., Any], /) -> Callable[..., Any]: ...


@overload
def operator(
    *,
    num_outputs: int = 1,
    output_layouts: Layouts = None,
    num_workers: int = 0,
    start_method: StartMethod = "fork",
) -> Callable[[Callable[..., Any]], Callable[..., Any]]: ...


def operator(function: Callable[..., Any] | None = None, /, **options: Any) -> Callable[..., Any]:
    """Turns a function of one sample, in Python or under `numba.njit`, into an operator.

    Positional parameters are inputs, and get arrays. Keyword-only ones are arguments, which are checked by
    their annotations and may be nodes. One that is called `rng` gets the sample's own `np.random.Generator`.
    The options are `num_outputs`, `output_layouts`, `num_workers` and `start_method`, as in
    `fn.python_function`.
    """
    from feedline._operators.own.declaring import CODE, declare

    defaults: dict[str, Any] = {
        "num_outputs": 1,
        "output_layouts": None,
        "num_workers": 0,
        "start_method": "fork",
    }
    if unknown := options.keys() - defaults.keys():
        raise TypeError(f"feedline.operator has no option {min(unknown)!r}; it has {', '.join(defaults)}")
    if function is None:
        return functools.partial(operator, **options)
    declared, code = declare(function, **defaults | check_arguments(operators()["python_function"], options))
    if taken := declared.arguments.keys() & COMMON_ARGUMENTS.keys():
        raise TypeError(
            f"every operator has the argument {min(taken)}, so {declared.title} must rename its own"
        )

    @functools.wraps(getattr(function, "py_func", function))
    def add_node(*inputs: Any, **arguments: Any) -> Any:
        return call(declared, *inputs, **arguments, **{CODE: code})

    return add_node
