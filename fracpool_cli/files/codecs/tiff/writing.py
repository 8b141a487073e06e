"""Write a result as TIFF, strip by strip."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
import tifffile

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.missing import clear_of_nodata
from fracpool_cli.engine.threads import parallel_map
from fracpool_cli.engine.tiles import Box
from fracpool_cli.files.codecs.shared.tags import ARTIST, COPYRIGHT, sampling_note
from fracpool_cli.files.codecs.tiff.colour import (
    LAB,
    MIN_IS_BLACK,
    PALETTE,
    PREMULTIPLIED,
    RGB,
    STRAIGHT,
    UNSPECIFIED,
)
from fracpool_cli.files.codecs.tiff.metadata import StackPlan, Tag, TiffMetadata, text_tag
from fracpool_cli.files.codecs.tiff.ome import Ome
from fracpool_cli.files.codecs.tiff.pages import NODATA_TAG
from fracpool_cli.files.codecs.tiff.shaped import Shaped
from fracpool_cli.image import PRINTED, Colour, Header, Image
from fracpool_cli.image.pixels import Reader

_STRIP_BYTES = 1 << 18
_STRIPS_AT_ONCE = 64
_LEVEL = 1  # Higher ones take twice as long, to save a few per cent.
_CLASSIC_BYTES = (1 << 32) - (1 << 26)
_MASK, _COLORMAP = 4, 320
Rows = Callable[[int, slice], Array]


def write(file: BinaryIO, kind: str, image: Image) -> None:
    header, (plan, _) = image.header, _plan(image.header)
    own = header.metadata if isinstance(header.metadata, TiffMetadata) else TiffMetadata()
    options = _colour_options(header, plan, own) | own.resolution_options(header.dpi)
    options["extratags"] += _description_tags(header, plan, own)
    write_with_options(file, image, options)


def write_with_options(file: BinaryIO, image: Image, options: dict[str, Any]) -> None:
    """Write the pixels, mask, nodata value and credits, beside these arguments for tifffile."""
    header, (plan, order) = image.header, _plan(image.header)
    options["extratags"] += _common_tags(header)
    options["software"] = sampling_note(header) or "fracpool"
    if header.origin.compressed:
        is_smooth = (
            plan.dtype.kind in "iu" and plan.dtype.itemsize < 4 and "colormap" not in options
        )
        options |= {"compression": "zlib", "predictor": is_smooth}

    element_bytes = header.dtype.itemsize + 1 if header.masked else header.dtype.itemsize
    size = math.prod(header.shape) * element_bytes + 512 * plan.pages
    handle = tifffile.FileHandle(file, "wb", name="output.tif")
    with tifffile.TiffWriter(handle, bigtiff=size > _CLASSIC_BYTES, byteorder="<") as writer:
        _write_pages(writer, plan, _by_rows(_as_gdal_expects(image), header, plan, order), options)
        if image.invalid:
            invalid = _by_rows(image.invalid, header, plan, order)
            options = {
                "photometric": "mask",
                "subfiletype": _MASK,
                "compression": "zlib",
                "software": False,
            }
            masks = plan._replace(samples=None, dtype=np.dtype(bool))
            _write_pages(writer, masks, lambda *at: _mask_bits(invalid(*at)), options)


def _as_gdal_expects(image: Image) -> Reader:
    """A reader of floats in which GDAL finds just the missing ones by their nodata value.

    It would not mask a NaN, and would mask a number that is nearly nodata.
    """
    header, nodata = image.header, image.header.nodata
    if header.dtype.kind != "f" or nodata is None:
        return image.read

    def read(box: Box) -> Array:
        values = clear_of_nodata(image.read(box), nodata)
        if header.nan_is_missing:
            return np.where(np.isnan(values), values.dtype.type(nodata), values)
        return values

    return read


def _mask_bits(invalid: Array) -> Array:
    return np.packbits(~np.atleast_3d(invalid).all(axis=2), axis=1)


def _by_rows(read: Reader, header: Header, plan: StackPlan, order: list[int]) -> Rows:
    """Turn a reader of boxes into one of a page's rows, `[H, W]` or `[H, W, C]`."""
    outer = order[:-3] if plan.samples else order[:-2]
    sizes = [header.shape[at] for at in outer]

    def read_rows(page: int, rows: slice) -> Array:
        box = [rows if axis.name == "Y" else slice(0, axis.size) for axis in header.axes]
        for at, place in zip(outer, np.unravel_index(page, sizes) if sizes else (), strict=True):
            box[at] = slice(int(place), int(place) + 1)
        return np.asarray(read(tuple(box)).transpose(order)[(0,) * len(outer)])

    return read_rows


def _plan(header: Header) -> tuple[StackPlan, list[int]]:
    """Lay an image out in pages. Also gives the order in which they take its axes."""
    axes = header.axes
    names = [axis.name for axis in axes]
    y, x = names.index("Y"), names.index("X")
    samples = [] if header.samples_axis is None else [header.samples_axis]
    outer = [at for at in range(len(axes)) if at not in (y, x, *samples)]
    if y > x:  # As in NIfTI, where the first axis is the innermost.
        outer.reverse()
    frames = tuple(part for at in outer for part in axes[at].parts or [axes[at]])
    plan = StackPlan(frames, axes[y], axes[x], axes[samples[0]] if samples else None, header.dtype)
    return plan, [*outer, y, x, *samples]


def _colour_options(header: Header, plan: StackPlan, own: TiffMetadata) -> dict[str, Any]:
    """How to show the values, as arguments of tifffile's writer."""
    photometric, colormap = own.photometric, own.colormap
    colour, channels = header.colour or Colour(), plan.channels
    if colour.palette is not None:
        photometric, colormap = PALETTE, colour.palette[:, :3].T * np.uint16(257)
    if photometric is None or (photometric in (RGB, *LAB) and channels < 3):
        photometric = RGB if channels in (3, 4) else MIN_IS_BLACK
    options: dict[str, Any] = {"photometric": photometric, "extratags": []}
    if colour.icc and (colour.icc[16:20] == b"RGB ") == (photometric in (RGB, PALETTE)):
        options["iccprofile"] = colour.icc
    entries = 1 << 8 * plan.dtype.itemsize
    is_indexed = channels == 1 and plan.dtype.name in ("uint8", "uint16")
    if photometric == PALETTE and colormap is not None and is_indexed:
        colormap = colormap[:, :entries]
        options["colormap"] = np.pad(colormap, ((0, 0), (0, entries - colormap.shape[1])))
    else:
        options["photometric"] = MIN_IS_BLACK if photometric == PALETTE else photometric
        if colormap is not None:  # ImageJ spreads it over the values that it shows.
            options["extratags"] = [(_COLORMAP, "H", colormap.size, colormap.astype("u2"), False)]
    if channels > 1:
        alpha = PREMULTIPLIED if colour.premultiplied else STRAIGHT
        extras = range(3 if photometric in (RGB, *LAB) else 1, channels)
        options["extrasamples"] = [alpha if at == header.alpha else UNSPECIFIED for at in extras]
        options["planarconfig"] = "contig"
    return options


def _description_tags(header: Header, plan: StackPlan, own: TiffMetadata) -> list[Tag]:
    """Describe axes and scale as the input did, or else as OME. tifffile's way holds the rest."""
    if type(own) is TiffMetadata:
        has_scale = any(axis.spacing and axis.unit != PRINTED for axis in plan.axes)
        origin = header.origin
        is_named = header.axes[0].parts or origin.asked_axes or origin.format != "tiff"
        has_axes = is_named and header.metadata and {axis.name for axis in plan.frames} - {"N"}
        if not (has_scale or has_axes or len(plan.frames) > 1):
            return []
        own = Ome()
    return own.description_tags(plan) or Shaped().description_tags(plan)


def _common_tags(header: Header) -> list[Tag]:
    texts = {ARTIST: header.credits.author, COPYRIGHT: header.credits.copyright}
    if header.nodata is not None:
        texts[NODATA_TAG] = str(header.nodata)
    return [text_tag(code, text) for code, text in texts.items() if text]


def _write_pages(writer: Any, plan: StackPlan, read: Rows, options: dict[str, Any]) -> None:
    height, width, samples = plan.y.size, plan.x.size, plan.channels
    rows = min(height, max(1, _STRIP_BYTES // (width * samples * plan.dtype.itemsize)))

    def encode(place: tuple[int, int]) -> bytes:
        strip = read(place[0], slice(place[1], min(place[1] + rows, height)))
        strip = np.ascontiguousarray(strip, strip.dtype.newbyteorder("<"))
        if options.get("predictor"):
            strip = imagecodecs.delta_encode(strip, axis=1)
        if "compression" in options:
            return bytes(imagecodecs.deflate_encode(strip, _LEVEL))
        return strip.tobytes()

    def strips() -> Iterator[bytes]:
        places = itertools.product(range(plan.pages), range(0, height, rows))
        while batch := list(itertools.islice(places, _STRIPS_AT_ONCE)):
            yield from parallel_map(encode, batch)

    writer.write(
        strips(),
        shape=(plan.pages, height, width, samples) if samples > 1 else (plan.pages, height, width),
        dtype=plan.dtype,
        rowsperstrip=rows,
        metadata=None,
        **options,
    )
