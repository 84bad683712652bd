"""What a file is taken for, by its name."""

import os

from feedline._codecs.audio.files import SUFFIXES as AUDIO_SUFFIXES
from feedline._codecs.video.container import FILTERS as VIDEO_FILTERS
from feedline._formats.listing import DEFAULT_FILE_FILTERS, matcher

MEDIA_FILTERS = (*DEFAULT_FILE_FILTERS, *VIDEO_FILTERS, *(f"*{suffix}" for suffix in AUDIO_SUFFIXES))
is_media = matcher(MEDIA_FILTERS, case_sensitive=False)


def is_audio(name: str) -> bool:
    return os.path.splitext(name)[1].lower() in AUDIO_SUFFIXES
