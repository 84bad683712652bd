"""Colour images from raw sensor data."""

import numpy as np

from feedline._core.batch import Batch, Strided
from feedline._kernels.demosaic import METHODS, Form, demosaicer, work_size
from feedline._operators.common.axes import per_axis
from feedline._operators.common.checks import require, require_channels, require_type
from feedline._operators.common.layouts import laid_out
from feedline._schema.arguments import Column
from feedline._schema.operator import operator
from feedline._tape.colour import with_channels
from feedline._tape.steps import Computed
from feedline._tape.tape import Tape
from feedline._tape.views import NEW_AXIS, with_axes


@operator("debayer")
def debayer(
    input: Batch, *, blue_position: Column[tuple[int, ...]], algorithm: str = "bilinear_ocv"
) -> Batch:
    """Makes RGB images from the uint8 or uint16 mosaics of a Bayer sensor, whose height and width are even.

    Args:
        blue_position: The row and column of blue in the 2 x 2 tile that starts at the image's second row
            and column. So (0, 0) is OpenCV's BG, a sensor whose first row starts with red, and (0, 1), (1, 0)
            and (1, 1) are its GB, GR and RG.
        algorithm: "bilinear_ocv"; "edgeaware_ocv" or "default_npp", which take green along edges rather
            than across them; "vng_ocv", variable number of gradients, for uint8; or "gray_ocv", which gives
            one channel of luma.
    """
    mosaics, method = laid_out(input, ("HW", "HWC", "FHWC", "FHW")), algorithm.lower()
    method = {"bilinear_npp": "default_npp"}.get(method, method)
    if method not in METHODS:
        raise ValueError(f"algorithm must be one of {', '.join(map(repr, METHODS))}, not {algorithm!r}")
    require_type(mosaics, *["uint8"] if method == "vng_ocv" else ["uint8", "uint16"])
    if not mosaics.layout.endswith("C"):
        mosaics = with_axes(mosaics, [*range(mosaics.ndim), NEW_AXIS], mosaics.layout + "C")
    require_channels(mosaics, 1)
    sides, blues = mosaics.shapes[:, -3:-1], per_axis(blue_position, "blue_position", 2)
    require(sides % 2 == 0, "the height and width", sides, "even")
    require((blues == 0) | (blues == 1), "blue_position", blues, "a row and a column of 0 or 1")

    def plan(tape: Tape, source: Strided, target: Strided) -> None:
        kernel = demosaicer(Form(source.dtype.name, method))
        work = tape.scratch(work_size(sides[:, 0], sides[:, 1], source.dtype.itemsize))
        frames = np.prod(source.shapes[:, :-3], axis=1)
        tape.add(kernel, source.addresses, target.addresses, work, frames, sides, 1 - blues)

    return Computed(mosaics, with_channels(mosaics.shapes, 1 if method == "gray_ocv" else 3), plan)
