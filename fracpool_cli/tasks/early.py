"""Decode a lone photo on a second core while the rest of the program still loads."""

from __future__ import annotations

import threading
from contextlib import ExitStack
from typing import NamedTuple

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.tiles import Box
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.reading import open_image
from fracpool_cli.image import Image
from fracpool_cli.settings.files import ReadSettings
from fracpool_cli.tasks.stamps import Stamp, input_stamp


class Early(NamedTuple):
    """An image that was opened before its job, and how."""

    image: Image
    source: str
    settings: ReadSettings
    stamp: Stamp

    def is_of(self, source: str, settings: ReadSettings) -> bool:
        """Whether opening that now would give the same image."""
        return (source, settings, input_stamp(source)) == (self.source, self.settings, self.stamp)


def open_early(source: str, settings: ReadSettings) -> Early | None:
    """None for a file that is more than one box of pixels, or does not open: its job says why."""
    stamp = input_stamp(source)
    with ExitStack() as stack:
        try:
            image = stack.enter_context(open_image(source, settings))
        except (FracpoolError, OSError, MemoryError, ImportError):
            return None
        if image.order is not None or image.invalid:
            return None
        return Early(_decoding(image, stack.pop_all()), source, settings, stamp)


def _decoding(image: Image, closer: ExitStack) -> Image:
    """The same image, whose pixels a thread now loads. Reading waits for it."""
    outcome: list[Array | Exception] = []

    def decode() -> None:
        try:
            with closer:
                outcome.append(image.whole())
        except Exception as error:
            outcome.append(error)

    def read(box: Box) -> Array:
        thread.join()
        if isinstance(found := outcome[-1], Exception):
            raise found
        return found[box]

    thread = threading.Thread(target=decode, daemon=True)
    thread.start()
    return Image(image.header, read, coords=image.coords)
