"""Reading one file into memory, with errors that say why it cannot be done."""

import numpy as np

from feedline._formats.storage import Request, fetch


def read_whole_file(path: str, limit: int) -> np.ndarray:
    """The bytes of a regular file or a URL, with slack around them."""
    return fetch(Request(path), limit).result()
