"""HDF5, and so netCDF-4 and MATLAB 7.3, through h5py. A large array is read by box."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any, BinaryIO

import numpy as np

from fracpool_cli.engine.arrays.dtypes import check_dtype
from fracpool_cli.errors import FracpoolError, missing_extra
from fracpool_cli.files.codecs import npy
from fracpool_cli.files.codecs.shared.blocks import Blocks
from fracpool_cli.files.codecs.shared.containers import Contents, read_container
from fracpool_cli.files.codecs.shared.flat import Flat, flat_image
from fracpool_cli.files.refusals import check_pixels
from fracpool_cli.image import Header, Image
from fracpool_cli.settings import memory
from fracpool_cli.settings.files import ReadSettings

_SCALING = ("scale_factor", "add_offset")
_REFERENCES = ("grid_mapping", "coordinates", "bounds")
_MEANING = (
    *("units", "unit", "valid_range", "valid_min", "valid_max", "_Unsigned"),
    *("grid_mapping", "coordinates", "element_size_um", "resolution", "spacing"),
)


def read(file: BinaryIO, kind: str, settings: ReadSettings) -> Image:
    return read_container(_opened(file, settings), settings)


@contextmanager
def _opened(file: BinaryIO, settings: ReadSettings) -> Iterator[Contents]:
    try:
        import h5py
    except ImportError:
        raise missing_extra("HDF5", "hdf5") from None
    with h5py.File(file, "r", rdcc_nbytes=0) as root, ExitStack() as stack:
        names: list[str] = []
        root.visit_links(names.append)
        elsewhere = {n for n in names if isinstance(root.get(n, getlink=True), h5py.ExternalLink)}
        keys = [n for n in names if n in elsewhere or isinstance(root.get(n), h5py.Dataset)]
        if not keys:
            raise FracpoolError("it is an HDF5 file with no array in it")

        def pick(key: str) -> Image:
            if key in elsewhere or (dataset := root[key]).is_virtual or dataset.external:
                raise FracpoolError("it lives in another file; give that file, or copy it in")
            check_dtype(dataset.dtype)
            _load_filters(dataset)
            return _image(file, dataset, _header(dataset, key), settings, stack)

        yield Contents(keys, pick, _describing({k: root[k] for k in keys if k not in elsewhere}))


def _describing(datasets: dict[str, Any]) -> set[str]:
    """The keys of scales, and of what netCDF names as another array's place or bounds."""
    named: set[str] = set()
    for dataset, attribute in itertools.product(datasets.values(), _REFERENCES):
        with suppress(KeyError, OSError, TypeError, ValueError):
            named.update(np.asarray(dataset.attrs[attribute], str).item().split())
    return {k for k, each in datasets.items() if each.is_scale or k.rpartition("/")[2] in named}


def _image(
    file: BinaryIO, dataset: Any, header: Header, settings: ReadSettings, stack: ExitStack
) -> Image:
    from h5py import h5t

    size, order = dataset.size or 0, tuple(range(dataset.ndim))
    is_over_limit = dataset.chunks and size > settings.max_pixels
    if size * dataset.dtype.itemsize > memory.small_file_bytes() or is_over_limit:
        if dataset.chunks:
            # Chunks that were never written take no room, so a tiny file can claim any shape.
            chunk = math.prod(dataset.chunks)
            check_pixels(chunk, settings, "elements in one chunk")
            unwritten = size - chunk * dataset.id.get_num_chunks()
            check_pixels(unwritten, settings, "elements that it does not store")
            blocks = Blocks(dataset.__getitem__, dataset.shape, header.dtype, dataset.chunks)
            return Image(header, stack.enter_context(closing(blocks)).read, order)
        if dataset.id.get_storage_size() and dataset.id.get_type() == h5t.py_create(dataset.dtype):
            return flat_image(
                file, header, Flat(dataset.id.get_offset(), dataset.dtype, order), settings
            )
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


def _header(dataset: Any, key: str) -> Header:
    header = npy.array_header("hdf5", dataset.shape if dataset.size else (0,), dataset.dtype, key)
    attributes, fill = dataset.attrs, _number(dataset, "_FillValue")
    other = _number(dataset, "missing_value")
    header = header._replace(nodata=other if fill is None else fill)
    if other is not None and other == other != header.nodata:
        header = header.warning(
            f"its _FillValue {fill} counts as missing, but not its missing_value; "
            f"--nodata {other} takes that instead"
        )
    factor, offset = (_number(dataset, name) for name in _SCALING)
    if factor not in (None, 1) or offset:
        header = header.warning(
            f"its {' and '.join(name for name in _SCALING if name in attributes)} are neither "
            "applied nor kept; apply them to the result"
            + ", and as the factor is negative, swap max and min"
            * ((factor or 1) < 0)
        )
    lost = [name for name in _MEANING if name in attributes]
    if lost := lost + ["dimension scales"] * ("DIMENSION_LIST" in attributes):
        header = header.warning(
            f"no result keeps its {', '.join(lost)}; take that from the input, "
            "or convert the input to GeoTIFF or NIfTI"
        )
    return header


def _number(dataset: Any, name: str) -> float | None:
    """An attribute that is one number, which netCDF stores as an array."""
    with suppress(KeyError, OSError, TypeError, ValueError):
        value = np.asarray(dataset.attrs[name]).item()
        return value if isinstance(value, int) else float(value)
    return None
