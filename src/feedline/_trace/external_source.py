"""`fn.external_source` and `ops.ExternalSource`, whose signatures are unlike those of other operators."""

import inspect
from collections.abc import Iterator
from typing import Any

from feedline._core.checks import integer
from feedline._core.enums import DALIDataType, dali_dtype
from feedline._core.errors import explained
from feedline._sources.kinds import SourceKind, source_kind
from feedline._trace.calls import call
from feedline._trace.scope import users_line

_CYCLES: dict[Any, str] = {
    None: "no",
    False: "no",
    True: "quiet",
    "no": "no",
    "quiet": "quiet",
    "raise": "raise",
}


def external_source(
    source: Any = None,
    num_outputs: int | None = None,
    *,
    cycle: bool | str | None = None,
    name: str | None = None,
    device: str = "cpu",
    layout: Any = None,
    dtype: Any = None,
    ndim: Any = None,
    cuda_stream: Any = None,
    use_copy_kernel: bool | None = None,
    blocking: bool | None = None,
    batch: bool | None = True,
    repeat_last: bool = False,
    parallel: bool | None = None,
    no_copy: bool | None = None,
    prefetch_queue_depth: int | None = None,
    bytes_per_sample_hint: int | None = None,
    batch_info: bool | None = None,
    **common: Any,
) -> Any:
    """Brings your own data into the graph, from `source` or from `Pipeline.feed_input`.

    `source` is a callable, an iterable or a generator function. The result is a node or, with `num_outputs`,
    a list of that many.
    """
    arguments = dict(locals())
    return _add_node(arguments.pop("common") | arguments)


class ExternalSource:
    """`fn.external_source` with some of its arguments. Each call adds a node, and may give the others."""

    __module__ = "feedline.external_source"

    def __init__(self, source: Any = None, num_outputs: int | None = None, **arguments: Any) -> None:
        self._arguments = _given({"source": source, "num_outputs": num_outputs, **arguments})

    @property
    def device(self) -> str:
        return self._arguments.get("device", "cpu")

    @property
    def preserve(self) -> bool:
        return bool(self._arguments.get("preserve"))

    def __call__(self, **arguments: Any) -> Any:
        arguments = _given(arguments)
        for name in arguments.keys() & self._arguments.keys() - {"name"}:
            error = ValueError(f"{name} was already given to the constructor; give it once")
            raise explained(error, "ops.ExternalSource", f"The call is at {users_line()}.")
        return _add_node(self._arguments | arguments)


def _given(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}


def _add_node(arguments: dict[str, Any]) -> Any:
    arguments = _given(arguments)
    try:
        _check_source(arguments)
        _check_parallel(arguments)
        _spread_forms(arguments)
    except (TypeError, ValueError) as error:
        raise explained(error, "fn.external_source", f"The call is at {users_line()}.") from None
    nodes = call("external_source", **arguments)
    return [nodes] if arguments.get("num_outputs") == 1 else nodes


def _check_count(arguments: dict[str, Any], name: str) -> None:
    if name in arguments:
        arguments[name] = integer(name, arguments[name], 1)


def _check_source(arguments: dict[str, Any]) -> None:
    source, cycle = arguments.get("source"), arguments.get("cycle")
    if not isinstance(cycle, str | int | None) or cycle not in _CYCLES:
        raise ValueError(f"cycle must be 'no', 'quiet', 'raise', True or False, not {cycle!r:.80}")
    arguments["cycle"] = cycle = _CYCLES[cycle]
    arguments.setdefault("batch", not arguments.get("parallel"))
    _check_count(arguments, "num_outputs")
    if source is None:
        if "num_outputs" in arguments:
            raise ValueError("num_outputs needs a source; for feed_input, make one node for each input")
        if cycle != "no" or arguments.get("parallel"):
            raise ValueError("cycle and parallel say how to run a source, but there is none")
        return
    kind = source_kind(source)
    if arguments.get("repeat_last"):
        raise ValueError("repeat_last is for data from feed_input; a source is asked for every batch")
    if cycle != "no" and kind in (SourceKind.INDEXED, SourceKind.CALLABLE):
        raise ValueError(
            "a callable cannot be started again, so cycle needs an iterable or a generator function"
        )
    if cycle != "no" and (inspect.isgenerator(source) or _is_builtin_iterator(source)):
        raise TypeError(
            "a running generator or iterator cannot cycle; give the function or collection itself"
        )


def _is_builtin_iterator(source: Any) -> bool:
    return isinstance(source, Iterator) and type(source).__module__ == "builtins"


def _check_parallel(arguments: dict[str, Any]) -> None:
    for name in ("prefetch_queue_depth", "bytes_per_sample_hint"):
        _check_count(arguments, name)
    if not arguments.get("parallel"):
        for name in arguments.keys() & {"prefetch_queue_depth", "bytes_per_sample_hint"}:
            raise ValueError(f"{name} is for the workers of a source, so it needs parallel=True")
        return
    if "cuda_stream" in arguments:
        raise ValueError(
            "the workers of a parallel source share no stream with this process; drop cuda_stream"
        )
    kind = source_kind(arguments["source"])
    if kind is SourceKind.CALLABLE or (kind is not SourceKind.INDEXED and not arguments["batch"]):
        wanted = "the iteration or a BatchInfo, or an iterable" if arguments["batch"] else "a SampleInfo"
        raise TypeError(
            f"with parallel=True and batch={arguments['batch']}, the source must be a callable that takes {wanted}"
        )


def _spread_forms(arguments: dict[str, Any]) -> None:
    """Makes `layout`, `dtype` and `ndim` lists of plain values, with an entry per output."""
    count = arguments.get("num_outputs", 1)
    for name, convert in (("layout", _layout), ("dtype", _dtype), ("ndim", _ndim)):
        given = arguments.get(name)
        values = list(given) if isinstance(given, list | tuple) else [given] * count
        values = (values + [None] * count)[:count]
        arguments[name] = [None if value is None else convert(value) for value in values]
    for layout, ndim in zip(arguments["layout"], arguments["ndim"], strict=True):
        if layout and ndim is not None and len(layout) != ndim:
            raise ValueError(f"the layout {layout!r} has {len(layout)} axes, but ndim is {ndim}")


def _layout(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"layout must be a string such as 'HWC', not {value!r:.80}")
    return value


def _dtype(value: Any) -> int | None:
    if value is DALIDataType.NO_TYPE:
        return None
    if isinstance(value, int) and DALIDataType.UINT8 <= value <= DALIDataType.BOOL:
        return int(value)
    try:
        return int(dali_dtype(value))
    except TypeError:
        raise TypeError(f"dtype must be a numeric types.DALIDataType, not {value!r:.80}") from None


def _ndim(value: Any) -> int:
    return integer("ndim", value, 0)
