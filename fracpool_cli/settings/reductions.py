"""The table of reductions. Code asks a row for its traits, and never compares a name."""

from __future__ import annotations

from typing import NamedTuple


class Reduction(NamedTuple):
    """What is kept of each window."""

    name: str
    noun: str
    """What its result is called in a sentence."""
    has_winner: bool
    """True if the result is one of the window's elements, so that there is a mask."""
    takes_labels: bool
    """True if it cannot invent a class."""
    keeps_highest: bool = False
    keeps_lowest: bool = False
    adds_up: bool = False
    """True if the result grows with its window. It then has a dtype and a missing value of its
    own, and an offset that the input's values are stored with does not hold for it."""

    def result_dtype(self, dtype: str, weighted: bool) -> str:
        """The name of the result's dtype, from that of the input's.

        >>> SUM.result_dtype("uint8", weighted=False), SUM.result_dtype("uint8", weighted=True)
        ('uint64', 'float64')
        """
        if not self.adds_up:
            return dtype
        if "float" in dtype:
            return "float32" if dtype in ("float16", "bfloat16") else dtype
        if weighted:
            return "float64"
        return "uint64" if dtype.startswith("uint") else "int64"

    @property
    def averages(self) -> bool:
        return not (self.has_winner or self.adds_up)

    @property
    def compares_values(self) -> bool:
        """True if the winner is the highest or the lowest element."""
        return self.keeps_highest or self.keeps_lowest

    @property
    def counts_values(self) -> bool:
        """True if the winner is the commonest element."""
        return self.has_winner and not self.compares_values


MAX = Reduction("max", "maximum", has_winner=True, takes_labels=True, keeps_highest=True)
MIN = Reduction("min", "minimum", has_winner=True, takes_labels=True, keeps_lowest=True)
MEAN = Reduction("mean", "mean", has_winner=False, takes_labels=False)
MODE = Reduction("mode", "mode", has_winner=True, takes_labels=True)
SUM = Reduction("sum", "sum", has_winner=False, takes_labels=False, adds_up=True)

REDUCTIONS = {row.name: row for row in (MAX, MIN, MEAN, MODE, SUM)}
