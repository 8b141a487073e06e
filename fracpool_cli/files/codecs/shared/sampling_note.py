"""A line of text that records where a result's elements lay in its input, for `unpool`."""

from __future__ import annotations

import json
import math

from fracpool_cli.image import Axis, Header, Sampling

PREFIX = "fracpool sampling "
ATTRIBUTE = "fracpool_sampling"
"""Its name in HDF5 and netCDF."""


def sampling_note(header: Header) -> str:
    """The note of a result: each axis's size, first and step. Empty if it spans its input."""
    axes = {axis.name: [axis.size, *axis.sampling] for axis in header.pooled_axes if axis.sampling}
    return PREFIX + json.dumps(axes) if axes else ""


def with_samplings(header: Header, note: str) -> Header:
    """Give a header the samplings that a note records.

    Other programs carry the text into files that they crop or resize, so the sizes must still fit.
    """
    if not note.startswith(PREFIX):
        return header
    try:
        recorded = {
            name: (size, Sampling(float(first), float(step)))
            for name, (size, first, step) in json.loads(note.removeprefix(PREFIX)).items()
        }
    except (ValueError, TypeError, AttributeError):
        return header
    sizes = {axis.name: axis.size for axis in header.own_axes}
    for name, (size, (first, step)) in recorded.items():
        if sizes.get(name, 1) != size or not (math.isfinite(first) and 0 < step < math.inf):
            return header

    def noted(axis: Axis) -> Axis:
        sampling = recorded[axis.name][1] if axis.name in recorded else None
        return axis._replace(sampling=sampling, parts=tuple(map(noted, axis.parts)))

    return header._replace(axes=tuple(map(noted, header.axes)))
