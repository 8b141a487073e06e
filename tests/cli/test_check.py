import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fracpool_cli as fp
from tests.conftest import SAMPLES

X = np.random.default_rng(0).standard_normal((2, 5, 20, 26)).astype(np.float32)
TORCH = "--like torch --seed 3 --kernel-size 2"


@pytest.fixture(autouse=True)
def arrays(in_scratch_folder):
    values, mask = fp.fractional_max_pool2d(X, (14, 18), 2, None, True, like="torch", seed=3)
    for name, array in {"x": X, "y": values, "i": mask, "zero": np.maximum(values, 0)}.items():
        np.save(name, array)
    return values, mask


def test_agreement_exits_0_and_writes_nothing(fracpool):
    before = set(Path().iterdir())
    ran = fracpool(f"check x.npy y.npy --their-mask i.npy {TORCH}")
    assert ran.out == "agree: all 2,520 values are equal, and the masks are equal\n"
    assert set(Path().iterdir()) == before


def test_a_difference_exits_3_with_its_cause(fracpool, arrays):
    assert "cause: zero-start" in fracpool(f"check x.npy zero.npy {TORCH}", status=3).out
    (record,) = fracpool(f"check x.npy zero.npy {TORCH} --json", status=3).records
    assert (record["status"], record["agree"], record["causes"]) == ("ok", False, ["zero-start"])
    assert record["values_differing"] == (arrays[0] < 0).sum()
    assert record["first_difference"] == np.argwhere(arrays[0] < 0)[0].tolist()
    fracpool(f"check x.npy zero.npy {TORCH} --atol 9")


@pytest.mark.parametrize("made", [TORCH, "--seed 1", "--scheme random --seed 1 --overlap"])
def test_an_inferred_grid_is_saved_and_pools_alike(fracpool, made):
    fracpool(f"pool x.npy -s 14x18 {made} -o theirs.npy")
    (record,) = fracpool("check x.npy theirs.npy --save-grid found.json --json").records
    assert (
        record["inferred"]["fits"][0]["scheme"]
        == json.loads(Path("found.json").read_text())["scheme"]
    )
    fracpool("pool x.npy --load-grid found.json -o again.npy")
    np.testing.assert_array_equal(np.load("again.npy"), np.load("theirs.npy"))
    fracpool("check x.npy theirs.npy --load-grid found.json")


def test_a_picture_against_a_picture(fracpool):
    shutil.copy(SAMPLES / "scene.png", ".")
    fracpool("pool scene.png -r 2.3 -u 0.4 -o small.png")
    (record,) = fracpool("check scene.png small.png --json").records
    assert any(low <= 0.4 <= high for low, high in record["inferred"]["fits"][0]["u_ranges"][0])


def test_pictures_mark_the_differences(fracpool):
    fracpool(f"check x.npy y.npy {TORCH} --overlay -o right.png")
    fracpool(f"check x.npy zero.npy {TORCH} --overlay --view", status=3)
    wrong = Image.open("fracpool-out/x.check.overlay.png")
    assert wrong.tobytes() != Image.open("right.png").tobytes()
    assert "zero-start" in Path("fracpool-out/x.check.view.html").read_text()
    fracpool(f"check x.npy y.npy {TORCH} -s 9 --overlay -o shapes.png", status=3)


def test_weldon(fracpool):
    values, mask = fp.weldon_pool(X, 3, return_mask=True, data_format="NCHW")
    np.savez("w.npz", values=values, mask=mask, turned=np.roll(values, 15, 1))
    fracpool("check x.npy w.npz -k 3 --their-key values --their-mask w.npz --their-mask-key mask")
    ran = fracpool("check x.npy w.npz -k 3 --their-key turned --overlay -o w.png", status=3)
    assert "cause: order: the minima come before the maxima" in ran.out


def test_bare_files_as_a_c_program_writes_them(fracpool, arrays):
    for name, array in {
        "x": X,
        "y": arrays[0],
        "i": arrays[1],
        "i4": arrays[1].astype("i4"),
    }.items():
        array.tofile(f"{name}.bin")
    for mask in ("i.bin", "i4.bin"):
        fracpool(
            f"check x.bin y.bin --their-mask {mask} --shape 2x5x20x26 --dtype float32 -s 14x18"
        )
    fracpool(f"check x.npy y.bin --shape 2x5x14x18 --dtype float32 {TORCH}")
    assert "output size" in fracpool("check x.npy y.bin", status=1).err


def test_missing_values(fracpool):
    x = np.where(X > 1, 99, X)
    np.save("x", x)
    np.save("unaware", fp.fractional_max_pool2d(x, 12, seed=1))
    fracpool("pool x.npy -s 12 --seed 1 --nodata 99 -o y.npy")
    fracpool("check x.npy y.npy --nodata 99")
    assert (
        "missing values" in fracpool("check x.npy unaware.npy --seed 1 --nodata 99", status=3).out
    )


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("x.npy none.npy", 1, "none.npy"),
        ("y.npy x.npy", 1, "give the input first"),
        ("x.npy y.npy --their-mask y.npy", 1, "integer indices"),
        ("x.npy y.npy --their-mask i.npy --reduce mean", 1, "no mask"),
        ("x.npy y.npy --layers 2", 1, "cannot be told apart"),
        ("x.npy y.npy -k 2 --seed 1", 2, "--kernel-size"),
        ("x.npy y.npy --rtol -1", 2, "rtol -1"),
        ("x.npy y.npy -o out", 2, "--overlay"),
        ("x.npy y.npy --overlay -o y.npy", 2, "cannot hold"),
        ("x.npy .", 2, "folder"),
    ],
)
def test_what_cannot_be_checked(fracpool, words, status, message):
    assert message in fracpool(f"check {words}", status=status).err


def test_help_has_the_checks_own_defaults(fracpool):
    assert "sqrt2" not in fracpool("check --help").out
    assert "sqrt2" in fracpool("pool --help").out
