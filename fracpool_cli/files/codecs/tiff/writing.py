"""A result as TIFF, strip by strip."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
import tifffile

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.threads import parallel_map
from fracpool_cli.engine.tiles import Box
from fracpool_cli.files.codecs.geo.metadata import RasterMetadata
from fracpool_cli.files.codecs.shared.sampling_note import sampling_note
from fracpool_cli.files.codecs.shared.tags import ARTIST, COPYRIGHT
from fracpool_cli.files.codecs.tiff import colour
from fracpool_cli.files.codecs.tiff.metadata import TiffMetadata
from fracpool_cli.files.codecs.tiff.ome import Ome
from fracpool_cli.files.codecs.tiff.pages import NODATA_TAG
from fracpool_cli.files.codecs.tiff.shaped import Shaped
from fracpool_cli.files.codecs.tiff.stacks import StackPlan, Tag, text_tag
from fracpool_cli.image import PRINTED, Header, Image
from fracpool_cli.image.pixels import Reader

_STRIP_BYTES = 1 << 18
_STRIPS_AT_ONCE = 64
_LEVEL = 1  # Higher ones take twice as long, to save a few per cent.
_CLASSIC_BYTES = (1 << 32) - (1 << 26)
_MASK = 4
Rows = Callable[[int, slice], Array]


def write(file: BinaryIO, kind: str, image: Image) -> None:
    plan, order = _plan(image.header)
    if isinstance(image.header.metadata, RasterMetadata):
        from fracpool_cli.files.codecs.geo import writing as geo

        image = geo.with_one_nodata(image)
        plan = plan._replace(dtype=image.header.dtype)
        options = geo.tiff_options(image.header)
    else:
        options = _options(image.header, plan)
    image = _with_nan_as_nodata(image)
    header = image.header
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
        _write_pages(writer, plan, _by_rows(image.read, header, plan, order), options)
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


def _with_nan_as_nodata(image: Image) -> Image:
    """Other programs take only the stated value for missing."""
    header, nodata = image.header, image.header.nodata
    if not header.nan_is_missing or header.dtype.kind != "f" or nodata is None:
        return image

    def read(box: Box) -> Array:
        values = image.read(box)
        return np.where(np.isnan(values), values.dtype.type(nodata), values)

    return replace(image, read=read)


def _mask_bits(invalid: Array) -> Array:
    return np.packbits(~np.atleast_3d(invalid).all(axis=2), axis=1)


def _by_rows(read: Reader, header: Header, plan: StackPlan, order: list[int]) -> Rows:
    """From boxes of the image's axes to the rows of a page, `[H, W]` or `[H, W, C]`."""
    outer = order[:-3] if plan.samples else order[:-2]
    sizes = [header.shape[at] for at in outer]

    def read_rows(page: int, rows: slice) -> Array:
        box = [rows if axis.name == "Y" else slice(0, axis.size) for axis in header.axes]
        for at, place in zip(outer, np.unravel_index(page, sizes) if sizes else (), strict=True):
            box[at] = slice(int(place), int(place) + 1)
        return np.asarray(read(tuple(box)).transpose(order)[(0,) * len(outer)])

    return read_rows


def _plan(header: Header) -> tuple[StackPlan, list[int]]:
    """With the order in which it takes the image's axes."""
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


def _options(header: Header, plan: StackPlan) -> dict[str, Any]:
    """For tifffile's writer: how to show the values, their scale, and their axes."""
    own = header.metadata if isinstance(header.metadata, TiffMetadata) else TiffMetadata()
    options = colour.write_options(header, plan, own.photometric, own.colormap)
    has_scale = any(axis.spacing and axis.unit != PRINTED for axis in plan.axes)
    is_named = header.axes[0].parts or header.origin.asked_axes or header.origin.format != "tiff"
    has_axes = is_named and header.metadata and {axis.name for axis in plan.frames} - {"N"}
    if own.description or has_scale or has_axes or len(plan.frames) > 1:
        candidates = own.description or Ome(), Shaped()
        options["extratags"] += next(each for each in candidates if each.fits(plan)).tags(plan)
    return options | own.resolution_options(header.dpi)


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
