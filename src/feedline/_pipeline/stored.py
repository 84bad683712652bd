"""The stored forms of checkpoints and pipelines: JSON, with a format name and version."""

from __future__ import annotations

import json
import os
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from feedline._trace.calls import operators
from feedline._trace.scope import warn

if TYPE_CHECKING:
    from feedline._graph.nodes import Graph, Node

_VERSIONS = {"checkpoint": 1, "pipeline": 1}
# What an external source still is without its Python callable.
_FED_ARGUMENTS = ("num_outputs", "layout", "dtype", "ndim", "blocking", "repeat_last")


def _dump(kind: str, content: dict[str, Any]) -> bytes:
    stamp = {"format": f"feedline {kind}", "version": _VERSIONS[kind]}
    return json.dumps(stamp | content, separators=(",", ":")).encode()


def _load(kind: str, data: bytes | str, *keys: str) -> dict[str, Any]:
    if not isinstance(data, bytes | bytearray | str):
        raise TypeError(f"a stored {kind} is bytes, not {type(data).__name__}")
    try:
        content = json.loads(data)
    except (ValueError, RecursionError):
        content = None
    if not isinstance(content, dict) or content.get("format") != f"feedline {kind}":
        raise ValueError(
            f"this is not a whole feedline {kind}. One that DALI wrote cannot be read; save it anew"
        )
    if content.get("version") != _VERSIONS[kind]:
        raise ValueError(
            f"this {kind} has format version {content.get('version')}; upgrade feedline to read it"
        )
    if missing := set(keys) - content.keys():
        raise ValueError(f"this {kind} is damaged: it lacks {', '.join(sorted(missing))}")
    return content


def _checksum(content: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(content, sort_keys=True).encode())


def dump_checkpoint(content: dict[str, Any]) -> bytes:
    return _dump("checkpoint", {"content": content, "checksum": _checksum(content)})


def load_checkpoint(data: bytes | str) -> dict[str, Any]:
    """One changed digit would otherwise be a good checkpoint of another step."""
    stored = _load("checkpoint", data, "content", "checksum")
    if stored["checksum"] != _checksum(stored["content"]):
        raise ValueError("this checkpoint is damaged: its content does not match its checksum")
    return stored["content"]


def _storable_arguments(node: Node) -> Mapping[str, Any]:
    if node.arguments.get("source") is None:
        return {name: value for name, value in node.arguments.items() if name != "cuda_stream"}
    warn(f"{node.title}: its source is Python code and is not stored; feed the copy by name, with feed_input")
    return {name: value for name, value in node.arguments.items() if name in _FED_ARGUMENTS}


def dump_pipeline(graph: Graph, options: dict[str, Any]) -> bytes:
    from feedline._graph.json_form import encode, graph_to_json

    stored = {name: encode(value) for name, value in options.items()}
    return _dump("pipeline", {"options": stored, "graph": graph_to_json(graph, _storable_arguments)})


def load_pipeline(data: bytes | str) -> tuple[Graph, dict[str, Any]]:
    from feedline._graph.json_form import decode, graph_from_json

    content = _load("pipeline", data, "options", "graph")
    try:
        options = {name: decode(value) for name, value in content["options"].items()}
        return graph_from_json(content["graph"], operators()), options
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise ValueError(f"this pipeline is damaged, or was written by a later feedline: {error!r}") from None


def written(data: bytes, filename: str | os.PathLike[str] | None) -> bytes:
    """Writes the file, if one is named, so that a kill at any moment leaves the old one or the new."""
    if filename is not None:
        path = Path(filename).resolve()
        if path.exists() and not path.is_file():
            path.write_bytes(data)  # a pipe or a device
        elif not path.parent.is_dir():
            raise FileNotFoundError(f"cannot write {filename}: there is no folder {path.parent}")
        else:
            partial = path.with_name(f".{path.name}.{os.getpid()}")
            partial.write_bytes(data)
            partial.replace(path)
    return data
