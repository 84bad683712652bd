"""The variables, attributes and containers that a branch can change, and merging what branches left there."""

import copy
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Hashable, Mapping, MutableMapping, MutableSequence
from operator import itemgetter, length_hint, methodcaller
from typing import Any, NamedTuple

import numpy as np

from feedline._trace.flow.stand_ins import replace, stand_in
from feedline._trace.scope import users_line

MISSING: Any = object()  # in a place that is not set

# From each case's value, and what to call it, to one value for all samples, which may be `Unusable`.
Merger = Callable[[Mapping[int, Any], str], Any]


class Place(ABC):
    key: Hashable  # equal for two objects that mean one place

    @abstractmethod
    def read(self) -> Any: ...

    @abstractmethod
    def write(self, value: Any) -> None: ...

    @abstractmethod
    def merge(self, sides: Mapping[int, Any], merger: Merger) -> Any: ...

    def are_same(self, first: Any, second: Any) -> bool:
        return first is second


class Variable(Place):
    """`getter` is `lambda: name`, through whose closure the variable can be set too."""

    def __init__(self, getter: Callable[[], Any], is_local: bool) -> None:
        self._getter, self.is_local = getter, is_local
        (self.name,) = getter.__code__.co_freevars or getter.__code__.co_names
        self.key = id(getter.__closure__[0] if getter.__closure__ else getter.__globals__), self.name

    def read(self) -> Any:
        try:
            return self._getter()
        except NameError:
            return MISSING

    def write(self, value: Any) -> None:
        cells, namespace = self._getter.__closure__, self._getter.__globals__
        if value is MISSING and cells:
            del cells[0].cell_contents
        elif value is MISSING:
            del namespace[self.name]
        elif cells:
            cells[0].cell_contents = value
        else:
            namespace[self.name] = value

    def merge(self, sides: Mapping[int, Any], merger: Merger) -> Any:
        return merger(sides, f"the variable {self.name!r}")


class Attribute(Place):
    def __init__(self, owner: Any, name: str) -> None:
        self._owner, self._name, self.key = owner, name, (id(owner), name)
        self._what = f"the attribute {name!r} that is set at {users_line()}"

    def read(self) -> Any:
        try:
            return getattr(self._owner, self._name)
        except (AttributeError, KeyError):  # the latter from dicts whose items are attributes too
            return MISSING

    def write(self, value: Any) -> None:
        if value is MISSING:
            delattr(self._owner, self._name)
        else:
            setattr(self._owner, self._name, value)

    def merge(self, sides: Mapping[int, Any], merger: Merger) -> Any:
        return merger(sides, self._what)


class Contents(NamedTuple):
    items: Any  # a shallow copy: a dict, a list, a set or an array
    stand_in: Any  # what rewritten code reads, which is at first the container itself


class Container(Place):
    """All items of a mapping, a list, a set or an array."""

    KINDS = MutableMapping, list, deque, set, np.ndarray

    def __init__(self, owner: Any) -> None:
        self._owner, self.key = owner, id(owner)
        self._what = f"the {type(owner).__name__} that is changed at {users_line()}"

    def read(self) -> Contents:
        owner = self._owner
        make = (
            dict if isinstance(owner, Mapping) else list if isinstance(owner, MutableSequence) else copy.copy
        )
        return Contents(make(owner), stand_in(owner))

    def write(self, value: Contents) -> None:
        owner = self._owner
        replace(owner, value.stand_in)
        if isinstance(owner, np.ndarray):
            owner[...] = value.items
        else:
            owner.clear()
            (owner.extend if isinstance(owner, MutableSequence) else owner.update)(value.items)

    def are_same(self, first: Contents, second: Contents) -> bool:
        ours, theirs = first.items, second.items
        if first.stand_in is not second.stand_in:
            return False
        if isinstance(ours, np.ndarray):
            return ours.tobytes() == theirs.tobytes()
        if isinstance(ours, dict):
            return ours.keys() == theirs.keys() and all(ours[key] is theirs[key] for key in ours)
        return ours == theirs if isinstance(ours, set) else list(map(id, ours)) == list(map(id, theirs))

    def value_of(self, contents: Contents) -> Any:
        return contents.items if contents.stand_in is self._owner else contents.stand_in

    def merge(self, sides: Mapping[int, Contents], merger: Merger) -> Contents:
        first, *_ = values = [self.value_of(contents) for contents in sides.values()]

        def item(key: Any, get: Callable[[Any], Any]) -> Any:
            return merger(dict(zip(sides, map(get, values), strict=True)), f"item {key!r} of {self._what}")

        if all(isinstance(each, dict) for each in values):
            keys = dict.fromkeys(key for each in values for key in each)
            items = {key: item(key, methodcaller("get", key, MISSING)) for key in keys}
            return Contents({key: each for key, each in items.items() if each is not MISSING}, self._owner)
        if all(isinstance(each, list) and len(each) == len(first) for each in values):
            return Contents([item(at, itemgetter(at)) for at in range(len(first))], self._owner)
        merged = merger(dict(zip(sides, values, strict=True)), self._what)
        for contents in sides.values():
            if merged is contents.items:
                return contents
        # Code that is not rewritten gets no stand-in. With the fullest contents, stray nodes are still refused.
        fullest = max((contents.items for contents in sides.values()), key=length_hint)
        return Contents(fullest, merged)
