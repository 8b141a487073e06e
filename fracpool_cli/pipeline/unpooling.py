"""The work of `fracpool unpool`."""

from __future__ import annotations

from dataclasses import asdict

from fracpool_cli.engine.arrays.layouts import pooled_size
from fracpool_cli.engine.unpooling import looks_scrambled, unpool_array
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.reading import read
from fracpool_cli.files.staging import staged
from fracpool_cli.pipeline.jobs import Job, Record, Work, blank_record
from fracpool_cli.pipeline.layouts import choose_layout
from fracpool_cli.pipeline.running import recording
from fracpool_cli.pipeline.session import Session, note_input
from fracpool_cli.settings.grids import GridSettings, Sizes
from fracpool_cli.settings.runs import ReadSettings, Recipe, WriteSettings


def unpool_file(
    pooled: str, mask: str, size: Sizes, reading: ReadSettings, write: WriteSettings
) -> Record:
    work = Work(Recipe(reading, write, GridSettings(size)))
    settings = {
        "mask": mask,
        "output_size": list(size),
        "stretch": write.stretch,
        **asdict(reading),
    }
    record = blank_record("unpool", pooled, settings)
    with recording(record):
        loaded = read(pooled, reading)
        chosen = choose_layout(loaded, reading.layout, "pool")
        if chosen.doubt:
            raise FracpoolError(chosen.doubt)
        note_input(record, loaded, chosen)
        try:
            indices = read(mask, ReadSettings(max_pixels=reading.max_pixels))
            if indices.layout is not None and indices.data.dtype.itemsize < 4:
                raise FracpoolError("it is a picture; give the .mask.npy file")
        except FracpoolError as error:
            raise FracpoolError(f"mask {mask}: {error}") from error
        result = unpool_array(loaded.data, indices.data, size, chosen.layout)
        record["output_shape"] = list(result.shape)
        width = pooled_size(result.shape, chosen.layout)[-1]
        if looks_scrambled(indices.data, width, chosen.layout):
            record["warnings"].append(
                f"the mask's positions are out of order at width {width}; unless the kernel was "
                "very wide, -s is not the size that was pooled (sizes are height first)"
            )
        with staged() as staging:
            session = Session(work, Job(pooled, "", ""), loaded, chosen.layout, record, staging)
            session.save_result(session.formats(result.shape)[0], result)
    return record
