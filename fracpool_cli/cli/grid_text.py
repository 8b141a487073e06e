"""A grid in the terminal: its numbers, and a drawing that reads without colour too."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from rich.columns import Columns
from rich.console import Group
from rich.text import Text

from fracpool_cli.cli.terminal import console
from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.layouts import axis_names, size_text
from fracpool_cli.engine.grid import Grid, axes_of
from fracpool_cli.engine.grids.layers import Layers
from fracpool_cli.engine.grids.trace import percent, receptive_fields, total_coverage
from fracpool_cli.engine.grids.windows import Windows

_MOST_LISTED, _LISTED_ENDS = 26, (12, 4)
_MOST_DRAWN = 40
_CELLS = {
    "even": ("#", "#0072b2 on #0072b2"),
    "odd": ("o", "#e69f00 on #e69f00"),
    "shared": ("+", "white on #cc79a7"),
    "none": (".", "dim"),
}


def show_grids(stacks: Sequence[Layers]) -> None:
    blocks = [Group(*_lines(stack)) for stack in stacks]
    console(stderr=False).print(blocks[0] if len(blocks) == 1 else Columns(blocks, padding=(1, 4)))


def _lines(stack: Layers) -> Iterator[Text]:
    layers = stack.of_plane()
    sizes = " -> ".join(map(size_text, [layers[0].input_size, *(g.output_size for g in layers)]))
    yield Text(f"{sizes}, coverage {percent(total_coverage(layers))}", "bold")
    yield Text(", ".join(stack.facts))
    for number, grid in enumerate(layers, 1):
        for name, windows in zip(axis_names(len(grid.input_size)), axes_of(grid), strict=True):
            layer = f"layer {number}, " if len(layers) > 1 else ""
            yield Text(f"{layer}{name}: {windows.size} -> {windows.count}", "bold")
            yield from (Text(f"  {label:<7}{text}") for label, text in _lists(windows))
    yield from _drawing(receptive_fields(layers))


def _lists(windows: Windows) -> Iterator[tuple[str, str]]:
    """A step leads to the next window's start; the last one, to its own end."""
    count, (head, tail) = windows.count, _LISTED_ENDS
    parts = []
    for first, last in (
        [(0, count)] if count <= _MOST_LISTED else [(0, head), (count - tail, count)]
    ):
        starts, ends = windows.between(first, last)
        following = ends[-1:] if last == count else windows.between(last, last + 1)[0]
        parts.append((starts, ends, np.diff(starts, append=following)))
    for label, pieces in zip(("starts", "ends", "steps"), zip(*parts, strict=True), strict=True):
        yield label, f"[{',...,'.join(','.join(map(str, piece)) for piece in pieces)}]"


def _drawing(grid: Grid) -> Iterator[Text]:
    """The last two axes, or their first elements. Each element is two characters wide."""
    marks = [_marks(windows) for windows in axes_of(grid)[-2:]]
    (row_uses, row_numbers), (uses, numbers) = [(np.ones(1), np.zeros(1)), *marks][-2:]
    used = set()
    yield Text()
    for row_use, row_number in zip(row_uses, row_numbers, strict=True):
        line = Text("  ", no_wrap=True)
        for use, number in zip(uses * row_use, numbers + row_number, strict=True):
            kind = "none" if use == 0 else "shared" if use > 1 else "odd" if number % 2 else "even"
            used.add(kind)
            line.append(_CELLS[kind][0] * 2, _CELLS[kind][1])
        yield line
    legend = Text("  ")
    for kind, text in (
        ("even", " "),
        ("odd", " neighbouring windows"),
        ("shared", " in several"),
        ("none", " in none"),
    ):
        if kind in used or kind in ("even", "odd"):
            legend.append(_CELLS[kind][0] * 2, _CELLS[kind][1]).append(
                text + "  " * (kind != "even")
            )
    yield legend
    if max(grid.input_size[-2:]) > _longest():
        yield Text(
            f"  (the first {size_text(len(m[0]) for m in marks)} elements; -o FILE.png draws more)",
            "dim",
        )


def _longest() -> int:
    return min(_MOST_DRAWN, (console(stderr=False).width - 2) // 2)


def _marks(windows: Windows) -> tuple[Array, Array]:
    """For each drawn element, how many windows hold it, and the number of the last of them."""
    starts, ends = windows.between(0, min(windows.count, 1 << 12))
    places = np.arange(min(windows.size, _longest()))
    opened = starts.searchsorted(places, "right")
    return opened - ends.searchsorted(places, "right"), opened - 1
