"""JPEG. imagecodecs decodes and encodes it, and Pillow reads its metadata and its rarer kinds.

Both call libjpeg-turbo, but Pillow's copies take as long as the decoding, and it uses one core.
"""

from __future__ import annotations

import io
import struct
from collections.abc import Sequence
from typing import TYPE_CHECKING, BinaryIO

import imagecodecs
import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.threads import parallel_map
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.codecs import check_pixels, refuse_lossy_labels, unsupported
from fracpool_cli.files.codecs.shared.samples import Samples, frames_of
from fracpool_cli.files.codecs.shared.tags import exif_for
from fracpool_cli.files.head_start import (
    FRAME,
    ORDINARY_FRAMES,
    START_OF_SCAN,
    decode_jpeg,
    segments,
)
from fracpool_cli.image import Credits, Image
from fracpool_cli.settings.files import ReadSettings

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile

_OTHER_PROCESSES = {
    0xF7: "JPEG-LS",
    0xCB: "lossless JPEG with arithmetic coding",
    **dict.fromkeys((0xC5, 0xC6, 0xC7, 0xCD, 0xCE, 0xCF, 0xDE), "hierarchical JPEG"),
}
"""Other standards that start as JPEG does, and that libjpeg would call damaged."""
_BASELINE, _RESTART_INTERVAL, _FIRST_RESTART, _END_OF_IMAGE = 0xC0, 0xDD, 0xD0, b"\xff\xd9"
_LOSSLESS = 0xC3
_JFIF, _EXIF, _PROFILE, _PHOTOSHOP = 0xE0, 0xE1, 0xE2, 0xED
_DENSITY = struct.Struct(">5s2xBHH")
"""The start of a JFIF segment: its name, its unit, and the dots per unit across and down."""
_UNITS_IN_AN_INCH = {1: 1, 2: 2.54}
_IPTC_AUTHOR, _IPTC_COPYRIGHT = (2, 80), (2, 116)
_BLOCK = 8
_BAND_BLOCKS = 1 << 13
_JFIF_UNIT, _JFIF_END = 13, 20
_LONGEST_SEGMENT, _PROFILE_PART = 65533, 65519


def read(file: BinaryIO, kind: str, settings: ReadSettings) -> Image:
    starts, dpi, (bits, height, width, channels) = {}, None, (0, 0, 0, 0)
    for marker, start in segments(file):
        starts[marker] = start
        if marker in _OTHER_PROCESSES:
            raise unsupported(_OTHER_PROCESSES[marker])
        if marker in ORDINARY_FRAMES:
            bits, height, width, channels = FRAME.unpack(file.read(FRAME.size))
        elif marker == _JFIF:
            name, unit, across, down = _DENSITY.unpack(file.read(_DENSITY.size))
            if name == b"JFIF\0" and (units := _UNITS_IN_AN_INCH.get(unit)):
                dpi = down * units, across * units
    if _LOSSLESS not in starts:
        refuse_lossy_labels("JPEG", settings)
    is_ordinary = START_OF_SCAN in starts and bits == 8 and channels in (1, 3) and height * width
    source = None
    if not is_ordinary or starts.keys() & (_EXIF, _PROFILE, _PHOTOSHOP):
        from fracpool_cli.files.codecs import pillow

        source = pillow.parse_header(file, kind)
    if source and not is_ordinary:
        samples = pillow.still_samples(source, kind, settings)
    else:
        check_pixels(height * width, settings)
        shape, scan = (1, height, width, channels), starts[START_OF_SCAN]
        samples = Samples(kind, settings, shape, np.dtype(np.uint8), lambda: _decode(file, scan))
    samples.dpi = dpi
    if source is None:
        return samples.image()
    tags = pillow.tags_of(source).credited(_iptc_credits(source))
    samples.dpi = dpi or tags.dpi
    samples.use_tags(tags)
    return samples.image(source.info.get("icc_profile"))


def is_lossy(data: bytes) -> bool:
    """True unless the JPEG in `data` uses the lossless process, as medical and raw images do."""
    return _LOSSLESS not in dict(segments(io.BytesIO(data)))


def _decode(file: BinaryIO, scan: int) -> Array:
    """Decode grey or RGB pixels that start at byte `scan`, as `[1, H, W, C]`."""
    file.seek(0)
    data = file.read()
    if data.rfind(_END_OF_IMAGE, scan) >= 0:
        return np.atleast_3d(decode_jpeg(data))[None]
    # imagecodecs would fill a file that lacks its end with grey, and not complain.
    from fracpool_cli.files.codecs import pillow

    with pillow.any_size():
        return pillow.array_of(pillow.parse_header(file, "jpeg"))[None]


def _iptc_credits(source: ImageFile) -> Credits:
    """The author and the copyright in Photoshop's IPTC records."""
    if "photoshop" not in source.info:
        return Credits()
    from PIL.IptcImagePlugin import getiptcinfo

    try:
        records = getiptcinfo(source) or {}
    except (OSError, SyntaxError, ValueError):  # Viewers pass over damaged records.
        return Credits()

    def text(key: tuple[int, int]) -> str:
        found = records.get(key) or b""
        joined = b"; ".join(filter(None, found)) if isinstance(found, list) else found
        return joined.decode(errors="replace")

    return Credits(text(_IPTC_AUTHOR), text(_IPTC_COPYRIGHT))


def write(file: BinaryIO, kind: str, image: Image) -> None:
    (frame,), colour = frames_of(image)
    dpi = [min(max(1, round(dots)), 65535) for dots in reversed(image.header.dpi or ())]
    file.write(_encode(frame, colour.icc or b"", exif_for(image.header), dpi))


def _encode(frame: Array, icc: bytes, exif: bytes, dpi: Sequence[int]) -> bytes:
    """Encode `[H, W, 1 or 3]` at quality 95, with colour at full size. `dpi` is across, then down.

    Bands of rows are encoded on all cores with the standard tables, and restart markers join them.
    The pixels are those of a single pass, and the bytes do not depend on the thread count.
    """
    height, width, channels = frame.shape
    across = -(-width // _BLOCK)
    rows = _BLOCK * max(1, _BAND_BLOCKS // across)

    def band(top: int) -> bytes:
        pixels = frame[top : top + rows] if channels > 1 else frame[top : top + rows, :, 0]
        packed = np.ascontiguousarray(pixels)
        return bytes(imagecodecs.jpeg8_encode(packed, 95, subsampling="444", optimize=False))

    bands = parallel_map(band, range(0, height, rows))
    starts = dict(segments(io.BytesIO(bands[0])))
    scan = starts[START_OF_SCAN]
    head = bytearray(bands[0][:scan])
    if dpi:
        struct.pack_into(">BHH", head, _JFIF_UNIT, 1, *dpi)
    struct.pack_into(">H", head, starts[_BASELINE] + 5, height)
    if len(bands) > 1:
        head += _segment(_RESTART_INTERVAL, (across * rows // _BLOCK).to_bytes(2))
    head[_JFIF_END:_JFIF_END] = _metadata(icc, exif)
    parts = [bytes(head), bands[0][scan:-2]]
    coded = scan + 2 + int.from_bytes(bands[0][scan + 2 : scan + 4])
    for number, data in enumerate(bands[1:]):
        parts += [bytes([0xFF, _FIRST_RESTART + number % 8]), data[coded:-2]]
    return b"".join([*parts, _END_OF_IMAGE])


def _metadata(icc: bytes, exif: bytes) -> bytes:
    """The segments that hold an ICC profile and EXIF data."""
    parts = [icc[at : at + _PROFILE_PART] for at in range(0, len(icc), _PROFILE_PART)]
    if len(exif) > _LONGEST_SEGMENT or len(parts) > 255:
        raise FracpoolError(
            "its author, copyright or ICC profile is too long for jpg; png holds it"
        )
    segments = [_segment(_EXIF, exif)] if exif else []
    for number, part in enumerate(parts, 1):
        segments.append(_segment(_PROFILE, b"ICC_PROFILE\0" + bytes([number, len(parts)]) + part))
    return b"".join(segments)


def _segment(marker: int, body: bytes) -> bytes:
    return struct.pack(">BBH", 0xFF, marker, 2 + len(body)) + body
