import io
import itertools
import json
import struct
import zlib
from collections import Counter
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np
import pytest
import scipy.io

from fracpool_cli import FracpoolError
from fracpool_cli.files.codecs.shared import chunked
from fracpool_cli.settings.files import ReadSettings
from tests.cases import assert_same
from tests.files.makers import load, noise, run_without, written
from tests.files.rasters import netcdf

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


def test_filters_of_plugins_also_after_a_netcdf_file():
    hdf5plugin.register("blosc")
    Path("x.h5").write_bytes(stored(data=X // 4096, **hdf5plugin.Blosc()))
    error = run_without("hdf5plugin", "pool x.h5").stderr
    assert "blosc" in error and "fracpool-cli[hdf5]" in error
    netcdf(name="a.nc", t=(("y", "x"), X[0]))
    assert run_without("rasterio", "pool a.nc x.h5 -j 1 -r 1 -o .").returncode == 0
    assert_same(np.load("x.pooled.npy"), X // 4096)


def test_the_fill_value_is_missing(fracpool):
    values = np.array([[65535, 11], [14, 15]], "uint16")
    load(stored({"_FillValue": values[0, :1]}, data=values), "x.h5")
    fracpool("pool x.h5 -s 1 -o y.npy")
    assert np.load("y.npy").tolist() == [[15]]


@pytest.mark.parametrize(
    "attributes",
    [
        {"_FillValue": 65535, "missing_value": [16, 17]},
        {"_FillValue": 65535, "valid_max": 15},
        {"valid_range": [0, 15]},
    ],
    ids=str,
)
def test_further_missing_values_never_win(fracpool, attributes):
    load(stored(attributes, data=np.array([[65535, 17], [16, 15]], "uint16")), "x.h5")
    fracpool("pool x.h5 -s 1 -o y.npy")
    assert np.load("y.npy").tolist() == [[15]]


def test_an_array_whose_attributes_matter_gives_hdf5(fracpool):
    said = {"scale_factor": 0.1, "units": "K", "_FillValue": 7, "element_size_um": [3, 1, 1]}
    load(stored(said), "x.h5")
    load(stored({"note": "nothing more"}), "plain.h5")
    assert "warning" not in fracpool("pool x.h5 plain.h5 -r 2 -o .").err
    with h5py.File("x.pooled.h5") as file:
        assert_same(file["x"][()], np.load("plain.pooled.npy"))
        kept = {name: np.asarray(value).tolist() for name, value in file["x"].attrs.items()}
    assert kept == said | {"element_size_um": [3, 2, 2]}
    assert "scale_factor" in fracpool("pool x.h5 -o y.npy").err
    assert load(stored({"scale_factor": -0.1})).header.negative_scale == (True,)


def test_dimension_scales_are_not_the_data_and_move_with_it(fracpool):
    with h5py.File("x.h5", "w") as file:
        file["x"], file["time"], file["across"] = X, [1, 2, 3], np.arange(50)
        file["x"].dims[0].attach_scale(file["time"])
        file["x"].dims[2].attach_scale(file["across"])
    fracpool("pool x.h5 -r 2 -o y.h5")
    with h5py.File("y.h5") as file:
        assert file["x"].dims[0][0][()].tolist() == [1, 2, 3]
        assert file["x"].dims[2][0][:2].tolist() == [0.5, 2.5]


@pytest.mark.parametrize("by_labels", [False, True])
def test_named_axes(fracpool, by_labels):
    x, tags = noise((6, 24, 36, 2)), [{"key": key, "resolution": 3} for key in "zyxc"]
    said = (
        {"DIMENSION_LABELS": list("zyxc")}
        if by_labels
        else {"axistags": json.dumps({"axes": tags})}
    )
    load(stored(said, data=x), "x.h5")
    fracpool("pool x.h5 --axes ZYX -r 2 -o y.h5")
    result = load(Path("y.h5").read_bytes())
    assert_same(result.data, x.reshape(3, 2, 12, 2, 18, 2, 2).max((1, 3, 5)))
    assert [axis.name for axis in result.header.axes] == list("ZYXC")
    assert result.header.axes[0].spacing == (None if by_labels else 6)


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

    file = chunked.ChunkedFile(ReadSettings())
    source = file.image(load(stored()).header, unpack, chunk, X.size)
    for plane, row in np.ndindex(X.shape[:2]):
        box = np.s_[plane : plane + 1, row : row + 1, :]
        assert_same(source.read(box), X[box])
    file.close()
    assert max(times.values()) == most


@pytest.mark.parametrize("chunks", [None, (100, 100)])
def test_an_absurd_shape_is_refused_at_once(chunks):
    with pytest.raises(FracpoolError, match="--max-pixels"):
        load(stored(data=None, shape=(10**7, 10**7), dtype="u1", chunks=chunks))


@pytest.mark.parametrize("budget", [1 << 28, 6400])
@pytest.mark.parametrize("chunks", [None, (3, 8, 9)])
def test_matlab_stores_its_axes_reversed(memory_budget, budget, chunks):
    memory_budget(budget)
    assert_same(load(stored({"MATLAB_class": np.bytes_("uint16")}, 512, chunks=chunks)).data, X.T)


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [({"MATLAB_class": "double", "MATLAB_empty": 1}, "empty"), ({"MATLAB_class": "char"}, "char")],
)
def test_matlab_data_that_is_no_numeric_array(attributes, cause):
    with pytest.raises(FracpoolError, match=cause):
        load(stored(attributes, data=np.array([0, 3], "uint64")))


@pytest.mark.parametrize("options", [{"format": "4"}, {}, {"do_compression": True}], ids=str)
def test_older_matlab_files(options):
    scores = noise((100, 2), "float64")
    data = written(scipy.io.savemat, {"scores": scores, "note": "text"}, **options)
    assert_same(load(data, "x.mat").data, scores)
    with pytest.raises(FracpoolError, match="complex"):
        load(written(scipy.io.savemat, {"x": scores * 1j}, **options), "x.mat")
    with pytest.raises(FracpoolError, match="damaged"):
        load(data[:-300], "x.mat")


@pytest.mark.parametrize("compressed", [False, True])
def test_no_damaged_byte_in_a_matlab_file_ends_the_process(compressed):
    sound = written(scipy.io.savemat, {"a": np.eye(2, dtype=bool), "features": np.eye(2)})
    second = sound.index(b"\x0e\0\0\0", 132)
    for at, byte in itertools.product(range(128, len(sound)), (8, 255)):
        data = sound[:at] + bytes([byte]) + sound[at + 1 :]
        if compressed:
            packed = map(zlib.compress, (data[128:second], data[second:]))
            data = data[:128] + b"".join(struct.pack("<II", 15, len(p)) + p for p in packed)
        Path(f"{at}-{byte}.mat").write_bytes(data)
    files = {path.name for path in Path().glob("*.mat")}
    ran = run_without("h5py", f"pool . -s 1 -j 1 --json --key {'a' if compressed else 'features'}")
    records = [json.loads(line) for line in ran.stdout.splitlines()]
    assert ran.returncode == 1 and {Path(each["input"]).name for each in records} == files
    assert "please report this" not in ran.stderr


def test_a_matlab_file_with_a_negative_length_is_damaged(fracpool):
    data = bytearray(written(scipy.io.savemat, {"x": np.ones((6, 6))}))
    data[163] = 255
    Path("x.mat").write_bytes(data)
    assert "damaged" in fracpool("pool x.mat", status=1).err


@pytest.mark.parametrize(
    ("told", "values", "mean"),
    [
        ({"flag_values": [10, 30]}, [10, 30], "classes"),
        ({"flag_values": [99], "_FillValue": 99}, [10, 30], 20),
        ({"standard_name": np.bytes_("wind_from_direction")}, [350, 30], 10),
        ({"standard_name": "wind_from_direction", "scale_factor": 0.1}, [3500, 300], "unpack"),
    ],
)
def test_cf_attributes_tell_the_kind_of_values(fracpool, told, values, mean):
    with h5py.File("x.h5", "w") as file:
        file.create_dataset("v", data=np.array([values], "u2")).attrs.update(told)
    ran = fracpool("pool x.h5 -s 1 --reduce mean -o y.npy", status=int(isinstance(mean, str)))
    assert mean in ran.err if ran.status else np.load("y.npy").item() == mean
