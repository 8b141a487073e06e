"""HDF5, and so MATLAB 7.3, through h5py. A large array is read by box."""

from __future__ import annotations

import itertools
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any, BinaryIO, Self

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType, check_dtype
from fracpool_cli.engine.arrays.missing import held_value
from fracpool_cli.engine.tiles import Box
from fracpool_cli.errors import FracpoolError, missing_extra
from fracpool_cli.files.codecs import check_pixels, matlab
from fracpool_cli.files.codecs.shared.chunked import ChunkedFile
from fracpool_cli.files.codecs.shared.containers import Contents, read_container
from fracpool_cli.files.codecs.shared.flat import Flat, array_header, flat_image
from fracpool_cli.files.codecs.shared.tags import NOTE_ATTRIBUTE, sampling_note, with_samplings
from fracpool_cli.files.spilling import write_by_path
from fracpool_cli.image import Axis, Header, Image, Metadata, Sampling
from fracpool_cli.image.axes import Role
from fracpool_cli.image.kinds import AMOUNTS, cf_kind
from fracpool_cli.image.placement import chained
from fracpool_cli.settings import memory
from fracpool_cli.settings.files import NO_NODATA, ReadSettings

_REFERENCES = ("grid_mapping", "coordinates", "bounds")
_MATLAB_CLASS = "MATLAB_class"
_NETCDF_MARKS = ("_NCProperties", "_nc3_strict", "_Netcdf4Dimid", "_Netcdf4Coordinates")
_FILLS = ("_FillValue", "missing_value")
_PACKING = ("scale_factor", "add_offset")
_RANGES = ("valid_range", "valid_min", "valid_max")
_SPACINGS = ("element_size_um", "resolution", "spacing")
_MEANING = (*_PACKING, *_SPACINGS, "units", "unit", "axistags", "DIMENSION_LABELS")
"""An array that has none of these, and no missing values or scales, loses nothing as .npy."""
_UNCOPIED = (
    *_FILLS,
    NOTE_ATTRIBUTE,
    *("DIMENSION_LIST", "REFERENCE_LIST", "CLASS", "NAME", "_Unsigned", "actual_range"),
    *_REFERENCES,
)
_ROLES: dict[str, Role] = {"Y": "pooled", "X": "pooled", "C": "channel"}


@dataclass(frozen=True)
class Scale:
    """One of HDF5's dimension scales: a coordinate for each element along an axis."""

    axis: int
    key: str
    values: Array
    attributes: Mapping[str, Any]


@dataclass(frozen=True)
class Hdf5Metadata(Metadata):
    """What a dataset's attributes and dimension scales say of its values and axes."""

    attributes: Mapping[str, Any]
    scales: tuple[Scale, ...] = ()
    samplings: Mapping[str, Sampling] = field(default_factory=dict)
    """For the writer to apply, since an array's axes get their names only from a layout."""
    dropped: tuple[str, ...] = ()
    format = "hdf5"

    @property
    def is_placed(self) -> bool:
        return bool(self.scales) or any(name in self.attributes for name in _SPACINGS)

    @property
    def contents(self) -> tuple[str, ...]:
        names = tuple(name for name in _MEANING if name in self.attributes)
        return (*names, "dimension scales") if self.scales else names

    @property
    def packing(self) -> tuple[float, float]:
        """The scale and the offset."""
        scale, offset = (_numbers(self.attributes, name) for name in _PACKING)
        return scale[0] if scale else 1, offset[0] if offset else 0

    def sampled(self, samplings: Mapping[str, Sampling]) -> Self:
        return replace(self, samplings=chained(self.samplings, samplings))

    def value_scales(self) -> Sequence[tuple[float, float]]:
        return () if self.packing == (1, 0) else [self.packing]

    def revalued(self) -> Self:
        return self._without(*_RANGES, *_PACKING)

    def summed(self) -> Self:
        return self.revalued() if self.sums_need_float64() else self._without(*_RANGES)

    def _without(self, *names: str) -> Self:
        kept = {name: value for name, value in self.attributes.items() if name not in names}
        return replace(self, attributes=kept)

    def attributes_for(self, header: Header) -> dict[str, Any]:
        """A result's attributes, with its own spacings."""
        found = dict(self.attributes)
        for name in found.keys() & _SPACINGS:
            sizes = _numbers(found, name)
            axes = [a.name for a in header.axes] if len(sizes) == len(header.axes) else "ZYX"
            pairs = zip(axes, sizes, strict=True)
            found[name] = [self.samplings.get(axis, Sampling()).scaled(n) for axis, n in pairs]
        if tags := _axistags(found):
            for tag, axis in zip(tags, header.axes, strict=False):
                tag["resolution"] = axis.spacing or 0
            found["axistags"] = json.dumps({"axes": tags})
        return found


def read(file: BinaryIO, kind: str, settings: ReadSettings) -> Image:
    if _is_netcdf(file):
        from fracpool_cli.files.codecs import netcdf

        return netcdf.read(file, "netcdf", settings)
    return read_container(_opened(file, settings), settings)


def _h5py() -> Any:
    """Import h5py when it is first needed, and make its filters usable."""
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
    """True for netCDF-4, which is HDF5 with rules of its own, whatever the file is called."""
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
            header = array_header("hdf5", dataset.shape if dataset.size else (0,), dtype, key)
            image = _image(file, dataset, header, settings, chunked)
            if is_matlab:
                return _transposed(image)
            return _described(_with_missing(image, dataset.attrs, settings), dataset)

        own = {key: root[key] for key in keys if key not in elsewhere}
        yield Contents(keys, pick, _auxiliary_keys(own))


def _auxiliary_keys(datasets: dict[str, Any]) -> set[str]:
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
    """A dataset's values: by chunks, mapped, or else read whole."""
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
    """Load the plugins that a dataset is compressed with, or say which one is missing."""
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
    """Reverse the axes. MATLAB's first is the innermost, so HDF5 lists it last."""
    header = image.header._replace(axes=image.header.axes[::-1])
    order = image.order and image.order[::-1]
    return Image(header, lambda box: image.read(box[::-1]).T, order, image.mapped)


def _described(image: Image, dataset: Any) -> Image:
    """Add the axes, the scale and the kind of values that the dataset's attributes give."""
    header, metadata = image.header, _metadata_of(dataset)
    fills = {name: _numbers(dataset.attrs, name) for name in _FILLS}
    kind = cf_kind({**metadata.attributes, **fills}, is_packed=metadata.packing != (1, 0))
    has_missing = header.nodata is not None or header.masked
    if not (metadata.contents or metadata.dropped or has_missing or kind != AMOUNTS):
        return image
    header = header._replace(
        kind=kind,
        axes=_named_axes(header.shape, metadata.attributes) or header.axes,
        metadata=metadata,
        negative_scale=(True,) if metadata.packing[0] < 0 else (),
    )
    return replace(image, header=with_samplings(header, str(dataset.attrs.get(NOTE_ATTRIBUTE, ""))))


def _with_missing(image: Image, attributes: Any, settings: ReadSettings) -> Image:
    """Mark the fill values, and what is outside the valid range, as missing."""
    fills = [value for name in _FILLS for value in _numbers(attributes, name)]
    low, high = _valid_range(attributes)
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


def _metadata_of(dataset: Any) -> Hdf5Metadata:
    attributes = _plain_attributes(dataset)
    dropped = []
    for name in _SPACINGS:
        counts = (dataset.ndim, 3) if name == "element_size_um" else (dataset.ndim,)
        sizes = _numbers(attributes, name)
        if name in attributes and (len(sizes) not in counts or not np.isfinite(sizes).all()):
            dropped.append(name)  # There is no telling which axes it is for.
            del attributes[name]
    scales = [
        Scale(at, scale.name, scale[()], _plain_attributes(scale))
        for at, dimension in enumerate(dataset.dims)
        for scale in dimension.values()
        if scale.shape == (dataset.shape[at],) and scale.dtype.kind in "iuf"
    ]
    return Hdf5Metadata(attributes, tuple(scales), dropped=tuple(dropped))


def _plain_attributes(dataset: Any) -> dict[str, Any]:
    """The attributes that are numbers or text, and that hold for a result too."""
    found = {}
    for name in dataset.attrs:
        with suppress(OSError, TypeError, ValueError):
            value = dataset.attrs[name]
            array = np.asarray(value)
            is_text = array.dtype.kind == "O" and all(isinstance(each, str) for each in array.flat)
            if name not in _UNCOPIED and (is_text or array.dtype.kind in "biufSU"):
                found[name] = value
    return found


def _numbers(attributes: Mapping[str, Any], name: str) -> list[float]:
    """An attribute's numbers. Empty if it is absent, or is text."""
    with suppress(KeyError, OSError, TypeError, ValueError):
        array = np.ravel(attributes[name])
        if array.dtype.kind in "iuf":
            return list(array.tolist())
    return []


def _valid_range(attributes: Mapping[str, Any]) -> tuple[float, float]:
    both, low, high = (_numbers(attributes, name) for name in _RANGES)
    if len(both) == 2:
        return both[0], both[1]
    return low[0] if low else -np.inf, high[0] if high else np.inf


def _named_axes(shape: Sequence[int], attributes: Mapping[str, Any]) -> tuple[Axis, ...] | None:
    """The axes that ilastik's `axistags` or HDF5's own labels name, if those are letters."""
    tags = _axistags(attributes)
    labels = np.ravel(attributes.get("DIMENSION_LABELS", ())).astype(str).tolist()
    names = [str(tag["key"]).upper() for tag in tags] or [label.upper() for label in labels]
    if len(set(names)) != len(shape) or not {"Y", "X"} <= set(names) <= set("TZYXC"):
        return None
    spacings = [next(iter(_numbers(tag, "resolution")), 0) for tag in tags] or [0] * len(shape)
    return tuple(
        Axis(size, name, _ROLES.get(name, "batch"), spacing if 0 < spacing < np.inf else None)
        for size, name, spacing in zip(shape, names, spacings, strict=True)
    )


def _axistags(attributes: Mapping[str, Any]) -> list[dict[str, Any]]:
    with suppress(KeyError, TypeError, ValueError):
        return [{**tag, "key": tag["key"]} for tag in json.loads(attributes["axistags"])["axes"]]
    return []


def write(file: BinaryIO, kind: str, image: Image) -> None:
    """Write one dataset, under its input's key and with its attributes and dimension scales."""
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
                dataset.attrs[NOTE_ATTRIBUTE] = note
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
