"""NeMo's manifests: a JSON object for each utterance, usually one to a line."""

import json
import math
import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from feedline._core.errors import DataError
from feedline._formats import storage
from feedline._formats.list_text import Speller

_BETWEEN = re.compile(r"[\s,\[\]\ufeff\x1a]*")  # so that an array of the objects will do as well
_LONGEST = 1e9  # seconds


class Utterance(NamedTuple):
    path: str
    text: str
    offset: float
    duration: float | None


class _Locator:
    """Relative paths start at the working folder or, if the first is not there, at the manifest's."""

    def __init__(self, manifest: str) -> None:
        self._folder, self._root = os.path.dirname(storage.absolute(manifest)), ""
        self._speller = self._here = Speller("")

    def path(self, entry: dict[str, Any], key: str) -> str:
        name = entry.get(key)
        if not isinstance(name, str) or not name or "\0" in name:
            raise ValueError(
                f"{key} must name a file, but it is {name!r:.60}; the keys are {list(entry)!r:.200}"
            )
        if storage.is_url(name):
            return name
        if os.path.isabs(name := os.path.expanduser(name)):
            return self._here.name(name)
        if not self._root:
            self._root = os.getcwd() if self._here.find(name) else self._folder
            self._speller = Speller(self._root)
        return storage.join(self._root, self._speller.name(name))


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


def _text(entry: dict[str, Any], locator: _Locator) -> str:
    if "text" not in entry and "text_filepath" in entry:
        data = storage.read(locator.path(entry, "text_filepath")).tobytes()
        return "".join(data.decode("utf-8-sig").splitlines())  # NeMo drops the line breaks too
    text = entry.get("text", entry.get("normalized_text"))
    if isinstance(text, list | dict | bool):
        raise ValueError(f"text must be a string, not {text!r:.60}")
    return "" if text is None else str(text)


def _utterance(entry: Any, locator: _Locator, with_text: bool) -> Utterance:
    if not isinstance(entry, dict):
        raise ValueError(f"expected an object with an audio_filepath, not {entry!r:.60}")
    entry = {key.strip().lower(): value for key, value in entry.items()} | entry
    is_old = "audio_filename" in entry and "audio_filepath" not in entry
    return Utterance(
        locator.path(entry, "audio_filename" if is_old else "audio_filepath"),
        _text(entry, locator) if with_text else "",
        _seconds(entry, "offset") or 0.0,
        _seconds(entry, "duration"),
    )


def read_manifest(path: str, with_text: bool) -> Iterator[Utterance]:
    data = storage.read(path).tobytes()
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise DataError(f"line {line}: this is not UTF-8 text; save the manifest as UTF-8", path) from None
    decoder, locator, at = json.JSONDecoder(strict=False), _Locator(path), 0
    while (at := _BETWEEN.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        try:
            entry, end = decoder.raw_decode(text, at)
            yield _utterance(entry, locator, with_text)
        except json.JSONDecodeError as error:
            raise DataError(
                f"line {error.lineno}, column {error.colno}: not JSON ({error.msg})", path
            ) from None
        except (DataError, ValueError, RecursionError) as error:
            line = text.count("\n", 0, at) + 1
            raise DataError(f"line {line}: {error}", path) from None
        at = end
