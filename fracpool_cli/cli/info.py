"""`fracpool info`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import click

from fracpool_cli.cli import options
from fracpool_cli.cli.terminal import show
from fracpool_cli.settings.runs import BatchSettings, ReadSettings


@click.command(short_help="How each file would be read.")
@options.inputs
@options.reading
@options.filtering
@options.reporting
def info(**given: Any) -> int:
    """Show each INPUT's format, shape, layout, dtype and range, and every conversion applied.

    \b
    Examples:
      fracpool info scan.tif
      fracpool info slides --key attention_scores --json
    """
    settings = options.build(ReadSettings, given)
    from fracpool_cli.batch.finding import Search
    from fracpool_cli.cli.report import Report, name_of
    from fracpool_cli.pipeline.inspecting import inspect

    search = Search(given["inputs"], options.build(BatchSettings, given))
    report = Report(len(search.files), given["as_json"], given["quiet"])
    for file in search.files:
        record = inspect(file.path, settings, file.problem)
        report.add(record)
        if record["status"] == "ok" and not given["as_json"]:
            show(name_of(record))
            for label, text in _facts(record):
                show(f"  {label:<12}{text}")
    report.close(passed_over=search.passed_over)
    return 1 if report.failed else 0


def _facts(record: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    yield "format", record["input_format"] + (f", key {record['key']}" if record["key"] else "")
    yield "shape", " x ".join(map(str, record["input_shape"]))
    other = record["weldon_layout"]
    yield (
        "layout",
        record["layout"] + (f" ({other} for weldon)" if other != record["layout"] else ""),
    )
    yield "dtype", record["dtype"]
    ends = [
        f"{end:.7g}" if isinstance(end, float) else str(end)
        for end in (record["min"], record["max"])
    ]
    infinite = f", and {record['inf_count']} infinite" if record["inf_count"] else ""
    yield "range", ("no finite value" if record["min"] is None else " to ".join(ends)) + infinite
    yield "NaN", str(record["nan_count"])
    yield "conversions", "; ".join(record["conversions"]) or "none"
    if record["icc_profile"]:
        yield "ICC profile", "kept for image outputs, not applied"
