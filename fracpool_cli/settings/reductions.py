"""The table of reductions. Code asks a row for its traits, and never compares a name."""

from __future__ import annotations

from typing import NamedTuple


class Reduction(NamedTuple):
    """What is kept of each window."""

    name: str
    noun: str
    """What its result is called in a sentence."""
    module: str
    """The module of `engine.reductions` that computes it."""
    has_winner: bool
    """True if the result is one of the window's elements, so that there is a mask."""
    takes_labels: bool
    """True if it cannot invent a class."""
    keeps_highest: bool = False
    keeps_lowest: bool = False

    @property
    def compares_values(self) -> bool:
        """True if the winner is the highest or the lowest element."""
        return self.keeps_highest or self.keeps_lowest


MAX = Reduction("max", "maximum", "extreme", has_winner=True, takes_labels=True, keeps_highest=True)
MIN = Reduction("min", "minimum", "extreme", has_winner=True, takes_labels=True, keeps_lowest=True)
MEAN = Reduction("mean", "mean", "mean", has_winner=False, takes_labels=False)
MODE = Reduction("mode", "mode", "mode", has_winner=True, takes_labels=True)

REDUCTIONS = {row.name: row for row in (MAX, MIN, MEAN, MODE)}
