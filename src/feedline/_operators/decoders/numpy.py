import numpy as np

from feedline._core.batch import Ragged, Stored
from feedline._core.rounding import saturate
from feedline._formats.npy import view_array
from feedline._operators.common.file_bytes import as_bytes
from feedline._operators.readers.array_listing import refuse_mixed
from feedline._schema.context import Context
from feedline._schema.operator import operator


@operator("decoders.numpy", work="decoding")
def numpy(context: Context, data: Stored, *, dtype: np.dtype | None = None) -> Stored:
    """The array in the bytes of a `.npy` file. With `dtype` it is cast, so the files' types may differ."""
    data = as_bytes(data)
    arrays = [np.empty(0)] * len(data)

    def decode(sample: int) -> None:
        array = view_array(np.ascontiguousarray(data.sample(sample)))
        array = np.require(array, np.dtype(array.dtype.name), "A")
        arrays[sample] = array if dtype is None or dtype == array.dtype else saturate(array, dtype)

    context.map(decode)
    refuse_mixed(context, arrays)
    return Ragged(arrays)
