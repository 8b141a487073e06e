"""NIfTI 1 and 2, plain or with gzip. nibabel reads and writes the header."""

from __future__ import annotations

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, BinaryIO, Self

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, check_dtype, native
from fracpool_cli.errors import FracpoolError, missing_extra
from fracpool_cli.files.codecs.shared.flat import Flat, flat_image, packing, runs, unpacked
from fracpool_cli.files.codecs.shared.scaling import Scaling
from fracpool_cli.files.codecs.shared.tags import NOTE_PREFIX, sampling_note, with_samplings
from fracpool_cli.image import PRINTED, Axis, Header, Image, Metadata, Origin, Sampling, World
from fracpool_cli.image.kinds import CLASSES
from fracpool_cli.settings.files import ReadSettings

try:
    import nibabel
except ImportError:
    raise missing_extra("NIfTI", "nifti") from None

_NAMES = "XYZTUVW"
_SPACE_UNITS = {1: "m", 2: "mm", 3: "µm"}
_TIME_UNITS = {8: "s", 16: "ms", 24: "µs", 32: "Hz", 40: "ppm", 48: "rad/s"}
_UNIT_CODES = {unit: code for code, unit in (_SPACE_UNITS | _TIME_UNITS).items()}
_METRES = {"Å": 1e-10, "pm": 1e-12, "nm": 1e-9, "mm": 1e-3, "cm": 1e-2, "m": 1.0, "meter": 1.0}
_METRES |= {"km": 1e3, PRINTED: 0.0254, "in": 0.0254, "ft": 0.3048}
_METRES |= dict.fromkeys(["µm", "um", "μm", "micron", "microns"], 1e-6)
_SECONDS = {"ns": 1e-9, "µs": 1e-6, "us": 1e-6, "ms": 1e-3, "msec": 1e-3, "s": 1.0, "sec": 1.0}
_SECONDS |= {"min": 60.0, "h": 3600.0, "d": 86400.0}
_COLOURS = {3: "RGB", 4: "RGBA"}
_CIFTI = range(3000, 3100)
_CLASS_INTENTS = (1002, 1003)
"""Labels, and those of NeuroNames."""
_COMMENT = 6
_LONGEST_IN_VERSION_1 = 32767

# nibabel reports each harmless field that it repairs.
_REPAIRS = logging.getLogger(__name__)
_REPAIRS.addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Nifti(Metadata):
    """A NIfTI header, with its affine."""

    fields: Any
    """nibabel's header."""
    scaling: Scaling | None
    format = "nifti"

    @property
    def contents(self) -> tuple[str, ...]:
        fields = self.fields
        parts = {
            "affine": fields["sform_code"] or fields["qform_code"],
            "intent": fields["intent_code"],
            "header extensions": fields.extensions,
        }
        return tuple(name for name, present in parts.items() if present)

    def sampled(self, samplings: Mapping[str, Sampling]) -> Self:
        first, step = np.array([samplings.get(name, Sampling()) for name in _NAMES]).T
        old, new = self.fields, self.fields.copy()
        to_input = nibabel.affines.from_matvec(np.diag(step[:3]), first[:3])
        if old["sform_code"]:
            new.set_sform(old.get_sform() @ to_input, int(old["sform_code"]))
        if old["qform_code"]:
            corner = (old.get_qform() @ to_input)[:3, 3]
            new["qoffset_x"], new["qoffset_y"], new["qoffset_z"] = corner
        new["toffset"] += first[3] * old["pixdim"][4]
        new["pixdim"][1:] *= step
        across = old.get_dim_info()[2]
        if step[2 if across is None else across] != 1:
            for name in ("slice_code", "slice_start", "slice_end", "slice_duration"):
                new[name] = 0
        # Unpooling fills in zeros, for which there may be no stored number.
        lost = self.scaling and step.min() < 1 and not self.scaling.holds(0)
        return replace(self, fields=new, scaling=None if lost else self.scaling)

    def summed(self) -> Self:
        fields = self.fields.copy()
        fields["cal_min"] = fields["cal_max"] = 0
        return replace(self, fields=fields, scaling=None)

    def facts(self) -> dict[str, object]:
        return {"affine": self.fields.get_best_affine().tolist()}

    def caveats(self) -> tuple[str, ...]:
        found = []
        if self.fields["slice_code"]:
            found.append("its slice timing is dropped if slices are pooled, as --axes XY avoids")
        if set(self.fields.extensions.get_codes()) - {_COMMENT}:
            found.append("its header extensions are copied unchanged, and may describe the input")
        return tuple(found)

    def world(self) -> World:
        count, affine = min(3, int(self.fields["dim"][0])), self.fields.get_best_affine()

        def locate(*at: Array) -> list[Array]:
            return [row[3] + sum(map(np.multiply, row, at)) for row in affine[:3]]

        units = (_units(self.fields)[0] or "",) * 3
        is_assumed = "affine" not in self.contents
        return World(_NAMES[:count], ("x", "y", "z"), units, locate, is_assumed=is_assumed)


def read(file: BinaryIO, kind: str, settings: ReadSettings) -> Image:
    stream = unpacked(file, kind != "nifti")
    fields, warnings = _read_fields(stream)
    if int(fields["intent_code"]) in _CIFTI:
        raise FracpoolError(
            "it is CIFTI, whose values lie on no grid; take out a volume with "
            "`wb_command -cifti-separate`"
        )
    axes, stored = _axes(fields), fields.get_data_dtype()
    order = tuple(reversed(range(len(axes))))
    slope, intercept = (None, None) if stored.names else fields.get_slope_inter()
    if stored.names:
        order += (len(axes),)
        axes += (Axis(len(stored.names), "C", "channel"),)
        stored = np.dtype(np.uint8)
    check_dtype(stored)
    scaling = None
    if slope and (slope, intercept) != (1, 0):
        scaling = Scaling(native(stored), np.dtype(np.float64), slope, intercept or 0)
    conversions = scaling.conversions if scaling else ()
    origin = Origin(kind, None, conversions, warnings, compressed=stream is not file)
    dtype = scaling.dtype if scaling else native(stored)
    note = _take_sampling_note(fields)
    header = Header(axes, dtype, origin, metadata=Nifti(fields, scaling), nan_is_missing=True)
    if int(fields["intent_code"]) in _CLASS_INTENTS:
        header = header._replace(kind=CLASSES)
    header = with_samplings(header, note)
    flat = Flat(fields.get_data_offset(), stored, order, scaling.to_values if scaling else None)
    return flat_image(stream, header, flat, settings)


def _read_fields(stream: BinaryIO) -> tuple[Any, tuple[str, ...]]:
    """Read the header. Broken optional parts are left out, each with a warning."""
    version = nibabel.Nifti2Header if stream.read(7).endswith(b"n+2") else nibabel.Nifti1Header
    stream.seek(0)
    warnings = []
    try:
        fields = version.from_fileobj(stream, check=False)
    except (nibabel.spatialimages.HeaderDataError, ValueError):
        stream.seek(0)
        fields = version(stream.read(version.sizeof_hdr), check=False)
        warnings.append("its header extensions are damaged, and are passed over")
    fields["vox_offset"] = max(fields.get_data_offset(), version.single_vox_offset)
    fields.check_fix(_REPAIRS)
    try:
        fields.get_qform(coded=True)
    except ValueError:
        fields["qform_code"] = 0
        warnings.append("its qform is no rotation, and is passed over")
    return fields, tuple(warnings)


def _take_sampling_note(fields: Any) -> str:
    """Remove our sampling note from the header's extensions, and return it."""
    for at, extension in enumerate(fields.extensions):
        if extension.get_code() == _COMMENT and extension.content.startswith(NOTE_PREFIX.encode()):
            return str(fields.extensions.pop(at).content.decode(errors="replace"))
    return ""


def _units(fields: Any) -> tuple[str | None, ...]:
    """The unit of each of the seven axes."""
    code = int(fields["xyzt_units"])
    return (*[_SPACE_UNITS.get(code & 0o7)] * 3, _TIME_UNITS.get(code & 0o70), None, None, None)


def _axes(fields: Any) -> tuple[Axis, ...]:
    steps = [step if 0 < step < math.inf else None for step in fields["pixdim"][1:5].tolist()]
    described = zip(fields.get_data_shape(), _NAMES, [*steps, *[None] * 3], strict=False)
    return tuple(
        Axis(int(size), name, "pooled" if name in "XYZ" else "batch", step, (step and unit) or None)
        for (size, name, step), unit in zip(described, _units(fields), strict=False)
    )


def obstacle(header: Header) -> str | None:
    count = len(_dimensions(header)[0])
    return f"{count} axes" if count > len(_NAMES) else None


def write(file: BinaryIO, kind: str, image: Image) -> None:
    header, own = image.header, image.header.metadata
    axes, (places, colour) = header.own_axes, _dimensions(header)
    dimensions = [Axis(1) if at is None else axes[at] for at in places]
    fields = own.fields.copy() if isinstance(own, Nifti) else _new_fields(dimensions)
    scaling = own.scaling if isinstance(own, Nifti) else None
    if max(axis.size for axis in dimensions) > _LONGEST_IN_VERSION_1:
        fields = nibabel.Nifti2Header.from_header(fields, check=False)
        fields["sizeof_hdr"] = fields.sizeof_hdr
    stored = scaling.stored if scaling else header.dtype
    fields.set_data_dtype(_COLOURS[axes[colour[0]].size] if colour else stored)
    fields.set_data_shape([axis.size for axis in dimensions])
    fields.set_slope_inter(*((scaling.slope, scaling.intercept) if scaling else (1, 0)))
    if note := sampling_note(header):
        fields.extensions.append(nibabel.nifti1.Nifti1Extension(_COMMENT, note.encode()))
    fields["vox_offset"] = 0  # nibabel then puts the data right after the extensions.
    order = [*(at for at in reversed(places) if at is not None), *colour]
    values = image.whole().reshape([axis.size for axis in axes]).transpose(order)
    stored = stored.newbyteorder(fields.endianness)
    with packing(file, kind != "nifti") as stream:
        fields.write_to(stream)
        for run in runs(values):
            stream.write((scaling.to_stored(run) if scaling else run).astype(stored).data)


def _dimensions(header: Header) -> tuple[list[int | None], list[int]]:
    """Which of the image's own axes each dimension holds, and which makes up an RGB voxel."""
    axes, own = header.own_axes, header.metadata
    rest = list(range(len(axes)))
    if isinstance(own, Nifti):
        is_rgb = own.fields.get_data_dtype().names and header.dtype == np.uint8
        colour = [rest.pop()] if is_rgb else []
        return [*rest], colour
    if header.colour is None and (own is None or header.origin.assumed):
        return [*rest], []  # nibabel then gives back the same array.
    is_rgb = header.dtype == np.uint8 and axes[-1].role == "channel" and axes[-1].size in _COLOURS
    colour = [rest.pop()] if is_rgb else []
    names = {axes[at].name: at for at in rest}
    places = [names.get("X"), names.get("Y"), names.get("Z", names.get("N")), names.get("T")]
    places += [at for at in reversed(rest) if at not in places]
    while places[-1] is None:
        places.pop()
    return places, colour


def _new_fields(dimensions: list[Axis]) -> Any:
    """A header with voxel sizes, and no claim to a place in the world."""
    fields = nibabel.Nifti1Header()
    space, space_code = _in_one_unit(dimensions[:3], _METRES, ("µm", "mm", "m"))
    time, time_code = _in_one_unit(dimensions[3:4], _SECONDS, ("µs", "ms", "s"))
    for number, spacing in enumerate([*space, *time], 1):
        if spacing:
            fields["pixdim"][number] = spacing
    fields["xyzt_units"] = space_code + time_code
    return fields


def _in_one_unit(
    axes: Sequence[Axis], sizes: Mapping[str, float], allowed: Sequence[str]
) -> tuple[list[float | None], int]:
    """Convert the axes' spacings to one of NIfTI's units, and give its code, or 0 if unknown.

    It is the largest unit that is no larger than any of theirs.
    """
    units = {axis.unit or "" for axis in axes if axis.spacing}
    if not units or not units <= sizes.keys():
        code = _UNIT_CODES.get(units.pop(), 0) if len(units) == 1 else 0
        return [axis.spacing for axis in axes], code
    smallest = min(sizes[unit] for unit in units)
    common = max(
        (unit for unit in allowed if sizes[unit] <= smallest),
        key=sizes.__getitem__,
        default=allowed[0],
    )
    spacings = [a.spacing and a.spacing * sizes[a.unit or ""] / sizes[common] for a in axes]
    return spacings, _UNIT_CODES[common]
