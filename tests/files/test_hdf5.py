import io
import sys
from collections import Counter
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np
import pytest

from fracpool_cli import FracpoolError
from fracpool_cli.files.codecs.shared import blocks
from tests.cases import assert_same
from tests.files.makers import load, noise

X = noise((3, 40, 50), "uint16")


def stored(attributes=(), user_block=None, **options):
    buffer = io.BytesIO()
    with h5py.File(buffer, "w", userblock_size=user_block) as file:
        file.create_dataset("x", **({"data": X} | options)).attrs.update(attributes)
    return buffer.getvalue()


@pytest.mark.parametrize("size", [512, 4096, 1 << 20])
def test_any_user_block(size, memory_budget):
    memory_budget(6400)
    assert_same(load(b"MATLAB 7.3" + stored(user_block=size)[10:]).data, X)


def test_filters_of_plugins(monkeypatch):
    data = stored(data=X // 4096, **hdf5plugin.Blosc())
    h5py.h5z.unregister_filter(hdf5plugin.BLOSC_ID)
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "hdf5plugin", None)
        with pytest.raises(FracpoolError, match="filter blosc needs the hdf5 extra"):
            load(data)
    hdf5plugin.register("blosc")
    assert_same(load(data).data, X // 4096)


def test_the_fill_value_is_missing(fracpool):
    values = np.array([[65535, 11], [14, 15]], "uint16")
    load(stored({"_FillValue": values[0, :1]}, data=values), "x.h5")
    fracpool("pool x.h5 -s 1 -o y.npy")
    assert np.load("y.npy").tolist() == [[15]]


def test_attributes_that_no_result_keeps_get_a_warning():
    scaled, described = load(stored({"scale_factor": -0.1, "units": "K"})).warnings
    assert "scale_factor" in scaled and "swap max and min" in scaled and "units" in described
    assert not load(stored({"scale_factor": 1.0, "note": "x"})).warnings


def test_dimension_scales_are_not_the_data():
    buffer = io.BytesIO(stored())
    with h5py.File(buffer, "a") as file:
        file["time"] = [1, 2, 3]
        file["x"].dims[0].attach_scale(file["time"])
    loaded = load(buffer.getvalue())
    assert (loaded.key, loaded.others) == ("x", ("time",))
    assert "dimension scales" in loaded.warnings[0]


@pytest.mark.parametrize("chunks", [None, (1, 7, 9), (3, 40, 1), (1, 1, 50), (3, 2, 2)])
def test_strips_give_what_memory_gives(fracpool, memory_budget, chunks):
    load(stored(data=X.astype(">u2"), chunks=chunks, compression=chunks and "gzip"), "x.h5")
    fracpool("pool x.h5 -u 0.3 --mask -o whole.npy")
    memory_budget(6400)
    fracpool("pool x.h5 -u 0.3 --mask -o strips.npy --max-pixels 1000")
    for ending in ("npy", "mask.npy"):
        assert_same(np.load(f"strips.{ending}"), np.load(f"whole.{ending}"))


@pytest.mark.parametrize(("chunk", "most"), [((1, 4, 5), 1), ((3, 40, 1), 1), ((3, 4, 5), 3)])
def test_no_chunk_is_unpacked_again_and_again(memory_budget, chunk, most):
    memory_budget(6400)
    times = Counter()

    def unpack(box):
        times[str(box)] += 1
        return X[box]

    source = blocks.Blocks(unpack, X.shape, X.dtype, chunk)
    for plane, row in np.ndindex(X.shape[:2]):
        box = np.s_[plane : plane + 1, row : row + 1, :]
        assert_same(source.read(box), X[box])
    source.close()
    assert max(times.values()) == most


@pytest.mark.parametrize("chunks", [None, (100, 100)])
def test_an_absurd_shape_is_refused_at_once(chunks):
    with pytest.raises(FracpoolError, match="--max-pixels"):
        load(stored(data=None, shape=(10**7, 10**7), dtype="u1", chunks=chunks))


def test_a_netcdf_variable_needs_no_key_beside_its_crs_and_bounds():
    with h5py.File("x.nc", "w") as file:
        file["crs"], file["time_bounds"], file["time"] = 0, np.ones((4, 2)), np.arange(4)
        file["rain"] = noise((4, 5, 6), "int16")
        file["time"].make_scale()
        file["time"].attrs["bounds"] = np.bytes_("time_bounds")
        file["rain"].attrs.update(grid_mapping="crs", _FillValue=-1, missing_value=-2)
    loaded = load(Path("x.nc").read_bytes())
    assert loaded.key == "rain" and "--nodata -2" in loaded.warnings[0]
