"""The stored form of a checkpoint: JSON with a format version."""

import json
from typing import Any

_FORMAT, _VERSION = "feedline checkpoint", 1


def dump_checkpoint(content: dict[str, Any]) -> bytes:
    return json.dumps({"format": _FORMAT, "version": _VERSION, **content}, separators=(",", ":")).encode()


def load_checkpoint(data: bytes | str) -> dict[str, Any]:
    if not isinstance(data, bytes | bytearray | str):
        raise TypeError(
            f"checkpoint must be the bytes that Pipeline.checkpoint() gave, not {type(data).__name__}"
        )
    try:
        content = json.loads(data)
    except (ValueError, RecursionError):
        content = None
    if not isinstance(content, dict) or content.get("format") != _FORMAT:
        raise ValueError("this is not a whole feedline checkpoint; those that DALI wrote cannot be read")
    if content.get("version") != _VERSION:
        raise ValueError(
            f"this checkpoint has format version {content.get('version')}; upgrade feedline to read it"
        )
    if missing := {"seed", "batch_size", "readers", "state"} - content.keys():
        raise ValueError(f"this checkpoint is damaged: it lacks {', '.join(sorted(missing))}")
    return content
