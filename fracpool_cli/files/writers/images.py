"""Which image format can hold a result, and writing it."""

from __future__ import annotations

import io
from collections.abc import Sequence
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType, dtype_name
from fracpool_cli.engine.arrays.nans import numeric_blocks
from fracpool_cli.engine.arrays.summary import summarize
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.writers.png import write_png


class _Limits(NamedTuple):
    dtypes: Sequence[str]
    channels: Sequence[int]
    frames: bool
    side: int
    palette: bool


_NUMBERS = [f"{kind}{bits}" for kind in ("uint", "int", "float") for bits in (8, 16, 32, 64)]
_LIMITS = {
    "png": _Limits(("uint8", "uint16"), range(1, 5), False, 10**6, True),
    "tiff": _Limits(_NUMBERS, range(1, 1 << 16), True, (1 << 32) - 1, True),
    "jpg": _Limits(("uint8",), (1, 3), False, 65500, False),
    "webp": _Limits(("uint8",), (3, 4), False, 16383, False),
}


class Content(NamedTuple):
    """A result as far as formats care."""

    shape: tuple[int, ...]
    layout: str
    dtype: DType
    icc: bytes | None = None
    palette: Array | None = None


def default_format(content: Content) -> str:
    """The first lossless format that can hold `content`."""
    return next((name for name in ("png", "tiff") if not _obstacle(name, content)), "npy")


def check_format(name: str, content: Content) -> None:
    if name == "npy" or not (obstacle := _obstacle(name, content)):
        return
    advice = f"{default_format(content)} can"
    if content.palette is None and not _obstacle(name, content._replace(dtype=np.dtype(np.uint8))):
        advice += ", or --stretch rescales it to 8 bits"
    raise FracpoolError(f"{name} cannot hold {obstacle}; {advice}")


def _obstacle(name: str, content: Content) -> str | None:
    limits, sizes = _LIMITS[name], dict(zip(content.layout, content.shape, strict=True))
    stacks = [sizes[letter] for letter in "NDL" if sizes.get(letter, 1) > 1]
    channels = sizes.get("C", 1)
    if not {"H", "W"} <= sizes.keys() or len(stacks) > 1:
        return f"layout {content.layout}"
    if dtype_name(content.dtype) not in limits.dtypes:
        return f"{dtype_name(content.dtype)} values"
    if stacks and not limits.frames:
        return f"{stacks[0]} frames"
    if content.palette is not None and not (
        limits.palette and (name == "tiff" or content.dtype.itemsize == 1)
    ):
        return "a palette"
    if channels not in limits.channels:
        return "grey pixels" if channels == 1 else f"{channels} channels"
    if (side := max(sizes["H"], sizes["W"])) > limits.side:
        return f"a side of {side} pixels"
    return None


def write_image(file: BinaryIO, name: str, data: Array, content: Content) -> None:
    layout = content.layout
    ordered = data.transpose([layout.index(letter) for letter in "NDLHWC" if letter in layout])
    height, width = (data.shape[layout.index(letter)] for letter in "HW")
    frames = ordered.reshape(-1, height, width, ordered.shape[-1] if "C" in layout else 1)
    palette = content.palette
    if palette is not None:
        palette = np.pad(palette, ((0, max(0, int(frames.max()) + 1 - len(palette))), (0, 0)))
    if name == "png":
        write_png(file, frames[0], content.icc, palette)
    elif name == "tiff":
        _write_tiff(file, frames, content.icc, palette)
    else:
        _write_with_pillow(file, name, frames[0], content.icc)


def stretched(data: Array) -> Array:
    """uint8 from the lowest finite value to the highest. NaN becomes 0; constant data too."""
    summary = summarize(data)
    low, high = float(summary.low or 0), float(summary.high or 0)
    result = np.empty(data.shape, np.uint8)
    for box, block in numeric_blocks(data):
        share = (block.astype(np.float64) / 2 - low / 2) / ((high / 2 - low / 2) or 1)
        result[box] = np.rint(np.nan_to_num(share).clip(0, 1) * 255)
    return result


def _write_tiff(file: BinaryIO, frames: Array, icc: bytes | None, palette: Array | None) -> None:
    import tifffile

    channels = frames.shape[3]
    options: dict[str, Any] = {"photometric": "rgb" if channels in (3, 4) else "minisblack"}
    if channels > 1:
        extra = {2: ["unassalpha"], 3: [], 4: ["unassalpha"]}.get(channels, [0] * (channels - 1))
        options |= {"planarconfig": "contig", "extrasamples": extra}
    if palette is not None:
        colours = np.zeros((3, 1 << 8 * frames.itemsize), np.uint16)
        colours[:, : len(palette)] = palette[:, :3].T * np.uint16(257)
        options |= {"photometric": "palette", "colormap": colours}
    big = frames.nbytes > (1 << 32) - (1 << 26)
    handle = tifffile.FileHandle(file, "wb", name="output.tif")
    with tifffile.TiffWriter(handle, bigtiff=big, ome=False) as writer:
        for frame in frames:
            page = frame if channels > 1 else frame[..., 0]
            writer.write(page, iccprofile=icc, metadata=None, **options)


def _write_with_pillow(file: BinaryIO, name: str, frame: Array, icc: bytes | None) -> None:
    from PIL import Image

    image = Image.fromarray(np.ascontiguousarray(frame if frame.shape[2] > 1 else frame[..., 0]))
    # Through memory, because Pillow takes a short write to a real file for a whole one.
    buffer = io.BytesIO()
    if name == "jpg":
        image.save(buffer, "JPEG", quality=95, subsampling=0, icc_profile=icc)
    else:
        image.save(buffer, "WEBP", lossless=True, exact=True, quality=25, method=1, icc_profile=icc)
    encoded = bytearray(buffer.getvalue())
    if name == "webp" and frame.shape[2] == 4:
        _flag_alpha(encoded)
    file.write(encoded)


def _flag_alpha(webp: bytearray) -> None:
    """libwebp clears the alpha flags of an opaque image, which would read back as RGB."""
    at = 12
    while webp[at : at + 4] != b"VP8L":
        if webp[at : at + 4] == b"VP8X":
            webp[at + 8] |= 0x10
        at += 8 + (int.from_bytes(webp[at + 4 : at + 8], "little") + 1) // 2 * 2
    webp[at + 12] |= 0x10
