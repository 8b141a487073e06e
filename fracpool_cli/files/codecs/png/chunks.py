"""PNG's chunks, and what those beside the pixels say: colours, resolution and texts."""

from __future__ import annotations

import os
import struct
import zlib
from contextlib import suppress
from typing import BinaryIO, NamedTuple

from fracpool_cli.files.codecs import damaged
from fracpool_cli.files.codecs.shared.samples import Samples
from fracpool_cli.files.codecs.shared.tags import PictureTags, picture_tags, sampling_note
from fracpool_cli.image import Credits, Header

SIGNATURE = b"\x89PNG\r\n\x1a\n"
CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}
"""Samples in a pixel, by colour type."""
GREY, PALETTE = 0, 3
_VITAL = (b"IHDR", b"PLTE", b"tRNS", b"acTL", b"fcTL", b"IDAT", b"fdAT")
FRAME_CONTROL = struct.Struct(">IIIIIHHBB")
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


def chunk(name: bytes, body: bytes | memoryview = b"") -> bytes:
    """Make a chunk: its length, name, body and checksum."""
    checksum = zlib.crc32(body, zlib.crc32(name))
    return b"".join([len(body).to_bytes(4), name, body, checksum.to_bytes(4)])


END = chunk(b"IEND")


class Chunk(NamedTuple):
    """Where a chunk lies in its file."""

    name: bytes
    file: BinaryIO
    start: int
    size: int

    def body(self) -> bytes:
        return self.whole()[8:-4]

    def whole(self) -> bytes:
        """Read it with its length, name and checksum, and verify that."""
        if not _is_sound(self.name, stored := self.stored()):
            raise damaged("png", f"wrong checksum in the chunk at byte {self.start}")
        return stored

    def stored(self) -> bytes:
        self.file.seek(self.start)
        return self.file.read(12 + self.size)


def list_chunks(file: BinaryIO) -> tuple[list[Chunk], list[str]]:
    """List a PNG's chunks, and warnings of damaged ones. Vital ones are verified when read."""
    length, at = os.fstat(file.fileno()).st_size, len(SIGNATURE)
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


def apply_metadata(samples: Samples, found: list[Chunk]) -> bytes | None:
    """Give `samples` their resolution, colour description and tags. Returns the ICC profile."""
    first = {each.name: each for each in reversed(found)}
    if b"pHYs" in first:
        samples.dpi = _dpi(first[b"pHYs"].body())
    described = {c.name: c.body() for c in found if _COLOUR_CHUNK_SIZES.get(c.name) == c.size}
    samples.colour = samples.colour._replace(description=tuple(described.items()))
    samples.use_tags(_tags(found))
    icc = _profile(first[b"iCCP"].body()) if b"iCCP" in first else None
    if b"iCCP" in first and not icc:
        samples.warnings.append("its ICC profile is broken, and is ignored")
    return icc


def _profile(body: bytes) -> bytes | None:
    """The content of an iCCP chunk, or None if that is broken or names no colour space."""
    with suppress(ValueError, zlib.error):
        found = _inflated(body.partition(b"\0")[2][1:])
        return found if len(found) >= _PROFILE_HEADER and found[16:19].isupper() else None
    return None


def _dpi(body: bytes) -> tuple[float, float] | None:
    """The DPI down and across in a pHYs chunk, rounded where dots per metre only come near it."""
    if body[8:] != b"\1":
        return None
    across, down = (
        round(dots / _METRE) if round(round(dots / _METRE) * _METRE) == dots else dots / _METRE
        for dots in struct.unpack(">IIx", body)
    )
    return down, across


def _tags(found: list[Chunk]) -> PictureTags:
    """The orientation and the credits, from text chunks, EXIF and XMP."""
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
    """The chunks of a result's colour description, resolution and texts."""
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
    """The text of a chunk, or none if it is broken. Binary data comes as Latin-1."""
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
