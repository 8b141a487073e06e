"""What `pool` and `check` share: settings that make grids, or layers that were given."""

from __future__ import annotations

from dataclasses import dataclass

from fracpool_cli.engine.grids.layers import Layers
from fracpool_cli.engine.grids.seeds import for_file
from fracpool_cli.errors import UsageError
from fracpool_cli.library.requests import InputFile, Request
from fracpool_cli.settings.grids import GridSettings
from fracpool_cli.settings.recorded import recorded


@dataclass(frozen=True, kw_only=True)
class GridRequest(Request):
    grid: GridSettings | Layers
    load_grid: str | None = None
    seed_per_file: bool = False

    def __post_init__(self) -> None:
        if self.seed_per_file and not self._has_seed:
            raise UsageError("nothing is drawn for this grid, so --seed-per-file has no effect")

    @property
    def _has_seed(self) -> bool:
        grid = self.grid
        return isinstance(grid, GridSettings) and grid.rule.is_random and not grid.has_given_u

    def grid_for(self, source: InputFile) -> GridSettings | Layers:
        if self.seed_per_file and isinstance(self.grid, GridSettings):
            return for_file(self.grid, source.relative_stem)
        return self.grid

    @property
    def shared_inputs(self) -> tuple[str, ...]:
        path = self.grid.u_file if isinstance(self.grid, GridSettings) else self.load_grid
        return (path,) if path else ()

    @property
    def grid_settings(self) -> dict[str, object]:
        found = {"load_grid": self.load_grid, "seed_per_file": self.seed_per_file}
        if isinstance(self.grid, Layers):
            return {**found, "like": self.grid.like}
        return {**recorded(self.grid), "scheme": self.grid.rule.name, **found}
