"""`fracpool info`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from fracpool_cli.engine.arrays.dtypes import dtype_name
from fracpool_cli.engine.arrays.summary import Summary, summarize
from fracpool_cli.image import PRINTED, Axis, Header, Image
from fracpool_cli.tasks.layouts import assume
from fracpool_cli.tasks.outputs import Outputs
from fracpool_cli.tasks.record import Record
from fracpool_cli.tasks.task import Job, Task

_MOST_LISTED, _LONGEST = 12, 200


@dataclass(frozen=True)
class InfoTask(Task):
    command = "info"

    def outputs(self, job: Job, headers: Sequence[Header]) -> dict[str, str]:
        return {}

    def run(self, job: Job, images: Sequence[Image], outputs: Outputs, record: Record) -> None:
        header, origin, summary = images[0].header, images[0].header.origin, _summary(images[0])
        other = assume(header.shape, bags=True)[0] if origin.assumed else header.layout
        # An array's axes have only the names that a layout gave them.
        axes = () if origin.assumed else header.own_axes
        own = header.metadata.facts() if header.metadata else {}
        nodata, has_icc = header.nodata, bool(header.colour and header.colour.icc)
        record.details |= {
            "weldon_layout": other,
            "min": summary.low,
            "max": summary.high,
            "nan_count": summary.nans,
            "inf_count": summary.infinities,
            "icc_profile": has_icc,
            "axes": "".join(axis.name for axis in axes) or None,
            "axis_sizes": [axis.size for axis in axes],
            "scale": {axis.name: axis.spacing for axis in axes if axis.spacing},
            "units": {axis.name: axis.unit for axis in axes if axis.unit},
            "channel_names": [label for axis in axes for label in axis.labels],
            "nodata": nodata if nodata is None or math.isfinite(nodata) else str(nodata),
            "validity_mask": header.masked,
            "missing_count": summary.missing,
            "alpha": header.alpha,
            "other_keys": list(origin.others),
            "crs": None,
            **own,
        }
        ends = " to ".join(_number(end) for end in summary[:2])
        infinite = f", and {summary.infinities} infinite" * bool(summary.infinities)
        marks = [f"nodata {nodata}"] * (nodata is not None) + ["a validity mask"] * header.masked
        is_plain = {axis.name for axis in axes} <= set("NYXC") and not header.axes[0].parts
        facts = {
            "format": origin.format + (f", key {origin.key}" if origin.key else ""),
            "shape": " x ".join(map(str, header.shape)),
            "layout": header.layout + f" ({other} for weldon)" * (other != header.layout),
            "axes": "" if is_plain else _axes_text(axes),
            "scale": ", ".join(_scale_text(axis) for axis in axes if axis.spacing),
            "channels": _listed([label for axis in axes for label in axis.labels]),
            **{_label(name): _fact_text(fact) for name, fact in own.items()},
            "dtype": dtype_name(header.dtype),
            "range": ("no finite value" if summary.low is None else ends) + infinite,
            "NaN": str(summary.nans),
            "missing": f"{summary.missing}, by {' and '.join(marks)}" * bool(marks),
            "alpha": "" if header.alpha is None else f"channel {header.alpha}",
            "conversions": "; ".join(origin.conversions) or "none",
            "ICC profile": "kept for image outputs, not applied" * has_icc,
            "also holds": _listed(origin.others),
        }
        record.lines += [f"{label:<11} {text}" for label, text in facts.items() if text]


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
    """Whole in the record, and short here."""
    if isinstance(fact, list | tuple):
        text = ", ".join(
            f"[{_fact_text(x)}]" if isinstance(x, list) else _fact_text(x) for x in fact
        )
    else:
        text = "" if fact is None else f"{fact:.10g}" if isinstance(fact, float) else str(fact)
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}..."


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_LISTED} more" * (len(names) > _MOST_LISTED)
    return ", ".join(names[:_MOST_LISTED]) + more
