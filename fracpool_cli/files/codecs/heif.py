"""AVIF and HEIC at full depth. A 10-bit image is uint16 with values up to 1023."""

from __future__ import annotations

import math
import re
import struct
from contextlib import suppress
from typing import BinaryIO

import numpy as np

from fracpool_cli.engine.threads import thread_count
from fracpool_cli.errors import missing_extra
from fracpool_cli.files.codecs import check_pixels, refuse_lossy_labels
from fracpool_cli.files.codecs.shared.samples import Samples
from fracpool_cli.files.codecs.shared.tags import picture_tags
from fracpool_cli.image import Image
from fracpool_cli.settings.files import ReadSettings

_USUAL_PRIMARIES, _USUAL_TRANSFERS = (1, 2), (2, 13)
_STORED_AS_RGB = rb"colrnclx.{4}\0\0"
"""Lossless encoders mark their files so, since the way through YCbCr changes values."""


def read(file: BinaryIO, kind: str, settings: ReadSettings) -> Image:
    if settings.labels and not re.search(_STORED_AS_RGB, file.read(), re.DOTALL):
        refuse_lossy_labels(kind.upper(), settings)
    file.seek(0)
    return (_avif if kind == "avif" else _heic)(file, settings)


def _avif(file: BinaryIO, settings: ReadSettings) -> Image:
    import imagecodecs

    from fracpool_cli.files.codecs.pillow import parse_header, tags_of

    # Pillow knows the metadata, and gives the container's rotation as EXIF, but decodes to 8 bits.
    with parse_header(file, "avif") as header:
        shape = (getattr(header, "n_frames", 1), header.height, header.width)
        icc, tags = header.info.get("icc_profile"), tags_of(header)
    check_pixels(math.prod(shape), settings)
    file.seek(0)
    data = file.read()
    stored = imagecodecs.avif_decode(data, numthreads=thread_count())
    samples = Samples.decoded("avif", settings, stored.reshape(*shape, -1))
    if stored.itemsize == 2:
        twelve_bit = data[data.find(b"av1C") + 6] & 0x20
        samples.note_maximum(4095 if twelve_bit else 1023)
    if shape[0] > 1:
        samples.set_timing(*_timing(data, shape[0]))
    if not icc and (at := data.find(b"colrnclx")) >= 0:
        _describe_colours(samples, *struct.unpack_from(">8xHH", data, at))
    samples.use_tags(tags)
    return samples.image(icc)


def _describe_colours(samples: Samples, primaries: int, transfer: int) -> None:
    """Record the primaries and the transfer curve as PNG's cICP chunk, unless they are sRGB's."""
    if primaries in _USUAL_PRIMARIES and transfer in _USUAL_TRANSFERS:
        return
    if max(primaries, transfer) < 256:
        rgb_in_full_range = bytes([primaries, transfer, 0, 1])
        samples.colour = samples.colour._replace(description=((b"cICP", rgb_in_full_range),))


def _timing(data: bytes, count: int) -> tuple[list[float], int]:
    """Each frame's milliseconds and the number of plays, from the first track's boxes.

    Pillow tells a frame's time only once it has decoded it.
    """

    def field(box: bytes, short: str, long: str) -> tuple[int, ...]:
        at = data.index(box, data.index(b"moov")) + 4
        return struct.unpack_from(long if data[at] else short, data, at)

    (scale,) = field(b"mdhd", ">12xI", ">20xI")
    (runs,) = field(b"stts", ">4xI", ">4xI")
    table = field(b"stts", *[f">8x{2 * min(runs, count)}I"] * 2)
    ticks = np.repeat(table[1::2], np.minimum(table[::2], count))[:count]
    loops = 0
    with suppress(ValueError):  # Without an edit list, viewers repeat it for ever.
        flags, once = field(b"elst", ">I4xI", ">I4xQ")
        (total,) = field(b"tkhd", ">20xi", ">28xq")
        loops = math.ceil(max(total, 0) / max(once, 1)) if flags & 1 else 1
    return (1000 * ticks / (scale or 1)).tolist(), loops if loops < 1 << 16 else 0


def _heic(file: BinaryIO, settings: ReadSettings) -> Image:
    try:
        import pillow_heif
    except ImportError:
        raise missing_extra("HEIC", "heif") from None
    source = pillow_heif.open_heif(file.read(), convert_hdr_to_8bit=False, hdr_to_16bit=False)
    width, height = source.size
    check_pixels(width * height, settings)
    # libheif has applied the container's rotation, of which the EXIF orientation is only a copy.
    shape = (1, height, width, len(source.mode.partition(";")[0]))
    dtype = np.dtype(np.uint16 if ";" in source.mode else np.uint8)
    samples = Samples(
        "heic", settings, shape, dtype, lambda: np.array(source)[:, :width].reshape(shape)
    )
    samples.colour = samples.colour._replace(premultiplied=source.mode.startswith(("RGBa", "La")))
    samples.note_maximum(2 ** source.info["bit_depth"] - 1)
    if source.info.get("original_orientation") not in (None, 1):
        samples.conversions.append("orientation applied")
    if len(source) > 1:
        samples.conversions.append(f"{len(source) - 1} images beside the primary one passed over")
    if nclx := source.info.get("nclx_profile"):
        _describe_colours(samples, nclx["color_primaries"], nclx["transfer_characteristics"])
    tags = picture_tags(source.info.get("exif"), source.info.get("xmp"))
    samples.use_tags(tags._replace(orientation=1))
    return samples.image(source.info.get("icc_profile"))
