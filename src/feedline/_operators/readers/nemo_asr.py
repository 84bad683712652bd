"""Utterances and their transcripts."""

import math
from collections.abc import Sequence

import numpy as np

from feedline._codecs.audio import files
from feedline._core.batch import Dense, Ragged, Stored
from feedline._core.errors import DataError
from feedline._formats import storage
from feedline._formats.listing import from_paths
from feedline._formats.nemo import Utterance, read_manifest
from feedline._operators.common.dtypes import FLOAT
from feedline._operators.decoders.audio import Decoding
from feedline._operators.readers.file_table import Files
from feedline._schema.context import Context
from feedline._schema.operator import reader


class _Utterances(Files):
    shuffles_before_sharding = False

    def __init__(
        self, rows: list[Utterance], decoding: Decoding, rate: float, outputs: Sequence[bool]
    ) -> None:
        super().__init__(from_paths([row.path for row in rows]))
        self._decoding, self._rate, self._outputs = decoding, rate, outputs
        self._spans = np.array([(row.offset, row.duration) for row in rows], np.float64)  # None becomes NaN
        texts = [row.text.encode(errors="replace") for row in rows]
        self._text, self._bounds = np.frombuffer(b"".join(texts), np.uint8), np.cumsum([0, *map(len, texts)])
        # Parts of long recordings are sought, where whole files are read at once and, from a server, ahead.
        self._seeks = bool(self._spans[:, 0].any())
        self.is_slow &= not self._seeks

    def read(self, context: Context, positions: np.ndarray) -> list[Stored]:  # type: ignore[override]
        wanted = [
            self._decoding.wanted(context, offset, None if math.isnan(duration) else duration)
            for offset, duration in self._spans[positions].tolist()
        ]

        def part(sample: int) -> files.Sound:
            with storage.open_stream(self.source(int(positions[sample]))) as stream:
                return files.decode(stream, wanted[sample])

        if self._seeks:
            audio, _, rates = self._decoding.from_sounds(context, part, self._rate)
        else:
            audio, _, rates = self._decoding.from_bytes(
                context, self.contents(context, positions), self._rate, wanted
            )
        texts = Ragged(
            [self._text[self._bounds[at] : self._bounds[at + 1]].copy() for at in positions.tolist()]
        )
        others = zip((rates, texts, Dense(positions.astype(np.int64)[:, None])), self._outputs, strict=True)
        return [audio, *(batch for batch, is_wanted in others if is_wanted)]


@reader(
    "readers.nemo_asr",
    outputs=lambda given: 1 + given["read_sample_rate"] + given["read_text"] + given["read_idxs"],
)
def nemo_asr(
    *,
    manifest_filepaths: tuple[str, ...],
    dtype: np.dtype = FLOAT,
    downmix: bool = True,
    sample_rate: float = -1.0,
    quality: float = 50.0,
    min_duration: float = 0.0,
    max_duration: float = 0.0,
    read_sample_rate: bool = True,
    read_text: bool = True,
    read_idxs: bool = False,
) -> _Utterances:
    """Reads NeMo manifests. Gives the waveform and, as asked, its rate, its text in UTF-8 and its index.

    Each entry has an `audio_filepath`, and may have a `text` or a `text_filepath`, and an `offset` and a
    `duration` in seconds. Entries whose duration is outside `min_duration` and `max_duration`, where those
    are above 0, are left out and get no index. As in DALI, the rate is the file's own, even after resampling.
    The other arguments are as for `decoders.audio`.
    """
    decoding, longest = Decoding(dtype, downmix, quality), max_duration if max_duration > 0 else math.inf
    rows = [
        row
        for manifest in manifest_filepaths
        for row in read_manifest(manifest, read_text)
        if row.duration is None or min_duration <= row.duration <= longest
    ]
    if not rows:
        bounds = " between min_duration and max_duration" * (min_duration > 0 or max_duration > 0)
        raise DataError(f"there are no utterances{bounds}", ", ".join(manifest_filepaths))
    return _Utterances(rows, decoding, sample_rate, (read_sample_rate, read_text, read_idxs))
