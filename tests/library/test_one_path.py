"""The command, the file functions and the array functions are one product."""

import inspect
import json
import warnings
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import fracpool_cli as fp
from fracpool_cli.cli.main import main
from tests.cases import assert_same, pick
from tests.conftest import files_in
from tests.files.makers import noise
from tests.files.rasters import geotiff

ROUNDS = 40
ARRAY_LAYOUTS = ["L", "HW", "HWC", "CHW", "NCHW", "NHWC", "WCH", "HNW", "CDHW", "NLC"]
OF_THE_GRID = inspect.signature(fp.make_grid).parameters


def random_array(rng, layout):
    shape = [rng.integers(1, 5) if axis in "NC" else rng.integers(6, 15) for axis in layout]
    dtype = np.dtype(pick(rng, ["uint8", "int16", "float32", "float64", "bool"]))
    x = rng.integers(0, pick(rng, [2, 6, 200]), shape).astype(dtype)
    if dtype.kind == "f" and rng.random() < 0.4:
        x[rng.random(shape) < 0.1] = np.nan
    return x


def random_file(rng):
    """Its name, the options that read it, and the array if the file holds nothing more."""
    kind = pick(rng, ["npy", "npy", "npy", "alpha", "palette", "rgb", "stack", "raster"])
    pixels = rng.integers(0, 4, (*rng.integers(6, 15, 2), 4)).astype(np.uint8) * 85
    if kind == "npy":
        layout = pick(rng, ARRAY_LAYOUTS)
        np.save("x.npy", x := random_array(rng, layout))
        return "x.npy", {"layout": layout}, x
    if kind == "stack":
        stack = random_array(rng, "DCHW").astype(np.float32)
        tifffile.imwrite("x.tif", stack, imagej=True, metadata={"axes": "ZCYX"})
        return "x.tif", pick(rng, [{}, {"axes": "ZYX"}, {"axes": "XZ"}]), None
    if kind == "raster":
        geotiff(np.moveaxis(pixels[..., :2], -1, 0), nodata=255)
        return "x.tif", {}, None
    image = Image.fromarray(pixels if kind == "alpha" else pixels[..., :3])
    (image.quantize(9) if kind == "palette" else image).save("x.png")
    return "x.png", {}, None


def some_of(rng, **choices):
    """Each option is its chance of being given, and its values."""
    return {
        name: pick(rng, values)
        for name, (chance, values) in choices.items()
        if rng.random() < chance
    }


def pool_options(rng):
    size = pick(rng, [{"output_size": 3}, {"ratio": 1.3}, {"ratio": 2.0}, {}, {"pixel_size": 2.5}])
    options = size | some_of(
        rng,
        scheme=(0.3, ["paddle", "torch", "pseudorandom", "random", "adaptive", "area"]),
        kernel_size=(0.2, [2]),
        overlap=(0.1, [True]),
        layers=(0.15, [2]),
        like=(0.15, ["paddle", "torch", "tensorflow"]),
        reduce=(0.4, ["min", "mean", "mode", "sum"]),
        rank_by=(0.1, [0, "luma"]),
        nan_policy=(0.2, ["propagate", "omit", "raise"]),
        nodata=(0.2, [0, 1]),
        labels=(0.2, [True]),
    )
    if "labels" in options:
        options |= some_of(rng, priority=(0.5, ["rare", "highest"]))
    is_even = "pixel_size" in options or options.get("scheme") in ("adaptive", "area")
    if not is_even or rng.random() < 0.1:
        options |= pick(rng, [{"seed": 3}, {"seed": 4}, {"random_u": 0.3}])
    return options


def weldon_options(rng):
    return some_of(
        rng,
        k_low=(0.3, [0, 1, 3]),
        score=(0.3, [True]),
        pad_short=(0.3, [True]),
        rank_by=(0.2, [0, 1]),
        nan_policy=(0.3, ["propagate", "omit", "raise"]),
        nodata=(0.2, [0, 1]),
    )


def flags(options):
    words = []
    for name, value in options.items():
        words.append("--" + name.replace("_", "-"))
        if value is not True:
            words.append(str(value))
    return words


def outcome(call):
    """The result, or the error that refused it."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return call()
    except fp.FracpoolError as error:
        return error


def command(capfd, *words):
    status = main(list(map(str, words)))
    return status, " ".join(capfd.readouterr().err.split())


def assert_same_refusal(error, status, said):
    assert status in (1, 2), error
    cause = str(error).split(": ", 1)[-1]
    assert " ".join(cause.split()) in said


def on_array(x, options):
    """`pool` on the grid that `make_grid` gives, for the options that the two take."""
    options = dict(options)
    layout = options.pop("layout")
    size = [x.shape[layout.index(axis)] for axis in layout if axis not in "NC"]
    grid = fp.make_grid(
        size, **{name: options.pop(name) for name in OF_THE_GRID if name in options}
    )
    return fp.pool(x, grid, data_format=layout, **options)


@pytest.mark.parametrize("seed", range(6))
def test_pooling(capfd, seed):
    rng, agreed = np.random.default_rng(seed), 0
    for _ in range(ROUNDS):
        name, reading, x = random_file(rng)
        options = reading | pool_options(rng)
        result = outcome(lambda: fp.pool_file(name, **options))  # noqa: B023
        is_refused = isinstance(result, fp.FracpoolError)
        mask = [] if is_refused or result.mask is None else ["--mask"]
        status, said = command(capfd, "pool", name, *flags(options), *mask, "-o", "y.npy")
        if x is not None and not {"layers", "like"} & set(options):
            values = outcome(lambda: on_array(x, options))  # noqa: B023
            assert isinstance(values, fp.FracpoolError) == is_refused, (options, values, result)
            if not is_refused:
                assert_same(values, result.values)
        if is_refused:
            assert_same_refusal(result, status, said)
            continue
        assert status == 0, said
        assert_same(np.load("y.npy"), result.values)
        if mask:
            assert_same(np.load("y.mask.npy"), result.mask)
        theirs = ["y.npy", "--their-mask", "y.mask.npy"] if mask else ["y.npy"]
        status, said = command(capfd, "check", name, *theirs, *flags(options))
        assert status == 0, (options, said)
        assert outcome(lambda: fp.check(name, result.values, result.mask, **options)).agree  # noqa: B023
        agreed += 1
    assert agreed > ROUNDS / 4


@pytest.mark.parametrize("seed", range(3))
def test_check_agrees_with_a_result_in_the_inputs_own_format(capfd, seed):
    rng, agreed = np.random.default_rng(seed), 0
    for number in range(ROUNDS):
        name, reading, _ = random_file(rng)
        options = flags(reading | pool_options(rng))
        if command(capfd, "pool", name, *options, "-o", number)[0] == 0:
            [result] = Path(str(number)).glob("x.pooled.*")
            status, said = command(capfd, "check", name, result, *options)
            assert status == 0, (result, options, said)
            agreed += 1
    assert agreed > ROUNDS / 4


@pytest.mark.parametrize("seed", range(3))
def test_weldon(capfd, seed):
    rng, agreed = np.random.default_rng(seed), 0
    for _ in range(ROUNDS):
        name, reading, x = random_file(rng)
        k, ranking = pick(rng, [1, 2, 0.25, 9]), weldon_options(rng)
        options = reading | ranking
        result = outcome(lambda: fp.weldon_file(name, k, **options))  # noqa: B023
        is_refused = isinstance(result, fp.FracpoolError)
        status, said = command(capfd, "weldon", name, "-k", k, *flags(options), "-o", "y.npy")
        if x is not None:
            function = fp.weldon_score if ranking.pop("score", False) else fp.weldon_pool
            values = outcome(lambda: function(x, k, data_format=reading["layout"], **ranking))  # noqa: B023
            assert isinstance(values, fp.FracpoolError) == is_refused, (options, values, result)
            if not is_refused:
                assert_same(values, result.values)
        if is_refused:
            assert_same_refusal(result, status, said)
            continue
        assert status == 0, said
        assert_same(np.load("y.npy"), result.values)
        status, said = command(capfd, "check", name, "y.npy", "-k", k, *flags(options))
        assert status == 0, (options, said)
        agreed += 1
    assert agreed > ROUNDS / 4


@pytest.mark.parametrize("budget", [1 << 12, 1 << 28])
@pytest.mark.parametrize("extension", ["npy", "tiff", "png", "safetensors"])
def test_save_writes_the_commands_bytes(fracpool, memory_budget, budget, extension):
    memory_budget(budget)
    geotiff(noise((3, 40, 50)))
    for folder in ("shell", "python"):
        Path(folder).mkdir()
    fracpool(f"pool x.tif -r 2.5 --seed 7 --mask --overlay --view -o shell/y.{extension}")
    result = fp.pool_file("x.tif", ratio=2.5, seed=7, mask=True, overlay=True, view=True)
    outcome(lambda: result.save(f"python/y.{extension}"))
    fracpool("weldon x.tif -k 2 --mask --overlay -o shell/z.npy")
    fp.weldon_file("x.tif", 2, mask=True, overlay=True).save("python/z.npy")
    assert files_in("python") == files_in("shell")
    assert result.draw()._repr_png_() == Path("shell/y.overlay.png").read_bytes()


def test_save_never_replaces_the_input():
    np.save("x.npy", np.arange(9))
    with pytest.raises(fp.FracpoolError, match=r"x\.npy"):
        fp.pool_file("x.npy").save("x.npy")
    assert np.load("x.npy").size == 9


def test_a_check_never_replaces_their_result():
    np.arange(5.0).tofile("theirs.dat")
    with pytest.raises(fp.FracpoolError, match=r"theirs\.dat"):
        fp.check(np.arange(7.0), "theirs.dat", seed=1, data_format="L", save_grid="theirs.dat")
    assert np.fromfile("theirs.dat").size == 5


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"overlap": "false"}, "True or False"),
        ({"labels_from": "x.npy", "label_name": "=_mask"}, "--label-name"),
        ({"sizes": 3}, "sizes"),
    ],
)
def test_an_option_is_never_misread_or_ignored(options, cause):
    np.save("x.npy", np.arange(9))
    with pytest.raises(fp.FracpoolError, match=cause):
        fp.pool_file("x.npy", **options)


@pytest.mark.parametrize(
    ("options", "version"),
    [({"seed": 3, "kernel_size": 2}, 1), ({"scheme": "adaptive"}, 1), ({"scheme": "area"}, 2)],
)
def test_a_saved_grid_serves_the_shell_and_python(fracpool, options, version):
    x, grid = noise((11, 13), "float32"), fp.make_grid((11, 13), (6, 7), **options)
    grid.save("grid.json")
    assert json.loads(Path("grid.json").read_text())["format"] == version
    assert fp.Grid.load("grid.json") == grid
    np.save("x.npy", x)
    fracpool("pool x.npy --load-grid grid.json --reduce mean -o y.npy")
    assert_same(np.load("y.npy"), fp.pool(x, grid, reduce="mean", data_format="HW"))


def test_a_scheme_that_the_framework_lacks_is_refused_in_python_too():
    with pytest.raises(fp.FracpoolError, match=r"TensorFlow.*paddle"):
        fp.fractional_max_pool2d(np.ones((1, 1, 9, 9)), 5, like="tensorflow", scheme="paddle")


def test_a_priority_invents_no_colour():
    colours = np.uint8([[200, 0, 0], [0, 200, 0], [0, 0, 200]])
    x = colours[np.random.default_rng(0).integers(0, 3, (12, 12))]
    values = fp.pool(x, fp.make_grid((12, 12), 5, seed=1), data_format="HWC", priority="rare")
    assert {tuple(pixel) for pixel in values.reshape(-1, 3)} <= set(map(tuple, colours))
