"""PNG's container: a signature, then chunks."""

from __future__ import annotations

import io
import zlib
from typing import BinaryIO, NamedTuple

from fracpool_cli.files.refusals import damaged

SIGNATURE = b"\x89PNG\r\n\x1a\n"
CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}
"""Samples in a pixel, by colour type."""
GREY, PALETTE = 0, 3
_VITAL = (b"IHDR", b"PLTE", b"tRNS", b"acTL", b"fcTL", b"IDAT", b"fdAT")


def chunk(name: bytes, body: bytes | memoryview = b"") -> bytes:
    checksum = zlib.crc32(body, zlib.crc32(name))
    return b"".join([len(body).to_bytes(4), name, body, checksum.to_bytes(4)])


class Chunk(NamedTuple):
    name: bytes
    file: BinaryIO
    start: int
    size: int

    def body(self) -> bytes:
        return self.whole()[8:-4]

    def whole(self) -> bytes:
        """With its length, name and checksum."""
        if not _is_sound(self.name, stored := self.stored()):
            raise damaged("png", f"wrong checksum in the chunk at byte {self.start}")
        return stored

    def stored(self) -> bytes:
        self.file.seek(self.start)
        return self.file.read(12 + self.size)


def chunks(file: BinaryIO) -> tuple[list[Chunk], list[str]]:
    """The chunks up to IEND, and warnings. Those that pixels depend on are verified on use."""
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
        if at > length or not each.name.isalnum():
            # If pixels are missing too, the decoder says so.
            if each.name in _VITAL or not any(part.name == b"IDAT" for part in found):
                raise damaged("png", f"no whole chunk starts at byte {each.start} of {length}")
            return found, [*warnings, "its end is broken or cut off, after the pixels"]
        if each.name in _VITAL or _is_sound(each.name, stored := each.stored()):
            found.append(each)
        elif each.name[:1].isupper() or any(_is_sound(name, stored) for name in _VITAL):
            raise damaged("png", f"wrong checksum in the chunk at byte {each.start}")
        else:
            warnings[f"its {each.name.decode()} chunk has a wrong checksum, and is ignored"] = None


def _is_sound(name: bytes, stored: bytes) -> bool:
    """Whether the checksum fits this name, which shows the true name of a misspelt chunk too."""
    return zlib.crc32(memoryview(stored)[8:-4], zlib.crc32(name)) == int.from_bytes(stored[-4:])
