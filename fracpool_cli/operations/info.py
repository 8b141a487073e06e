"""`info`: what an image holds, and how it was read."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

from fracpool_cli.engine.arrays.dtypes import dtype_name
from fracpool_cli.engine.arrays.scanning import Summary, summarize
from fracpool_cli.image import PRINTED, Axis, Header, Image
from fracpool_cli.operations.layouts import Guess, guess_for_bags, guess_for_pooling, with_layout
from fracpool_cli.operations.operation import InputFile, Operation, Plan, WorkFiles
from fracpool_cli.operations.record import Record
from fracpool_cli.settings.recorded import recorded

_MOST_LISTED, _LONGEST = 12, 200


@dataclass(frozen=True, kw_only=True)
class InfoOperation(Operation[None]):
    """Its images are the input with its layout, and the input as it was read. It only reports."""

    command = "info"

    @property
    def settings(self) -> dict[str, object]:
        return recorded(self.read)

    def open(self, source: InputFile, stack: ExitStack) -> list[Image]:
        image = source.open(self.read, stack)
        header = image.header
        guess = None if self.read.layout else guess_for_pooling(header)
        if guess and guess.others:  # Nothing is pooled, so the doubt is only pointed out.
            header = header.with_warnings(f"{guess.doubt(header.shape)} to pool it")
        header = with_layout(header, self.read.layout, guess and Guess(guess.layout))
        return [replace(image, header=header), image]

    def plan(self, source: InputFile, images: Sequence[Image], last: Plan | None = None) -> Plan:
        return Plan(source, images)

    def run(self, plan: Plan, work_files: WorkFiles, record: Record) -> None:
        image, as_read = plan.images
        header, summary = image.header, _summary(image)
        guess = guess_for_bags(as_read.header) if header.origin.assumed else None
        weldon_layout = guess.layout if guess else header.layout
        # An array's axes have only the names that a layout gave them.
        axes = () if header.origin.assumed else header.own_axes
        own = header.metadata.facts() if header.metadata else {}
        record.details |= _fields(header, axes, summary) | {"weldon_layout": weldon_layout, **own}
        phrases = _phrases(header, axes, summary, own, weldon_layout)
        record.lines += [f"{label:<11} {text}" for label, text in phrases.items() if text]


def _fields(header: Header, axes: Sequence[Axis], summary: Summary) -> dict[str, object]:
    """The fields of the record."""
    nodata = header.nodata
    return {
        "min": summary.low,
        "max": summary.high,
        "nan_count": summary.nans,
        "inf_count": summary.infinities,
        "icc_profile": bool(header.colour and header.colour.icc),
        "axes": "".join(axis.name for axis in axes) or None,
        "axis_sizes": [axis.size for axis in axes],
        "scale": {axis.name: axis.spacing for axis in axes if axis.spacing},
        "units": {axis.name: axis.unit for axis in axes if axis.unit},
        "channel_names": [label for axis in axes for label in axis.labels],
        "nodata": nodata if nodata is None or math.isfinite(nodata) else str(nodata),
        "validity_mask": header.masked,
        "missing_count": summary.missing,
        "alpha": header.alpha,
        "other_keys": list(header.origin.others),
        "crs": None,
    }


def _phrases(
    header: Header,
    axes: Sequence[Axis],
    summary: Summary,
    own: dict[str, object],
    weldon_layout: str,
) -> dict[str, str]:
    """The lines for the terminal, by label. What does not apply is empty."""
    origin, layout = header.origin, header.layout
    is_plain = {axis.name for axis in axes} <= set("NYXC") and not header.axes[0].parts
    has_icc = header.colour is not None and header.colour.icc
    return {
        "format": f"{origin.format}, key {origin.key}" if origin.key else origin.format,
        "shape": " x ".join(map(str, header.shape)),
        "layout": layout if weldon_layout == layout else f"{layout} ({weldon_layout} for weldon)",
        "axes": "" if is_plain else _axes_text(axes),
        "scale": ", ".join(_scale_text(axis) for axis in axes if axis.spacing),
        "channels": _listed([label for axis in axes for label in axis.labels]),
        **{_label(name): _fact_text(fact) for name, fact in own.items()},
        "dtype": dtype_name(header.dtype),
        "range": _range_text(summary),
        "NaN": str(summary.nans),
        "missing": _missing_text(header, summary),
        "alpha": "" if header.alpha is None else f"channel {header.alpha}",
        "conversions": "; ".join(origin.conversions) or "none",
        "ICC profile": "kept for image outputs, not applied" if has_icc else "",
        "also holds": _listed(origin.others),
    }


def _range_text(summary: Summary) -> str:
    text = f"{_number(summary.low)} to {_number(summary.high)}"
    if summary.low is None:
        text = "no finite value"
    return f"{text}, and {summary.infinities} infinite" if summary.infinities else text


def _missing_text(header: Header, summary: Summary) -> str:
    marks = []
    if header.nodata is not None:
        marks.append(f"nodata {header.nodata}")
    if header.masked:
        marks.append("a validity mask")
    return f"{summary.missing}, by {' and '.join(marks)}" if marks else ""


def _summary(image: Image) -> Summary:
    parts = [summarize(image.read(box), image.missing(box)) for box in image.strips()]
    ends = [end for part in parts for end in part[:2] if end is not None]
    counts = (sum(each) for each in zip(*(part[2:] for part in parts), strict=True))
    return Summary(min(ends, default=None), max(ends, default=None), *counts)


def _number(value: object) -> str:
    return f"{value:.7g}" if isinstance(value, float) else str(value)


def _axes_text(axes: Sequence[Axis]) -> str:
    return f"{''.join(axis.name for axis in axes)}, {' x '.join(str(axis.size) for axis in axes)}"


def _scale_text(axis: Axis) -> str:
    if axis.spacing and axis.unit == PRINTED:
        return f"{axis.name} {1 / axis.spacing:.5g} dpi"
    return f"{axis.name} {_number(axis.spacing)} {axis.unit or ''}".rstrip()


def _label(name: str) -> str:
    return name.upper() if name in ("crs", "wcs") else name.replace("_", " ")


def _fact_text(fact: object) -> str:
    """A fact of a file's metadata as text, cut short. The record has all of it."""
    if isinstance(fact, list | tuple):
        text = ", ".join(
            f"[{_fact_text(x)}]" if isinstance(x, list) else _fact_text(x) for x in fact
        )
    else:
        text = "" if fact is None else f"{fact:.10g}" if isinstance(fact, float) else str(fact)
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}..."


def _listed(names: Sequence[str]) -> str:
    text = ", ".join(names[:_MOST_LISTED])
    return f"{text} and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else text
