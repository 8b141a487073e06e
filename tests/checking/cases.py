"""Random inputs and options, with the result that `pool` gives for them."""

from dataclasses import replace

import numpy as np

from fracpool_cli.checking.differences import ValuesAndMask
from fracpool_cli.checking.trial import Trial
from fracpool_cli.engine.arrays.missing import Missing
from fracpool_cli.engine.fractional.classes import count_classes
from fracpool_cli.engine.fractional.pooler import Pooler
from fracpool_cli.engine.fractional.regions import ImageStatistics
from fracpool_cli.engine.grids.layers import make_layers
from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.grids import GridSettings
from fracpool_cli.settings.operators import COLOUR, EXACT, ONE_HOT, RARE_OR_FOREGROUND, PoolSettings

GRIDS = [
    {},
    {"kernel_size": (2,)},
    {"overlap": True},
    {"scheme": "torch", "kernel_size": (3,)},
    {"scheme": "paddle-docs"},
    {"scheme": "pseudorandom", "overlap": True},
    {"scheme": "random"},
    {"scheme": "random", "kernel_size": (2,)},
    {"scheme": "adaptive"},
    {"scheme": "area"},
    {"like": "paddle"},
    {"like": "torch", "kernel_size": (2,)},
    {"like": "tensorflow", "overlap": True},
]


def noise(rng, shape):
    return rng.standard_normal(shape).astype(np.float32)


def with_nan(rng, shape):
    return np.where(rng.random(shape) < 0.1, np.nan, noise(rng, shape))


def after_relu(rng, shape):
    return np.maximum(noise(rng, shape), 0)


def digits(rng, shape):
    return rng.integers(0, 10, shape, np.uint8)


def pixels(rng, shape):
    return rng.integers(0, 256, shape, np.uint8)


def with_alpha(rng, shape):
    x = pixels(rng, shape)
    x[:, -1] = rng.choice([0, 100, 255], x[:, -1].shape, p=[0.3, 0.1, 0.6])
    return x


def classes(rng, shape):
    """A few boxes on a background, as in a segmentation mask."""
    x = np.zeros(shape, np.uint8)
    for label in rng.integers(1, 5, 6):
        x[..., *(slice(*sorted(rng.integers(0, n + 1, 2))) for n in shape[2:])] = label
    return x


def colours(rng, shape):
    x = classes(rng, shape)
    return np.stack([rng.integers(0, 256, 5, np.uint8)[x[:, 0]] for _ in range(shape[1])], 1)


def one_hot(rng, shape):
    x = classes(rng, shape)
    return np.stack([x[:, 0] % shape[1] == channel for channel in range(shape[1])], 1)


ALPHA = {"statistics": ImageStatistics(alpha=2)}
OPTIONS = {
    "max": (noise, PoolSettings(), {}),
    "min of digits": (digits, PoolSettings("min"), {}),
    "after a ReLU": (after_relu, PoolSettings(), {}),
    "NaN": (with_nan, PoolSettings(), {}),
    "mean": (noise, PoolSettings("mean"), {}),
    "mean with NaN": (with_nan, PoolSettings("mean"), {}),
    "mean without NaN": (with_nan, PoolSettings("mean", "omit"), {}),
    "mean of bytes": (pixels, PoolSettings("mean"), {}),
    "sum": (digits, PoolSettings("sum"), {}),
    "mode": (digits, PoolSettings("mode"), {}),
    "mode of classes": (classes, PoolSettings("mode"), {}),
    "nodata": (digits, PoolSettings(), {"missing": Missing(9)}),
    "by a channel": (digits, PoolSettings(rank_by=1), {}),
    "by luma": (pixels, PoolSettings(rank_by="luma"), {}),
    "alpha": (with_alpha, PoolSettings(), ALPHA),
    "mean with alpha": (with_alpha, PoolSettings("mean"), ALPHA),
    "negative scale": (
        pixels,
        PoolSettings(),
        {"statistics": ImageStatistics(negative_scale=(True, False, True))},
    ),
    "rarest class": (classes, PoolSettings(priority=RARE_OR_FOREGROUND), {}),
    "listed classes": (classes, PoolSettings(priority=(2, 1)), {}),
    "colours": (colours, PoolSettings(rank_by=COLOUR, priority=RARE_OR_FOREGROUND), {}),
    "one-hot": (one_hot, PoolSettings(rank_by=ONE_HOT, priority=RARE_OR_FOREGROUND), {}),
}


def with_class_counts(trial):
    if not trial.settings.ranks_classes:
        return trial
    counts = {}
    count_classes(trial.x, trial.layout, trial.settings, None, (0,) * trial.x.ndim, counts)
    return replace(trial, statistics=ImageStatistics(counts))


def right_case(rng, name, longest):
    """A trial whose result is right, and the settings that made it."""
    make_input, settings, others = OPTIONS[name]
    while True:
        layout = str(rng.choice(["NCL", "NCHW", "NCHW", "NCHW", "NCDHW"]))
        size = rng.integers(5, max(8, longest // 4) if "D" in layout else longest, len(layout) - 2)
        x = make_input(rng, (int(rng.integers(1, 3)), 3, *size.tolist()))
        grid = GridSettings(ratio=(rng.uniform(1.2, 3),), **GRIDS[rng.integers(len(GRIDS))])
        if grid.like and others is ALPHA:
            continue  # The frameworks know no alpha.
        if grid.rule.is_random:
            grid = replace(grid, seed=int(rng.integers(1, 1 << 30)))
        trial = Trial(x, layout, ValuesAndMask(x, None), settings, grid.like, EXACT, Missing())
        trial = with_class_counts(replace(trial, **others))
        masks = settings.reduction.has_winner and rng.random() < 0.4
        try:
            layers = make_layers(x.shape, layout, x.dtype, grid)
            pooler = Pooler(layers, layout, settings, masks, trial.statistics)
            values, mask, _ = pooler.pool_whole(x, trial.missing)
        except FracpoolError:
            continue
        return replace(trial, theirs=ValuesAndMask(values, mask)), grid
