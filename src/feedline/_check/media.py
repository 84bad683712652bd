"""What a file is taken for, by its name."""

from feedline._codecs.audio.files import SUFFIXES as AUDIO_SUFFIXES
from feedline._codecs.video.container import FILTERS as VIDEO_FILTERS
from feedline._formats.listing import DEFAULT_FILE_FILTERS, matcher
from feedline._formats.parquet.paths import SUFFIXES as PARQUET_SUFFIXES

_AUDIO_OR_VIDEO = (*VIDEO_FILTERS, *(f"*{suffix}" for suffix in AUDIO_SUFFIXES))
_FITS = ("*.fits", "*.fit", "*.fts", "*.fits.gz", "*.fz")
is_audio_or_video = matcher(_AUDIO_OR_VIDEO, case_sensitive=False)
is_array = matcher("*.npy", case_sensitive=False)
is_fits = matcher(_FITS, case_sensitive=False)
is_media = matcher((*DEFAULT_FILE_FILTERS, *_AUDIO_OR_VIDEO, *_FITS, "*.npy"), case_sensitive=False)
is_parquet = matcher([f"*{suffix}" for suffix in PARQUET_SUFFIXES], case_sensitive=False)
