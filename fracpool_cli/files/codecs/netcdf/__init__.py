"""netCDF 3 and 4, through netCDF4, with the CF conventions.

A file's variables are read as one image and its companions.
"""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack, closing, nullcontext
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.missing import held_value
from fracpool_cli.engine.tiles import Box
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.codecs.netcdf import opening, structure, values
from fracpool_cli.files.codecs.netcdf.opening import LOCK
from fracpool_cli.files.codecs.netcdf.writing import NetcdfMetadata
from fracpool_cli.files.codecs.netcdf.writing import obstacle as obstacle
from fracpool_cli.files.codecs.netcdf.writing import write as write
from fracpool_cli.files.codecs.shared.chunked import ELEMENTS_PER_BYTE, ChunkedFile
from fracpool_cli.files.codecs.shared.containers import Contents, read_container
from fracpool_cli.files.codecs.shared.tags import NOTE_ATTRIBUTE, with_samplings
from fracpool_cli.image import Axis, Header, Image, Origin
from fracpool_cli.image.kinds import CELL_AREAS
from fracpool_cli.image.pixels import Reader
from fracpool_cli.image.placement import unwrapped
from fracpool_cli.settings.files import NO_NODATA, ReadSettings


def read(file: BinaryIO, kind: str, settings: ReadSettings) -> Image:
    opening.check_classic_length(file)
    with ExitStack() as stack:
        with LOCK, np.errstate(all="ignore"):
            source = stack.enter_context(closing(_Source(file.name, settings)))
            found = source.variables
            if not any(each.ndim for each in found.values()):
                raise FracpoolError("it is a netCDF file with no array in it")
            selection = structure.select(found, settings)
            image = source.selected(selection) if selection else None
            contents = Contents(list(found), source.array, structure.coordinate_keys(found))
        image = image or read_container(nullcontext(contents), settings)
        return replace(image, close=stack.pop_all().close)


class _Source:
    """An open file, which makes images of its variables."""

    def __init__(self, path: str, settings: ReadSettings) -> None:
        self._path, self._stamp = os.path.abspath(path), opening.stamp_of(path)
        self._root, self._chunked = opening.open_dataset(path), ChunkedFile(settings)
        self._settings, self.variables = settings, structure.variables_in(self._root)

    def close(self) -> None:
        self._chunked.close()
        with LOCK:
            self._root.close()

    def array(self, key: str, pooled: Collection[str] = ()) -> Image:
        """A variable as a plain array, with the cell areas that weight these dimensions, or any."""
        with LOCK, np.errstate(all="ignore"):
            image, variable = self._values(key), self.variables[key]
            keys = structure.dimensions(variable)
            if area := structure.weights_key(variable, self.variables, pooled or keys):
                areas, own = self._values(area), structure.dimensions(self.variables[area])
                return replace(image, weights=_rearranged(areas.with_real_values().read, own, keys))
            return image

    def _values(self, key: str) -> Image:
        """A variable's values, with `nodata` in place of all that netCDF4 masks."""
        variable, given = self.variables[key], self._settings.nodata
        if not structure.is_numeric(variable):
            raise FracpoolError("it holds text or records, which cannot be pooled")
        (dtype, nodata), chunk = values.value_type(variable), variable.chunking()
        if given not in (None, NO_NODATA) and held_value(float(given), dtype) is not None:
            nodata = dtype.type(float(given))
        dimensions, unit = structure.dimensions(variable), structure.text(variable, "units")
        header = Header(
            tuple(Axis(size) for size in variable.shape),
            dtype,
            Origin("netcdf", key, values.scaling_of(variable).conversions),
            nodata=nodata,
            metadata=NetcdfMetadata(self._path, self._stamp, dimensions, unit),
            nan_is_missing=True,
            kind=values.kind_of(variable),
        )
        opening.drop_cache(variable)

        def unpack(box: Box) -> Array:
            with LOCK, np.errstate(all="ignore"):
                variable.set_auto_mask(given != NO_NODATA)
                read = variable[box] if given == NO_NODATA else values.masked_values(variable, box)
                return np.asarray(np.ma.filled(read.astype(dtype, copy=False), nodata))

        chunk = chunk if isinstance(chunk, list) else [1] * len(dimensions)
        return self._chunked.image(header, unpack, chunk, ELEMENTS_PER_BYTE * self._stamp[0])

    def selected(self, selection: structure.Selection) -> Image:
        """The first variable with named axes, and the others as its companions."""
        found, letters, (first, *others) = self.variables, selection.letters, selection.keys
        named = (key for key in letters if key in found and structure.is_numeric(found[key]))
        scales = [key for key in named if structure.dimensions(found[key]) == (key,)]
        unasked = (selection.keys if others else []) + selection.attached + scales
        opening.refuse_unwritten([found[k] for k in unasked], self._stamp[0], "give --key")
        axes, coordinates = {}, {}
        for (key, letter), size in zip(letters.items(), found[first].shape, strict=True):
            axis = Axis(size, letter, "pooled" if key in selection.pooled else "batch")
            if key in scales:
                places, unit = values.float_values(found[key]), structure.text(found[key], "units")
                coordinates[letter] = places, unit
                line = unwrapped(places, 0) if structure.geographic_letter(found[key]) else places
                axis = axis.spaced_as(line, found[key].dtype, unit.partition(" since ")[0])
            axes[key] = axis._replace(long_name=key)
        pooled = {key: axis for key, axis in axes.items() if axis.role == "pooled"}
        asked = "".join(letters[key] for key in selection.pooled) if self._settings.axes else None

        def image_of(key: str, own: Mapping[str, Axis]) -> Image:
            image = _on_axes(self.array(key, pooled), own, asked)
            kind = CELL_AREAS if key in selection.areas else image.header.kind
            return replace(image, header=image.header._replace(kind=kind))

        image = image_of(first, axes)
        companions = [image_of(k, _axes_of(found[k], pooled)) for k in others + selection.attached]
        assert isinstance(image.header.metadata, NetcdfMetadata)
        dropped = tuple(f"variable {key}" for key in selection.omitted)
        unread = tuple(key for key in found if key != first)
        header = image.header._replace(
            origin=image.header.origin._replace(others=unread, companions=tuple(others)),
            metadata=replace(image.header.metadata, coordinates=coordinates, dropped=dropped),
        )
        header = with_samplings(header, structure.text(self._root, NOTE_ATTRIBUTE))
        return replace(image, header=header, companions=tuple(companions))


def _axes_of(variable: Any, pooled: Mapping[str, Axis]) -> dict[str, Axis]:
    """A companion's own other axes, and then the pooled ones. One that it lacks has size 1."""
    sizes = dict(zip(structure.dimensions(variable), variable.shape, strict=True))
    kept = {key: Axis(size, "N") for key, size in sizes.items() if key not in pooled}
    return kept | {key: axis._replace(size=sizes.get(key, 1)) for key, axis in pooled.items()}


def _on_axes(array: Image, axes: Mapping[str, Axis], asked: str | None) -> Image:
    """Put a variable on the axes of these dimensions. It has size 1 along any that it lacks."""
    assert isinstance(array.header.metadata, NetcdfMetadata)
    own, keys = array.header.metadata.dimensions, tuple(axes)
    header = array.header._replace(
        axes=tuple(axes.values()),
        origin=array.header.origin._replace(asked_axes=asked),
        metadata=replace(array.header.metadata, dimensions=keys),
    )
    order = array.order and tuple(map(keys.index, (*(k for k in keys if k not in own), *own)))
    weights = array.weights and _rearranged(array.weights, own, keys)
    return Image(header, _rearranged(array.read, own, keys), order, weights=weights)


def _rearranged(read: Reader, own: Sequence[str], keys: Sequence[str]) -> Reader:
    """Turn a reader of the dimensions `own` into one of `keys`, with size 1 along the new ones."""
    order = [own.index(key) for key in keys if key in own]
    new = [at for at, key in enumerate(keys) if key not in own]
    places = [keys.index(key) for key in own]
    return lambda box: np.expand_dims(read(tuple(box[at] for at in places)).transpose(order), new)
