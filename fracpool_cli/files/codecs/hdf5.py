"""HDF5, and so MATLAB 7.3, through h5py. A large array is read by box."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType, check_dtype
from fracpool_cli.engine.arrays.missing import held_value
from fracpool_cli.engine.tiles import Box
from fracpool_cli.errors import FracpoolError, missing_extra
from fracpool_cli.files.codecs import matlab, npy
from fracpool_cli.files.codecs.hdf5_attributes import (
    FILLS,
    Hdf5Metadata,
    metadata_of,
    named_axes,
    numbers,
    valid_range,
)
from fracpool_cli.files.codecs.shared.chunked import ChunkedFile
from fracpool_cli.files.codecs.shared.containers import Contents, read_container
from fracpool_cli.files.codecs.shared.flat import Flat, flat_image
from fracpool_cli.files.codecs.shared.sampling_note import ATTRIBUTE, sampling_note, with_samplings
from fracpool_cli.files.refusals import check_pixels
from fracpool_cli.files.spilling import write_by_path
from fracpool_cli.image import Header, Image
from fracpool_cli.settings import memory
from fracpool_cli.settings.files import NO_NODATA, ReadSettings

_REFERENCES = ("grid_mapping", "coordinates", "bounds")
_MATLAB_CLASS = "MATLAB_class"
_NETCDF_MARKS = ("_NCProperties", "_nc3_strict", "_Netcdf4Dimid", "_Netcdf4Coordinates")


def read(file: BinaryIO, kind: str, settings: ReadSettings) -> Image:
    if _is_netcdf(file):
        from fracpool_cli.files.codecs import netcdf

        return netcdf.read(file, "netcdf", settings)
    return read_container(_opened(file, settings), settings)


def _h5py() -> Any:
    try:
        import h5py
    except ImportError:
        raise missing_extra("HDF5", "hdf5") from None
    # netCDF4 points every HDF5 library at its own filters, which work only with its own library.
    for at in reversed(range(h5py.h5pl.size())):
        if b"netCDF4" in h5py.h5pl.get(at):
            h5py.h5pl.remove(at)
    return h5py


def _is_netcdf(file: BinaryIO) -> bool:
    """netCDF-4 is HDF5 with rules of its own, whatever the file is called."""
    h5py = _h5py()
    with h5py.File(file, "r") as root:
        own = (name for name in root if isinstance(root.get(name, getlink=True), h5py.HardLink))
        objects = itertools.chain([root], (root[name] for name in itertools.islice(own, 100)))
        return any(mark in each.attrs for each in objects for mark in _NETCDF_MARKS)


@contextmanager
def _opened(file: BinaryIO, settings: ReadSettings) -> Iterator[Contents]:
    h5py = _h5py()
    with h5py.File(file, "r", rdcc_nbytes=0) as root, closing(ChunkedFile(settings)) as chunked:
        names: list[str] = []
        root.visit_links(names.append)
        names = [name for name in names if not name.startswith(("#refs#", "#subsystem#"))]
        elsewhere = {n for n in names if isinstance(root.get(n, getlink=True), h5py.ExternalLink)}
        keys = [n for n in names if n in elsewhere or isinstance(root.get(n), h5py.Dataset)]
        if not keys:
            raise FracpoolError("it is an HDF5 file with no array in it")

        def pick(key: str) -> Image:
            if key in elsewhere or (dataset := root[key]).is_virtual or dataset.external:
                raise FracpoolError("it lives in another file; give that file, or copy it in")
            is_matlab = _MATLAB_CLASS in dataset.attrs or _MATLAB_CLASS in dataset.parent.attrs
            dtype = _matlab_dtype(dataset) if is_matlab else dataset.dtype
            check_dtype(dataset.dtype)
            _load_filters(dataset)
            header = npy.array_header("hdf5", dataset.shape if dataset.size else (0,), dtype, key)
            image = _image(file, dataset, header, settings, chunked)
            if is_matlab:
                return _transposed(image)
            return _described(_with_missing(image, dataset.attrs, settings), dataset)

        yield Contents(keys, pick, _describing({k: root[k] for k in keys if k not in elsewhere}))


def _describing(datasets: dict[str, Any]) -> set[str]:
    """The keys of scales, of MATLAB's text, and of what is named as another's place or bounds."""
    named: set[str] = set()
    for dataset, attribute in itertools.product(datasets.values(), _REFERENCES):
        with suppress(KeyError, OSError, TypeError, ValueError):
            named.update(np.asarray(dataset.attrs[attribute], str).item().split())
    return {
        key
        for key, each in datasets.items()
        if each.is_scale
        or key.rpartition("/")[2] in named
        or not matlab.is_numeric(_matlab_class(each) or "double")
    }


def _image(
    file: BinaryIO, dataset: Any, header: Header, settings: ReadSettings, chunked: ChunkedFile
) -> Image:
    from h5py import h5t

    size, order = dataset.size or 0, tuple(range(dataset.ndim))
    if dataset.chunks and size:
        stored = math.prod(dataset.chunks) * dataset.id.get_num_chunks()
        return chunked.image(header, dataset.__getitem__, dataset.chunks, stored)
    if size * dataset.dtype.itemsize > memory.small_file_bytes():
        is_plain = dataset.id.get_type() == h5t.py_create(dataset.dtype)
        if is_plain and (offset := dataset.id.get_offset()) and dataset.id.get_storage_size():
            dtype = header.dtype.newbyteorder(dataset.dtype.byteorder)
            return flat_image(file, header, Flat(offset, dtype, order), settings)
    check_pixels(size, settings, "elements")
    return Image.held(header, lambda: np.asarray(dataset[()], header.dtype))


def _load_filters(dataset: Any) -> None:
    from h5py import h5z

    pipeline = dataset.id.get_create_plist()
    for code, _, _, name in map(pipeline.get_filter, range(pipeline.get_nfilters())):
        if h5z.filter_avail(code):
            continue
        what = f"the HDF5 filter {name.decode(errors='replace').split(';')[0] or code}"
        try:
            import hdf5plugin  # noqa: F401 (it registers Blosc, Zstandard, LZ4 and more)
        except ImportError:
            raise missing_extra(what, "hdf5") from None
        if not h5z.filter_avail(code):
            raise FracpoolError(
                f"it needs {what}, which is not installed; name its folder in HDF5_PLUGIN_PATH"
            )


def _matlab_class(dataset: Any) -> str:
    return str(np.asarray(dataset.attrs.get(_MATLAB_CLASS, ""), str))


def _matlab_dtype(dataset: Any) -> DType:
    if dataset.attrs.get("MATLAB_empty"):  # Its shape is stored in place of its values.
        raise FracpoolError("it is empty in MATLAB, so it has no elements to pool")
    is_sparse = "MATLAB_sparse" in dataset.parent.attrs
    return matlab.dtype_of("sparse" if is_sparse else _matlab_class(dataset))


def _transposed(image: Image) -> Image:
    """MATLAB's first axis is the innermost, so HDF5 lists the axes in reverse."""
    header = image.header._replace(axes=image.header.axes[::-1])
    order = image.order and image.order[::-1]
    return Image(header, lambda box: image.read(box[::-1]).T, order, image.mapped)


def _described(image: Image, dataset: Any) -> Image:
    """With the axes and the scale that the dataset's attributes give."""
    header, metadata = image.header, metadata_of(dataset)
    if not (metadata.contents or metadata.dropped or header.nodata is not None or header.masked):
        return image
    header = header._replace(
        axes=named_axes(header.shape, metadata.attributes) or header.axes,
        metadata=metadata,
        negative_scale=(True,) if metadata.packing[0] < 0 else (),
    )
    return replace(image, header=with_samplings(header, str(dataset.attrs.get(ATTRIBUTE, ""))))


def _with_missing(image: Image, attributes: Any, settings: ReadSettings) -> Image:
    """The first fill value is nodata. Others, and what is out of range, take that value too."""
    fills = [value for name in FILLS for value in numbers(attributes, name)]
    low, high = valid_range(attributes)
    if image.header.dtype.kind == "i" and "true" in str(attributes.get("_Unsigned")).lower():
        image = _unsigned(image)
        span = 1 << 8 * image.header.dtype.itemsize
        fills = [value % span for value in fills]
        high = high + span if high < 0 else high
    nodata = held_value(fills[0], image.header.dtype) if fills else None
    header = image.header._replace(nodata=None if nodata is None else fills[0])
    has_others = len(set(map(repr, fills))) > 1 or (low, high) != (-math.inf, math.inf)
    if not has_others or settings.nodata == NO_NODATA:
        return replace(image, header=header)

    def invalid(box: Box) -> Array:
        values = image.read(box)
        return np.isin(values, fills) | (values < low) | (values > high)

    if nodata is None or settings.nodata is not None:
        header = header._replace(masked=True, masked_by_channel=True)
        return replace(image, header=header, invalid=invalid)

    def read_box(box: Box) -> Array:
        return np.where(invalid(box), nodata, image.read(box))

    return replace(image, header=header, read=read_box, mapped=False)


def _unsigned(image: Image) -> Image:
    dtype = np.dtype(f"u{image.header.dtype.itemsize}")
    header = image.header._replace(dtype=dtype)
    return Image(header, lambda box: image.read(box).astype(dtype), image.order)


def write(file: BinaryIO, kind: str, image: Image) -> None:
    """One dataset, under its input's key and with its attributes and dimension scales."""
    h5py, header = _h5py(), image.header
    own = header.metadata if isinstance(header.metadata, Hdf5Metadata) else Hdf5Metadata({})
    key = header.origin.key if header.origin.format == "hdf5" else None

    def write_to(path: str) -> None:
        with h5py.File(path, "w") as root:
            dataset = root.create_dataset(key or "values", header.shape, header.dtype)
            for box in image.strips():
                dataset[box] = image.read(box)
            dataset.attrs.update(own.attributes_for(header))
            if header.nodata is not None:
                dataset.attrs["_FillValue"] = header.dtype.type(header.nodata)
            if note := sampling_note(header):
                dataset.attrs[ATTRIBUTE] = note
            for scale in own.scales:
                axis, values = header.axes[scale.axis], scale.values
                if axis.role == "pooled":
                    values = own.samplings[axis.name].interpolate(values, 0, axis.size)
                written = root.get(scale.key)
                if written is None or not np.array_equal(written, values):
                    name = scale.key if written is None else f"{scale.key}_{scale.axis}"
                    written = root.create_dataset(name, data=values)
                    written.attrs.update(scale.attributes)
                dataset.dims[scale.axis].attach_scale(written)

    write_by_path(file, write_to)
