"""The table of what an image's values can be, and how each kind is pooled in any format."""

from __future__ import annotations

from typing import NamedTuple

from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.reductions import MODE, REDUCTIONS, SUM, Reduction


class Kind(NamedTuple):
    """What a file says that its values are."""

    noun: str
    reductions: tuple[Reduction, ...]
    """Those whose result means something."""
    stand_in: Reduction | None = None
    """What replaces any other reduction, when that is meant for the file's other variables."""
    advice: str = ""
    """What to do where a reduction is refused."""
    is_circular: bool = False
    """True for angles in degrees, where 350 and 10 lie side by side."""

    def reduction(self, asked: Reduction, beside_others: bool = False) -> Reduction:
        """The reduction that these values get when the user asks for one. Raises if there is none.

        >>> CLASSES.reduction(SUM, beside_others=True).name
        'mode'
        """
        if asked in self.reductions:
            return asked
        if beside_others and self.stand_in:
            return self.stand_in
        raise FracpoolError(
            f"its values are {self.noun}, of which a {asked.noun} has no meaning; {self.advice}"
        )


_ALL = tuple(REDUCTIONS.values())

AMOUNTS = Kind("amounts", _ALL)
CLASSES = Kind("classes", tuple(r for r in _ALL if r.takes_labels), MODE, "use --reduce mode")
DIRECTIONS = Kind(
    "directions",
    tuple(r for r in _ALL if not r.adds_up),
    advice="use --reduce mean, or choose another variable with --key",
    is_circular=True,
)
RADIANS = Kind(
    "directions in radians",
    tuple(r for r in _ALL if r.has_winner),
    advice="convert them to degrees",
)
CELL_AREAS = Kind("cell areas", (SUM,), SUM, "use --reduce sum")
MOSAIC = Kind("the colours of a Bayer mosaic", (), advice="debayer it first")
