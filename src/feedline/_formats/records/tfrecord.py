"""TFRecord files. A record is a length, its checksum, the data, and the data's checksum."""

import struct
from array import array
from collections.abc import Iterator

from feedline._formats import storage
from feedline._formats.records import index_text
from feedline._formats.records.shards import File, Shard, cut_short, lost_track, outgrown

FRAMING = 16
_HEADER = struct.Struct("<QI")


def _crc_of_byte(crc: int) -> int:
    for _ in range(8):
        crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return crc


_TABLE = [_crc_of_byte(byte) for byte in range(256)]


def starts_here(head: bytes) -> bool:
    """Whether a length with its checksum comes first. So few bytes do not pay for loading a kernel."""
    crc = 0xFFFFFFFF
    for byte in head[:8]:
        crc = crc >> 8 ^ _TABLE[(crc ^ byte) & 255]
    crc ^= 0xFFFFFFFF
    return (
        len(head) >= 12
        and ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF == _HEADER.unpack_from(head)[1]
    )


def may_start_here(head: bytes) -> bool:
    """Without a checksum: whether a length of under 4 GiB comes first, and not gzip's header with no time."""
    return starts_here(head) or (head[4:8] == bytes(4) and not head.startswith(b"\x1f\x8b\x08"))


def scan(file: File, verifies: bool = True) -> Shard:
    starts, at, damage = array("q"), 0, ""
    with storage.open_ranges(file.path) as read:
        while at < file.size and not damage:
            header = read(12, at)
            if len(header) == 12 and verifies and not starts_here(header):
                if not at:
                    raise file.error(
                        "is not a TFRecord file: there is no length with its checksum at offset 0"
                    )
                damage = lost_track(at, file)
            elif len(header) < 12 or (end := at + _HEADER.unpack(header)[0] + FRAMING) > file.size:
                damage = cut_short(at, file)
            else:
                starts.append(at)
                at = end
    return Shard.scanned(file, starts, at, damage)


def from_index(file: File, index: str, may_be_partial: bool) -> Shard:
    pairs = index_text.read_pairs(index, "an offset and a size")
    starts, sizes = pairs[:, :1], pairs[:, 1:]
    end = int((starts + sizes).max(initial=0))
    is_gapless = int(sizes.sum()) == end  # else it is a chosen subset
    if end < file.size and is_gapless and not may_be_partial:
        raise outgrown(file, index, end)
    return Shard(file, starts, sizes, index)


def index_lines(file: File) -> Iterator[str]:
    shard = scan(file)
    shard.raise_damage()
    return map("{} {}".format, shard.starts[:, 0].tolist(), shard.sizes[:, 0].tolist())
