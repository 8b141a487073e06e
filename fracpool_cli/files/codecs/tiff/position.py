"""GeoTIFF: where a raster lies on the earth."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.files.codecs.tiff.stacks import Scale, Tag, positive
from fracpool_cli.files.refusals import damaged
from fracpool_cli.image import Sampling, World

_SCALE, _TIE_POINTS, _MATRIX, _RPC = 33550, 33922, 34264, 50844
_KEYS, _DOUBLES, _TEXTS = 34735, 34736, 34737
_MODEL, _RASTER_TYPE, _GEOGRAPHIC, _PROJECTED, _LINEAR_UNIT = 1024, 1025, 2048, 3072, 3076
_CITATIONS = (1026, 3073, 2049)
_USER_DEFINED = 32767
_UNITS = {9001: "m", 9002: "ft", 9003: "US ft"}
LARGEST = 1e100
"""Products of a position's numbers must stay finite."""
Numbers = tuple[float, ...]


@dataclass(frozen=True)
class Position:
    """Columns and rows count from the first pixel's corner, also under PixelIsPoint."""

    transform: Numbers = ()
    """`x = a * column + b * row + c` and `y = d * column + e * row + f`, as `a` to `f`."""
    heights: Numbers = (0.0, 0.0)
    """The scale and the offset from values to heights."""
    points: tuple[Numbers, ...] = ()
    """Control points: column, row, value, x, y and z."""
    rpc: Numbers = ()
    keys: tuple[int, ...] = ()
    doubles: Numbers = ()
    texts: bytes = b""
    """These three are the CRS, as stored."""

    @classmethod
    def of(cls, ifd: Any) -> Self:
        scale, ties, matrix, rpc, keys, doubles = (
            _numbers(ifd, code) for code in (_SCALE, _TIE_POINTS, _MATRIX, _RPC, _KEYS, _DOUBLES)
        )
        if len(ties) % 6 or len(matrix) not in (0, 16) or not all(0 <= k < 1 << 16 for k in keys):
            raise damaged("tiff", "its GeoTIFF tags are malformed")
        found = cls(rpc=rpc * (len(rpc) == 92), keys=tuple(map(int, keys)), doubles=doubles)
        found = replace(found, texts=_stored(ifd, _TEXTS))
        if len(scale) > 1 and scale[0] and scale[1] and ties:
            # GDAL takes a negative scale for a writer's slip, and north as up all the same.
            across, down, up = scale[0], -abs(scale[1]), (*scale, 0.0)[2]
            column, row, value, x, y, z = ties[:6]
            transform: Numbers = (across, 0.0, x - column * across, 0.0, down, y - row * down)
            found = replace(found, transform=transform, heights=(up, z - value * up))
        elif matrix:
            transform = tuple(matrix[at] for at in (0, 1, 3, 4, 5, 7))
            found = replace(found, transform=transform, heights=(matrix[10], matrix[11]))
        else:
            found = replace(found, points=tuple(ties[at : at + 6] for at in range(0, len(ties), 6)))
        return found._shifted(-0.5) if found.is_point else found

    @property
    def is_point(self) -> bool:
        return self._key(_RASTER_TYPE) == 2

    @property
    def crs(self) -> str | None:
        code = self._key(_GEOGRAPHIC if self._key(_MODEL) == 2 else _PROJECTED)
        if code and code != _USER_DEFINED:
            return f"EPSG:{code}"
        for key, where, count, start in self._entries():
            if key in _CITATIONS and where == _TEXTS:
                return self.texts[start : start + count].decode(errors="replace").strip("|\0")
        return "user-defined" if any(key >= _GEOGRAPHIC for key, *_ in self._entries()) else None

    @property
    def unit(self) -> str | None:
        return "deg" if self._key(_MODEL) == 2 else _UNITS.get(self._key(_LINEAR_UNIT) or 0)

    @property
    def scales(self) -> dict[str, Scale]:
        a, b, _, d, e, _ = self.transform
        steps = {"Y": math.hypot(b, e), "X": math.hypot(a, d)}
        return {name: (positive(step), self.unit) for name, step in steps.items()}

    @property
    def contents(self) -> tuple[str, ...]:
        has = {"CRS": self.crs, "transform": self.transform, "control points": self.points}
        return tuple(name for name, value in (has | {"RPCs": self.rpc}).items() if value)

    def facts(self) -> dict[str, object]:
        found = {
            "crs": self.crs,
            "transform": list(self.transform),
            "control_points": len(self.points),
        }
        return {name: value for name, value in found.items() if value}

    def world(self) -> World | None:
        if not self.transform:
            return None
        a, b, c, d, e, f = self.transform

        def locate(rows: Array, columns: Array) -> tuple[Array, Array]:
            rows, columns = rows + 0.5, columns + 0.5
            return a * columns + b * rows + c, d * columns + e * rows + f

        return World("YX", ("x", "y"), (self.unit or "",) * 2, locate)

    def sampled(self, down: Sampling, across: Sampling) -> Self:
        left, top = (each.first + (1 - each.step) / 2 for each in (across, down))
        rpc = list(self.rpc)
        for at, (first, step) in enumerate((down, across) if rpc else ()):
            rpc[2 + at], rpc[7 + at] = (rpc[2 + at] - first) / step, rpc[7 + at] / step
        return replace(self._moved(left, top, across.step, down.step), rpc=tuple(rpc))

    def tags(self) -> list[Tag]:
        stored = self._shifted(0.5) if self.is_point else self
        numbers = {_TIE_POINTS: sum(stored.points, ()), _DOUBLES: self.doubles, _RPC: self.rpc}
        if stored.transform:
            (a, b, c, d, e, f), (up, z) = stored.transform, self.heights
            if b == d == 0 and a > 0 > e:
                numbers |= {_SCALE: (a, -e, up), _TIE_POINTS: (0, 0, 0, c, f, z)}
            else:
                numbers[_MATRIX] = (a, b, 0, c, d, e, 0, f, 0, 0, up, z, 0, 0, 0, 1)
        tags: list[Tag] = [(k, "d", len(v), v, False) for k, v in numbers.items() if v]
        tags += [(_KEYS, "H", len(self.keys), self.keys, False)] * bool(self.keys)
        return tags + [(_TEXTS, "s", 0, self.texts, False)] * bool(self.texts)

    def _entries(self) -> list[tuple[int, ...]]:
        return [self.keys[at : at + 4] for at in range(4, len(self.keys) - 3, 4)]

    def _key(self, wanted: int) -> int | None:
        return next(
            (v for key, where, _, v in self._entries() if key == wanted and not where), None
        )

    def _shifted(self, by: float) -> Self:
        return self._moved(by, by, 1, 1)

    def _moved(self, left: float, top: float, width: float, height: float) -> Self:
        """For pixels of this size, the first of which has its corner at `left` and `top`."""
        transform: Numbers = ()
        for a, b, c in (self.transform[:3], self.transform[3:]) if self.transform else ():
            transform += (a * width, b * height, a * left + b * top + c)
        points = tuple(((p[0] - left) / width, (p[1] - top) / height, *p[2:]) for p in self.points)
        return replace(self, transform=transform, points=points)


def _numbers(ifd: Any, code: int) -> Numbers:
    values = tuple(np.ravel(ifd.tags.valueof(code, ())).astype(float).tolist())
    if code != _DOUBLES and not all(abs(value) < LARGEST for value in values):
        raise damaged("tiff", "its GeoTIFF tags are not all usable numbers")
    return values


def _stored(ifd: Any, code: int) -> bytes:
    """The keys count bytes into this text, so it must not be trimmed or recoded."""
    if (tag := ifd.tags.get(code)) is None:
        return b""
    ifd.parent.filehandle.seek(tag.valueoffset)
    return bytes(ifd.parent.filehandle.read(tag.count)).rstrip(b"\0")
