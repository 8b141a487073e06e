import sys
from pathlib import Path

import h5py
import ml_dtypes
import numpy as np
import pytest

import fracpool_cli as fp
from tests.cases import assert_same
from tests.files.makers import hdf5, heic, load, noise, written

X = noise((2, 3, 20, 24), "float32")


@pytest.mark.parametrize(
    "make", [lambda x: written(np.save, x), lambda x: written(np.savez, x), lambda x: hdf5(x=x)]
)
def test_fortran_order_and_big_endian(make):
    loaded = load(make(np.asfortranarray(X.astype(">f4"))))
    assert loaded.data.dtype.isnative and loaded.conversions == ("byte order made native",)
    assert_same(loaded.data, X)


@pytest.mark.parametrize("make", [lambda **arrays: written(np.savez, **arrays), hdf5])
def test_choosing_an_array(make):
    assert load(make(other=X + 1, features=X)).key == "features"
    assert load(make(attention_scores=X, coords=X + 1)).key == "attention_scores"
    assert_same(load(make(a=X + 1, b=X), key="b").data, X)
    with pytest.raises(fp.FracpoolError, match=r"a, b.*--key"):
        load(make(a=X, b=X))
    with pytest.raises(fp.FracpoolError, match=r"--key c .*a, b"):
        load(make(a=X, b=X), key="c")


def test_nested_hdf5_keys():
    assert_same(load(hdf5(**{"run/x": X, "run/y": X + 1}), key="/run/x").data, X)


@pytest.mark.parametrize("flag", ["", "--bfloat16"])
def test_bfloat16_is_pooled_as_floats_and_stored_as_it_came(fracpool, flag):
    x = X.astype(ml_dtypes.bfloat16)
    np.save("x.npy", x.view(np.uint16) if flag else x)
    (record,) = fracpool(f"pool x.npy -s 5 -u 0.4 --weldon-k 2 -o y.npy --json {flag}").records
    expected = fp.fractional_max_pool2d(x.astype(np.float32), 5, random_u=0.4)
    assert record["dtype"] == "bfloat16"
    assert np.load("y.npy").dtype == np.load("y.weldon.npy").dtype == np.load("x.npy").dtype
    assert_same(np.load("y.npy").view(x.dtype).astype(np.float32), expected)


@pytest.mark.parametrize(("module", "extra"), [("h5py", "hdf5"), ("pillow_heif", "heif")])
def test_a_missing_extra_gives_the_install_command(module, extra, monkeypatch):
    data = hdf5(x=X) if extra == "hdf5" else heic(noise((8, 8, 3)))
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(fp.FracpoolError, match=rf"pip install 'fracpool-cli\[{extra}\]'"):
        load(data)


@pytest.mark.parametrize(
    "stored",
    [X, np.asfortranarray(X), X.astype(">f4"), X[0, 0], X.ravel()],
    ids=["c", "f", "big", "plane", "line"],
)
@pytest.mark.parametrize(
    "command",
    [
        "pool --seed 1 --mask --overlay --weldon-k 2",
        "pool --seed 1 --layers 2 --rank-by 0 --overlay",
        "pool --seed 1 --reduce mean",
        "weldon -k 3 --mask",
    ],
)
def test_streaming_gives_what_memory_gives(fracpool, memory_budget, stored, command):
    np.save("x.npy", stored)
    fracpool(f"{command} x.npy -o whole")
    memory_budget(1000)
    fracpool(f"{command} x.npy -o strips")
    assert sorted(p.name for p in Path("strips").iterdir()) == sorted(
        p.name for p in Path("whole").iterdir()
    )
    for path in Path("whole").glob("*.npy"):
        assert_same(np.load("strips" / Path(path.name)), np.load(path))
    for path in Path("whole").glob("*.png"):
        assert path.read_bytes() == ("strips" / Path(path.name)).read_bytes()


def test_hdf5_links_are_seen():
    assert_same(load(hdf5(raw=X, other=X + 1, features=h5py.SoftLink("/raw"))).data, X)
    with pytest.raises(fp.FracpoolError, match=r"features.*another file"):
        load(hdf5(labels=X, features=h5py.ExternalLink("other.h5", "/x")))


def test_unusable_coords_matter_only_when_asked_for():
    data = hdf5(features=X, coords=["a", "b"])
    assert load(data).coords is None
    with pytest.raises(fp.FracpoolError, match="coords"):
        load(data, coords="coords")


@pytest.mark.parametrize("make", [lambda **arrays: written(np.savez, **arrays), hdf5])
def test_coordinates_in_two_arrays(make):
    loaded = load(make(score=[0.5, 0.25, 1], x=[1, 2, 3], y=[[4], [5], [6]]), coords="x,y")
    assert (loaded.key, loaded.others) == ("score", ("x", "y"))
    assert loaded.coords.tolist() == [[1, 4], [2, 5], [3, 6]]
    with pytest.raises(fp.FracpoolError, match=r"x .*\(3,\).* y .*\(2,\)"):
        load(make(score=[0.5, 0.25, 1], x=[1, 2, 3], y=[4, 5]), coords="x,y")


def test_a_key_may_start_with_a_slash():
    data = written(np.savez, **{"/conv1/Conv_output_0": X, "input": X + 1})
    assert_same(load(data, key="/conv1/Conv_output_0").data, X)


def test_blank_cells_are_counted_for_their_own_bag(fracpool):
    Path("x.csv").write_text("slide,score\na,1\na,\na,3\nb,4\nb,5\n")
    (record,) = fracpool("weldon x.csv -k 1 --group-by slide --json").records
    assert not record["warnings"] and list(record["warnings_by_bag"]) == ["a"]
    assert "1 cell " in record["warnings_by_bag"]["a"][0]


def test_slides_whose_names_are_not_utf_8_are_never_merged(fracpool):
    text = "slide,score\nplain,0\nMüller,1\nMöller,2\n"
    Path("x.csv").write_bytes(text.encode("cp1252"))
    error = fracpool("weldon x.csv -k 1 --group-by slide", status=1).err
    assert "line 3" in error and "UTF-8" in error
    Path("x.csv").write_bytes(text.replace("plain,0\n", "").encode("cp1252"))
    assert "--group-by slide" in fracpool("weldon x.csv -k 1", status=1).err
    Path("x.csv").write_bytes(text.encode())
    assert list(fp.weldon_file("x.csv", k=1, group_by="slide").bags) == [
        "plain",
        "Müller",
        "Möller",
    ]
