"""A netCDF file's variables as one image and its companions."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing, nullcontext
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, check_dtype
from fracpool_cli.engine.arrays.missing import held_value
from fracpool_cli.engine.tiles import Box
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.codecs.netcdf import structure
from fracpool_cli.files.codecs.netcdf.library import LOCK, drop_cache, open_dataset
from fracpool_cli.files.codecs.netcdf.metadata import NetcdfMetadata
from fracpool_cli.files.codecs.netcdf.selection import Selection, select
from fracpool_cli.files.codecs.netcdf.values import nodata_of, value_dtype
from fracpool_cli.files.codecs.shared.blocks import Blocks
from fracpool_cli.files.codecs.shared.containers import Contents, read_container
from fracpool_cli.files.codecs.shared.sampling_note import ATTRIBUTE, with_samplings
from fracpool_cli.files.refusals import check_pixels, damaged
from fracpool_cli.image import Axis, Header, Image, Origin
from fracpool_cli.image.pixels import Reader
from fracpool_cli.settings import memory
from fracpool_cli.settings.files import NO_NODATA, ReadSettings

_SPARSEST = 1 << 16
"""More elements than this for each byte of a file, and it mostly does not store them."""


def read(file: BinaryIO, kind: str, settings: ReadSettings) -> Image:
    with ExitStack() as stack:
        with LOCK:
            source = stack.enter_context(closing(_Source(file.name, settings)))
            found = source.variables
            if not any(each.ndim for each in found.values()):
                raise FracpoolError("it is a netCDF file with no array in it")
            selection = select(found, settings)
            image = _selected(source, selection, settings) if selection else None
            contents = Contents(list(found), source.image, structure.coordinate_keys(found))
        image = image or read_container(nullcontext(contents), settings)
        return replace(image, close=stack.pop_all().close)


def stamp_of(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns


class _Source:
    """An open file. Only the variable that was read last keeps blocks in memory."""

    def __init__(self, path: str, settings: ReadSettings) -> None:
        self._path, self._stamp = os.path.abspath(path), stamp_of(path)
        self._settings = settings
        self._latest: tuple[str, Blocks] | None = None
        self.root = open_dataset(path)
        self.variables = structure.variables(self.root)
        if self.root.data_model.startswith("NETCDF3"):
            _check_length(path, self.root)

    def close(self) -> None:
        if self._latest:
            self._latest[1].close()
        with LOCK:
            self.root.close()

    def image(self, key: str) -> Image:
        """A variable as a plain array."""
        with LOCK:
            return self._image(key)

    def _image(self, key: str) -> Image:
        variable, settings = self.variables[key], self._settings
        if not structure.is_numeric(variable):
            raise FracpoolError("it holds text or records, which cannot be pooled")
        variable.set_auto_mask(settings.nodata != NO_NODATA)
        drop_cache(variable)
        dtype = value_dtype(variable)
        check_dtype(dtype)
        nodata = nodata_of(variable, dtype)
        if settings.nodata not in (None, NO_NODATA):
            given = held_value(float(settings.nodata or 0), dtype)
            nodata = nodata if given is None else given[0]  # All that is missing takes this value.
        dimensions, unit = structure.dimensions(variable), structure.text(variable, "units")
        header = Header(
            tuple(Axis(size) for size in variable.shape),
            dtype,
            Origin("netcdf", key, _conversions(variable)),
            nodata=nodata,
            metadata=NetcdfMetadata(self._path, self._stamp, dimensions, value_unit=unit),
            nan_is_missing=True,
        )

        def unpack(box: Box) -> Array:
            with LOCK:
                return np.asarray(np.ma.filled(variable[box], nodata), dtype)

        size = math.prod(variable.shape)
        if size > _SPARSEST * self._stamp[0]:
            check_pixels(size, settings, "elements that it mostly does not store")
        if size * dtype.itemsize <= memory.small_file_bytes() and size <= settings.max_pixels:
            return Image(header, unpack)
        return Image(header, self._by_blocks(key, header, unpack), tuple(range(variable.ndim)))

    def _by_blocks(self, key: str, header: Header, unpack: Reader) -> Reader:
        chunk = self.variables[key].chunking()
        if isinstance(chunk, list):
            check_pixels(math.prod(chunk), self._settings, "elements in one chunk")
        else:
            chunk = [1] * len(header.shape)

        def read_box(box: Box) -> Array:
            if self._latest is None or self._latest[0] != key:
                if self._latest:
                    self._latest[1].close()
                self._latest = key, Blocks(unpack, header.shape, header.dtype, chunk)
            return self._latest[1].read(box)

        return read_box


def _check_length(path: str, root: Any) -> None:
    """The library reads zeros past the end of a netCDF-3 file. SciPy's reader notices."""
    from scipy.io import netcdf_file

    needed = sum(math.prod(each.shape) * each.dtype.itemsize for each in root.variables.values())
    try:
        if root.data_model != "NETCDF3_64BIT_DATA":
            netcdf_file(path, mmap=True).close()
        is_whole = needed < os.path.getsize(path)
    except (ValueError, TypeError, IndexError):
        is_whole = False
    if not is_whole:
        root.close()
        raise damaged("netcdf", "it is shorter than its header says")


def _conversions(variable: Any) -> tuple[str, ...]:
    told = structure.attributes(variable)
    if "scale_factor" not in told and "add_offset" not in told:
        return ()
    scale, offset = told.get("scale_factor", 1), told.get("add_offset", 0)
    return (f"{variable.dtype.name} scaled by {scale!s} and offset by {offset!s}",)


def _selected(source: _Source, selection: Selection, settings: ReadSettings) -> Image:
    found, letters = source.variables, selection.letters
    first, *others = selection.keys
    coordinates = {
        letters[key]: _coordinate(found[key])
        for key in structure.dimensions(found[first])
        if key in found and _is_coordinate(found[key], key)
    }
    axes = {
        key: _axis(size, letters[key], key in selection.pooled, coordinates)
        for key, size in zip(structure.dimensions(found[first]), found[first].shape, strict=True)
    }
    asked = "".join(letters[key] for key in selection.pooled) if settings.axes else None
    pooled = {key: axis for key, axis in axes.items() if axis.role == "pooled"}
    companions = tuple(_companion(source.image(key), pooled, letters, asked) for key in others)
    image = source.image(first)
    header = image.header
    assert isinstance(header.metadata, NetcdfMetadata)
    header = header._replace(
        axes=tuple(axes.values()),
        origin=header.origin._replace(
            others=tuple(key for key in found if key != first),
            companions=tuple(others),
            asked_axes=asked,
        ),
        metadata=replace(
            header.metadata,
            coordinates=coordinates,
            dropped=tuple(f"variable {key}" for key in selection.omitted),
            partial=tuple(
                k for k in others if not pooled.keys() <= set(structure.dimensions(found[k]))
            ),
        ),
    )
    header = with_samplings(header, structure.text(source.root, ATTRIBUTE))
    return replace(image, header=header, companions=companions)


def _is_coordinate(variable: Any, dimension: str) -> bool:
    return structure.dimensions(variable) == (dimension,) and structure.is_numeric(variable)


def _coordinate(variable: Any) -> tuple[Array, str]:
    """Its values and their unit."""
    return np.ma.filled(variable[:].astype(float), np.nan), structure.text(variable, "units")


def _axis(
    size: int, name: str, is_pooled: bool, coordinates: Mapping[str, tuple[Array, str]]
) -> Axis:
    """With a spacing, if its coordinates are even."""
    axis = Axis(size, name, "pooled" if is_pooled else "batch")
    values, unit = coordinates.get(name, (np.empty(0), ""))
    steps = np.abs(np.diff(values))
    if steps.size and 0 < steps.mean() < math.inf and np.allclose(steps, steps.mean(), 1e-2, 0):
        return axis._replace(spacing=float(steps.mean()), unit=unit.partition(" since ")[0] or None)
    return axis


def _companion(
    image: Image, pooled: Mapping[str, Axis], letters: Mapping[str, str], asked: str | None
) -> Image:
    """A variable with its own other axes first, and then the first variable's pooled ones.

    It is repeated along any of those that it lacks.
    """
    header, metadata = image.header, image.header.metadata
    assert isinstance(metadata, NetcdfMetadata)
    own = metadata.dimensions
    kept = {
        key: Axis(size, letters.get(key, "N"))
        for key, size in zip(own, header.shape, strict=True)
        if key not in pooled
    }
    axes = {**kept, **pooled}
    keys = tuple(axes)

    def read_box(box: Box) -> Array:
        parts = dict(zip(keys, box, strict=True))
        values = image.read(tuple(parts[key] for key in own))
        values = values.transpose([own.index(key) for key in keys if key in own])
        values = np.expand_dims(values, [at for at, key in enumerate(keys) if key not in own])
        return np.broadcast_to(values, [len(range(axes[key].size)[parts[key]]) for key in keys])

    header = header._replace(
        axes=tuple(axes.values()),
        origin=header.origin._replace(asked_axes=asked),
        metadata=replace(metadata, dimensions=keys),
    )
    is_held = image.order is None and len(keys) == len(own)
    return Image(header, read_box, None if is_held else _file_order(keys, own))


def _file_order(keys: Sequence[str], own: Sequence[str]) -> tuple[int, ...]:
    """The variable's own dimensions from outermost to innermost, and then those that it lacks."""
    lacking = [key for key in keys if key not in own]
    return tuple(keys.index(key) for key in (*own, *lacking))
