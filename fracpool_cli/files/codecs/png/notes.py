"""What a PNG says beside its pixels: profile, orientation and resolution."""

from __future__ import annotations

import struct
import zlib
from contextlib import suppress

from fracpool_cli.files.codecs.png.chunks import Chunk
from fracpool_cli.files.codecs.shared.orientation import exif_orientation

METRE = 100 / 2.54
"""In inches."""
_LONGEST = 1 << 26
_PROFILE_HEADER = 128
_TEXTS = {
    **dict.fromkeys([b"exif", b"raw profile type exif", b"raw profile type app1"], "exif"),
    **dict.fromkeys([b"xml:com.adobe.xmp", b"raw profile type xmp"], "xmp"),
}


def profile(body: bytes) -> bytes | None:
    """The content of an iCCP chunk, or None if that is broken or names no colour space."""
    with suppress(ValueError, zlib.error):
        found = _inflated(body.partition(b"\0")[2][1:])
        return found if len(found) >= _PROFILE_HEADER and found[16:19].isupper() else None
    return None


def dpi(body: bytes) -> tuple[float, float] | None:
    """Down and across, from a pHYs chunk. Whole dots to the metre only come near 300 DPI."""
    if body[8:] != b"\1":
        return None
    across, down = (
        round(dots / METRE) if round(round(dots / METRE) * METRE) == dots else dots / METRE
        for dots in struct.unpack(">IIx", body)
    )
    return down, across


def orientation(found: list[Chunk]) -> int:
    texts: dict[str, bytes] = {}
    for each in found:
        if each.name in (b"tEXt", b"zTXt", b"iTXt"):
            keyword, _, rest = each.body().partition(b"\0")
            if (kind := _TEXTS.get(keyword.lower())) and kind not in texts:
                texts[kind] = _text(each.name, keyword, rest)
    exif = next((each.body() for each in found if each.name == b"eXIf"), texts.get("exif"))
    return exif_orientation(exif, texts.get("xmp")) if exif or texts else 1


def _text(name: bytes, keyword: bytes, rest: bytes) -> bytes:
    """Empty if it is broken."""
    with suppress(ValueError, IndexError, zlib.error):
        if name == b"iTXt":
            text = rest[2:].split(b"\0", 2)[2]
            text = _inflated(text) if rest[0] else text
        else:
            text = _inflated(rest[1:]) if name == b"zTXt" else rest
        # ImageMagick writes a name, a length, and the bytes in hexadecimal.
        is_raw = keyword.lower().startswith(b"raw")
        return bytes.fromhex(text.split(b"\n", 3)[3].decode()) if is_raw else text
    return b""


def _inflated(packed: bytes) -> bytes:
    unpacker = zlib.decompressobj()
    data = unpacker.decompress(packed, _LONGEST)
    if not unpacker.eof:
        raise ValueError("cut off, or too long")
    return data
