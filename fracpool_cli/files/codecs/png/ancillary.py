"""What a PNG says beside its pixels: colours, orientation, resolution and credits."""

from __future__ import annotations

import struct
import zlib
from contextlib import suppress

from fracpool_cli.files.codecs.png.chunks import Chunk, chunk
from fracpool_cli.files.codecs.shared.sampling_note import sampling_note
from fracpool_cli.files.codecs.shared.tags import PictureTags, picture_tags
from fracpool_cli.image import Credits, Header

_METRE = 100 / 2.54
"""In inches."""
_LONGEST = 1 << 26
_PROFILE_HEADER = 128
_TEXTS = {
    **dict.fromkeys([b"exif", b"raw profile type exif", b"raw profile type app1"], "exif"),
    **dict.fromkeys([b"xml:com.adobe.xmp", b"raw profile type xmp"], "xmp"),
    b"author": "author",
    b"copyright": "copyright",
    b"software": "software",
}
_COLOUR_CHUNK_SIZES = {b"gAMA": 4, b"cHRM": 32, b"sRGB": 1, b"cICP": 4, b"mDCV": 24}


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
        round(dots / _METRE) if round(round(dots / _METRE) * _METRE) == dots else dots / _METRE
        for dots in struct.unpack(">IIx", body)
    )
    return down, across


def colour_description(found: list[Chunk]) -> tuple[tuple[bytes, bytes], ...]:
    described = (each for each in found if _COLOUR_CHUNK_SIZES.get(each.name) == each.size)
    return tuple({each.name: each.body() for each in described}.items())


def tags(found: list[Chunk]) -> PictureTags:
    texts: dict[str, str] = {}
    for each in found:
        if each.name in (b"tEXt", b"zTXt", b"iTXt"):
            keyword, _, rest = each.body().partition(b"\0")
            if (kind := _TEXTS.get(keyword.lower())) and kind not in texts:
                texts[kind] = _text(each.name, keyword, rest)
    exif = next((each.body() for each in found if each.name == b"eXIf"), None)
    if exif is None and not texts:
        return PictureTags()
    embedded = picture_tags(
        exif or texts.get("exif", "").encode("latin-1", "replace"), texts.get("xmp")
    )
    credits = Credits(texts.get("author", ""), texts.get("copyright", ""))
    own = PictureTags(embedded.orientation, None, credits, texts.get("software", ""))
    return own.credited(embedded.credits)


def chunks_for(header: Header) -> bytes:
    """A result's colour description, resolution and texts."""
    parts = []
    if header.colour:
        parts += [chunk(name, body) for name, body in header.colour.description]
    dots = [round(each * _METRE) for each in reversed(header.dpi or ())]
    if dots and all(0 < each < 1 << 31 for each in dots):
        parts.append(chunk(b"pHYs", struct.pack(">IIB", *dots, 1)))
    for keyword, text in (
        (b"Author", header.credits.author),
        (b"Copyright", header.credits.copyright),
        (b"Software", sampling_note(header)),
    ):
        if not text.isascii():
            parts.append(chunk(b"iTXt", keyword + bytes(5) + text.encode()))
        elif text:
            parts.append(chunk(b"tEXt", keyword + b"\0" + text.encode()))
    return b"".join(parts)


def _text(name: bytes, keyword: bytes, rest: bytes) -> str:
    """Empty if it is broken. Binary data comes as Latin-1."""
    with suppress(ValueError, IndexError, zlib.error):
        if name == b"iTXt":
            data = rest[2:].split(b"\0", 2)[2]
            data = _inflated(data) if rest[0] else data
        else:
            data = _inflated(rest[1:]) if name == b"zTXt" else rest
        if keyword.lower().startswith(b"raw"):
            # ImageMagick writes a name, a length, and the bytes in hexadecimal.
            return bytes.fromhex(data.split(b"\n", 3)[3].decode()).decode("latin-1")
        return data.decode("utf-8" if name == b"iTXt" else "latin-1", "replace")
    return ""


def _inflated(packed: bytes) -> bytes:
    unpacker = zlib.decompressobj()
    data = unpacker.decompress(packed, _LONGEST)
    if not unpacker.eof:
        raise ValueError("cut off, or too long")
    return data
