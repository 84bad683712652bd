"""Where compiled kernels are kept.

Numba's own cache misses a change in another file, and raises where nothing is writable. So each kernel
module gets a folder that is named after the CPU and after all the feedline sources that it imports.
"""

import hashlib
import os
import re
import shutil
import sys
import tempfile
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import llvmlite.binding
import numba

CHECK_BOUNDS = os.environ.get("FEEDLINE_CHECK_BOUNDS") == "1"  # a slow build for fuzzing

_LOADED = time.time() - 0.02  # the clock that stamps files may be a tick behind
_LONGEST_IDLE = 30 * 24 * 3600  # seconds
_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(r"^from feedline\.([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)


@cache
def _source_and_imports(path: Path) -> tuple[str, list[Path]]:
    source, imports = path.read_text(encoding="utf-8"), []
    for module, names in _IMPORT.findall(source):
        base = _PACKAGE.joinpath(*module.split("."))
        candidates = [base, *(base / name for name in re.findall(r"\w+", names))]
        imports += [file for name in candidates if (file := name.with_suffix(".py")).is_file()]
    return source, imports


def _was_replaced(path: Path) -> bool:
    status = path.stat()
    return any(_LOADED < stamp <= time.time() for stamp in (status.st_mtime, status.st_ctime))


def _fingerprint(path: Path) -> str | None:
    """None after an upgrade under a running program, whose old code must not be filed as the new."""
    paths = [path]
    for each in paths:
        paths += [found for found in dict.fromkeys(_source_and_imports(each)[1]) if found not in paths]
    if any(map(_was_replaced, paths)):
        return None
    cpu = numba.config.CPU_NAME or llvmlite.binding.get_host_cpu_name(), numba.config.CPU_FEATURES
    build = cpu, numba.__version__, sys.implementation.cache_tag, CHECK_BOUNDS
    return hashlib.sha256(
        repr((build, [_source_and_imports(each)[0] for each in paths])).encode()
    ).hexdigest()


def _is_usable(folder: Path, must_be_ours: bool) -> bool:
    try:
        folder.mkdir(mode=0o700 if must_be_ours else 0o777, parents=True, exist_ok=True)
        if must_be_ours and hasattr(os, "getuid") and folder.lstat().st_uid != os.getuid():
            return False  # the files hold machine code, so another user's are not to be trusted
        with tempfile.TemporaryFile(dir=folder):
            return True
    except OSError:
        return False


@cache
def cache_root() -> Path | None:
    """The first writable one of `FEEDLINE_CACHE_DIR`, the user's cache folder and the temporary folder."""
    if (chosen := os.environ.get("FEEDLINE_CACHE_DIR")) and _is_usable(Path(chosen), False):
        return Path(chosen)
    home = (
        os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or os.path.expanduser("~/.cache")
    )
    if os.path.isabs(home) and _is_usable(Path(home, "feedline"), False):
        return Path(home, "feedline")
    try:
        shared = Path(tempfile.gettempdir(), f"feedline-cache-{os.getuid() if hasattr(os, 'getuid') else 0}")
    except OSError:
        return None
    return shared if _is_usable(shared, True) else None


def _remove_idle_builds(folder: Path, module: str) -> None:
    """Each upgrade and each kind of CPU leaves a folder for the module."""
    for other in folder.parent.glob(f"{module}-{'[0-9a-f]' * 16}"):
        with suppress(OSError):  # another process may be removing it
            if other.stat().st_mtime < time.time() - _LONGEST_IDLE:
                shutil.rmtree(other)


@cache
def cache_folder(source_file: str) -> Path | None:
    """The folder for the kernels of one module, or None if they cannot be cached."""
    root, path = cache_root(), Path(source_file)
    if root is None or not path.is_file() or (fingerprint := _fingerprint(path)) is None:
        return None
    folder = root / "kernels" / f"{path.stem}-{fingerprint[:16]}"
    if not os.path.exists(folder):
        _remove_idle_builds(folder, path.stem)
    with suppress(OSError):
        os.utime(folder)
    return folder if _is_usable(folder, False) else None
