"""What audio and video share in reading containers with FFmpeg."""

from typing import Any

MATROSKA, _SEGMENT = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67"


def open_container(av: Any, file: Any, **options: Any) -> Any:
    """Tags that are not UTF-8 are no error. PyAV 18 must be told so, and PyAV 19 refuses to be."""
    if hasattr(av.container.Container, "metadata_errors"):
        options["metadata_errors"] = "ignore"
    return av.open(file, "r", **options)


def matroska_size(head: bytes) -> int:
    """The size that a file's first bytes state, or 0. FFmpeg takes a cut file for a shorter one."""
    if not (field := head.partition(_SEGMENT)[2]):
        return 0
    width = min(9 - field[0].bit_length(), 8)
    unknown = (1 << 7 * width) - 1
    size = int.from_bytes(field[:width]) & unknown
    return 0 if size == unknown else size
