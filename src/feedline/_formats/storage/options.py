"""How remote storage is used. It is a matter of the machine and not of a pipeline, so the environment says."""

import math
import os
from typing import NamedTuple

_UNITS = {"K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40}


class Options(NamedTuple):
    requests: int  # in flight, for each server
    retries: int
    timeout: float  # seconds, for one request
    cache: str
    cache_bytes: int


def _number(name: str, default: float, least: float) -> float:
    text = os.environ.get(name, "").strip()
    digits = text.upper().removesuffix("B").removesuffix("I")
    try:
        value = float(digits[:-1]) * _UNITS[digits[-1]] if digits[-1:] in _UNITS else float(text or default)
    except ValueError:
        value = math.nan
    if not least <= value < math.inf:
        raise ValueError(f"{name} must be a number of at least {least:g}, not {text!r}")
    return value


def current_options() -> Options:
    return Options(
        int(_number("FEEDLINE_REMOTE_REQUESTS", 64, 1)),
        int(_number("FEEDLINE_REMOTE_RETRIES", 8, 0)),
        _number("FEEDLINE_REMOTE_TIMEOUT", 60, 0.001),
        os.environ.get("FEEDLINE_REMOTE_CACHE", ""),
        int(_number("FEEDLINE_REMOTE_CACHE_BYTES", 10 << 30, 0)),
    )
