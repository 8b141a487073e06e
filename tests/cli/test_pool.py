import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fracpool_cli as fp
from tests.cases import assert_same
from tests.conftest import SAMPLES, files_in

FEATURES, SCENE, LABELS = (
    SAMPLES / name for name in ("features.npy", "scene.png", "scene-labels.png")
)


def test_the_documented_example(fracpool):
    ran = fracpool("pool -s 5 -u 0.3 --mask", SAMPLES / "sequence.npy")
    assert np.load("fracpool-out/sequence.pooled.npy").tolist() == [2, 4, 1, 5, 3]
    assert np.load("fracpool-out/sequence.mask.npy").tolist() == [0, 1, 3, 4, 6]
    assert ran.out == "" and "layout L" in ran.err


@pytest.mark.parametrize(
    ("options", "size"),
    [
        ("-s 3", (3, 3)),
        ("-s 3 --kernel-size 2", (3, 3)),
        ("-s 2,3", (2, 3)),
        ("-s nonex8", (32, 8)),
        ("-r 0.5", (16, 16)),
        ("-r 2xsqrt2", (16, 22)),
        ("--layers 4", (8, 8)),
    ],
)
def test_sizes(fracpool, options, size):
    fracpool(f"pool {options} --mask -o y.npy", FEATURES)
    assert np.load("y.npy").shape == np.load("y.mask.npy").shape == (2, 3, *size)


def test_everything_at_once_and_its_record(fracpool):
    ran = fracpool("pool --seed 7 --format png,npy --mask --overlay --weldon-k 5 --json", SCENE)
    (record,) = ran.records
    suffixes = [
        "pooled.png",
        "pooled.npy",
        "mask.npy",
        "mask.png",
        "overlay.png",
        "weldon.npy",
        "weldon-mask.npy",
    ]
    assert record["outputs"] == [
        str(Path("fracpool-out", f"scene.{suffix}")) for suffix in suffixes
    ]
    assert Path("fracpool-out/manifest.jsonl").read_text() == ran.out
    expected = {
        "format": 1,
        "status": "ok",
        "layout": "HWC",
        "dtype": "uint8",
        "seed": 7,
        "coverage": 1,
        "scheme": "paddle",
        "output_shape": [181, 271, 3],
    }
    assert record.items() >= expected.items()
    image = np.asarray(Image.open(SCENE))
    values = fp.fractional_max_pool2d(
        image, (181, 271), random_u=record["random_u"], data_format="HWC"
    )
    assert_same(np.asarray(Image.open("fracpool-out/scene.pooled.png")), values)
    head, mask = (np.load(f"fracpool-out/scene.{name}.npy") for name in ("weldon", "weldon-mask"))
    assert_same(head, fp.weldon_pool(values, 5, data_format="HWC"))
    assert_same(image.reshape(-1, 3)[mask, np.tile(np.arange(3).repeat(5), 2)], head)


def test_under_mean_the_weldon_mask_points_into_the_pooled_map(fracpool):
    np.save("x.npy", np.array([0.0, 2, 9, 7, 1, 5]))
    fracpool("pool x.npy -s 3 --reduce mean --weldon-k 1 --mask -o y.npy")
    assert np.load("y.weldon.npy").tolist() == [[8, 1]]
    assert np.load("y.weldon-mask.npy").tolist() == [[1, 0]]
    assert not Path("y.mask.npy").exists()


def test_a_drawn_seed_is_reported_and_repeats_the_run(fracpool):
    ran = fracpool("pool --scheme random -o a.png --json", SCENE)
    seed = ran.records[0]["seed"]
    assert f"seed {seed}" in ran.err
    fracpool(f"pool --scheme random -o b.png --seed {seed}", SCENE)
    assert Path("a.png").read_bytes() == Path("b.png").read_bytes()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-s 0", "output size 0"),
        ("-s abc", "abc"),
        ("--kernel-size=", "kernel size"),
        ("--kernel-size 0", "kernel size 0"),
        ("--kernel-size -1", "kernel size -1"),
        ("-u 0", "u 0"),
        ("-u 1", "u 1"),
        ("-r -2", "ratio -2"),
        ("-r 1,5", "1.5"),
        ("-r nan", "nan"),
        ("-s 3 -r 2", "ratio"),
        ("-u 0.3 --seed 0", "seed"),
        ("-u 0.3 --seed-per-file", "--seed-per-file"),
        ("-k 2", "--kernel-size or --weldon-k"),
        ("--overlap --kernel-size 2", "overlap"),
        ("--reduce mean --mask", "--mask"),
        ("--reduce mean --rank-by luma", "mean"),
        ("--labels --reduce mean", "--labels"),
        ("--labels -o y.jpg", "jpg"),
        ("--k-low 0", "--weldon-k"),
        ("--load-grid g.json --seed 0", "--seed"),
        ("--load-grid g.json --scheme paddle", "--scheme"),
        ("-o y.gif", ".gif"),
        ("-o y.npz", ".npz"),
        ("-o m.onnx", ".onnx"),
        ("-o m.wav", ".wav"),
        ("-o y.png --format npy", "--format"),
        ("-o y.npy --stretch", "--stretch"),
        ("-o y.npy --resume", "--resume"),
        ("-o - --mask", "-o -"),
        ("-o - --json", "--json"),
        ("-o y.npy --save-grid y.png", "--save-grid y.png"),
        ("-o y --save-grid y/manifest.jsonl", "y/manifest.jsonl"),
        ("--format gif", "gif"),
        ("--zoom 0,0,5,5", "--overlay"),
        ("--layout NCXY", "NCXY"),
        ("-j 0", "--jobs 0"),
        ("--layers 0", "0 layers"),
        ("--nonsense", "--nonsense"),
    ],
)
def test_wrong_usage(fracpool, options, message):
    error = fracpool(f"pool {options}", FEATURES, status=2).err
    assert message in error and error.count("\n") == 1
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-s 300", "256"),
        ("-s 300x200", "200x300"),
        ("-s 3,3,3", "height, width"),
        ("-s 200 --kernel-size 60", "57"),
        ("--layout NCHW", "NCHW"),
        ("--key x", "--key"),
        ("--bfloat16", "uint16"),
        ("--overlay --zoom 256,0,5,5", "256"),
        ("-s 2 --weldon-k 5", "4 instances"),
    ],
)
def test_settings_that_do_not_fit_the_input(fracpool, options, message):
    error = fracpool(f"pool {options}", SCENE, status=1).err
    assert message in error and str(SCENE) in error
    assert not files_in("fracpool-out")


def test_a_missing_file(fracpool):
    assert "gone.png" in fracpool("pool gone.png", status=1).err


@pytest.mark.parametrize(
    ("options", "path", "message"),
    [
        ("-s 30 --kernel-size 2", SCENE, "3.66%"),
        ("-s none,300 --kernel-size 2", SCENE, "height"),
        ("-s 150x100", SCENE, "100x150"),
        ("-r 2 --seed 1", SCENE, "note:"),
    ],
)
def test_warnings(fracpool, options, path, message):
    assert message in fracpool(f"pool {options}", path).err
    assert fracpool("pool -q", SCENE).err == ""


@pytest.mark.parametrize(
    ("command", "shape", "layout", "doubt"),
    [
        ("pool", (9,), "L", False),
        ("pool", (9, 3), "HW", False),
        ("pool", (64, 56, 56), "CHW", False),
        ("pool", (48, 64, 3), "HWC", False),
        ("pool", (56, 56, 64), "CHW", True),
        ("pool", (3, 3, 3), "CHW", True),
        ("pool", (2, 9, 9, 4), "NHWC", False),
        ("pool", (2, 3, 4, 4), "NCHW", False),
        ("pool", (1, 2, 6, 7, 8), "NCDHW", False),
        ("pool", (1, 38, 50, 256), "NCHW", True),
        ("pool", (1, 38, 50, 64), "NCHW", True),
        ("pool", (2, 96, 128, 64), "NCHW", True),
        ("pool", (120, 160, 64), "CHW", True),
        ("pool", (100, 400, 10), "CHW", True),
        ("pool", (1, 8, 12, 16, 32), "NCDHW", True),
        ("pool", (8, 4, 4, 512), "NCHW", True),
        ("pool", (1, 48, 156, 128), "NCHW", True),
        ("pool", (1, 128, 38, 50), "NCHW", False),
        ("weldon -k 1", (20, 6, 8), "NLC", True),
        ("pool", (44100, 2), "HW", True),
        ("pool", (2, 44100), "HW", True),
        ("pool", (1, 44100, 2), "CHW", True),
        ("pool", (32, 16000, 2), "HWC", True),
        ("pool", (8, 16000, 1), "HWC", True),
        ("pool", (8, 2, 16000), "CHW", True),
        ("pool", (8, 1, 16000), "CHW", True),
        ("pool", (300, 4000, 3), "HWC", False),
        ("pool", (2, 80, 3000), "CHW", False),
        ("pool", (80, 3000), "HW", False),
        ("pool", (1, 256, 38, 50), "NCHW", False),
        ("pool", (8, 2048, 7, 7), "NCHW", False),
        ("pool", (4, 1, 80, 300), "NCHW", False),
        ("pool", (3, 100, 400), "CHW", False),
        ("pool", (100, 28, 28), "CHW", False),
        ("pool", (64, 32, 32, 3), "NHWC", False),
        ("weldon -k 1", (1, 38, 50, 256), "NCHW", True),
        ("weldon -k 1", (20, 14, 16), "NLC", True),
        ("weldon -k 1", (14, 16, 200), "NLC", True),
        ("weldon -k 1", (16, 4096, 20), "NLC", False),
        ("weldon -k 1", (90, 8), "LC", False),
        ("weldon -k 1", (4, 500, 3), "NLC", False),
        ("weldon -k 1", (480, 640, 3), "NLC", True),
        ("weldon -k 1", (3, 480, 640), "NLC", True),
        ("weldon -k 1", (64, 56, 56), "NLC", True),
        ("weldon -k 1", (512, 12, 16), "NLC", True),
    ],
)
def test_assumed_layouts(fracpool, command, shape, layout, doubt):
    np.save("x.npy", np.zeros(shape, np.uint8))
    ran = fracpool(f"{command} x.npy --json", status=int(doubt))
    if doubt:
        assert f"--layout {layout} or --layout" in ran.err and not ran.records[0]["outputs"]
    else:
        assert ran.records[0]["layout"] == layout and "--layout" not in ran.err
    assert "--layout" not in fracpool(f"{command} x.npy --layout {layout.lower()}").err


@pytest.mark.parametrize(("shape", "layout"), [((1, 2, 900), "NCL"), ((8, 900, 2), "NLC")])
def test_a_batch_of_signals_is_offered_its_layout(fracpool, shape, layout):
    np.save("x.npy", np.zeros(shape, np.uint8))
    assert f"--layout {layout}" in fracpool("pool x.npy", status=1).err


@pytest.mark.parametrize("format", ["png", "tiff"])
def test_labels_keep_indices_and_the_palette(fracpool, format):
    fracpool(f"pool --labels -s 40 --seed 1 -o y.{format}", LABELS)
    source, result = Image.open(LABELS), Image.open(f"y.{format}")
    grid = fp.make_grid((source.height, source.width), 40, seed=1)
    assert result.mode == "P" and result.getpalette()[:15] == source.getpalette()[:15]
    assert_same(np.asarray(result), fp.pool(source, grid, labels=True, data_format="HW"))


@pytest.mark.parametrize("dtype", ["uint8", "int64"])
def test_colour_coded_labels_gain_no_colour_and_one_pixel_survives(fracpool, dtype):
    mask = np.zeros((8, 8, 3), dtype)
    mask[0, 0], mask[0, 1], mask[7, 7] = (0, 128, 0), (128, 0, 0), (0, 0, 1)
    np.save("x.npy", mask)
    fracpool("pool x.npy --labels -s 2 -o y.npy")
    assert np.load("y.npy").tolist() == [[[128, 0, 0], [0, 0, 0]], [[0, 0, 0], [0, 0, 1]]]


def test_unpool_puts_pixels_back(fracpool):
    fracpool("pool -s 20x30 --mask -o small.png", SCENE)
    fracpool("unpool small.png small.mask.npy -s 256x384 -o back.png")
    image, back, mask = (
        np.asarray(Image.open(SCENE)),
        np.asarray(Image.open("back.png")),
        np.load("small.mask.npy"),
    )
    expected = np.zeros_like(image).reshape(-1, 3)
    expected[mask, range(3)] = image.reshape(-1, 3)[mask, range(3)]
    assert_same(back, expected.reshape(image.shape))
    assert "100x100" in fracpool("unpool small.png small.mask.npy -s 100 -o x.png", status=1).err
    assert ".mask.npy" in fracpool("unpool small.png small.mask.png -s 400 -o x.png", status=1).err
    fracpool("unpool small.png small.mask.npy -s 256x384 -o small.png", status=2)


def test_unpool_refuses_a_doubtful_layout(fracpool):
    np.save("x.npy", np.zeros((3, 3, 3), int))
    assert "--layout" in fracpool("unpool x.npy x.npy -s 9 -o y.npy", status=1).err
    fracpool("unpool x.npy x.npy -s 9 -o y.npy --layout HWC")
    assert np.load("y.npy").shape == (9, 9, 3)


def test_info(fracpool):
    np.save("x.npy", np.array([[1.5, np.nan], [-2, np.inf]], ">f4"))
    text = fracpool("info x.npy", LABELS).out
    for fact in (
        "2 x 2",
        "HW (LC for weldon)",
        "float32",
        "-2 to 1.5, and 1 infinite",
        "byte order",
        "palette expanded",
    ):
        assert fact in text
    first, second = fracpool("info x.npy y.npy --json", status=1).records
    assert (first["nan_count"], first["min"], second["status"]) == (1, -2, "failed")


def test_names_are_only_text(fracpool, monkeypatch):
    name = "[bold red]a\x1b[2J:smile:\udcff.npy"
    np.save(name, np.arange(9))
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    ran = fracpool("pool --overlay --json", name)
    assert r"[bold red]a\x1b[2J:smile:\udcff.npy" in ran.err and "\x1b[2J" not in ran.err + ran.out
    assert json.loads(ran.out)["input"] == name


@pytest.mark.parametrize("command", ["", "pool", "weldon", "grid", "unpool", "info"])
def test_help_has_examples_and_imports_nothing_heavy(command):
    words = [sys.executable, "-X", "importtime", "-m", "fracpool_cli", *command.split(), "--help"]
    ran = subprocess.run(words, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in ran.stderr.splitlines()}
    assert "Example" in ran.stdout and "click" in imported
    assert not imported & {"numpy", "PIL", "rich"}


@pytest.mark.parametrize(
    ("size", "status", "is_said"),
    [("256x384", 0, False), ("384x256", 1, True), ("256x385", 1, True), ("512x768", 1, True)],
)
def test_unpool_refuses_a_size_that_scrambles(fracpool, size, status, is_said):
    fracpool("pool -s 100x150 --overlap --seed 1 --mask -o small.png", SCENE)
    ran = fracpool(f"unpool small.png small.mask.npy -s {size} -o y.npy", status=status)
    assert ("out of order" in ran.err) == is_said


def test_unpool_takes_the_widest_kernel(fracpool):
    np.save("x.npy", np.random.default_rng(0).random((400, 10)))
    fracpool("pool x.npy --layout HW -s 400x3 --kernel-size 1x8 --mask -o small.npy")
    fracpool("unpool small.npy small.mask.npy --layout HW -s 400x10 -o y.npy")
    assert np.load("y.npy").max() == np.load("x.npy").max()
