"""JPEG, whose header Pillow reads."""

from __future__ import annotations

import io
from numbers import Real
from typing import BinaryIO

from PIL import Image as Pillow

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.files.codecs import pillow
from fracpool_cli.files.codecs.jpeg import pixels
from fracpool_cli.files.codecs.shared.orientation import exif_tags
from fracpool_cli.files.codecs.shared.samples import frames_of
from fracpool_cli.files.refusals import unsupported
from fracpool_cli.image import Image
from fracpool_cli.settings.files import ReadSettings

_OTHER_PROCESSES = {
    0xF7: "JPEG-LS",
    0xCB: "lossless JPEG with arithmetic coding",
    **dict.fromkeys((0xC5, 0xC6, 0xC7, 0xCD, 0xCE, 0xCF, 0xDE), "hierarchical JPEG"),
}
_START_OF_SCAN = 0xDA
_EXIF_UNITS: dict[object, float] = {2: 1, 3: 2.54}


def read(file: BinaryIO, kind: str, settings: ReadSettings) -> Image:
    scan = _first_scan(file)
    source = pillow.parse_header(file, kind)

    def quick() -> Array | None:
        file.seek(0)
        return pixels.decode(file.read(), scan) if scan and source.mode != "CMYK" else None

    samples = pillow.still_samples(source, kind, settings, quick)
    samples.dpi = _dpi(source)
    return pillow.finished(samples, source)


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


def _dpi(source: Pillow.Image) -> tuple[float, float] | None:
    """Down and across. Where a file with EXIF has none, Pillow says 72."""
    if source.info.get("jfif_unit") in (1, 2):
        return source.info["dpi"][1], source.info["dpi"][0]
    tags = exif_tags(source.info.get("exif"))
    across, unit = tags.get(282), _EXIF_UNITS.get(tags.get(296, 2))
    if unit and isinstance(across, Real) and isinstance(down := tags.get(283, across), Real):
        return float(down) * unit, float(across) * unit
    return None


def write(file: BinaryIO, kind: str, image: Image) -> None:
    (frame,), colour = frames_of(image)
    dpi = [min(max(1, round(dots)), 65535) for dots in reversed(image.header.dpi or ())]
    file.write(pixels.encode(frame, colour.icc, dpi))
