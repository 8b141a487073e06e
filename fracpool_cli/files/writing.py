"""Which format can hold a result, and writing it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import BinaryIO

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, dtype_name
from fracpool_cli.engine.arrays.nans import numeric_blocks
from fracpool_cli.engine.arrays.summary import summarize
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.formats import WRITTEN, Holds
from fracpool_cli.image import Header, Image

_UINT8 = np.dtype(np.uint8)


def choose_formats(header: Header, asked: Sequence[str], stretch: bool) -> Sequence[str]:
    """The extensions of a result's files: those asked for, checked, or else its default."""
    shown = header._replace(dtype=_UINT8) if stretch else header
    names = asked or [_first_to_hold(shown) if header.colour is not None or stretch else "npy"]
    for name in ["png"] if stretch and list(names) == ["npy"] else names:
        holds = WRITTEN[name].holds
        if obstacle := _obstacle(holds, shown if holds.channels else header):
            advice = f"{_first_to_hold(shown)} can"
            indexed = header.colour is not None and header.colour.palette is not None
            if holds.channels and not (indexed or _obstacle(holds, header._replace(dtype=_UINT8))):
                advice += ", or --stretch rescales it to 8 bits"
            raise FracpoolError(f"{name} cannot hold {obstacle}; {advice}")
    return names


def write_image(file: BinaryIO, extension: str, image: Image, stretch: bool) -> None:
    row = WRITTEN[extension]
    if stretch and row.holds.channels:
        values = image.whole()
        image = Image.held(image.header._replace(dtype=_UINT8), lambda: _stretched(values))
    row.codec().write(file, row.name, image)


def _first_to_hold(header: Header) -> str:
    return next(n for n in ("png", "tiff", "npy") if not _obstacle(WRITTEN[n].holds, header))


def _obstacle(holds: Holds, header: Header) -> str | None:
    if holds.dtypes is None:
        return None
    dtype, sizes = dtype_name(header.dtype), dict(zip(header.layout, header.shape, strict=True))
    stacks = [sizes[letter] for letter in "NDL" if sizes.get(letter, 1) > 1]
    if holds.channels and (not {"H", "W"} <= sizes.keys() or len(stacks) > 1):
        return f"layout {header.layout}"
    if dtype not in holds.dtypes:
        return f"{dtype} values"
    if holds.channels is None:
        return None
    if stacks and not holds.frames:
        return f"{stacks[0]} frames"
    if header.colour and header.colour.palette is not None and dtype not in holds.palette:
        return "a palette"
    if (channels := sizes.get("C", 1)) not in holds.channels:
        return "grey pixels" if channels == 1 else f"{channels} channels"
    if (side := max(sizes["H"], sizes["W"])) > holds.side:
        return f"a side of {side} pixels"
    return None


def _stretched(data: Array) -> Array:
    """uint8 from the lowest finite value to the highest. NaN becomes 0; constant data too."""
    summary = summarize(data)
    low, high = float(summary.low or 0), float(summary.high or 0)
    result = np.empty(data.shape, np.uint8)
    for box, block in numeric_blocks(data):
        share = (block.astype(np.float64) / 2 - low / 2) / ((high / 2 - low / 2) or 1)
        result[box] = np.rint(np.nan_to_num(share).clip(0, 1) * 255)
    return result
