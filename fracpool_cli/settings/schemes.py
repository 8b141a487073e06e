"""The tables of schemes and frameworks. Code asks a row for its traits, not for its name."""

from __future__ import annotations

from typing import NamedTuple


class Scheme(NamedTuple):
    """A rule for cutting an axis into windows."""

    name: str
    is_random: bool = True
    """True if its windows are drawn, so that it takes a seed."""
    has_u: bool = True
    """True if a number `u` between 0 and 1 is all that is drawn for an axis."""
    shares_u: bool = False
    """True if one drawn `u` serves all axes."""
    takes_kernel: bool = False
    needs_kernel: bool = False
    rounds_in_floats: bool = False
    """True if its boundaries are computed in floats, as a framework does, and not exactly."""
    follows_float64: bool = False
    """True if those floats are float64 for an input of float64."""
    pins_last_window: bool = False
    """True if the last window of a kernel always ends with the axis."""
    starts_at_zero: bool = True
    """False if the first window may leave out leading elements."""
    takes_overlap: bool = True
    """False if the scheme itself says where windows overlap."""
    has_weights: bool = False
    """True if, in a mean or a sum, an element that two windows share is split between them."""


PADDLE = Scheme("paddle", shares_u=True, takes_kernel=True, rounds_in_floats=True)
TORCH = Scheme(
    "torch",
    takes_kernel=True,
    needs_kernel=True,
    rounds_in_floats=True,
    follows_float64=True,
    pins_last_window=True,
)
PADDLE_DOCS = Scheme("paddle-docs", starts_at_zero=False)
PSEUDORANDOM = Scheme("pseudorandom")
RANDOM = Scheme("random", has_u=False, takes_kernel=True)
ADAPTIVE = Scheme("adaptive", is_random=False, has_u=False, takes_overlap=False)
AREA = Scheme("area", is_random=False, has_u=False, takes_overlap=False, has_weights=True)

SCHEMES = {
    row.name: row for row in (PADDLE, TORCH, PADDLE_DOCS, PSEUDORANDOM, RANDOM, ADAPTIVE, AREA)
}


class Framework(NamedTuple):
    """What `like` may name."""

    name: str
    title: str
    """Its name in a sentence."""
    schemes: tuple[Scheme, ...]
    """Those that it has. The first is its default."""
    omits_nan: bool
    """True if its maximum passes over NaN."""
    seeds: range | None = None
    dimensions: tuple[int, ...] = (2, 3)
    """How many axes it can pool."""


FRAMEWORKS = {
    row.name: row
    for row in (
        Framework("paddle", "Paddle", (PADDLE,), omits_nan=True, seeds=range(2**63)),
        Framework(
            "torch", "PyTorch", (TORCH, ADAPTIVE), omits_nan=False, seeds=range(-(2**63), 2**64)
        ),
        Framework(
            "tensorflow", "TensorFlow", (RANDOM, PSEUDORANDOM), omits_nan=True, dimensions=(2,)
        ),
    )
}
