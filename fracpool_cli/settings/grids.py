"""How to cut the pooled axes into windows."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass, replace

from fracpool_cli.errors import UsageError
from fracpool_cli.settings.checks import check_choice

SCHEMES = ("paddle", "torch", "paddle-docs", "pseudorandom", "random")
MAX_LAYERS = 100

Sizes = tuple[int | None, ...]


def _listed(values: tuple[object, ...]) -> str:
    return ",".join("none" if value is None else str(value) for value in values)


@dataclass(frozen=True)
class GridSettings:
    """How to cut the pooled axes. A tuple has one entry for all axes, or one for each."""

    output_size: Sizes | None = None
    ratio: tuple[float, ...] | None = None
    kernel_size: tuple[int, ...] | None = None
    overlap: bool = False
    scheme: str = "paddle"
    seed: int | None = None
    random_u: tuple[float, ...] | None = None
    layers: int = 1

    def __post_init__(self) -> None:
        check_choice("scheme", self.scheme, SCHEMES)
        self._check_sizes()
        self._check_kernel()
        self._check_randomness()

    def seeded(self, earlier: int | None = None) -> GridSettings:
        """These settings, with an earlier run's seed or a new one if nothing fixes the grid yet."""
        if self.seed is not None or self.random_u is not None:
            return self
        return replace(self, seed=int.from_bytes(os.urandom(4)) if earlier is None else earlier)

    def _check_sizes(self) -> None:
        if self.output_size is not None and self.ratio is not None:
            raise UsageError("an output size and a ratio both set the size; give only one")
        for name, sizes in (("output size", self.output_size), ("kernel size", self.kernel_size)):
            if sizes == ():
                raise UsageError(f"the {name} is empty; give one number, or one for each axis")
            if sizes and any(size is not None and size < 1 for size in sizes):
                raise UsageError(f"{name} {_listed(sizes)} is too small; each must be at least 1")
        if self.ratio is not None and not (
            self.ratio and all(0 < ratio < math.inf for ratio in self.ratio)
        ):
            raise UsageError(f"ratio {_listed(self.ratio)} must be a positive number, like 1.5")
        if not 1 <= self.layers <= MAX_LAYERS:
            raise UsageError(f"{self.layers} layers cannot be pooled; give 1 to {MAX_LAYERS}")

    def _check_kernel(self) -> None:
        if self.kernel_size is None:
            if self.scheme == "torch":
                raise UsageError("scheme torch needs a kernel size; give one, or use scheme paddle")
        elif self.overlap:
            raise UsageError("overlap extends disjoint windows, so it takes no kernel size")
        elif self.scheme in ("paddle-docs", "pseudorandom"):
            raise UsageError(f"scheme {self.scheme} takes no kernel size; scheme paddle does")

    def _check_randomness(self) -> None:
        if self.seed is not None and self.seed < 0:
            raise UsageError(f"seed {self.seed} is negative; give 0 or more")
        if self.random_u is None:
            return
        if self.scheme == "random":
            raise UsageError("scheme random has no u; give a seed, or use scheme pseudorandom")
        if self.seed is not None:
            raise UsageError("u fixes the grid, so a seed would have no effect; give only one")
        if not (self.random_u and all(0 < u < 1 for u in self.random_u)):
            raise UsageError(f"u {_listed(self.random_u)} must lie strictly between 0 and 1")
