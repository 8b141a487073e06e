"""What the writer needs to find the rest of a result in its input file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.image import Metadata, Sampling, World
from fracpool_cli.image.placement import chained, interpolated


@dataclass(frozen=True)
class NetcdfMetadata(Metadata):
    path: str
    """The input's, absolute. It is never written."""
    stamp: tuple[int, int]
    """The input's size and time of change, to tell if it is still the same file."""
    dimensions: tuple[str, ...]
    """The key of the dimension behind each axis."""
    coordinates: Mapping[str, tuple[Array, str]] = field(default_factory=dict)
    """The input's coordinates, with their units, by the names of the axes."""
    value_unit: str = ""
    samplings: Mapping[str, Sampling] = field(default_factory=dict)
    is_summed: bool = False
    dropped: tuple[str, ...] = ()
    partial: tuple[str, ...] = ()
    """The keys of the companions that lack a pooled axis, such as a zonal mean."""

    @property
    def format(self) -> str:
        return "netcdf"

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

    def summed(self) -> Self:
        """A variable that was repeated along an axis has no meaningful sum."""
        left_out = tuple(f"variable {key}" for key in self.partial)
        return replace(self, is_summed=True, dropped=(*self.dropped, *left_out))

    def facts(self) -> dict[str, object]:
        found: dict[str, object] = {"dimensions": list(self.dimensions)}
        return found | {"value_unit": self.value_unit} if self.value_unit else found

    def world(self) -> World | None:
        if not {"Y", "X"} <= self.coordinates.keys():
            return None

        def along(name: str, places: Array) -> Array:
            first, step = self.samplings.get(name, Sampling())
            values, _ = self.coordinates[name]
            return interpolated(values, 0, first + step * np.ravel(places)).reshape(
                np.shape(places)
            )

        def locate(rows: Array, columns: Array) -> Sequence[Array]:
            return np.broadcast_arrays(along("X", columns), along("Y", rows))

        return World("YX", ("x", "y"), (self.coordinates["X"][1], self.coordinates["Y"][1]), locate)
