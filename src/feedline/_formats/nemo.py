"""NeMo's manifests: a JSON object for each utterance, usually one to a line."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from feedline._core.errors import DataError
from feedline._formats import storage
from feedline._formats.list_text import encoding_of

_BETWEEN = re.compile(r"[\s,\[\]\ufeff\x1a]*")  # so that an array of the objects will do as well
_LONGEST = 1e9  # seconds


class Utterance(NamedTuple):
    path: str
    text: str
    offset: float
    duration: float | None


def _seconds(entry: dict[str, Any], key: str) -> float | None:
    if (value := entry.get(key)) is None:
        return None
    try:
        seconds = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        seconds = math.nan
    if not abs(seconds) < _LONGEST or (seconds < 0 and key == "offset"):
        raise ValueError(f"{key} must be a number of seconds, not {value!r:.60}")
    return seconds if seconds >= 0 else None  # a duration of -1 stands for unknown


def _utterance(entry: Any) -> Utterance:
    if not isinstance(entry, dict):
        raise ValueError(f"expected an object with an audio_filepath, not {entry!r:.60}")
    entry = {key.strip().lower(): value for key, value in entry.items()} | entry
    path, text = entry.get("audio_filepath"), entry.get("text")
    if not isinstance(path, str) or not path or "\0" in path:
        raise ValueError(
            f"audio_filepath must name a file, but it is {path!r:.60}; the keys are {list(entry)!r:.200}"
        )
    if isinstance(text, list | dict | bool):
        raise ValueError(f"text must be a string, not {text!r:.60}")
    return Utterance(
        path, "" if text is None else str(text), _seconds(entry, "offset") or 0.0, _seconds(entry, "duration")
    )


def read_manifest(path: str) -> Iterator[Utterance]:
    with storage.open_stream(path) as stream:
        data = stream.read()
    try:
        text = data.decode(encoding_of(data[:4096]))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise DataError(f"line {line}: this is not UTF-8 text; save the manifest as UTF-8", path) from None
    decoder, at = json.JSONDecoder(strict=False), 0
    while (at := _BETWEEN.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        try:
            entry, end = decoder.raw_decode(text, at)
            yield _utterance(entry)
        except json.JSONDecodeError as error:
            raise DataError(
                f"line {error.lineno}, column {error.colno}: not JSON ({error.msg})", path
            ) from None
        except (ValueError, RecursionError) as error:
            line = text.count("\n", 0, at) + 1
            raise DataError(f"line {line}: {error}", path) from None
        at = end
