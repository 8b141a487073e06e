"""JPEG, through Pillow.

imagecodecs decodes ordinary files. It calls the same libjpeg-turbo, and spares Pillow's copies,
which take as long as the decoding.
"""

from __future__ import annotations

import io
from typing import BinaryIO

from PIL.ImageFile import ImageFile

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.files.codecs import pillow
from fracpool_cli.files.codecs.jpeg.bands import END_OF_IMAGE, encode
from fracpool_cli.files.codecs.shared.samples import frames_of
from fracpool_cli.files.codecs.shared.tags import exif_for
from fracpool_cli.files.head_start import decode_jpeg
from fracpool_cli.files.refusals import unsupported
from fracpool_cli.image import Credits, Image
from fracpool_cli.settings.files import ReadSettings

_OTHER_PROCESSES = {
    0xF7: "JPEG-LS",
    0xCB: "lossless JPEG with arithmetic coding",
    **dict.fromkeys((0xC5, 0xC6, 0xC7, 0xCD, 0xCE, 0xCF, 0xDE), "hierarchical JPEG"),
}
_START_OF_SCAN = 0xDA
_IPTC_AUTHOR, _IPTC_COPYRIGHT = (2, 80), (2, 116)


def read(file: BinaryIO, kind: str, settings: ReadSettings) -> Image:
    scan = _first_scan(file)
    source = pillow.parse_header(file, kind)

    def quick() -> Array | None:
        file.seek(0)
        data = file.read()
        # imagecodecs would fill a file that lacks its end with grey, and not complain.
        if scan is None or source.mode == "CMYK" or data.rfind(END_OF_IMAGE, scan) < 0:
            return None
        pixels: Array = decode_jpeg(data)
        return pixels.reshape(1, *pixels.shape[:2], -1)

    samples = pillow.still_samples(source, kind, settings, quick)
    tags = pillow.tags_of(source).credited(_iptc_credits(source))
    samples.dpi = tags.dpi
    if source.info.get("jfif_unit") in (1, 2):  # Otherwise Pillow may make up 72.
        across, down = source.info["dpi"]
        samples.dpi = down, across
    samples.use_tags(tags)
    return samples.image(source.info.get("icc_profile"))


def _first_scan(file: BinaryIO) -> int | None:
    """Where the pixels start. Other standards start as JPEG does, which libjpeg calls damage."""
    file.seek(2)
    while len(head := file.read(4)) == 4 and head[0] == 0xFF and head[1] < 0xFF:
        if head[1] in _OTHER_PROCESSES:
            raise unsupported(_OTHER_PROCESSES[head[1]])
        if head[1] == _START_OF_SCAN:
            return file.tell()
        file.seek(int.from_bytes(head[2:]) - 2, io.SEEK_CUR)
    return None


def _iptc_credits(source: ImageFile) -> Credits:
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
    file.write(encode(frame, colour.icc or b"", exif_for(image.header), dpi))
