"""Evidence that a job's files are as it left them."""

from __future__ import annotations

import os
from collections.abc import Iterable

from fracpool_cli.pipeline.jobs import Job, Work


def input_stamps(work: Work, job: Job) -> list[list[int] | None]:
    """With the change time, so that a file swapped for one of equal size and date counts as new."""
    paths = filter(None, (job.source, work.recipe.load_grid))
    return [_stamp(work.locate(path)) for path in paths]


def output_stamps(work: Work, paths: Iterable[str]) -> dict[str, list[int] | None]:
    """By path below the output folder, so that it does not matter how that folder is spelled."""
    prefix = os.path.join(work.folder or "", "")
    stamps = ((path, _stamp(work.locate(path))) for path in paths)
    return {path.removeprefix(prefix): stamp and stamp[:2] for path, stamp in stamps}


def _stamp(path: str) -> list[int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
