"""Whether to decode the input before the rest of the program is loaded."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from fracpool_cli.cli.options.common import Given
from fracpool_cli.settings.files import ReadSettings

if TYPE_CHECKING:
    from fracpool_cli.tasks.early import Early

_PHOTOS = (".jpg", ".jpeg", ".png", ".webp")
_FEWEST_BYTES = 1 << 16


def head_start(given: Given, settings: ReadSettings) -> Early | None:
    """Only for one photo that this process will surely read, and not under `--jobs 1`."""
    others = (given[name] for name in ("dry_run", "resume", "scheduler", "files_from"))
    if len(given["inputs"]) != 1 or any(others) or given["jobs"] == 1:
        return None
    (source,) = given["inputs"]
    is_photo = source.lower().endswith(_PHOTOS) and os.path.isfile(source)
    if not is_photo or os.path.getsize(source) < _FEWEST_BYTES:
        return None
    from fracpool_cli.tasks.early import open_early

    return open_early(source, settings)
