"""Finds the files that a command is to work on."""

import os
from collections.abc import Iterator

from feedline._formats.listing import is_clutter


def files_below(folder: str, suffixes: tuple[str, ...]) -> Iterator[str]:
    """At any depth and behind links, as a reader would find them. The suffixes are in lower case."""
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        is_new = (real := os.path.realpath(parent)) not in seen  # links may form a loop
        seen.add(real)
        folders[:] = sorted(name for name in folders if is_new and not is_clutter(name))
        for name in sorted(names) if is_new else ():
            if name.lower().endswith(suffixes) and not name.startswith("._"):
                yield os.path.join(parent, name)
