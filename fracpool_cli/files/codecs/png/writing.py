"""Writing PNG, and APNG for several frames.

imagecodecs' APNG writer has one delay for all frames, no count of plays, and no palette.
"""

from __future__ import annotations

import io
import struct
from typing import BinaryIO

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.files.codecs.png.ancillary import chunks_for
from fracpool_cli.files.codecs.png.bands import write_png
from fracpool_cli.files.codecs.png.chunks import SIGNATURE, chunk, chunks
from fracpool_cli.files.codecs.png.frames import CONTROL
from fracpool_cli.files.codecs.shared.samples import frames_of
from fracpool_cli.files.codecs.shared.timing import durations_for
from fracpool_cli.image import Colour, Image

_MOST_DELAY = 65535


def write(file: BinaryIO, kind: str, image: Image) -> None:
    frames, colour = frames_of(image)
    ancillary = chunks_for(image.header)
    if len(frames) > 1:
        _write_animation(file, frames, colour, ancillary)
    else:
        write_png(file, frames[0], colour.icc, colour.palette, ancillary)


def _write_animation(file: BinaryIO, frames: Array, colour: Colour, ancillary: bytes) -> None:
    """Each frame is whole, and replaces the one before it."""
    ancillary += chunk(b"acTL", struct.pack(">II", len(frames), colour.loops))
    number, (height, width) = 0, frames.shape[1:3]
    file.write(SIGNATURE)
    for frame, duration in zip(frames, durations_for(colour, len(frames)), strict=True):
        is_first, still = number == 0, io.BytesIO()
        write_png(still, frame, colour.icc if is_first else None, colour.palette, ancillary)
        parts = chunks(still)[0]
        if is_first:
            file.writelines(part.whole() for part in parts if part.name != b"IDAT")
        packed = b"".join(part.body() for part in parts if part.name == b"IDAT")
        control = CONTROL.pack(number, width, height, 0, 0, *_delay(duration), 0, 0)
        file.write(chunk(b"fcTL", control))
        if is_first:
            file.write(chunk(b"IDAT", packed))
        else:
            file.write(chunk(b"fdAT", (number + 1).to_bytes(4) + packed))
        number += 1 if is_first else 2
    file.write(chunk(b"IEND"))


def _delay(duration: float) -> tuple[int, int]:
    """Milliseconds as a fraction of seconds, in two 16-bit numbers.

    >>> _delay(40), _delay(1000 / 30), _delay(90_500)
    ((1, 25), (1, 30), (181, 2))
    """
    from fractions import Fraction

    seconds = Fraction(min(duration / 1000, _MOST_DELAY))
    finest = int(_MOST_DELAY / max(seconds, Fraction(1)))
    return seconds.limit_denominator(finest).as_integer_ratio()
