"""PNG's container: a signature, then chunks."""

from __future__ import annotations

import io
import zlib
from typing import BinaryIO, NamedTuple

from fracpool_cli.files.faults import damaged

SIGNATURE = b"\x89PNG\r\n\x1a\n"
CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}
"""Samples in a pixel, by colour type."""
GREY, PALETTE = 0, 3
_PIXELS = (b"IDAT", b"fdAT")
_VITAL = (b"IHDR", b"PLTE", b"tRNS", b"acTL", b"fcTL", *_PIXELS)


def chunk(name: bytes, body: bytes | memoryview = b"") -> bytes:
    checksum = zlib.crc32(body, zlib.crc32(name))
    return b"".join([len(body).to_bytes(4), name, body, checksum.to_bytes(4)])


class Chunk(NamedTuple):
    name: bytes
    file: BinaryIO
    start: int
    size: int

    def body(self) -> bytes:
        body, checksum = self._stored()
        if not _is_sound(self.name, body, checksum):
            raise damaged("png", f"wrong checksum in the chunk at byte {self.start}")
        return body

    def is_broken_remark(self) -> bool:
        """True if its checksum is wrong, but no pixel depends on it, whatever its true name."""
        if self.name in _VITAL or self.name[:1].isupper():
            return False
        body, checksum = self._stored()
        return not any(_is_sound(name, body, checksum) for name in (self.name, *_VITAL))

    def _stored(self) -> tuple[bytes, int]:
        self.file.seek(self.start + 8)
        return self.file.read(self.size), int.from_bytes(self.file.read(4))


def chunks(file: BinaryIO) -> tuple[list[Chunk], list[str]]:
    """The chunks up to IEND, and warnings. All are verified but the pixels, which are not read."""
    length, at = file.seek(0, io.SEEK_END), len(SIGNATURE)
    found: list[Chunk] = []
    warnings: dict[str, None] = {}
    while True:
        file.seek(at)
        head = file.read(8)
        each = Chunk(head[4:], file, at, int.from_bytes(head[:4]))
        at += 12 + each.size
        if each.name == b"IEND":
            return found, list(warnings)
        if at > length or not each.name.isalpha():
            if each.name in _VITAL or not (at > length and _has_pixels(found)):
                raise damaged("png", f"no whole chunk starts at byte {each.start} of {length}")
            return found, [*warnings, "its end is cut off, after the pixels"]
        if each.is_broken_remark():
            warnings[f"its {each.name.decode()} chunk has a wrong checksum, and is ignored"] = None
            continue
        if each.name not in _PIXELS:
            each.body()
        found.append(each)


def _has_pixels(found: list[Chunk]) -> bool:
    return any(each.name in _PIXELS for each in found)


def _is_sound(name: bytes, body: bytes, checksum: int) -> bool:
    return zlib.crc32(body, zlib.crc32(name)) == checksum
