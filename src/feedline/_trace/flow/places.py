"""The variables, attributes and containers that an `if` assigns to, and merging what its branches left there."""

from __future__ import annotations

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from feedline._trace.flow.branches import NO, YES, merge

if TYPE_CHECKING:
    from feedline._graph.nodes import Node

Contents = dict[Any, Any]  # what is set in a place, by name or key


class Unusable:
    """Takes the place of a value that could not be merged. That is an error only if something reads it."""

    def __init__(self, error: Exception) -> None:
        self.error = error

    def __repr__(self) -> str:
        return f"<no value: {self.error}>"


def usable(value: Any) -> Any:
    if isinstance(value, Unusable):
        raise value.error.with_traceback(None)
    return value


class Place(ABC):
    is_local = False  # so that it is of no interest once the function has returned

    @abstractmethod
    def read(self) -> Contents: ...

    @abstractmethod
    def write(self, contents: Contents) -> None: ...

    def merge(self, choice: Node, sides: Mapping[int, Contents]) -> Contents:
        keys = dict.fromkeys(key for contents in sides.values() for key in contents)
        return {key: self._merge(choice, key, sides) for key in keys}

    def _merge(self, choice: Node, key: Any, sides: Mapping[int, Contents]) -> Any:
        values = {case: contents[key] for case, contents in sides.items() if key in contents}
        if len(values) < len(sides):
            return next(iter(values.values()))  # such as an operator object that is made on first use
        return merge(choice, values, f"the attribute or item {key!r}")


class Variable(Place):
    """`getter` is `lambda: name`, through whose closure the variable can be set too."""

    def __init__(self, getter: Callable[[], Any], is_local: bool) -> None:
        self._getter, self.is_local = getter, is_local
        (self._name,) = getter.__code__.co_freevars or getter.__code__.co_names

    def read(self) -> Contents:
        try:
            return {self._name: self._getter()}
        except NameError:
            return {}

    def write(self, contents: Contents) -> None:
        cells, name = self._getter.__closure__, self._name
        if not cells:
            self._getter.__globals__.pop(name, None)
            self._getter.__globals__.update(contents)
        elif contents:
            cells[0].cell_contents = contents[name]
        elif self.read():
            del cells[0].cell_contents

    def _merge(self, choice: Node, key: Any, sides: Mapping[int, Contents]) -> Any:
        for case, side in ((YES, "if"), (NO, "else")):
            if case in sides and key not in sides[case]:
                return Unusable(
                    RuntimeError(
                        f"the variable {key!r} gets no value in the `{side}` branch of the condition at "
                        f"{choice.origin}. Set it in both branches, or before them"
                    )
                )
        try:
            values = {case: usable(contents[key]) for case, contents in sides.items()}
            return merge(choice, values, f"the variable {key!r}")
        except RuntimeError as error:
            return Unusable(error)


class Attribute(Place):
    def __init__(self, getter: Callable[[], Any], name: str) -> None:
        self._owner, self._name = _owner(getter), name

    def read(self) -> Contents:
        return {self._name: getattr(self._owner, self._name)} if hasattr(self._owner, self._name) else {}

    def write(self, contents: Contents) -> None:
        if contents:
            setattr(self._owner, self._name, contents[self._name])
        else:
            delattr(self._owner, self._name)


class Items(Place):
    """All items of a list or a dict. Other containers are left alone."""

    def __init__(self, getter: Callable[[], Any]) -> None:
        self._owner = _owner(getter)

    def read(self) -> Contents:
        if isinstance(self._owner, list):
            return dict(enumerate(self._owner))
        return dict(self._owner) if isinstance(self._owner, dict) else {}

    def write(self, contents: Contents) -> None:
        if isinstance(self._owner, list):
            self._owner[:] = contents.values()
        else:
            self._owner.clear()
            self._owner.update(contents)


def _owner(getter: Callable[[], Any]) -> Any:
    """None if only a branch makes it, in which case it is merged as a whole."""
    with contextlib.suppress(NameError, AttributeError, LookupError, TypeError):
        return getter()
    return None


def are_identical(first: Contents, second: Contents) -> bool:
    return first.keys() == second.keys() and all(value is second[key] for key, value in first.items())
