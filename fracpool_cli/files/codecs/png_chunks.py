"""PNG's container: a signature, then chunks."""

from __future__ import annotations

import zlib
from collections.abc import Iterator

from fracpool_cli.files.faults import damaged

SIGNATURE = b"\x89PNG\r\n\x1a\n"
CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}
"""Samples in a pixel, by colour type."""
GREY, PALETTE = 0, 3
# Editors do leave wrong checksums on these, and no pixel depends on them.
_REMARKS = (b"tEXt", b"zTXt", b"iTXt", b"tIME", b"pHYs")


def chunk(name: bytes, body: bytes | memoryview = b"") -> bytes:
    checksum = zlib.crc32(body, zlib.crc32(name))
    return b"".join([len(body).to_bytes(4), name, body, checksum.to_bytes(4)])


def chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """The name and body of each chunk up to IEND, with its checksum verified."""
    view, at = memoryview(data), len(SIGNATURE)
    while True:
        end = at + 12 + int.from_bytes(view[at : at + 4])
        name = bytes(view[at + 4 : at + 8])
        if end > len(data):
            raise damaged("png", f"it ends after {len(data)} bytes, before its end marker")
        sound = zlib.crc32(view[at + 4 : end - 4]) == int.from_bytes(view[end - 4 : end])
        if not sound and name not in _REMARKS:
            raise damaged("png", f"wrong checksum in the chunk at byte {at}")
        if name == b"IEND":
            return
        yield name, view[at + 8 : end - 4]
        at = end
