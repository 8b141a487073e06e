"""What a user should know about the grids that were used."""

from __future__ import annotations

from collections.abc import Sequence

from fracpool_cli.engine.arrays.layouts import axis_names
from fracpool_cli.engine.grid import axes_of
from fracpool_cli.engine.grids.layers import (
    Layers,
    grid_fields,
    percent,
    receptive_fields,
    total_coverage,
)
from fracpool_cli.engine.grids.sizes import seed_matters
from fracpool_cli.image import Header, Sampling
from fracpool_cli.operations.grids import swap_hint
from fracpool_cli.operations.record import Record


def report_grids(
    header: Header, variants: Sequence[Layers], run_seed: object, is_chosen: bool, record: Record
) -> None:
    """Report the grids of one input.

    `run_seed` is the seed from which the input's own was derived, if it was. `is_chosen` says that
    the user gave a seed or a `u`.
    """
    layers = variants[0]
    facts = list(grid_facts(layers))
    if run_seed is not None:
        facts.append(f"derived from seed {run_seed} and the path")
    coverage = percent(total_coverage(layers.of_plane()))
    record.lines.append(f"{', '.join(facts)}, coverage {coverage}")
    record.details |= {**grid_fields(layers), "grid": facts}
    repeated = _repeated_variants(variants)
    notes = grid_notes(layers) if is_chosen and not repeated else []
    record.add([*grid_warnings(layers, header.layout), *repeated], notes)
    _report_shift(header, variants, record)


def grid_facts(layers: Layers) -> tuple[str, ...]:
    """How the grids were made, as phrases."""
    return layers.facts if layers.settings else ("grid from a file", *layers.facts)


def grid_warnings(layers: Layers, layout: str | None = None) -> list[str]:
    """Warnings of input that no window covers, of an idle kernel, and of a swapped size."""
    found, settings, grids = list(layers.warnings), layers.settings, layers.of_plane()
    if (coverage := total_coverage(grids)) < 1:
        advice = "" if layers.like else "; disjoint windows of scheme paddle cover all of it"
        found.append(
            f"coverage is {percent(coverage)}: the rest of the input lies in no window and is "
            f"never looked at{advice}"
        )
    if settings is None:
        return found
    if (settings.kernel_size or settings.overlap) and not layers.like:
        names = enumerate(axis_names(layout or len(layers.input_size)))
        if copied := [name for at, name in names if any(axes_of(g)[at].copies for g in grids)]:
            what = "overlap" if settings.overlap else "kernel size"
            found.append(f"{' and '.join(copied)} copied, as the size is kept: no {what} applies")
    if hint := swap_hint(layers.input_size, settings):
        found.append(hint)
    return found


def grid_notes(layers: Layers) -> list[str]:
    """A note for someone who gave a seed or a `u`, if any other would give the same grid."""
    grids, settings = layers.of_plane(), layers.settings
    if settings is None or not settings.rule.is_random or seed_matters(grids, settings):
        return []
    what = "u" if grids[0].seed is None else "the seed"
    return [f"{what} does not matter here, as all steps are equal"]


def _repeated_variants(variants: Sequence[Layers]) -> list[str]:
    """A warning if some variants have one grid, and so are one result."""
    count = len(variants)
    if count == 1 or any(layers.by_plane for layers in variants):
        return []
    different = len({layers.grids for layers in variants})
    if different == count:
        return []
    if different == 1 and all(map(grid_notes, variants)):
        return [
            f"its {count} variants are all the same, as its size is a whole multiple of the "
            "result's; another --fit, -s or -r gives different ones"
        ]
    grids = "grid" if different == 1 else "grids"
    return [
        f"its {count} variants have only {different} different {grids}; "
        "--scheme random has many more"
    ]


def _report_shift(header: Header, variants: Sequence[Layers], record: Record) -> None:
    """Report how far a window's centre may lie from where the result's metadata puts it."""
    record.details["max_shift"] = None
    if not header.is_placed:
        return
    axes = [axis for layers in variants for axis in axes_of(receptive_fields(layers.of_plane()))]
    shift = round(max(Sampling.of(windows).largest_shift(windows) for windows in axes), 6)
    record.details["max_shift"] = shift
    is_only_printed = header.dpi and not (header.metadata and header.metadata.is_placed)
    if shift > 1 and not is_only_printed:
        record.warnings.append(
            f"the grid is uneven, so a value may lie {shift:.1f} output pixels from where the "
            "result's metadata puts it; one layer of scheme paddle or pseudorandom stays nearer"
        )
