import ast
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fracpool_cli as fp
from tests.cases import assert_same
from tests.conftest import SAMPLES, files_in
from tests.files.makers import hdf5, noise


def table(path="t.csv"):
    return pd.read_csv(path, converters={"value": ast.literal_eval})


@pytest.fixture
def slides():
    """Three slides of different lengths: features and coordinates by name."""
    rng = np.random.default_rng(0)
    Path("in").mkdir()
    sizes = {"b": 40, "a": 25, "c": 60}
    return {
        name: (rng.standard_normal((n, 4), np.float32), rng.integers(0, 99, (n, 2)) * 256)
        for name, n in sizes.items()
    }


def assert_table_locates_tiles(slides, pattern, channels=4, first_channel=0):
    rows = table()
    assert rows.input.tolist() == [
        pattern.format(name) for name in "abc" for _ in range(2 * 3 * channels)
    ]
    for name, (features, coords) in slides.items():
        own = rows[rows.input == pattern.format(name)]
        assert own.value.tolist() == fp.weldon_pool(features[None, :, :channels], 3)[0].tolist()
        assert own.value.tolist() == features[own["index"], own.channel - first_channel].tolist()
        assert own[["x", "y"]].to_numpy().tolist() == coords[own["index"]].tolist()


@pytest.mark.parametrize(("key", "channels"), [("features", 4), ("attention_scores", 1)])
def test_clam_and_trident(fracpool, slides, key, channels):
    for name, (features, coords) in slides.items():
        Path(f"in/{name}.h5").write_bytes(hdf5(**{key: features[:, :channels]}, coords=coords))
    fracpool("weldon in -k 3 --table t.csv --overlay")
    assert_table_locates_tiles(slides, "in/{}.h5", channels)


def test_owkin(fracpool, slides):
    for name, (features, coords) in slides.items():
        Path("in", name).mkdir()
        np.save(
            f"in/{name}/features.npy", np.column_stack([np.full(len(coords), 16), coords, features])
        )
    assert "warning" not in fracpool("weldon in -k 3 --channels 3: --coords 1:3 --table t.csv").err
    assert_table_locates_tiles(slides, "in/{}/features.npy", first_channel=3)
    assert np.load("fracpool-out/a/features.weldon.npy").shape == (1, 24)
    assert not fracpool("weldon in -k 3 --coords 1:3 --table t.csv -q").err
    assert sorted(set(table().channel)) == [0, 3, 4, 5, 6]


@pytest.mark.parametrize(
    ("shape", "result"), [((9,), (1, 3)), ((9, 4), (1, 12)), ((2, 9, 4), (2, 12))]
)
def test_plain_arrays(fracpool, shape, result):
    x = noise(shape, "int16")
    np.save("x.npy", x)
    fracpool("weldon x.npy --weldon-k 2 --k-low 1 --mask -o y.npy")
    values, mask = fp.weldon_pool(x.reshape(result[0], 9, -1), 2, k_low=1, return_mask=True)
    assert values.shape == result
    assert_same(np.load("y.npy"), values)
    assert_same(np.load("y.weldon-mask.npy"), mask)


def test_rank_by_counts_within_the_selected_channels(fracpool):
    np.save("x.npy", [[9, 1, 30], [0, 3, 10], [5, 2, 20]])
    fracpool("weldon x.npy -k 1 --channels 1: --rank-by 1 -o y.npy")
    assert np.load("y.npy").tolist() == [[1, 30, 3, 10]]


def test_the_terminal_and_the_table_give_ranks_and_pixel_positions(fracpool):
    np.save("x.npy", [[5, 1, 3], [2, 4, 70]])
    shown = fracpool("weldon x.npy --layout HW -k 1 --table t.csv").err
    assert ["0", "high", "1", "70", "5", "1", "2"] in [line.split() for line in shown.splitlines()]
    assert Path("t.csv").read_text().splitlines() == [
        "input,sample,channel,side,rank,value,index,y,x",
        '"x.npy",0,0,high,1,70,5,1,2',
        '"x.npy",0,0,low,1,1,1,0,1',
    ]


def test_a_short_slide_fails_by_name_or_is_padded(fracpool, slides):
    for name, (features, _) in slides.items():
        np.save(f"in/{name}.npy", features)
    assert "in/a.npy: k = 30" in fracpool("weldon in -k 30 --table t.npz", status=1).err
    assert np.load("t.npz")["names"].tolist() == ["in/b.npy", "in/c.npy"]
    fracpool("weldon in -k 30 --pad-short --table t.npz")
    stored = np.load("t.npz")
    assert (stored["mask"] < 0).sum(1).tolist() == [40, 0, 0]
    assert_same(np.isnan(stored["values"]), stored["mask"] < 0)


@pytest.mark.parametrize("name", ["t.csv", "t.npz"])
def test_scores_of_a_share(fracpool, slides, name):
    for slide, (features, _) in slides.items():
        np.save(f"in/{slide}.npy", features)
    fracpool(f"weldon in -k 0.1 --score --alpha 0.6 --table {name}")
    ranked = [(np.sort(slides[slide][0], 0), k) for slide, k in zip("abc", (3, 4, 6), strict=True)]
    expected = [(x[-k:].mean(0) + 0.6 * x[:k].mean(0)) / 2 for x, k in ranked]
    actual = table().value.to_numpy().reshape(3, 4) if name == "t.csv" else np.load(name)["values"]
    np.testing.assert_allclose(actual, expected, 1e-5)


@pytest.mark.parametrize("name", ["t.csv", "t.npz"])
def test_the_table_is_the_same_for_any_jobs_and_after_resume(fracpool, slides, name):
    for slide, (features, coords) in slides.items():
        np.savez(f"in/{slide}.npz", features=features, coords=coords)
    fracpool(f"weldon in -k 3 -j 1 -o one --table one{name}")
    fracpool(f"weldon in -k 3 -j 3 --exclude b.npz --table {name}")
    records = fracpool(f"weldon in -k 3 -j 3 --resume --json --table {name}").records
    assert sorted(record["status"] for record in records) == ["ok", "skipped", "skipped"]
    assert Path(name).read_bytes() == Path(f"one{name}").read_bytes()


def test_names_stay_text_and_integers_stay_exact(fracpool):
    names = ["=1+1.npy", "@x.npy", 'a,"b";=1.npy', "é.npy"]
    for name in names:
        np.save(name, np.array([2**63 - 1]))
    fracpool("weldon -k 1 --k-low 0 --table t.csv", *names)
    assert table().input.tolist() == ["./=1+1.npy", "./@x.npy", *names[2:]]
    assert table().value.tolist() == [2**63 - 1] * 4


def test_ragged_rows_are_refused_for_npz_only(fracpool):
    np.save("a.npy", noise((9, 2)))
    np.save("b.npy", noise((9, 3)))
    error = fracpool("weldon a.npy b.npy -k 1 --table t.npz", status=1).err
    assert "a.npy has 2 channels" in error and "b.npy has 3 channels" in error
    assert not Path("t.npz").exists() and len(np.load("fracpool-out/b.weldon.npy")[0]) == 6
    fracpool("weldon a.npy b.npy -k 1 --table t.csv")
    assert len(table()) == 10


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("-k 1.0", 2, "1.0"),
        ("-k 0", 2, "k = 0"),
        ("-k 2 --alpha 0.5", 2, "--score"),
        ("-k 2 --score --mask", 2, "--mask"),
        ("-k 2 -o y.tif", 2, "npy"),
        ("-k 2 --table t.xlsx", 2, ".csv or .npz"),
        ("-k 2 --channels 3:", 1, "--channels 3:"),
        ("-k 2 --coords 0:1", 1, "--coords 0:1"),
        ("-k 2 --coords xy", 1, "--coords xy"),
        ("-k 9999", 1, "--pad-short"),
    ],
)
def test_errors(fracpool, options, status, message):
    assert message in fracpool(f"weldon {options}", SAMPLES / "bags/slide-a.npz", status=status).err
    assert not files_in(".")


def test_labels_keep_whole_pixels(fracpool):
    np.save("x.npy", np.array([[255, 0, 0], [0, 255, 0], [0, 0, 0]], np.uint8))
    fracpool("weldon x.npy -k 1 --k-low 0 --labels -o y.npy")
    assert np.load("y.npy").tolist() == [[255, 0, 0]]


def test_an_npz_table_never_rounds(fracpool):
    np.save("a.npy", [2**60 + 1])
    np.save("b.npy", [0.5])
    assert "t.npz" in fracpool("weldon a.npy b.npy -k 1 --table t.npz", status=1).err


def test_big_endian_coordinates(fracpool):
    np.savez("x.npz", features=[1.0, 9.0], coords=np.array([[0, 0], [512, 256]], ">i4"))
    fracpool("weldon x.npz -k 1 --table t.csv --overlay")
    assert table()[["x", "y"]].to_numpy().tolist() == [[512, 256], [0, 0]]
