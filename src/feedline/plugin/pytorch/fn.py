"""Functions of PyTorch's tensors as operators."""

from collections.abc import Callable
from typing import Any

from feedline._trace.functions import PythonFunction, call_function, tensors

__all__ = ["torch_python_function"]


def torch_python_function(*inputs: Any, function: Callable[..., Any], **arguments: Any) -> Any:
    """As `fn.python_function`, with the same arguments, for a function that takes and returns tensors."""
    return call_function("_torch_python_function", tensors, inputs, {"function": function, **arguments})


class TorchPythonFunction(PythonFunction):
    """`torch_python_function` with some of its arguments."""

    @staticmethod
    def _function() -> Callable[..., Any]:
        return torch_python_function
