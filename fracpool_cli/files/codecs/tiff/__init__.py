"""Read a TIFF: find its images, choose one, and give its values, missing ones and axes.

tifffile parses the tags and unpacks single segments. `pages` walks the file, `ome`, `imagej` and
`shaped` group its pages into images, `segments` reads their boxes and `colour` turns samples into
values. A GeoTIFF is read by the package `geo`.
"""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import cache
from typing import Any, BinaryIO

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.missing import held_value
from fracpool_cli.engine.tiles import Box
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.codecs import check_pixels
from fracpool_cli.files.codecs.shared.chunked import ChunkedFile, counted_pixels
from fracpool_cli.files.codecs.shared.containers import no_such_image, several_images
from fracpool_cli.files.codecs.shared.samples import Samples
from fracpool_cli.files.codecs.shared.tags import (
    ARTIST,
    COPYRIGHT,
    PictureTags,
    picture_tags,
    with_samplings,
)
from fracpool_cli.files.codecs.tiff import imagej, ome, shaped
from fracpool_cli.files.codecs.tiff.colour import COLOUR_FILTER_ARRAY, converted_nodata, to_values
from fracpool_cli.files.codecs.tiff.metadata import Scale, Series, TiffMetadata
from fracpool_cli.files.codecs.tiff.pages import GDAL_TAGS, NODATA_TAG, Directory, Page, open_tiff
from fracpool_cli.files.codecs.tiff.segments import check_lossless_labels, stored_samples
from fracpool_cli.files.codecs.tiff.writing import write as write
from fracpool_cli.image import Axis, Credits, Header, Image
from fracpool_cli.image.kinds import MOSAIC
from fracpool_cli.image.pixels import Reader
from fracpool_cli.settings.files import ReadSettings

_UNDESCRIBED = (
    "its description is broken or does not fit its pages, so they are read as plain frames, "
    "without axes or scale"
)
_PREVIEW = re.compile(r"\b(?:label|macro|thumbnail|overview|preview)\b", re.IGNORECASE)
_SLIDES = ("svs", "ndpi", "scn", "qpi", "bif", "philips")


def is_georeferenced(file: BinaryIO) -> bool:
    """True if the first page has any of the tags that only GDAL understands."""
    pages = open_tiff(file).pages
    return bool(pages) and any(code in pages.first.tags for code in GDAL_TAGS)


def read(file: BinaryIO, kind: str, settings: ReadSettings) -> Image:
    directory = Directory(file)
    found = _all_series(directory, file.name)
    series, numbers = _choose(found, settings.key)
    keys, ifd = _keys_of(found), series.pages[0].ifd
    others = tuple(key for number, key in enumerate(keys) if number not in numbers)
    metadata = series.metadata.with_page_tags(ifd, "X" in series.scales and ifd.is_imagej)
    with ExitStack() as stack:
        chunked = stack.enter_context(closing(ChunkedFile(settings)))
        make_image = _array if series.array_axes else _picture
        image = make_image(series._replace(metadata=metadata), chunked, settings)
        check_lossless_labels(series.pages[0], settings)
        origin = image.header.origin._replace(
            key=keys[numbers[0]] if others else None, others=others, compressed=ifd.compression != 1
        )
        if unread := directory.count_beside([page for each in found for page in each.pages]):
            passed = f"{unread} smaller or mask pages passed over"
            origin = origin._replace(conversions=(passed, *origin.conversions))
        header = image.header._replace(origin=origin).with_warnings(*directory.warnings)
        if ifd.photometric == COLOUR_FILTER_ARRAY:
            header = header._replace(kind=MOSAIC)
        header = with_samplings(header, ifd.software)
        return replace(image, header=header, close=stack.pop_all().close)


def _array(series: Series, chunked: ChunkedFile, settings: ReadSettings) -> Image:
    """An array whose pages are only pieces of it, such as one row of all channels each."""
    ifd, stored = series.pages[0].ifd, stored_samples(series.pages, 0, chunked, settings)
    check_pixels(math.prod(stored.header.shape), settings, "elements")
    header = stored.header._replace(
        axes=series.array_axes, nodata=_nodata(ifd, settings), metadata=series.metadata
    )

    def load() -> Array:
        pages = stored.whole()
        return (np.moveaxis(pages, 3, 1) if ifd.shaped[0] > 1 else pages).reshape(header.shape)

    return Image.held(header, load)


def _picture(series: Series, chunked: ChunkedFile, settings: ReadSettings) -> Image:
    """An image whose pages are its planes."""
    ifd, masks = series.pages[0].ifd, [page.mask for page in series.pages]
    nodata = _nodata(ifd, settings)
    held = None if ifd.dtype is None else held_value(nodata, ifd.dtype)
    stored = stored_samples(series.pages, 0 if held is None else held[0], chunked, settings)
    valid = stored_samples(masks, not all(masks), chunked, settings) if any(masks) else None
    samples = Samples("tiff", settings, stored.header.shape, stored.header.dtype, stored.whole)
    samples.warnings += series.warnings
    photometric = to_values(samples, series.pages[0], series.is_display, settings.labels)
    is_expanded = samples.colour.expanded_from is not None
    is_display = not is_expanded and samples.colour.palette is None and ifd.samplesperpixel == 1
    colormap = ifd.colormap if is_display and np.ndim(ifd.colormap) == 2 else None
    metadata = replace(series.metadata, photometric=photometric, colormap=colormap)
    # Among colours, a missing palette index is no one value, so it becomes a validity mask.
    missing_index = nodata if is_expanded and settings.nodata is None else None
    nodata = converted_nodata(samples, nodata, stored.header)
    samples.use_tags(_tags(ifd))
    header = _with_axes(samples.header(ifd.iccprofile), series, metadata)
    header = header._replace(nodata=nodata, masked=any(masks) or missing_index is not None)
    if header.origin.orientation != 1:
        check_pixels(counted_pixels(stored.header, stored.header.shape), settings)

    def invalid(box: Box) -> Array:
        parts = [valid.read(box) == 0] if valid else []
        if missing_index is not None:
            parts.append(stored.read(box)[..., :1] == missing_index)
        return samples.oriented(np.logical_or.reduce(parts))

    def indices(box: Box) -> Array:
        return samples.indices(stored.read(box))

    in_strips = stored.order and header.origin.orientation == 1
    return Image(
        header,
        _by_axes(lambda box: samples.convert(stored.read(box)), header),
        tuple(range(len(header.axes))) if in_strips else None,
        invalid=_by_axes(invalid, header) if header.masked else None,
        indices=_by_axes(indices, header) if is_expanded else None,
    )


def _by_axes(read: Reader, header: Header) -> Reader:
    """Turn a reader of `[N, H, W, C]` into one of the header's axes, which may lack N and C.

    An image that must be turned is read whole.
    """
    whole, layout = cache(lambda: read((slice(None),) * 4)), header.layout

    def read_box(box: Box) -> Array:
        parts = dict(zip(layout, box, strict=True))
        pixels = (*(parts.get(letter, slice(None)) for letter in "NHW"), slice(None))
        values = read(pixels) if header.origin.orientation == 1 else whole()[pixels]
        channels = parts.get("C", 0) if values.shape[3] > 1 or "C" not in parts else slice(None)
        return values[slice(None) if "N" in parts else 0, :, :, channels]

    return read_box


def _nodata(ifd: Any, settings: ReadSettings) -> float | None:
    """The value in GDAL's nodata tag. Whole numbers stay exact, as those of 64 bits must."""
    text = str(ifd.tags.valueof(NODATA_TAG, "")).strip()
    for kind in (int, float) if len(text) <= 20 else (float,):
        with suppress(ValueError):
            return kind(text)
    if text and settings.nodata is None:
        raise FracpoolError(f"its nodata value {text[:40]!r} is no number; give one with --nodata")
    return None


def _tags(ifd: Any) -> PictureTags:
    in_xmp = picture_tags(None, ifd.tags.valueof("XMP"))
    texts = (ifd.tags.valueof(code) for code in (ARTIST, COPYRIGHT))
    credits = Credits(*(text if isinstance(text, str) else "" for text in texts))
    orientation = ifd.tags.valueof("Orientation") or in_xmp.orientation
    known = int(orientation) if orientation in range(1, 9) else 1
    return PictureTags(known, credits=credits).credited(in_xmp.credits)


def _with_axes(header: Header, series: Series, metadata: TiffMetadata) -> Header:
    """Give a header its series' own axes and scale, and the metadata."""
    scales: Mapping[str, Scale] = {**metadata.scales, **series.scales}
    if header.origin.orientation >= 5:
        scales = {{"X": "Y", "Y": "X"}.get(name, name): each for name, each in scales.items()}
        metadata = metadata.transposed()

    def described(axis: Axis) -> Axis:
        if axis.name == "N" and math.prod(part.size for part in series.parts) == axis.size:
            return axis._replace(parts=series.parts)
        spacing, unit = scales.get(axis.name, (None, None))
        return axis._replace(spacing=spacing, unit=unit) if spacing and axis.name in "XY" else axis

    return header._replace(
        axes=tuple(map(described, header.axes)),
        metadata=metadata,
        negative_scale=(True,) if series.negative_scale else (),
    )


def _all_series(directory: Directory, path: str | None) -> list[Series]:
    """A file's images: those that it describes, then its other pages by kind, less thumbnails."""
    pages = directory.pages
    pictures = [page for page in pages if not page.ifd.is_mask] or pages
    first = pages[0].ifd
    warnings: tuple[str, ...] = ()
    found: list[Series] = []
    try:
        if ome.is_ome(first):
            found = ome.series_in(pages, path)
        elif first.is_imagej:
            found = [imagej.series_in([p for p in pictures if p.size == pictures[0].size])]
        elif first.is_stk and len(pages) == 1 and first.is_final and "UIC2tag" in first.tags:
            found = [Series(pages[0].repeated(first.tags["UIC2tag"].count))]
        else:
            found = shaped.series_in(pictures)
    except FracpoolError:
        raise
    except (ValueError, LookupError, TypeError, SyntaxError, OverflowError, RecursionError):
        warnings = (_UNDESCRIBED,)
    if not all(_is_uniform(series) for series in found):
        found, warnings = [], (_UNDESCRIBED,)
    taken = {id(page.offsets) for series in found for page in series.pages}
    kinds: dict[object, list[Page]] = {}
    for page in (*pictures, *(child for child in directory.children if not child.ifd.is_mask)):
        if id(page.offsets) not in taken:
            kinds.setdefault(page.meaning, []).append(page)
    found += [Series(group, warnings=warnings) for group in kinds.values()]
    largest = max(found, key=_rank)
    return [each for each in found if _rank(each) == _rank(largest) or _rank(each)[1]]


def _is_uniform(series: Series) -> bool:
    """True if all pages are of one kind, but for colour maps that are only for display."""
    kinds = {id(page.ifd): page for page in series.pages}.values()
    return len({page.meaning[: -1 if series.is_display else None] for page in kinds}) == 1


def _rank(series: Series) -> tuple[int, bool]:
    """How likely a series is the main image: by its area, then by not being a thumbnail."""
    return series.pages[0].area, not series.pages[0].ifd.is_reduced


def _keys_of(found: Sequence[Series]) -> list[str]:
    """Each image's `--key`: its name if no other has that, and else its number."""
    names = [series.name for series in found]
    return [
        name if name and not name.isdecimal() and names.count(name) == 1 else str(number)
        for number, name in enumerate(names)
    ]


def _choose(found: Sequence[Series], key: str | None) -> tuple[Series, list[int]]:
    """The series that `key` picks, or else the file's one main image; and the numbers it covers."""
    if key is not None:
        names = [series.name for series in found]
        if key.isdecimal() and int(key) < len(found):
            return found[int(key)], [int(key)]
        if key and key in names:
            return found[names.index(key)], [names.index(key)]
        raise no_such_image(key, _keys_of(found))
    best = max(range(len(found)), key=lambda number: _rank(found[number]))
    kind = found[best].pages[0].meaning
    alike = [number for number, each in enumerate(found) if each.pages[0].meaning == kind]
    # Frames that were saved one at a time each have a description of their own.
    if len(alike) > 1 and all(found[number].is_loose for number in alike):
        series, numbers = Series([page for number in alike for page in found[number].pages]), alike
    else:
        series, numbers = found[best], [best]
    is_slide = any(getattr(found[0].pages[0].ifd, f"is_{kind}") for kind in _SLIDES)
    rivals = [
        number
        for number, each in enumerate(found)
        if number not in numbers and not _is_preview(each, series, is_slide)
    ]
    if rivals:
        keys = _keys_of(found)
        raise several_images([keys[number] for number in sorted(numbers + rivals)])
    return series, numbers


def _is_preview(series: Series, main: Series, is_slide: bool) -> bool:
    """True for a thumbnail, a pyramid level, or a slide's label or macro image."""
    page, largest = series.pages[0], main.pages[0]
    if page.area >= largest.area:
        return False
    if is_slide or _PREVIEW.search(series.name or page.ifd.description[:200]):
        return True
    if series.name or len(series.pages) not in (1, len(main.pages)):
        return False
    # Many programs do not flag their levels, which have the main image's proportions.
    (height, width), (full_height, full_width) = page.size, largest.size
    return abs(height * full_width - width * full_height) < full_height + full_width
