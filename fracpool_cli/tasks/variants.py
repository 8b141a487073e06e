"""Several random grids for one input."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from fracpool_cli.engine.grids.seeds import for_file
from fracpool_cli.errors import UsageError
from fracpool_cli.settings.files import WriteSettings
from fracpool_cli.tasks.grid_source import GridSource
from fracpool_cli.tasks.stacks import Stack

MOST_VARIANTS = 100


def check_variants(count: int | None, grid: GridSource, write: WriteSettings) -> None:
    if count is None:
        return
    if not 1 <= count <= MOST_VARIANTS:
        raise UsageError(f"--variants {count} is out of range; give 1 to {MOST_VARIANTS}")
    if grid.settings is None or (grid.settings.fixed and grid.settings.seed is None):
        raise UsageError("--variants draws grids from a seed; drop -u and --load-grid")
    if write.folder is None or write.save_grid:
        what = f"-o {write.file}" if write.file else f"--save-grid {write.save_grid}"
        way = "give -o a folder" if write.file else "each variant's seed is in the record"
        raise UsageError(f"{what} is one file, but --variants makes several; {way}")


def variants_of(grid: GridSource, count: int | None) -> dict[str, GridSource]:
    """By how its outputs' kinds begin. Stored results depend on these seeds staying as they are."""
    if count is None or grid.settings is None:
        return {"": grid}
    # No file has such a path, so no variant shares its seed with a file.
    seeds = [for_file(grid.settings, f"\0variant {number}") for number in range(1, count)]
    return {f"v{n}.": replace(grid, settings=s) for n, s in enumerate([grid.settings, *seeds])}


def repeats(stacks: Collection[Stack]) -> list[str]:
    """A warning if some variants have one grid, and so are one result."""
    if len(stacks) == 1 or any(stack.layering.by_plane for stack in stacks):
        return []
    if (different := len({stack.layers for stack in stacks})) == len(stacks):
        return []
    if different == 1 and all(stack.notes() for stack in stacks):
        return [
            f"its {len(stacks)} variants are all the same, as its size is a whole multiple of the "
            "result's; another --fit, -s or -r gives different ones"
        ]
    return [
        f"its {len(stacks)} variants have only {different} different grid{'s' * (different > 1)}; "
        "--scheme random has many more"
    ]
