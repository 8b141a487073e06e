"""The work of `fracpool info` on one input."""

from __future__ import annotations

from dataclasses import asdict

from fracpool_cli.engine.arrays.summary import summarize
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.reading import read
from fracpool_cli.pipeline.jobs import Record, blank_record
from fracpool_cli.pipeline.layouts import choose_layout
from fracpool_cli.pipeline.running import recording
from fracpool_cli.pipeline.session import note_input
from fracpool_cli.settings.runs import ReadSettings


def inspect(source: str, settings: ReadSettings, problem: str | None) -> Record:
    record = blank_record("info", source, asdict(settings))
    with recording(record):
        if problem:
            raise FracpoolError(problem)
        loaded = read(source, settings)
        note_input(record, loaded, choose_layout(loaded, settings.layout, "pool"))
        summary = summarize(loaded.data)
        record.update(
            weldon_layout=choose_layout(loaded, settings.layout, "weldon").layout,
            min=summary.low,
            max=summary.high,
            nan_count=summary.nans,
            inf_count=summary.infinities,
            icc_profile=loaded.icc is not None,
        )
    return record
