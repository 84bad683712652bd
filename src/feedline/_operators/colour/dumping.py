"""Writes images to files, to look at what a pipeline does."""

import math
import os
import threading
from pathlib import Path
from typing import Literal

import numpy as np

from feedline._core.batch import Batch, Stored
from feedline._operators.common.checks import require_channels, require_type
from feedline._operators.common.layouts import laid_out
from feedline._schema.context import Context
from feedline._schema.operator import operator

_WORDS = np.array([f"{level:3} " for level in range(256)], "S4")


@operator("dump_image")
def dump_image(
    context: Context, input: Stored, *, suffix: str = "", input_layout: Literal["HWC"] = "HWC"
) -> Batch:
    """Passes uint8 RGB or grey images on, and writes each as a plain-text PPM file into the current folder.

    The names are `<index in the batch>-<suffix>-0.ppm`, so each batch replaces the files of another. The frames
    of a sequence stand one below the other.
    """
    laid_out(input, (input_layout, "FHWC"))
    require_type(input, "uint8")
    require_channels(input, 1, 3)

    def dump(index: int) -> None:
        image = input.sample(index)
        height, (width, channels) = math.prod(image.shape[:-2]), image.shape[-2:]
        text = _WORDS.take(image).reshape(height, width * channels).view(np.uint8)
        text[:, -1:] = ord("\n")
        # Batches in flight write the same names at once.
        name = f"{index}-{suffix}-0.ppm"
        partial = Path(f"{name}.{os.getpid()}-{threading.get_ident()}")
        partial.write_bytes(
            f"P{2 if channels == 1 else 3}\n{width} {height}\n255\n".encode() + text.tobytes()
        )
        partial.replace(name)

    context.map(dump)
    return input
