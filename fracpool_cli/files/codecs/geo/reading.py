"""A raster's values, masks and metadata, as GDAL gives them."""

from __future__ import annotations

import base64
import math
import os
import re
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType, check_dtype
from fracpool_cli.engine.arrays.missing import held_value
from fracpool_cli.engine.tiles import Box
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.codecs.geo.metadata import Band, ControlPoint, RasterMetadata
from fracpool_cli.files.codecs.geo.opening import chosen_page, gdal, open_dataset
from fracpool_cli.files.codecs.shared.blocks import Blocks
from fracpool_cli.files.codecs.shared.sampling_note import with_samplings
from fracpool_cli.files.formats import NAMED
from fracpool_cli.files.refusals import check_pixels, damaged, unsupported
from fracpool_cli.image import Colour, Credits, Header, Image, Origin, axes_from
from fracpool_cli.image.kinds import AMOUNTS, CLASSES
from fracpool_cli.image.pixels import Reader
from fracpool_cli.settings import memory
from fracpool_cli.settings.files import ReadSettings

_UNCOPIED_TAGS = re.compile(
    r"STATISTICS_.*|INTERNAL_MASK_FLAGS.*|NODATA_VALUES|OVR_RESAMPLING_ALG|EXIF_.*|Author|Copyright"
    r"|TIFFTAG_(?:SOFTWARE|ARTIST|COPYRIGHT|.RESOLUTION|RESOLUTIONUNIT|M..SAMPLEVALUE)|ns|bidx"
)
"""Those that describe the input's values or storage, that the header holds, or that rasterio would
take for its own arguments."""
_UNCOPIED_DOMAINS = re.compile(
    r"IMAGE_STRUCTURE|(?:DERIVED_)?SUBDATASETS|COLOR_PROFILE|EXIF|RPC|_temporary_|xml:(?:XMP|gml.*)"
)
_DOMAINS_IN_PIXELS = re.compile(r"GEOLOCATION|IMD|TRE|xml:.*|json:.*")
"""Those that may count in the input's pixels, in ways that cannot be rescaled."""
_TABLES = {b"<CategoryNames": "category names", b"<GDALRasterAttributeTable": "attribute table"}
_SPARSEST = 1 << 16
"""More pixels than this for each byte of a file, and it mostly does not store them."""
Span = tuple[int, int]


def read(file: BinaryIO, kind: str, settings: ReadSettings) -> Image | None:
    """None if GDAL finds nothing beyond a plain picture, as when a sidecar has only statistics."""
    with ExitStack() as stack, gdal():
        with _naming_the_cause():
            dataset = open_dataset(file.name, kind, stack)
        if not _says_more(dataset, file.name):
            return None
        _check_file(file, kind, settings)
        dataset, others = chosen_page(dataset, settings.key, stack)
        header = _header(dataset, file.name, kind, settings)
        origin = header.origin._replace(key=settings.key if others else None, others=tuple(others))
        image = _image(dataset, header._replace(origin=origin), settings, stack)
        return replace(image, close=stack.pop_all().close)


def _says_more(dataset: Any, path: str) -> bool:
    if _metadata(dataset, path).contents or any(dataset.descriptions):
        return True
    has_mask_file = any(name.lower().endswith(".msk") for name in dataset.files)
    return has_mask_file or any(value is not None for value in dataset.nodatavals)


def _check_file(file: BinaryIO, kind: str, settings: ReadSettings) -> None:
    """GDAL passes over a TIFF's broken tags, and over an animation's later frames."""
    file.seek(0)
    if kind == "tiff":
        from fracpool_cli.files.codecs.tiff.pages import Directory

        Directory(file)
    elif kind in ("png", "gif", "webp"):
        as_picture = NAMED[kind].codec().read(file, kind, settings)
        if "N" in as_picture.header.layout:
            raise unsupported("a georeferenced animation", "save its frames one by one")


def _metadata(dataset: Any, path: str) -> RasterMetadata:
    points, points_crs = dataset.gcps
    transform = () if dataset.transform.is_identity else tuple(dataset.transform)[:6]
    if not all(abs(number) < 1e100 for number in transform):
        raise damaged("raster", "its transform is not all usable numbers")
    columns = dataset.descriptions, dataset.scales, dataset.offsets, dataset.units
    bands = tuple(
        Band(name or "", scale, offset, unit or "", nodata, colour, _copied(dataset.tags(number)))
        for number, name, scale, offset, unit, nodata, colour in zip(
            dataset.indexes, *columns, dataset.nodatavals, dataset.colorinterp, strict=True
        )
    )
    tags, dropped = {"": _copied(dataset.tags())}, []
    for domain in dataset.tag_namespaces():
        if _UNCOPIED_DOMAINS.fullmatch(domain):
            continue
        if _DOMAINS_IN_PIXELS.fullmatch(domain):
            dropped.append(f"{domain} metadata")
        else:
            tags[domain] = _copied(dataset.tags(ns=domain))
    if transform and points:
        dropped.append("control points")  # A GeoTIFF holds one or the other.
    if (aux := Path(f"{path}.aux.xml")).is_file():
        dropped += [what for element, what in _TABLES.items() if element in aux.read_bytes()]
    return RasterMetadata(
        dataset.crs or points_crs or _crs_beside(path),
        transform,
        () if transform else tuple(ControlPoint(p.row, p.col, p.x, p.y, p.z) for p in points),
        dataset.tags(ns="RPC"),
        bands,
        tags,
        tuple(dropped),
    )


def _copied(tags: Mapping[str, str]) -> dict[str, str]:
    found = {key: text for key, text in tags.items() if not _UNCOPIED_TAGS.fullmatch(key)}
    if found.get("AREA_OR_POINT") == "Area":
        del found["AREA_OR_POINT"]  # That goes without saying.
    if found.get("TIFFTAG_IMAGEDESCRIPTION", "").startswith(("{", "ImageJ=", "<?xml")):
        del found["TIFFTAG_IMAGEDESCRIPTION"]  # It gives the input's size.
    return found


def _crs_beside(path: str) -> Any:
    """A world file often comes with a .prj, which GDAL passes over."""
    from rasterio.crs import CRS

    file = Path(os.path.splitext(path)[0] + ".prj")
    try:
        return CRS.from_wkt(file.read_text(errors="replace")) if file.is_file() else None
    except ValueError as error:
        raise FracpoolError(f"{file.name} beside it holds no CRS; mend or remove it") from error


def _header(dataset: Any, path: str, kind: str, settings: ReadSettings) -> Header:
    metadata, tags = _metadata(dataset, path), dataset.tags()
    dtype = np.dtype(dataset.dtypes[0].replace("complex_int16", "complex64"))
    check_dtype(dtype)
    shape = (*dataset.shape, dataset.count) if dataset.count > 1 else dataset.shape
    axes = list(axes_from(shape, "HWC"[: len(shape)]))
    for at, spacing in enumerate(metadata.spacings.values()):
        axes[at] = axes[at]._replace(spacing=spacing or None, unit=metadata.unit)
    if dataset.count > 1 and any(dataset.descriptions):
        axes[2] = axes[2]._replace(labels=tuple(band.name for band in metadata.bands))
    colour = _colour(dataset)
    conversions = () if colour.palette is None else ("palette indices kept",)
    is_compressed = kind != "tiff" or "COMPRESSION" in dataset.tags(ns="IMAGE_STRUCTURE")
    is_negative = tuple(band.scale < 0 for band in metadata.bands)
    header = Header(
        tuple(axes),
        dtype,
        Origin(kind, conversions=conversions, compressed=is_compressed),
        colour,
        metadata=metadata,
        nan_is_missing=True,
        kind=AMOUNTS if colour.palette is None else CLASSES,
        negative_scale=is_negative if any(is_negative) else (),
        credits=Credits(
            tags.get("TIFFTAG_ARTIST") or tags.get("EXIF_Artist") or tags.get("Author", ""),
            tags.get("TIFFTAG_COPYRIGHT")
            or tags.get("EXIF_Copyright")
            or tags.get("Copyright", ""),
        ),
    )
    return with_samplings(
        _with_missing(header, dataset, settings), tags.get("TIFFTAG_SOFTWARE", "")
    )


def _colour(dataset: Any) -> Colour:
    kinds = [each.name for each in dataset.colorinterp]
    profile = dataset.get_tag_item("SOURCE_ICC_PROFILE", "COLOR_PROFILE")
    colour = Colour(icc=base64.b64decode(profile) if profile else None)
    if kinds[0] == "palette":
        return colour._replace(palette=np.array(list(dataset.colormap(1).values()), np.uint8))
    if "alpha" in kinds[1:]:
        is_premultiplied = dataset.get_tag_item("ALPHA", "IMAGE_STRUCTURE") == "PREMULTIPLIED"
        return colour._replace(alpha=kinds.index("alpha", 1), premultiplied=is_premultiplied)
    return colour


def _with_missing(header: Header, dataset: Any, settings: ReadSettings) -> Header:
    """One nodata value where that says it all, which is quick. Otherwise GDAL's masks."""
    flags = [{flag.name for flag in band} for band in dataset.mask_flag_enums]
    nodata = dataset.nodata
    is_shared = len(set(map(repr, dataset.nodatavals))) == 1
    # rasterio gives it as a float, which rounds large integers.
    is_exact = nodata is None or header.dtype.kind == "f" or abs(nodata) < 2**53
    if is_shared and is_exact and held_value(nodata, header.dtype) is not None:
        header = header._replace(nodata=nodata)
    is_nodata_settled = header.nodata is not None or settings.nodata is not None
    if all(
        band & {"all_valid", "alpha"} or (band == {"nodata"} and is_nodata_settled)
        for band in flags
    ):
        return header
    by_channel = len(flags) > 1 and not all("per_dataset" in band for band in flags)
    return header._replace(masked=True, masked_by_channel=by_channel)


def _image(dataset: Any, header: Header, settings: ReadSettings, stack: ExitStack) -> Image:
    block, weight = dataset.block_shapes[0], math.ceil(dataset.count / 4)
    pixels = math.prod(dataset.shape) * weight
    is_large = math.prod(header.shape) * header.dtype.itemsize > memory.small_file_bytes()
    in_strips = is_large or pixels > settings.max_pixels
    if in_strips:
        check_pixels(math.prod(block) * weight, settings, "pixels in one strip or tile")
    if pixels > _SPARSEST * os.path.getsize(dataset.files[0]):
        check_pixels(pixels, settings, "pixels that it mostly does not store")
    lock = threading.Lock()  # A dataset serves one thread at a time.

    def values_in(rows: Span, columns: Span) -> Array:
        values = np.empty((rows[1] - rows[0], columns[1] - columns[0], dataset.count), header.dtype)
        dataset.read(out=np.moveaxis(values, -1, 0), window=(rows, columns))
        if header.dtype.kind == "f" and header.nodata and settings.nodata is None:
            _snap_to_nodata(values, header.nodata)
        return values

    def invalid_in(rows: Span, columns: Span) -> Array:
        bands = None if header.masked_by_channel else [1]
        invalid: Array = dataset.read_masks(bands, window=(rows, columns)) == 0
        return np.moveaxis(invalid, 0, -1)

    def reader(read_window: Callable[[Span, Span], Array], bands: int, dtype: DType) -> Reader:
        """From windows of all bands to boxes of the header's axes."""

        def unpack(box: Box) -> Array:
            rows, columns = box[0].indices(dataset.height)[:2], box[1].indices(dataset.width)[:2]
            with lock, gdal(), _naming_the_cause():
                return read_window(rows, columns)

        shape = (*dataset.shape, bands)
        if in_strips:
            blocks = stack.enter_context(closing(Blocks(unpack, shape, dtype, (*block, bands))))
        whole = cache(lambda: unpack((slice(None), slice(None))))

        def read_box(box: Box) -> Array:
            values = blocks.read((*box[:2], slice(None))) if in_strips else whole()[box[:2]]
            if len(header.axes) == 2:
                return values[..., 0]
            return values[..., box[2]] if bands > 1 else values

        return read_box

    order = tuple(range(len(header.axes))) if in_strips else None
    image = Image(header, reader(values_in, dataset.count, header.dtype), order)
    if not header.masked:
        return image
    masks = dataset.count if header.masked_by_channel else 1
    return replace(image, invalid=reader(invalid_in, masks, np.dtype(bool)))


def _snap_to_nodata(values: Array, nodata: float) -> None:
    """GDAL masks the floats that are within a few roundings of nodata too."""
    if math.isfinite(nodata):
        margin = 4 * float(np.finfo(np.float32).eps) * abs(nodata)
        low, high = np.float64(nodata - margin), np.float64(nodata + margin)
        values[(low < values) & (values < high)] = nodata


@contextmanager
def _naming_the_cause() -> Iterator[None]:
    """rasterio's own error only points to GDAL's, which names a temporary path."""
    try:
        yield
    except OSError as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        raise damaged("raster", re.sub(r"\S*raster\.\w+[,:]? ?", "", str(cause))) from error
