"""Write a result as a copy of its input, with new pooled variables and coordinates."""

from __future__ import annotations

import math
import os
import re
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, BinaryIO, NamedTuple, Self

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.tiles import tile_shape
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.codecs.netcdf import opening, structure, values
from fracpool_cli.files.codecs.shared.tags import NOTE_ATTRIBUTE, sampling_note
from fracpool_cli.files.spilling import write_by_path
from fracpool_cli.image import Header, Image, Metadata, Sampling, World
from fracpool_cli.image.placement import chained, interpolated, moved_transform, unwrapped

_FILTERS = ("zlib", "szip", "zstd", "bzip2", "blosc")
_CHUNK_ELEMENTS = 1 << 18
_ROUNDING = 1e-6
_STALE = {
    "X": r"(?:spatial|geospatial_lon)_resolution|DX|WEST-EAST_.*",
    "Y": r"(?:spatial|geospatial_lat)_resolution|DY|SOUTH-NORTH_.*",
    "Z": r"BOTTOM-TOP_.*",
}
"""The attributes that stop holding when an axis is pooled. Those in capitals are WRF's."""


@dataclass(frozen=True)
class NetcdfMetadata(Metadata):
    """What the writer needs to find the rest of a result in its input file."""

    path: str
    stamp: tuple[int, int]
    dimensions: tuple[str, ...]
    """The key of the dimension behind each axis."""
    value_unit: str
    coordinates: Mapping[str, tuple[Array, str]] = field(default_factory=dict)
    """The input's coordinates, with their units, by the names of the axes."""
    samplings: Mapping[str, Sampling] = field(default_factory=dict)
    dropped: tuple[str, ...] = ()
    format = "netcdf"

    @property
    def contents(self) -> tuple[str, ...]:
        return ("coordinates", "attributes") if self.coordinates else ("attributes",)

    @property
    def is_placed(self) -> bool:
        return bool(self.coordinates)

    def sampled(self, samplings: Mapping[str, Sampling]) -> Self:
        return replace(self, samplings=chained(self.samplings, samplings))

    def sums_need_float64(self) -> bool:
        return True  # netCDF-3 has no 64-bit integers.

    def facts(self) -> dict[str, object]:
        found: dict[str, object] = {"dimensions": list(self.dimensions)}
        return found | {"value_unit": self.value_unit} if self.value_unit else found

    def world(self) -> World | None:
        if not {"Y", "X"} <= self.coordinates.keys():
            return None

        def along(name: str, places: Array) -> Array:
            first, step = self.samplings.get(name, Sampling())
            found = interpolated(self.coordinates[name][0], 0, first + step * np.ravel(places))
            return found.reshape(np.shape(places))

        def locate(rows: Array, columns: Array) -> Sequence[Array]:
            return np.broadcast_arrays(along("X", columns), along("Y", rows))

        return World("YX", ("x", "y"), (self.coordinates["X"][1], self.coordinates["Y"][1]), locate)


def obstacle(header: Header) -> str | None:
    return None if isinstance(header.metadata, NetcdfMetadata) else "an input that is not netCDF"


def write(file: BinaryIO, kind: str, image: Image) -> None:
    own = image.header.metadata
    assert isinstance(own, NetcdfMetadata)
    if len(image.companions) < len(image.header.origin.companions):
        raise FracpoolError("it holds several variables; choose one with --key")
    if not os.path.isfile(own.path) or opening.stamp_of(own.path) != own.stamp:
        raise FracpoolError("its input, which holds the coordinates, has changed; pool it again")

    def write_to(path: str) -> None:
        with (
            opening.LOCK,
            warnings.catch_warnings(action="ignore"),  # Of each attribute that netCDF4 passes over.
            opening.open_dataset(own.path) as source,
            opening.open_dataset(path, "w", format=source.data_model) as target,
        ):
            try:
                _Writer(source, image, own).write(target)
            except AttributeError as error:  # netCDF4 reads names that it will not write.
                raise FracpoolError(f"an attribute cannot be copied ({error}); mend it") from error

    write_by_path(file, write_to)


class _Resized(NamedTuple):
    """A pooled axis whose cells have coordinates. Its places count elements as `Sampling` does."""

    letter: str
    input_size: int
    size: int
    sampling: Sampling

    def sources(self, side: int, keeps_steps: bool = False) -> Array:
        """Where to interpolate the old cells' starts (-1), centres (0) or ends (1) for the new.

        >>> _Resized("T", 5, 3, Sampling(0.5, 2)).sources(0).tolist()
        [0.5, 2.5, 4.0]
        """
        if self.sampling.step >= 1 or self.input_size == 1:
            return self._marks(side, keeps_steps) - side / 2
        # In unpooling it is the old cells that may be uneven.
        pooling = _Resized(self.letter, self.size, self.input_size, self.sampling.inverse())
        known, wanted = pooling._marks(side, keeps_steps), np.arange(self.size) + side / 2
        before = (np.searchsorted(known, wanted) - 1).clip(0, len(known) - 2)
        return np.asarray(before + (wanted - known[before]) / np.diff(known)[before])

    def _marks(self, side: int, keeps_steps: bool) -> Array:
        """The places of the new cells' starts, centres or ends. Cells end with the data.

        A short last cell's centre is its own middle. But maps need even steps, so a horizontal
        axis keeps them while its last centre lies within the data, and with `keeps_steps` always.
        """
        centres, half = self.sampling.places(self.size), self.sampling.step / 2
        end = self.input_size - 0.5
        if side:
            return (centres + side * half).clip(-0.5, end)
        is_short = abs(self.sampling.edge) < _ROUNDING < centres[-1] + half - end
        if is_short and (self.letter not in "XY" or (not keeps_steps and centres[-1] > end)):
            centres[-1] = (centres[-1] - half + end) / 2
        return centres

    def reversed(self) -> Sampling:
        """The sampling as seen from the axis's other end."""
        last = self.sampling.first + self.sampling.step * (self.size - 1)
        return Sampling(self.input_size - 1 - last, self.sampling.step)


class _Writer:
    """Copies an open input, group by group, with the pooled variables in place of its own."""

    def __init__(self, source: Any, image: Image, own: NetcdfMetadata) -> None:
        self._source, self._header, self._own = source, image.header, own
        self._found = found = structure.variables_in(source)
        self._results = {each.header.origin.key: each for each in (image, *image.companions)}
        first = found[str(image.header.origin.key)]
        self._pooled = {
            key: _Resized(axis.name, size, axis.size, own.samplings[axis.name])
            for key, size, axis in zip(own.dimensions, first.shape, image.header.axes, strict=True)
            if axis.role == "pooled"
        }
        letters = {key: each.letter for key, each in self._pooled.items()}
        coordinates = structure.coordinate_keys(found)
        usable = (key for key in coordinates if structure.can_resize(key, found, letters))
        self._moved = {key for key in usable if not structure.has_classes(found[key])}
        self._copied = {
            k for k, v in found.items() if letters.keys().isdisjoint(structure.dimensions(v))
        }
        self._bounded = {
            key: each
            for each in found.values()
            for key in structure.named_in(each, found, "bounds", "climatology")
        }
        others = coordinates - self._bounded.keys() - set(structure.cell_areas(found, self._pooled))
        self._codes = {
            key for key in others if found[key].size and structure.holds_codes(found[key])
        }

    def write(self, target: Any) -> None:
        others = [self._found[key] for key in self._moved | self._copied | self._codes]
        opening.refuse_unwritten(others, self._own.stamp[0], "write one variable to another format")
        self._write_group(self._source, target)
        steps = ", ".join(f"{key} by {new.sampling.step:.6g}" for key, new in self._pooled.items())
        earlier = structure.text(self._source, "history")
        target.history = "\n".join(filter(None, [f"fracpool: pooled {steps}", earlier]))
        if note := sampling_note(self._header):
            target.setncattr(NOTE_ATTRIBUTE, note)

    def _write_group(self, group: Any, target: Any) -> None:
        attrs = self._rescaled_attributes(structure.attributes(group))
        target.setncatts({k: v for k, v in attrs.items() if k != NOTE_ATTRIBUTE})
        for name, dimension in group.dimensions.items():
            size = self._pooled.get(structure.key_of(dimension), dimension).size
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
            elif key in self._copied:
                self._copy(variable, target)
            elif key in self._codes:
                self._write_codes(variable, target)
            elif key in self._moved:
                self._write_coordinate(variable, target)
            if variable.name in target.variables:
                opening.drop_cache(variable)
                opening.drop_cache(target.variables[variable.name])
        for name, child in group.groups.items():
            self._write_group(child, target.createGroup(name))

    def _write_result(self, variable: Any, target: Any, result: Image) -> None:
        header, own = result.header, structure.dimensions(variable)
        assert isinstance(header.metadata, NetcdfMetadata)
        storage = values.storage_for(variable, result)
        attrs = {**storage.attributes, **self._cell_methods(variable, header)}
        written = self._create(variable, target, storage.dtype, attrs)
        keys = header.metadata.dimensions
        order = [keys.index(key) for key in own]
        for box, piece, absent in values.pieces(result):
            stored = np.moveaxis(storage.stored(piece, absent), order, range(len(own)))
            written[tuple(box[at] for at in order)] = stored.reshape(stored.shape[: len(own)])

    def _cell_methods(self, variable: Any, result: Header) -> dict[str, str]:
        """CF's record of how each cell's value came about, with this pooling added."""
        if result.reduction is None:
            return {}
        names = [f"{d.name}:" for d in variable.get_dims() if structure.key_of(d) in self._pooled]
        words = [structure.text(variable, "cell_methods"), *names, result.reduction.noun]
        if result.is_labels and result.reduction.compares_values:
            words.append("(comment: of classes, by priority)")
        return {"cell_methods": " ".join(words).strip()}

    def _write_coordinate(self, variable: Any, target: Any) -> None:
        key, dtype = structure.key_of(variable), variable.dtype
        has_bounds = bool(structure.named_in(variable, self._found, "bounds"))
        new = _moved(variable, self._pooled, self._bounded.get(key, variable), has_bounds)
        if key in structure.cell_areas(self._found, self._pooled):  # Unpooling shares them out.
            sizes = (self._pooled.get(each) for each in structure.dimensions(variable))
            new = new * math.prod(each.sampling.step for each in sizes if each)
        is_plain = dtype.kind == "f" and values.scaling_of(variable).is_plain
        is_valid = is_plain and not values.is_masked(variable, new[~np.isnan(new)]).any()
        attrs = structure.attributes(variable) if is_valid else values.plain_attributes(variable)
        written = self._create(variable, target, dtype if is_plain else np.dtype(float), attrs)
        fill = getattr(written, "_FillValue", np.nan)
        written[tuple(map(slice, new.shape))] = np.where(np.isnan(new), fill, new)

    def _write_codes(self, variable: Any, target: Any) -> None:
        """Give each new cell the code at its centre, since none lies between two others."""
        variable.set_auto_maskandscale(False)
        variable.set_auto_chartostring(False)
        codes = variable[...]
        for axis, key in enumerate(structure.dimensions(variable)):
            if key in self._pooled:
                centres = np.floor(self._pooled[key].sources(0) + 0.5).astype(np.intp)
                codes = codes.take(centres, axis, mode="clip")
        written = self._create(variable, target, variable.dtype, structure.attributes(variable))
        written[tuple(map(slice, codes.shape))] = codes

    def _copy(self, variable: Any, target: Any) -> None:
        variable.set_auto_maskandscale(False)
        attrs, shape = structure.attributes(variable), variable.shape
        written = self._create(variable, target, _datatype(variable, target), attrs)
        for box in values.small_boxes(shape) if all(shape) else ():
            stored = variable[box or ...]
            if members := getattr(variable.datatype, "enum_dict", None):
                # netCDF4 refuses an enum's unwritten elements, unless they are masked.
                stored = np.ma.masked_array(stored, True, fill_value=min(members.values()))
            written[box or ...] = stored

    def _create(self, variable: Any, target: Any, dtype: Any, attrs: Mapping[str, Any]) -> Any:
        """Create a variable like the input's, compressed if that was."""
        attrs, names, options = self._rescaled_attributes(attrs), variable.dimensions, {}
        if structure.key_of(variable) not in self._copied:
            attrs.pop("actual_range", None)
        if isinstance(dtype, np.dtype):
            dtype = dtype.newbyteorder("=")
        if variable.ndim and any((variable.filters() or {}).get(name) for name in _FILTERS):
            sizes = (self._pooled.get(structure.key_of(d), d).size for d in variable.get_dims())
            chunk = tile_shape([max(n, 1) for n in sizes], [None] * variable.ndim, _CHUNK_ELEMENTS)
            options = {"compression": "zlib", "complevel": 1, "chunksizes": chunk}
        return values.create_variable(target, variable.name, dtype, names, attrs, **options)

    def _rescaled_attributes(self, attrs: Mapping[str, Any]) -> dict[str, Any]:
        """Rescale GDAL's and rioxarray's transforms, and drop the attributes that cannot be."""
        axes = {each.letter: each for each in self._pooled.values()}
        stale = "|".join(["_ChunkSizes", *(_STALE[letter] for letter in axes.keys() & _STALE)])
        found = {name: value for name, value in attrs.items() if not re.fullmatch(stale, name)}
        down, across = (axes.get(letter, _Resized(letter, 1, 1, Sampling())) for letter in "YX")
        y, _ = self._own.coordinates.get("Y", (np.zeros(1), ""))

        def transform(numbers: list[float]) -> tuple[float, ...]:
            is_bottom_up = y[-1] > y[0] and numbers[4] < 0  # GDAL's still starts at the top.
            rows = down.reversed() if is_bottom_up else down.sampling
            return moved_transform(numbers, rows, across.sampling)

        with suppress(KeyError, ValueError):
            c, a, b, f, d, e = map(float, str(found["GeoTransform"]).split())
            a, b, c, d, e, f = transform([a, b, c, d, e, f])
            found["GeoTransform"] = " ".join(map(repr, (c, a, b, f, d, e)))
        arrays = {k: v.tolist() for k, v in found.items() if isinstance(v, np.ndarray)}
        if len(matrix := arrays.get("transform", [])) in (6, 9):
            found["transform"] = [*transform(matrix[:6]), *matrix[6:]]
        if len(sizes := arrays.get("res", [])) == 2 and np.isfinite(sizes).all():
            found["res"] = [across.sampling.scaled(sizes[0]), down.sampling.scaled(sizes[1])]
        return found


def _datatype(variable: Any, target: Any) -> Any:
    """A plain dtype, or the result's own copy of a type that the file defines."""
    if isinstance(variable.datatype, np.dtype) or variable.dtype is str:
        return variable.dtype
    name = variable.datatype.name
    while name not in (types := target.enumtypes | target.vltypes | target.cmptypes):
        target = target.parent
    return types[name]


def _moved(variable: Any, pooled: Mapping[str, _Resized], owner: Any, has_bounds: bool) -> Array:
    """A coordinate's values at a result's cells, or at their vertices if it bounds `owner`."""
    places, keys = values.float_values(variable), structure.dimensions(variable)
    letter = structure.geographic_letter(owner)
    others = [at for at, key in enumerate(keys) if key not in structure.dimensions(owner)]
    low, high = (0, 360) if (places > 180).any() else (-180, 180)
    is_wrapped = False
    for axis, key in enumerate(keys):
        if key not in pooled:
            continue
        if letter == "X":
            before, places = places, unwrapped(places, *others, axis)
            is_wrapped |= not np.array_equal(before, places, equal_nan=True)
        if len(others) == 1 and places.size:
            places = _moved_vertices(places, axis, others[0], pooled[key])
        else:
            even = interpolated(places, axis, pooled[key].sources(0, keeps_steps=True))
            is_past_a_pole = letter == "Y" and (abs(even) > 90).any()
            keeps_steps = not (is_past_a_pole or has_bounds)
            places = interpolated(places, axis, pooled[key].sources(0, keeps_steps))
    if is_wrapped:
        return np.where((places < low) | (places > high), (places - low) % 360 + low, places)
    return places.clip(-90, 90) if letter == "Y" else places


def _moved_vertices(bounds: Array, axis: int, vertex_axis: int, resized: _Resized) -> Array:
    """Take each vertex from the first or the last old cell, by the side that it lies on."""
    cells = np.moveaxis(bounds, (vertex_axis, axis), (0, 1))
    if len(cells) == 2:  # An interval, which in a climatology reaches far past the next one.
        is_rising = np.nansum(cells[:, -1] - cells[:, 0]) * np.nansum(cells[1] - cells[0]) >= 0
        far_side = [int(is_rising)]
    else:  # Half of the corners touch the next cell.
        gaps = [min(np.nansum(abs(own[:-1] - other[1:])) for other in cells) for own in cells]
        far_side = list(np.argsort(gaps, kind="stable")[: len(cells) // 2])
    new = [
        interpolated(vertex, 0, resized.sources(1 if at in far_side else -1))
        for at, vertex in enumerate(cells)
    ]
    return np.moveaxis(np.stack(new), (0, 1), (vertex_axis, axis))
