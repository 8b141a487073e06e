"""A result as netCDF: its input's file, with the pooled variables and their coordinates anew."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np

from fracpool_cli.engine.arrays.dtypes import DType
from fracpool_cli.engine.tiles import boxes, tile_shape
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.codecs.netcdf import structure
from fracpool_cli.files.codecs.netcdf.coordinates import Resized, moved, moved_attributes
from fracpool_cli.files.codecs.netcdf.library import LOCK, drop_cache, open_dataset
from fracpool_cli.files.codecs.netcdf.metadata import NetcdfMetadata
from fracpool_cli.files.codecs.netcdf.reading import stamp_of
from fracpool_cli.files.codecs.netcdf.values import OF_STORED_NUMBERS, storage_for
from fracpool_cli.files.codecs.shared.sampling_note import ATTRIBUTE, sampling_note
from fracpool_cli.files.codecs.shared.scratch import write_by_path
from fracpool_cli.image import Header, Image
from fracpool_cli.settings import memory

_FILTERS = ("zlib", "szip", "zstd", "bzip2", "blosc")
_CHUNK_ELEMENTS = 1 << 18


def obstacle(header: Header) -> str | None:
    return None if isinstance(header.metadata, NetcdfMetadata) else "an input that is not netCDF"


def write(file: BinaryIO, kind: str, image: Image) -> None:
    own = image.header.metadata
    assert isinstance(own, NetcdfMetadata)
    if len(image.companions) != len(image.header.origin.companions):
        raise FracpoolError("it holds several variables; choose one with --key")
    if not os.path.isfile(own.path) or stamp_of(own.path) != own.stamp:
        raise FracpoolError("its input, which holds the coordinates, has changed; pool it again")

    def write_to(path: str) -> None:
        with (
            LOCK,
            open_dataset(own.path) as source,
            open_dataset(path, "w", format=source.data_model) as target,
        ):
            _Writer(source, image, own).write(target)

    write_by_path(file, write_to)


class _Writer:
    def __init__(self, source: Any, image: Image, own: NetcdfMetadata) -> None:
        self._source, self._header, self._own = source, image.header, own
        self._pooled = {
            key: Resized(axis.size, own.samplings[axis.name])
            for key, axis in zip(own.dimensions, image.header.axes, strict=True)
            if axis.role == "pooled"
        }
        self._results = {each.header.origin.key: each for each in (image, *image.companions)}
        if own.is_summed:
            self._results = {k: v for k, v in self._results.items() if k not in own.partial}
        found = structure.variables(source)
        self._coordinates = structure.coordinate_keys(found)
        self._bounded = {
            structure.key_of(bounds): variable
            for variable in found.values()
            for attribute in ("bounds", "climatology")
            for bounds in structure.named_in(variable, attribute)
        }
        self._measures = {
            structure.key_of(each)
            for variable in found.values()
            for each in structure.named_in(variable, "cell_measures")
        }

    def write(self, target: Any) -> None:
        self._write_group(self._source, target)
        steps = ", ".join(
            f"{key} by {each.sampling.step:.6g}" for key, each in self._pooled.items()
        )
        earlier = structure.text(self._source, "history")
        target.history = "\n".join(filter(None, [f"fracpool: pooled {steps}", earlier]))
        if note := sampling_note(self._header):
            target.setncattr(ATTRIBUTE, note)

    def _write_group(self, group: Any, target: Any) -> None:
        told = {
            name: value for name, value in structure.attributes(group).items() if name != ATTRIBUTE
        }
        target.setncatts(moved_attributes(told, self._own.samplings))
        for name, dimension in group.dimensions.items():
            resized = self._pooled.get(structure.key_of(dimension))
            size = resized.size if resized else dimension.size
            target.createDimension(name, None if dimension.isunlimited() else size)
        for name, each in group.enumtypes.items():
            target.createEnumType(each.dtype, name, each.enum_dict)
        for name, each in group.vltypes.items():
            target.createVLType(each.dtype, name)
        for name, each in group.cmptypes.items():
            target.createCompoundType(each.dtype, name)
        for variable in group.variables.values():
            key = structure.key_of(variable)
            if key in self._results:
                self._write_result(variable, target, self._results[key])
            elif self._pooled.keys().isdisjoint(structure.dimensions(variable)):
                self._copy(variable, target)
            elif key in self._coordinates and structure.is_numeric(variable):
                self._write_coordinate(variable, target)
            if variable.name in target.variables:
                drop_cache(variable)
                drop_cache(target.variables[variable.name])
        for name, child in group.groups.items():
            self._write_group(child, target.createGroup(name))

    def _write_result(self, variable: Any, target: Any, result: Image) -> None:
        header, own = result.header, structure.dimensions(variable)
        assert isinstance(header.metadata, NetcdfMetadata)
        keys = header.metadata.dimensions
        is_unpooled = any(each.sampling.step < 1 for each in self._pooled.values())
        storage = storage_for(variable, result, not (self._own.is_summed or is_unpooled))
        written = self._create(variable, target, storage.dtype, storage.attributes)
        lacking = [at for at, key in enumerate(keys) if key not in own]
        present = [key for key in keys if key in own]
        for box in result.strips():
            if any(box[at].start for at in lacking):
                continue
            values = result.read(box)[tuple(slice(None) if key in own else 0 for key in keys)]
            values = values.transpose([present.index(key) for key in own])
            written[tuple(box[keys.index(key)] for key in own)] = storage.stored(
                values, header.nodata
            )

    def _write_coordinate(self, variable: Any, target: Any) -> None:
        key, told = structure.key_of(variable), structure.attributes(variable)
        values = moved(variable, self._pooled, self._bounded.get(key))
        if key in self._measures:  # A cell's area or volume grows with it.
            sizes = (self._pooled.get(each) for each in structure.dimensions(variable))
            values = values * math.prod(each.sampling.step for each in sizes if each)
        dtype = variable.dtype
        if dtype.kind != "f" or "scale_factor" in told or "add_offset" in told:
            dtype = np.dtype(np.float64)
            told = {name: value for name, value in told.items() if name not in OF_STORED_NUMBERS}
        fill = told.get("_FillValue", np.nan)
        written = self._create(variable, target, dtype, told)
        written[tuple(map(slice, values.shape))] = np.where(np.isnan(values), fill, values)

    def _copy(self, variable: Any, target: Any) -> None:
        variable.set_auto_maskandscale(False)
        told = structure.attributes(variable)
        written = self._create(variable, target, _datatype(variable, target), told, is_copy=True)
        shape = variable.shape
        if not shape:
            written[...] = variable[...]
        elif all(shape):
            for box in boxes(
                shape, tile_shape(shape, [None] * len(shape), memory.strip_elements())
            ):
                written[box] = variable[box]

    def _create(
        self,
        variable: Any,
        target: Any,
        dtype: DType,
        attributes: Mapping[str, Any],
        is_copy: bool = False,
    ) -> Any:
        """A variable like the input's, which takes stored numbers. It is compressed if that was."""
        told = moved_attributes(attributes, self._own.samplings)
        if is_copy and "actual_range" in attributes:
            told["actual_range"] = attributes["actual_range"]
        options = {"fill_value": told.pop("_FillValue", None)}
        if isinstance(dtype, np.dtype):
            dtype = dtype.newbyteorder("=")
        filters = variable.filters() or {}
        if variable.ndim and any(filters.get(name) for name in _FILTERS):
            keys = structure.dimensions(variable)
            shape = [
                self._pooled[key].size if key in self._pooled else max(size, 1)
                for key, size in zip(keys, variable.shape, strict=True)
            ]
            chunk = tile_shape(shape, [None] * len(shape), _CHUNK_ELEMENTS)
            options |= {"compression": "zlib", "complevel": 1, "chunksizes": chunk}
        written = target.createVariable(variable.name, dtype, variable.dimensions, **options)
        written.set_auto_maskandscale(False)
        written.set_auto_chartostring(False)
        written.setncatts(told)
        return written


def _datatype(variable: Any, target: Any) -> Any:
    """A plain dtype, or the result's own copy of a type that the file defines."""
    if isinstance(variable.datatype, np.dtype) or variable.dtype is str:
        return variable.dtype
    name = variable.datatype.name
    while name not in (types := target.enumtypes | target.vltypes | target.cmptypes):
        target = target.parent
    return types[name]
