"""The stand-in for a batch while a graph is defined."""

from __future__ import annotations

import builtins
import copy
import sys
from collections.abc import Callable, Iterator
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from feedline._core.nested import leaves
from feedline._trace.constants import constant_array

if TYPE_CHECKING:
    from feedline._core.enums import DALIDataType
    from feedline._graph.nodes import Branch, Edge, Node


def _call(name: str, /, *inputs: Any, **arguments: Any) -> DataNode:
    from feedline._trace.calls import call  # that module makes nodes, so it imports this one

    return call(name, *inputs, **arguments)


def arithmetic(function: str, *operands: Any) -> DataNode:
    """An element-wise function of nodes, numbers and arrays."""
    return _call("_arithmetic", *operands, function=function)


def why_a_node(value: Any) -> str:
    """For the end of an error, if all nodes in the value are Python's own values that branches have changed."""
    return min((leaf._why_a_node for leaf in leaves(value) if isinstance(leaf, DataNode)), default="")


def _unary(function: str) -> Callable[[DataNode], DataNode]:
    return lambda self: arithmetic(function, self)


def _binary(function: str, reflected: bool = False) -> Callable[[DataNode, Any], Any]:
    def method(self: DataNode, other: Any) -> Any:
        if not isinstance(other, DataNode):
            try:
                constant_array(other)
            except TypeError:
                return NotImplemented
        return arithmetic(function, other, self) if reflected else arithmetic(function, self, other)

    return method


def _both_ways(function: str) -> tuple[Callable[[DataNode, Any], DataNode], ...]:
    return _binary(function), _binary(function, reflected=True)


class _NotIterable(type):
    """Hides `__iter__` from `isinstance(x, Iterable)`, by which programs tell several outputs from one."""

    @property  # type: ignore[misc]
    def __dict__(cls) -> Any:  # type: ignore[override]
        return MappingProxyType({**vars(type)["__dict__"].__get__(cls), "__iter__": None})


class DataNode(metaclass=_NotIterable):
    """An operator's output. Compute with it, index it, pass it to other operators, or return it."""

    __module__ = "feedline.data_node"
    __array_ufunc__ = None  # makes NumPy's arrays and scalars leave `array * node` to the node
    _why_a_node = ""

    def __init__(self, edge: Edge, device: str) -> None:
        self._edge, self.device = edge, device
        self._choices: dict[Branch | None, Node] = {}  # made with this as the condition, by where

    @builtins.property
    def name(self) -> str:
        node, slot = self._edge
        name = node.name or f"__{node.operator.class_name}_{node.serial}"
        return name if node.output_count == 1 else f"{name}[{slot}]"

    def gpu(self) -> DataNode:
        """The same data, to land on the GPU."""
        return self._on("gpu")

    def cpu(self) -> DataNode:
        """The same data, to land in host memory."""
        return self._on("cpu")

    def _on(self, device: str) -> DataNode:
        other = copy.copy(self)
        other.device = device
        return other

    def shape(self, *, dtype: DALIDataType | None = None, device: str = "cpu") -> DataNode:
        """The shape of each sample, as int64 unless `dtype` is given."""
        return _call("shapes", self, dtype=dtype, device=device)

    def property(self, key: str, *, device: str = "cpu") -> DataNode:
        """Each sample's "source_info" or "layout", as an array of bytes."""
        return _call("get_property", self, key=key, device=device)

    def source_info(self, *, device: str = "cpu") -> DataNode:
        """The name of each sample's file or record, as an array of bytes."""
        return self.property("source_info", device=device)

    def __getitem__(self, key: Any) -> DataNode:
        from feedline._trace.indexing import subscript

        return subscript(self, key)

    def __iter__(self) -> Iterator[DataNode]:
        from feedline._trace.indexing import unpack

        return iter(unpack(self, sys._getframe(1)))

    __add__, __radd__ = _both_ways("add")
    __sub__, __rsub__ = _both_ways("sub")
    __mul__, __rmul__ = _both_ways("mul")
    __truediv__, __rtruediv__ = _both_ways("truediv")
    __floordiv__, __rfloordiv__ = _both_ways("floordiv")
    __mod__, __rmod__ = _both_ways("mod")
    __pow__, __rpow__ = _both_ways("pow")
    __and__, __rand__ = _both_ways("and")
    __or__, __ror__ = _both_ways("or")
    __xor__, __rxor__ = _both_ways("xor")
    __lshift__, __rlshift__ = _both_ways("lshift")
    __rshift__, __rrshift__ = _both_ways("rshift")
    __lt__, __le__, __gt__, __ge__ = _binary("lt"), _binary("le"), _binary("gt"), _binary("ge")
    __eq__, __ne__ = _binary("eq"), _binary("ne")
    __hash__ = object.__hash__
    __neg__, __abs__, __invert__ = _unary("neg"), _unary("abs"), _unary("invert")

    def __pos__(self) -> DataNode:
        return self

    def __repr__(self) -> str:
        return f"DataNode(name={self.name!r}, device={self.device!r})"

    def __index__(self) -> int:
        raise TypeError(
            "a DataNode has a value only when the pipeline runs, so it cannot be used as a Python number"
            + self._why_a_node
        )

    def __bool__(self) -> bool:
        raise TypeError(
            "a DataNode has a value only when the pipeline runs, so it cannot be used as a bool. For `if`, "
            "`and`, `or` and `not`, pass enable_conditionals=True to pipeline_def. That covers the functions "
            "that it calls, except generators, constructors, those with @do_not_convert and those whose source "
            "Python cannot find. A node can never decide a loop or an `assert`" + self._why_a_node
        )
