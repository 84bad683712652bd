"""Makes the functions of `fn` and the classes of `ops` from the operators' declarations, on demand."""

from __future__ import annotations

import importlib
import inspect
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from feedline._core.errors import explained
from feedline._schema.aliases import OLD_OPERATORS
from feedline._trace.calls import COMMON_ARGUMENTS, call, check_arguments, operators, suggestion
from feedline._trace.scope import users_line, warn

if TYPE_CHECKING:
    from feedline._schema.operator import Operator


def signature(operator: Operator) -> inspect.Signature:
    make = inspect.Parameter
    parameters = [
        make(each.name, make.VAR_POSITIONAL)
        if each.is_variadic
        else make(each.name, make.POSITIONAL_ONLY, default=make.empty if each.is_required else None)
        for each in operator.inputs
    ]
    defaults = operator.defaults
    defaults |= COMMON_ARGUMENTS | {hint: None for hint in operator.hints if hint not in defaults}
    return inspect.Signature(
        parameters + [make(name, make.KEYWORD_ONLY, default=value) for name, value in defaults.items()]
    )


class OperatorObject:
    """An operator with some of its arguments. Each call adds a node to the graph."""

    _operator: Operator
    _deprecation = ""

    def __init__(self, **arguments: Any) -> None:
        if self._deprecation:
            warn(self._deprecation, DeprecationWarning)
        self._arguments = self._checked(arguments)

    def _checked(self, arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            return check_arguments(self._operator, arguments)
        except (TypeError, ValueError) as error:
            raise explained(error, f"ops.{type(self).__name__}", f"The call is at {users_line()}.") from None

    @property
    def device(self) -> str:
        return self._arguments.get("device", "cpu")

    @property
    def preserve(self) -> bool:
        return bool(self._arguments.get("preserve"))

    def __call__(self, *inputs: Any, **arguments: Any) -> Any:
        return call(self._operator.name, *inputs, **(self._arguments | self._checked(arguments)))


def _make_function(operator: Operator, name: str, deprecation: str) -> Any:
    def function(*inputs: Any, **arguments: Any) -> Any:
        if deprecation:
            warn(deprecation, DeprecationWarning)
        return call(operator.name, *inputs, **arguments)

    function.__name__ = function.__qualname__ = name
    function.__dict__["__signature__"] = signature(operator)
    return function


def _make_class(operator: Operator, name: str, deprecation: str) -> Any:
    return type(name, (OperatorObject,), {"_operator": operator, "_deprecation": deprecation})


def public_names(api: str) -> dict[str, tuple[Operator, str]]:
    """For "fn" or "ops": each dotted name, with its operator and, if the name is old, the present one."""

    def spell(operator: Operator) -> str:
        family, dot, _ = operator.name.rpartition(".")
        return operator.name if api == "fn" else family + dot + operator.class_name

    known = operators()
    names = {spell(operator): (operator, "") for name, operator in known.items() if not name.startswith("_")}
    for old_function, (old_class, name) in OLD_OPERATORS.items():
        if name in known:
            names[old_function if api == "fn" else old_class] = known[name], spell(known[name])
    return names


def namespace(module: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """`__getattr__` and `__dir__` for `feedline.fn`, `feedline.ops` or a module below them."""
    _, api, *families = module.split(".")
    prefix = "".join(f"{family}." for family in families)

    def members() -> list[str]:
        below = {
            name.removeprefix(prefix).partition(".")[0]
            for name in public_names(api)
            if name.startswith(prefix)
        }
        return sorted(below | {name for name in vars(sys.modules[module]) if not name.startswith("_")})

    def find(name: str) -> Any:
        if name == "__all__":
            return members()
        if name.startswith("_"):
            raise AttributeError(name)
        if found := public_names(api).get(prefix + name):
            operator, new_name = found
            deprecation = new_name and f"{api}.{prefix}{name} is deprecated; write {api}.{new_name}"
            made = (_make_function if api == "fn" else _make_class)(operator, name, deprecation)
            made.__module__, made.__doc__ = module, operator.function.__doc__
            return vars(sys.modules[module]).setdefault(name, made)
        if name in members():
            return importlib.import_module(f"{module}.{name}")
        raise AttributeError(f"there is no operator {api}.{prefix}{name}{suggestion(name, members())}")

    return find, members
