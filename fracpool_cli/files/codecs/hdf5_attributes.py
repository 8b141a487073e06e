"""What an HDF5 dataset's attributes say of its values and axes, and how pooling changes that."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.files.codecs.shared.sampling_note import ATTRIBUTE
from fracpool_cli.image import Axis, Header, Metadata, Sampling
from fracpool_cli.image.axes import Role
from fracpool_cli.image.placement import chained

FILLS = ("_FillValue", "missing_value")
_PACKING = ("scale_factor", "add_offset")
_RANGES = ("valid_range", "valid_min", "valid_max")
_SPACINGS = ("element_size_um", "resolution", "spacing")
_MEANING = (*_PACKING, *_SPACINGS, "units", "unit", "axistags", "DIMENSION_LABELS")
"""An array that has none of these, and no missing values or scales, loses nothing as .npy."""
_UNCOPIED = (
    *FILLS,
    ATTRIBUTE,
    *("DIMENSION_LIST", "REFERENCE_LIST", "CLASS", "NAME", "_Unsigned", "actual_range"),
    *("grid_mapping", "coordinates", "bounds"),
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
    attributes: Mapping[str, Any]
    scales: tuple[Scale, ...] = ()
    samplings: Mapping[str, Sampling] = field(default_factory=dict)
    """The writer applies them, since an array's axes get their names only from a layout."""
    dropped: tuple[str, ...] = ()

    @property
    def format(self) -> str:
        return "hdf5"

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
        scale, offset = (numbers(self.attributes, name) for name in _PACKING)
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
        """A result's, with its spacings."""
        found = dict(self.attributes)
        for name in found.keys() & _SPACINGS:
            sizes = numbers(found, name)
            axes = [a.name for a in header.axes] if len(sizes) == len(header.axes) else "ZYX"
            pairs = zip(axes, sizes, strict=True)
            found[name] = [self.samplings.get(axis, Sampling()).scaled(n) for axis, n in pairs]
        if tags := _axistags(found):
            for tag, axis in zip(tags, header.axes, strict=False):
                tag["resolution"] = axis.spacing or 0
            found["axistags"] = json.dumps({"axes": tags})
        return found


def metadata_of(dataset: Any) -> Hdf5Metadata:
    attributes = plain_attributes(dataset)
    dropped = []
    for name in _SPACINGS:
        counts = (dataset.ndim, 3) if name == "element_size_um" else (dataset.ndim,)
        sizes = numbers(attributes, name)
        if name in attributes and (len(sizes) not in counts or not np.isfinite(sizes).all()):
            dropped.append(name)  # There is no telling which axes it is for.
            del attributes[name]
    scales = [
        Scale(at, scale.name, scale[()], plain_attributes(scale))
        for at, dimension in enumerate(dataset.dims)
        for scale in dimension.values()
        if scale.shape == (dataset.shape[at],) and scale.dtype.kind in "iuf"
    ]
    return Hdf5Metadata(attributes, tuple(scales), dropped=tuple(dropped))


def plain_attributes(dataset: Any) -> dict[str, Any]:
    """Those that are numbers or text, and that hold for a result too."""
    found = {}
    for name in dataset.attrs:
        with suppress(OSError, TypeError, ValueError):
            value = dataset.attrs[name]
            array = np.asarray(value)
            is_text = array.dtype.kind == "O" and all(isinstance(each, str) for each in array.flat)
            if name not in _UNCOPIED and (is_text or array.dtype.kind in "biufSU"):
                found[name] = value
    return found


def numbers(attributes: Mapping[str, Any], name: str) -> list[float]:
    """An attribute's numbers. Empty if it is absent, or is text."""
    with suppress(KeyError, OSError, TypeError, ValueError):
        array = np.ravel(attributes[name])
        if array.dtype.kind in "iuf":
            return list(array.tolist())
    return []


def valid_range(attributes: Mapping[str, Any]) -> tuple[float, float]:
    both, low, high = (numbers(attributes, name) for name in _RANGES)
    if len(both) == 2:
        return both[0], both[1]
    return low[0] if low else -np.inf, high[0] if high else np.inf


def named_axes(shape: Sequence[int], attributes: Mapping[str, Any]) -> tuple[Axis, ...] | None:
    """By the `axistags` of ilastik and VIGRA, or by HDF5's own labels, if those are letters."""
    tags = _axistags(attributes)
    labels = np.ravel(attributes.get("DIMENSION_LABELS", ())).astype(str).tolist()
    names = [str(tag["key"]).upper() for tag in tags] or [label.upper() for label in labels]
    if len(set(names)) != len(shape) or not {"Y", "X"} <= set(names) <= set("TZYXC"):
        return None
    spacings = [next(iter(numbers(tag, "resolution")), 0) for tag in tags] or [0] * len(shape)
    return tuple(
        Axis(size, name, _ROLES.get(name, "batch"), spacing if 0 < spacing < np.inf else None)
        for size, name, spacing in zip(shape, names, spacings, strict=True)
    )


def _axistags(attributes: Mapping[str, Any]) -> list[dict[str, Any]]:
    with suppress(KeyError, TypeError, ValueError):
        return [{**tag, "key": tag["key"]} for tag in json.loads(attributes["axistags"])["axes"]]
    return []
