"""Records of named int64 fields, which Python, compiled code and emitted code all see by name."""

from typing import Any, ClassVar

import numpy as np
from numba import types
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import lower_builtin, models, register_model, type_callable

from feedline._kernels.memory import I64, pointer
from feedline._kernels.vectors import Value, int64, load, store


class _RecordType(types.Type):
    def __init__(self, name: str, dtype: np.dtype) -> None:
        self.fields = dtype
        super().__init__(name)


@register_model(_RecordType)
class _RecordModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _RecordType) -> None:
        super().__init__(manager, kind, I64)


@infer_getattr
class _Fields(AttributeTemplate):
    key = _RecordType

    def generic_resolve(self, kind: _RecordType, name: str) -> Any:
        return types.int64 if name in (kind.fields.names or ()) else None


def _offset(dtype: Any, name: str) -> int:
    return dtype.fields[name][1]


@lower_getattr_generic(_RecordType)
def _get(context: Any, builder: Any, kind: _RecordType, address: Any, name: str) -> Any:
    field = builder.add(address, I64(_offset(kind.fields, name)))
    return field if kind.fields[name].shape else builder.load(pointer(builder, field, I64))


@lower_setattr_generic(_RecordType)
def _set(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    kind, given = signature.args
    field = builder.add(args[0], I64(_offset(kind.fields, name)))
    builder.store(context.cast(builder, args[1], given, types.int64), pointer(builder, field, I64))


class _Emitted:
    _dtype: np.dtype
    _address: Value

    def __init__(self, dtype: np.dtype, address: Value) -> None:
        self.__dict__.update(_dtype=dtype, _address=address)

    def __getattr__(self, name: str) -> Value:
        field = self._address + _offset(self._dtype, name)
        return field if self._dtype[name].shape else load(field, int64)

    def __setattr__(self, name: str, value: Any) -> None:
        store(self._address + _offset(self._dtype, name), self._address.like(value))


class Record:
    """Subclasses declare fields by annotation. `name: int = 3` is an array, and reads as its address.

    Compiled code views memory as one with `Subclass(address)`, emitted code with `Subclass.emit(address)`,
    and Python makes them with `Subclass.zeros(count)`.
    """

    dtype: ClassVar[np.dtype[np.void]]

    def __init__(self, address: int) -> None:
        raise TypeError("only compiled code can view memory as a record")

    def __init_subclass__(cls) -> None:
        cls.dtype = np.dtype([(name, np.int64, getattr(cls, name, ())) for name in cls.__annotations__])
        kind = _RecordType(f"{cls.__module__}.{cls.__name__}", cls.dtype)
        type_callable(cls)(lambda context: lambda address: kind(types.int64))
        lower_builtin(cls, types.int64)(lambda context, builder, signature, args: args[0])

    @classmethod
    def emit(cls, address: Value) -> Any:
        return _Emitted(cls.dtype, address)

    @classmethod
    def zeros(cls, count: int) -> np.ndarray[Any, np.dtype[np.void]]:
        return np.zeros(count, cls.dtype)

    @classmethod
    def offset(cls, name: str) -> int:
        return _offset(cls.dtype, name)
