"""A source's `state_dict` as JSON. Whatever JSON lacks becomes an object with one key, which names the type."""

import base64
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline._sources.producers import Stream


@dataclass(frozen=True)
class Unsavable:
    """Stands for a state that could not be taken. That matters only once a checkpoint is asked for."""

    reason: str


def encode(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
        kind = "array" if isinstance(value, np.ndarray) else "scalar"
        return {kind: [value.dtype.str, list(value.shape), base64.b64encode(value.tobytes()).decode()]}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [encode(part) for part in value]
    if isinstance(value, tuple | set):
        return {"tuple" if isinstance(value, tuple) else "set": [encode(part) for part in value]}
    if isinstance(value, dict):
        return {"dict": [[encode(key), encode(part)] for key, part in value.items()]}
    if isinstance(value, bytes):
        return {"bytes": base64.b64encode(value).decode()}
    if type(value).__module__ == "torch" and hasattr(value, "numpy"):  # the state of a torch.Generator
        return {"torch": encode(value.numpy(force=True))}
    raise TypeError(
        f"its source's state_dict holds a {type(value).__name__}, but a checkpoint takes only numbers, "
        "strings, bytes and arrays, in lists, tuples, sets and dicts"
    )


def decode(value: Any) -> Any:
    if isinstance(value, list):
        return [decode(part) for part in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind in ("array", "scalar"):
        dtype, shape, data = content
        array = np.frombuffer(base64.b64decode(data), dtype).reshape(shape).copy()
        return array if kind == "array" else array[()]
    if kind == "torch":
        import torch

        return torch.from_numpy(decode(content))
    if kind == "bytes":
        return base64.b64decode(content)
    return {"tuple": tuple, "set": set, "dict": dict}[kind](decode(content))


def state_of(stream: Stream) -> Any:
    try:
        return encode(stream.state_dict())
    except Exception as error:
        return Unsavable(str(error) if type(error) is TypeError else f"its source raised {error!r}")
