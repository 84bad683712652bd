import numpy as np

from feedline._core.batch import Ragged, Stored
from feedline._core.errors import DataError, SampleErrors, refuse
from feedline._formats import storage
from feedline._formats.listing import from_paths
from feedline._operators.common.file_bytes import as_bytes
from feedline._operators.readers.file_table import Files
from feedline._schema.context import Context
from feedline._schema.operator import operator


@operator("io.file.read", hints=("dont_use_mmap", "use_o_direct"), work="reading")
def read(context: Context, filepaths: Stored) -> Stored:
    """The bytes of the file or URL that each sample names, as 1-D uint8 text."""
    filepaths = as_bytes(filepaths, "paths, as from np.frombuffer(path.encode(), np.uint8)")
    paths = [storage.decoded(sample.tobytes().rstrip(b"\0")) for sample in filepaths.samples()]
    is_no_path = np.array([not path or "\0" in path for path in paths])
    refuse(is_no_path, lambda sample: f"{paths[sample]!r:.200} is not a path", DataError)
    context.sources = paths.__getitem__
    if not any(map(storage.is_url, paths)):
        return Files(from_paths(paths)).contents(context, np.arange(len(paths)))
    results = storage.read_many(map(storage.Request, paths), context.settings.max_record_bytes)
    if errors := {sample: each for sample, each in enumerate(results) if isinstance(each, DataError)}:
        raise SampleErrors(errors)
    return Ragged([each for each in results if isinstance(each, np.ndarray)])
