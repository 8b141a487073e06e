"""Why a result of fractional pooling differs: which mistakes to try, and which to believe."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import chain

import numpy as np

from fracpool_cli.checking import grid_mistakes, pool_mistakes
from fracpool_cli.checking.differences import Differences, ValuesAndMask
from fracpool_cli.checking.grid_inference.grids import GridFinder
from fracpool_cli.checking.grid_inference.variants import Expected
from fracpool_cli.checking.grid_mistakes import COINCIDENCE, size_mistakes
from fracpool_cli.checking.mistakes import Explainer, Mistake
from fracpool_cli.checking.report import fit_text
from fracpool_cli.checking.trial import Trial, bounds_of
from fracpool_cli.checking.window_mistakes import common_shift, their_windows
from fracpool_cli.engine.arrays.layouts import axis_names
from fracpool_cli.engine.grids.layers import Layers
from fracpool_cli.settings.grids import GridSettings
from fracpool_cli.settings.schemes import SCHEMES

BEYOND_CHANCE = 64
"""No other draw gives so many wrong outputs just as a mistake in the kernel does."""


def find_causes(
    trial: Trial,
    layers: Layers,
    ours: ValuesAndMask,
    found: Differences | None,
    finder: GridFinder | None,
) -> dict[str, str]:
    """Best first. `finder` is what inferred the layers, if they were not given."""
    grids, settings = layers.grids, layers.settings
    other_masks = partial(pool_mistakes.other_masks, trial, grids)
    is_sum = not trial.settings.reduction.has_winner
    explainer = Explainer(ours, trial.theirs, trial.tolerance, other_masks, is_sum)
    mistakes = chain(pool_mistakes.mistakes(trial, grids, ours), size_mistakes(trial, layers))
    causes = explainer.everyday_causes(mistakes, found)
    if found is None or len(grids) > 1 or "rounding" in causes:
        return causes
    if finder is not None:
        if causes or finder.errors:
            return causes
        return explainer.causes(_other_windows(finder, layers, was_given=False))
    # On a square input, swapped axes only swap the axes' windows, as another draw may too.
    if causes.keys() - {"swapped-axes"} and np.count_nonzero(found.anywhere) >= BEYOND_CHANCE:
        return causes

    finder = GridFinder(trial, bounds_of(grids[0]))
    if settings is not None and settings.rule.is_random:
        kind = grid_mistakes.undrawn(settings, layers.output_size)
        redrawn = finder.infer(Expected(kind, any_kernel=False, by_plane=layers.by_plane))
        draws = grid_mistakes.other_draw(trial, settings, redrawn) if redrawn.fits else ()
        if "draw" in (draw := explainer.causes(draws)):
            if redrawn.chance > COINCIDENCE:
                return draw
            swapped = explainer.causes(grid_mistakes.swapped_u(trial, grids[0], settings))
            return draw | causes | swapped
    return causes or explainer.causes(_other_windows(finder, layers, was_given=True))


def _other_windows(finder: GridFinder, layers: Layers, was_given: bool) -> Iterator[Mistake]:
    """Their windows are not of the expected kind. `layers` was given, or else is the nearest."""
    trial, right = finder.trial, bounds_of(layers.grids[0])
    if was_given and any(map(common_shift, right, finder.windows)):
        yield from their_windows(finder, right, was_given)  # An off-by-one is the likelier.
    inference = finder.infer(Expected(GridSettings(layers.output_size)))
    # Shuffled steps can cut so many grids that a few misplaced boundaries fit them too.
    is_far = trial.wrong(layers.grids[0]).mean() > 0.25
    for fit in inference.fits[:1]:
        if not was_given or is_far or fit.u_ranges or not SCHEMES[fit.scheme].is_random:
            how = f"their windows are those of {fit_text(fit, axis_names(trial.layout))}"
            yield Mistake("scheme" if was_given else "window", how, trial.result(inference.grid))
    yield from their_windows(finder, right, was_given)
