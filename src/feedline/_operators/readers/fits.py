import numpy as np

from feedline._core.batch import Ragged, Stored
from feedline._core.extras import require
from feedline._core.rounding import saturate
from feedline._formats.fits import read_images
from feedline._formats.listing import FileTable
from feedline._operators.readers.array_listing import choose_files, refuse_mixed
from feedline._operators.readers.file_table import Files
from feedline._schema.context import Context
from feedline._schema.operator import reader


class FitsFiles(Files):
    def __init__(
        self, listing: FileTable, indices: tuple[int, ...], dtypes: tuple[np.dtype, ...] | None
    ) -> None:
        super().__init__(listing)
        self._indices, self._dtypes = indices, dtypes

    def read(self, context: Context, positions: np.ndarray) -> list[Stored]:  # type: ignore[override]
        contents = self.contents(context, positions)
        samples: list[list[np.ndarray]] = [[]] * len(positions)

        def decode(sample: int) -> None:
            images = read_images(
                contents.sample(sample).tobytes(), self._indices, context.settings.max_record_bytes
            )
            samples[sample] = list(map(saturate, images, self._dtypes)) if self._dtypes else images

        context.map(decode)
        outputs = list(zip(*samples, strict=True))
        for images in outputs:
            refuse_mixed(context, images)
        return [Ragged(images) for images in outputs]


@reader("experimental.readers.fits", outputs=lambda arguments: len(arguments["hdu_indices"]))
def fits(
    *,
    file_root: str | None = None,
    file_filter: str = "*.fits",
    file_list: str | None = None,
    files: tuple[str, ...] | None = None,
    hdu_indices: tuple[int, ...] = (2,),
    dtypes: tuple[np.dtype, ...] | None = None,
) -> FitsFiles:
    """Reads images from FITS files, compressed ones too. It needs the `fits` extra.

    The files are chosen as in `fn.readers.numpy`. There is an output for each of `hdu_indices`, where 1 is the
    primary HDU. Each has the file's type after `BSCALE` and `BZERO`, or is cast to its entry of `dtypes`.
    Integers with a `BLANK` become floats, with NaN in those places.
    """
    if min(hdu_indices) < 1:
        raise ValueError(f"hdu_indices count from 1, the primary HDU, but are {list(hdu_indices)}")
    if dtypes and len(dtypes) != len(hdu_indices):
        raise ValueError(f"there are {len(dtypes)} dtypes for {len(hdu_indices)} hdu_indices")
    require("astropy.io.fits", "fits")
    return FitsFiles(choose_files(file_root, file_list, files, file_filter), hdu_indices, dtypes)
