"""A grid in the terminal: its numbers, and a drawing that reads without colour too."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from rich.columns import Columns
from rich.console import Group
from rich.text import Text

from fracpool_cli.cli.terminal import console
from fracpool_cli.engine.arrays.layouts import axis_names, size_text
from fracpool_cli.engine.grid import Grid, axes_of
from fracpool_cli.engine.grids.layers import Layers, percent, receptive_fields, total_coverage
from fracpool_cli.engine.grids.windows import Windows

_MOST_LISTED, _LISTED_ENDS = 26, (12, 4)
_MOST_DRAWN = 40
_DIFFERS = "bold #d55e00"
_CELLS = {
    "even": ("##", "#0072b2 on #0072b2"),
    "odd": ("oo", "#e69f00 on #e69f00"),
    "shared": ("++", "white on #cc79a7"),
    "none": ("..", "dim"),
}


def show_grids(schemes: Sequence[Layers]) -> None:
    """Print each scheme's grids, and mark where they differ from the first scheme's."""
    blocks = [Group(*_lines(layers, schemes[0])) for layers in schemes]
    console(stderr=False).print(blocks[0] if len(blocks) == 1 else Columns(blocks, padding=(1, 4)))


def _lines(layers: Layers, first: Layers) -> Iterator[Text]:
    """All that is shown of one scheme, beside the `first` one."""
    grids, first_grids = layers.of_plane(), first.of_plane()
    sizes = [grids[0].input_size, *(grid.output_size for grid in grids)]
    if sizes[1:] != [grid.output_size for grid in first_grids]:
        first_grids = grids
    coverage = percent(total_coverage(grids))
    yield Text(f"{' -> '.join(map(size_text, sizes))}, coverage {coverage}", "bold")
    yield Text(", ".join(layers.facts))
    lines = []
    for number, (grid, first_grid) in enumerate(zip(grids, first_grids, strict=True), 1):
        names = axis_names(len(grid.input_size))
        for name, windows, others in zip(names, axes_of(grid), axes_of(first_grid), strict=True):
            layer = f"layer {number}, " if len(grids) > 1 else ""
            lines.append(Text(f"{layer}{name}: {windows.size} -> {windows.count}", "bold"))
            lines += _lists(windows, others)
    yield from lines
    yield from _drawing(receptive_fields(grids), receptive_fields(first_grids))
    if any(line.style == _DIFFERS for line in lines):
        yield Text(f"  ^ v > differs from {first.facts[0]}", _DIFFERS)
    elif layers is not first and first_grids is not grids:
        yield Text(f"  these numbers are also those of {first.facts[0]}", "dim")


def _lists(windows: Windows, first: Windows) -> Iterator[Text]:
    """Each list, with a line of marks under the starts and ends that `first` has elsewhere."""
    listed, first_listed = _listed(windows), _listed(first)
    for label, texts in listed.items():
        yield Text(f"  {label:<7}[{','.join(texts)}]")
        if label in ("starts", "ends") and texts != first_listed[label]:
            marks = [
                (" " if text == other else "^") * len(text)
                for text, other in zip(texts, first_listed[label], strict=True)
            ]
            yield Text(f"{'':10}{' '.join(marks)}".rstrip(), _DIFFERS)


def _listed(windows: Windows) -> dict[str, list[str]]:
    """An axis's starts, ends, steps and weights as text. The last step leads to its own end."""
    count, (head, tail) = windows.count, _LISTED_ENDS
    parts = [(0, count)] if count <= _MOST_LISTED else [(0, head), (count - tail, count)]
    lists: dict[str, list[str]] = {}
    for first, last in parts:
        starts, ends = windows.between(first, last)
        following = ends[-1:] if last == count else windows.between(last, last + 1)[0]
        numbers = {"starts": starts, "ends": ends, "steps": np.diff(starts, append=following)}
        texts = {label: list(map(str, values)) for label, values in numbers.items()}
        if weights := windows.weights(first, last):
            for label, values in (("first", weights.first), ("last", weights.last)):
                texts[label] = [f"{value / weights.whole:.3g}" for value in values]
        for label, part in texts.items():
            lists[label] = [*lists[label], "...", *part] if label in lists else part
    return lists


def _drawing(grid: Grid, first: Grid) -> Iterator[Text]:
    """Draw the last two axes, or their first elements, with two characters for each element."""
    axes = [_windows_holding(windows) for windows in axes_of(grid)[-2:]]
    first_axes = [_windows_holding(windows) for windows in axes_of(first)[-2:]]
    one_row = [range(1)]
    rows, columns = [one_row, *axes][-2:]
    first_rows, first_columns = [one_row, *first_axes][-2:]
    marks = ["  " if a == b else "vv" for a, b in zip(columns, first_columns, strict=True)]
    yield Text(f"  {''.join(marks)}".rstrip(), _DIFFERS)
    kinds = set()
    for row, first_row in zip(rows, first_rows, strict=True):
        line = Text(no_wrap=True).append("  " if row == first_row else "> ", _DIFFERS)
        for column in columns:
            kind = _kind(row, column)
            kinds.add(kind)
            line.append(*_CELLS[kind])
        yield line
    legend = Text("  ").append(*_CELLS["even"]).append(" ").append(*_CELLS["odd"])
    legend.append(" neighbouring windows  ")
    for kind, text in (("shared", " in several  "), ("none", " in none")):
        if kind in kinds:
            legend.append(*_CELLS[kind]).append(text)
    yield legend
    if any(windows.splits_elements for windows in axes_of(grid)):
        yield Text("  first, last: the weights of a window's two ends", "dim")
    if max(grid.input_size[-2:]) > _most_elements_drawn():
        yield Text(
            f"  (the first {size_text(map(len, axes))} elements; -o FILE.png draws more)", "dim"
        )


def _kind(row: range, column: range) -> str:
    """How to draw the element that these windows hold."""
    if not row or not column:
        return "none"
    if len(row) > 1 or len(column) > 1:
        return "shared"
    return "odd" if (row.start + column.start) % 2 else "even"


def _most_elements_drawn() -> int:
    return min(_MOST_DRAWN, (console(stderr=False).width - 2) // 2)


def _windows_holding(windows: Windows) -> list[range]:
    """For each drawn element, the numbers of the windows that hold it."""
    starts, ends = windows.between(0, min(windows.count, 1 << 12))
    places = np.arange(min(windows.size, _most_elements_drawn()))
    return list(
        map(range, ends.searchsorted(places, "right"), starts.searchsorted(places, "right"))
    )
