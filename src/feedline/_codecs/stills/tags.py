"""The first directory of a TIFF structure, which is also what EXIF data is."""

import struct

import numpy as np

ORIENTATION = 274
_INTEGERS = {1: "u1", 3: "u2", 4: "u4", 6: "i1", 8: "i2", 9: "i4", 16: "u8", 17: "i8"}
_MOST_ENTRIES = 4096  # as in libtiff


class Tags:
    """Integer tags. Raises `struct.error` where the data ends too soon."""

    def __init__(self, data: memoryview) -> None:
        self._data = data
        self._order = order = "<" if data[:2] == b"II" else ">"
        is_big = struct.unpack_from(order + "H", data, 2)[0] == 43
        self._offset = struct.Struct(order + ("Q" if is_big else "I"))
        count = struct.Struct(order + ("Q" if is_big else "H"))
        entry = struct.Struct(order + ("HHQ8s" if is_big else "HHI4s"))
        start = min(self._offset.unpack_from(data, self._offset.size)[0], len(data))
        size = min(count.unpack_from(data, start)[0], _MOST_ENTRIES) * entry.size
        entries = data[start + count.size :][:size]
        self.is_whole = len(entries) == size
        whole = list(entry.iter_unpack(entries[: len(entries) - len(entries) % entry.size]))
        self._entries = {fields[0]: fields[1:] for fields in reversed(whole)}  # the first of twins counts

    def values(self, tag: int) -> np.ndarray:
        kind, count, inline = self._entries.get(tag, (0, 0, b""))
        if kind not in _INTEGERS:
            return np.empty(0, np.int64)
        dtype = np.dtype(self._order + _INTEGERS[kind])
        size = count * dtype.itemsize
        stored = inline if size <= len(inline) else self._data[self._offset.unpack(inline)[0] :]
        if len(stored) < size:
            raise struct.error("a tag lies past the end")
        return np.frombuffer(stored, dtype, count).astype(np.int64)

    def value(self, tag: int, default: int) -> int:
        values = self.values(tag)
        return int(values[0]) if len(values) else default

    def orientation(self) -> int:
        found = self.value(ORIENTATION, 1)
        return found if 1 <= found <= 8 else 1


def exif_orientation(exif: memoryview) -> int:
    """Metadata that cannot be read is no reason to lose an image, which then counts as upright."""
    if exif[:6] == b"Exif\0\0":
        exif = exif[6:]
    try:
        return Tags(exif).orientation() if exif[:2] in (b"II", b"MM") else 1
    except struct.error:
        return 1
