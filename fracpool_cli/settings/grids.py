"""How to cut the pooled axes into windows."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from fracpool_cli.errors import UsageError
from fracpool_cli.settings.recorded import UNRECORDED
from fracpool_cli.settings.schemes import AREA, FRAMEWORKS, PADDLE, SCHEMES, Scheme
from fracpool_cli.settings.validation import check_choice

if TYPE_CHECKING:
    from fractions import Fraction

MAX_LAYERS = 100
MAX_SKIP = 10**9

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
    scheme: str | None = None
    seed: int | None = None
    random_u: tuple[float, ...] | None = None
    layers: int = 1
    fit: int | None = None
    """What the longest pooled side shrinks to, at the same aspect."""
    like: str | None = None
    """The framework to imitate."""
    skip: int = 0
    global_seed: int | None = None
    u_file: str | None = None
    plane_u: Any = field(default=None, metadata=UNRECORDED, compare=False)
    """An array `[N, C, axes]` with a `u` for each plane: the caller's, or that of `u_file`."""
    pixel_size: tuple[float, ...] | None = None
    """The step of an area grid, in the file's units. A short last window is kept."""
    pixel_step: tuple[Fraction, ...] | None = field(default=None, metadata=UNRECORDED)
    """The pixel size in input elements. Without it, the pixel size itself counts those."""

    def __post_init__(self) -> None:
        if self.scheme is not None:
            check_choice("scheme", self.scheme, tuple(SCHEMES))
        self._check_pixel_size()
        if self.like is not None:
            check_choice("framework", self.like, tuple(FRAMEWORKS))
            self._check_framework(self.like)
        self._check_sizes()
        self._check_kernel()
        self._check_randomness()
        self._check_draws()

    @property
    def rule(self) -> Scheme:
        """The row of the scheme that was given, or else of the framework's own or the default."""
        if self.scheme is not None:
            return SCHEMES[self.scheme]
        if self.has_pixel_size:
            return AREA
        return PADDLE if self.like is None else FRAMEWORKS[self.like].schemes[0]

    @property
    def has_pixel_size(self) -> bool:
        return self.pixel_size is not None or self.pixel_step is not None

    @property
    def has_given_u(self) -> bool:
        return not (self.random_u is None and self.u_file is None and self.plane_u is None)

    @property
    def fixed(self) -> bool:
        """True if the settings determine the grid, so that no seed has to be drawn."""
        return self.seed is not None or self.has_given_u or not self.rule.is_random

    def seeded(self, earlier: int | None = None) -> GridSettings:
        """These settings, with an earlier run's seed or a new one if nothing fixes the grid yet."""
        if self.fixed:
            return self
        return replace(
            self, seed=(int.from_bytes(os.urandom(4)) or 1) if earlier is None else earlier
        )

    def _check_pixel_size(self) -> None:
        if not self.has_pixel_size:
            return
        if not self.rule.has_weights:
            raise UsageError(
                f"a pixel size makes an area grid, so it cannot have scheme {self.scheme}; "
                "give only one"
            )
        others = {"an output size": self.output_size, "a ratio": self.ratio, "fit": self.fit}
        for name, value in others.items():
            if value is not None:
                raise UsageError(f"a pixel size and {name} both set the size; give only one")
        if self.like is not None:
            raise UsageError("no framework pools to a pixel size; give an output size, or no like")
        if self.layers != 1:
            raise UsageError(f"a pixel size is reached in one layer, not in {self.layers}")
        if self.pixel_size is not None and not (
            self.pixel_size and all(0 < size < math.inf for size in self.pixel_size)
        ):
            raise UsageError(
                f"pixel size {_listed(self.pixel_size)} must be a positive number, like 100"
            )

    def _check_framework(self, like: str) -> None:
        framework = FRAMEWORKS[like]
        name, seeds = framework.title, framework.seeds
        if self.rule not in framework.schemes and not self.rule.is_random:
            raise UsageError(
                f"scheme {self.scheme} draws nothing, so it needs no like; leave that out"
            )
        if self.rule not in framework.schemes:
            own = " or ".join(scheme.name for scheme in framework.schemes)
            raise UsageError(f"{name} has no scheme {self.scheme}; use {own}, or give no scheme")
        if self.rule.needs_kernel and self.kernel_size is None:
            raise UsageError("PyTorch needs a kernel size; give the script's own")
        if like != "tensorflow" and self.overlap:
            raise UsageError(f"{name} has no overlap; its windows overlap through a kernel size")
        if like == "tensorflow" and self.kernel_size is not None:
            raise UsageError("TensorFlow has no kernel size; its windows can only overlap by one")
        if like == "tensorflow" and self.seed == 0:
            raise UsageError(
                "TensorFlow takes seed 0 as no seed, and draws a new grid for each call; give the "
                "op another seed, or let fracpool check infer the grid"
            )
        if seeds is not None and self.seed is not None and self.seed not in seeds:
            raise UsageError(f"{name} has no seed {self.seed}; give {seeds[0]} to {seeds[-1]}")

    def _check_sizes(self) -> None:
        if self.output_size is not None and self.ratio is not None:
            raise UsageError("an output size and a ratio both set the size; give only one")
        if self.fit is not None and not (self.output_size is None and self.ratio is None):
            other = "a ratio" if self.output_size is None else "an output size"
            raise UsageError(f"fit and {other} both set the size; give only one")
        if self.fit is not None and self.fit < 1:
            raise UsageError(f"fit {self.fit} is too small; the longest side must be at least 1")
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
        if self.overlap and not self.rule.takes_overlap:
            raise UsageError(
                f"scheme {self.rule.name} overlaps its windows where a boundary cuts an element, "
                "so it takes no overlap; scheme paddle does"
            )
        if self.kernel_size is None:
            if self.rule.needs_kernel:
                raise UsageError(
                    f"scheme {self.rule.name} needs a kernel size; give one, or use scheme paddle"
                )
        elif self.overlap:
            raise UsageError("overlap extends disjoint windows, so it takes no kernel size")
        elif not self.rule.takes_kernel:
            raise UsageError(f"scheme {self.rule.name} takes no kernel size; scheme paddle does")

    def _check_randomness(self) -> None:
        if not self.rule.is_random and (self.seed is not None or self.has_given_u):
            what = "u" if self.has_given_u else "seed"
            raise UsageError(
                f"scheme {self.rule.name} always gives the same grid, so it takes no {what}; "
                "leave that out, or use scheme paddle"
            )
        if self.seed is not None and self.seed < 0 and self.like is None:
            raise UsageError(f"seed {self.seed} is negative; give 0 or more")
        if not self.has_given_u:
            return
        if not self.rule.has_u:
            raise UsageError(
                f"scheme {self.rule.name} has no u; give a seed, or use scheme pseudorandom"
            )
        if self.seed is not None:
            raise UsageError("u fixes the grid, so a seed would have no effect; give only one")
        if self.random_u is None:
            return
        may_be_0 = self.like == "torch"
        if not (self.random_u and all(0 < u < 1 or (u == 0 and may_be_0) for u in self.random_u)):
            where = "be 0 or more, and below 1" if may_be_0 else "lie strictly between 0 and 1"
            raise UsageError(f"u {_listed(self.random_u)} must {where}")

    def _check_draws(self) -> None:
        if not 0 <= self.skip <= MAX_SKIP:
            raise UsageError(f"{self.skip} draws cannot be skipped; give 0 to {MAX_SKIP}")
        if self.skip and self.like is None:
            raise UsageError("skip passes over a framework's draws; name the framework with like")
        if self.skip and not self.rule.is_random:
            raise UsageError(f"scheme {self.rule.name} draws nothing, so there is nothing to skip")
        if self.global_seed is not None and self.like != "tensorflow":
            raise UsageError("only TensorFlow has a global seed; use like tensorflow, or the seed")
        if (self.skip or self.global_seed is not None) and self.has_given_u:
            what = "skip" if self.skip else "a global seed"
            raise UsageError(f"u fixes the grid, so {what} would have no effect; give only one")
