"""Seeded random inputs that are rich in ties, NaN and extreme values."""

from fractions import Fraction

import ml_dtypes
import numpy as np

import fracpool_cli as fp
from fracpool_cli.engine.arrays.dtypes import packed
from fracpool_cli.engine.arrays.layouts import resized
from fracpool_cli.engine.arrays.missing import Missing
from fracpool_cli.engine.fractional.pooler import Pooler
from fracpool_cli.engine.fractional.regions import Pooled, Strip, plan_strips
from fracpool_cli.engine.grids.layers import Layers, plane_layers
from fracpool_cli.engine.tiles import memory_order
from fracpool_cli.settings.grids import GridSettings
from fracpool_cli.settings.operators import PoolSettings
from tests import reference

INTEGERS = ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
FLOATS = ["float16", ml_dtypes.bfloat16, "float32", "float64", "longdouble"]
DTYPES = [np.dtype(dtype) for dtype in INTEGERS + FLOATS]
LAYOUTS = ["L", "NCL", "NLC", "HW", "CHW", "HWC", "NCHW", "NHWC", "HCW", "DHW", "NDHWC"]
NOTHING = Missing()


def pick(rng, options):
    return options[rng.integers(len(options))]


def values(rng, shape, dtype):
    if dtype.kind == "b":
        return rng.random(shape) < rng.random()
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        if rng.random() < 0.4:
            return rng.integers(info.min, info.max, shape, dtype, endpoint=True)
        special = np.array([info.min, info.min + 1, 0, 1, info.max - 1, info.max], dtype)
        return rng.choice(rng.choice(special, rng.integers(1, 5)), shape)
    x = rng.standard_normal(shape)
    if rng.random() < 0.5:
        x = np.round(x)
    for special in (np.nan, -np.nan, np.inf, -np.inf, -0.0):
        if rng.random() < 0.25:
            x[rng.random(shape) < pick(rng, [0.02, 0.3, 0.97])] = special
    return x.astype(dtype)


def stored(rng, x):
    """The same values, read-only, laid out in memory in one of many ways."""
    way = rng.integers(7)
    if way == 1:
        x = np.asfortranarray(x)
    elif way == 2:
        order = rng.permutation(x.ndim)
        x = x.transpose(order).copy().transpose(np.argsort(order))
    elif way == 3:
        x = np.flip(np.flip(x).copy())
    elif way == 4:
        x = x.repeat(2, -1)[..., ::2]
    elif way == 5 and x.dtype.kind != "V":
        x = x.astype(x.dtype.newbyteorder())
    elif way == 6:
        x = np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)
    x.flags.writeable = False
    return x


def grid(rng, size):
    out = [int(rng.integers(1, n + 1)) for n in size]
    seed = int(rng.integers(1 << 30))
    if rng.random() < 0.4:
        kernel = [int(rng.integers(1, n - m + 2)) for n, m in zip(size, out, strict=True)]
        scheme = pick(rng, ["paddle", "torch", "random"])
        return fp.make_grid(size, out, kernel_size=kernel, scheme=scheme, seed=seed)
    if rng.random() < 0.2:
        return fp.make_grid(size, out, scheme="adaptive")
    overlap = rng.random() < 0.3
    if rng.random() < 0.2:
        inner = [rng.permutation(n - 1)[: m - 1] + 1 for n, m in zip(size, out, strict=True)]
        cuts = [[0, *sorted(c), n] for c, n in zip(inner, size, strict=True)]
        return fp.Grid.from_boundaries(cuts, overlap=overlap)
    scheme = pick(rng, ["paddle", "paddle-docs", "pseudorandom", "random"])
    return fp.make_grid(size, out, overlap=overlap, scheme=scheme, seed=seed)


def area_grid(rng, size):
    """An area grid to an output size, or with a step of its own."""
    if rng.random() < 0.5:
        return fp.make_grid(size, [int(rng.integers(1, n + 1)) for n in size], scheme="area")
    steps = [1, 2, 2, 3, "5/2", "10/3", "1.6", "3.7", "1.01", 50, Fraction(2**0.5)]
    settings = GridSettings(pixel_step=tuple(Fraction(pick(rng, steps)) for _ in size))
    return plane_layers(size, settings).grids[0]


def missing(rng, x):
    """Nothing, a value that `x` holds, marks, or both."""
    value = where = None
    if rng.random() < 0.4:
        value = reference.number(x[tuple(rng.integers(x.shape))])
        value = value if value == value else np.nan
    if rng.random() < 0.3:
        shape = [pick(rng, [1, n, n, n]) for n in x.shape]
        where = np.broadcast_to(rng.random(shape) < pick(rng, [0.1, 0.5, 0.95]), x.shape)
    return Missing(value, where)


def pooling_case(rng, dtype, layouts=LAYOUTS):
    layout = pick(rng, layouts)
    longest = {1: 40, 2: 13, 3: 7}[sum(letter in "LDHW" for letter in layout)]
    shape = [int(rng.integers(1, longest if letter in "LDHW" else 4)) for letter in layout]
    size = [n for n, letter in zip(shape, layout, strict=True) if letter in "LDHW"]
    return stored(rng, values(rng, shape, dtype)), grid(rng, size), layout


def assert_same(actual, expected):
    """Equal in shape, dtype and value, down to the sign of zero."""
    assert (actual.shape, actual.dtype.name) == (expected.shape, expected.dtype.name)
    if actual.dtype.kind not in "biu":
        actual, expected = actual.astype(np.longdouble), expected.astype(np.longdouble)
        np.testing.assert_array_equal(
            np.signbit(actual[actual == 0]), np.signbit(expected[actual == 0])
        )
    np.testing.assert_array_equal(actual, expected)


def assert_same_bits(actual, expected):
    """The same, and down to the bits of each NaN."""
    assert_same(actual, expected)
    if actual.itemsize <= 8:
        bits = f"u{actual.itemsize}"
        np.testing.assert_array_equal(actual.view(bits), packed(expected).view(bits))


def pool_strip(x, grids, layout, settings, masks, cutout, missing=None):
    """Pool `x` as the part of a larger plane that `cutout` describes."""
    plane = Layers((fp.make_grid(cutout.size, 1, scheme="adaptive"),))
    strip = Strip.everything(x.ndim, grids)._replace(cutout=cutout)
    return Pooler(plane, layout, settings, masks).pool_strip(x, strip, missing)


def pool(x, grids, layout, missing=NOTHING, **options):
    """`fracpool_cli.pool`, with marks given as a masked array's, and the result in its parts."""
    if missing.where is not None:
        x = np.ma.array(x, mask=missing.where, fill_value=np.zeros((), x.dtype))
    found = fp.pool(x, grids, data_format=layout, nodata=missing.value, **options)
    values, mask = found if options.get("return_mask") else (found, None)
    empty = None if missing.where is None else np.ma.getmaskarray(values)
    return Pooled(np.ma.getdata(values), mask, empty)


def pool_in_strips(x, grids, layout, missing, elements, return_mask=False, **options):
    """The same from strips of about that many elements, as a large file is pooled."""
    pooler = Pooler(Layers(tuple(grids)), layout, PoolSettings(**options), return_mask)
    shape = resized(x.shape, layout, grids[-1].output_size)
    values, mask = np.empty(shape, pooler.result_dtype(x.dtype)), np.empty(shape, pooler.mask_dtype)
    whole_pixels = pooler.needs_whole_pixels
    for strip in plan_strips(x.shape, memory_order(x), grids, layout, whole_pixels, elements):
        found = pooler.pool_strip(x[strip.source], strip, missing.part(x.shape, strip.source))
        values[strip.box] = found.values
        if return_mask:
            mask[strip.box] = found.mask
    return Pooled(values, mask if return_mask else None)


def only_copies(grids):
    """True if each window is one element. What lies under a missing mark is then kept."""
    return all(
        np.array_equal(starts, np.arange(n)) and np.array_equal(ends, starts + 1)
        for grid in grids
        for n, starts, ends in zip(grid.input_size, grid.starts, grid.ends, strict=True)
    )
