"""`fracpool info`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from fracpool_cli.engine.arrays.dtypes import dtype_name
from fracpool_cli.engine.arrays.summary import summarize
from fracpool_cli.image import Header, Image
from fracpool_cli.tasks.layouts import assume
from fracpool_cli.tasks.outputs import Outputs
from fracpool_cli.tasks.record import Record
from fracpool_cli.tasks.task import Job, Task


@dataclass(frozen=True)
class InfoTask(Task):
    command = "info"

    def outputs(self, job: Job, headers: Sequence[Header]) -> dict[str, str]:
        return {}

    def run(self, job: Job, images: Sequence[Image], outputs: Outputs, record: Record) -> None:
        header, origin = images[0].header, images[0].header.origin
        low, high, nans, infinities = summarize(images[0].whole())[:4]
        other = assume(header.shape, bags=True)[0] if origin.assumed else header.layout
        has_icc = header.colour is not None and header.colour.icc is not None
        record.details |= {"weldon_layout": other, "min": low, "max": high, "nan_count": nans}
        record.details |= {"inf_count": infinities, "icc_profile": has_icc}
        ends = " to ".join(f"{x:.7g}" if isinstance(x, float) else str(x) for x in (low, high))
        facts = {
            "format": origin.format + (f", key {origin.key}" if origin.key else ""),
            "shape": " x ".join(map(str, header.shape)),
            "layout": header.layout + f" ({other} for weldon)" * (other != header.layout),
            "dtype": dtype_name(header.dtype),
            "range": ("no finite value" if low is None else ends)
            + f", and {infinities} infinite" * bool(infinities),
            "NaN": str(nans),
            "conversions": "; ".join(origin.conversions) or "none",
            "ICC profile": "kept for image outputs, not applied" * has_icc,
        }
        record.lines += [f"{label:<12}{text}" for label, text in facts.items() if text]
