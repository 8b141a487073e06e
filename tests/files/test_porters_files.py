import pickle
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import fracpool_cli as fp

X = np.random.default_rng(0).standard_normal((2, 3, 9, 11)) * 20
DTYPES = ["float32", "float64", "float16", ml_dtypes.bfloat16, "int8", "int64", "bool"]


def pooled(x, **options):
    return fp.fractional_max_pool2d(x, (6, 7), random_u=0.3, **options)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("in_strips", [False, True])
def test_safetensors_and_raw_keep_every_bit(fracpool, memory_budget, dtype, in_strips):
    if in_strips:
        memory_budget(3840)
    x = X.astype(dtype)
    save_file({"x": x, "other": x[0]}, "x.safetensors")
    x.tofile("x.bin")
    fracpool("pool x.safetensors --key x -s 6x7 -u 0.3 -o y.bin")
    fracpool(f"pool x.bin --shape 2x3x9x11 --dtype {x.dtype.name} -s 6x7 -u 0.3 -o y.safetensors")
    values = load_file("y.safetensors")["values"]
    assert (values.dtype, values.shape) == (x.dtype, (2, 3, 6, 7))
    assert values.tobytes() == Path("y.bin").read_bytes() == pooled(x).tobytes()


def test_bin_is_row_major_and_little_endian_whatever_was_read(fracpool):
    X.astype(">i2").tofile("x.raw")
    np.save("f", np.asfortranarray(X.astype(">i2")))
    for source in ("x.raw --shape 2x3x9x11 --dtype >i2", "f.npy"):
        fracpool(f"pool {source} -s 6x7 -u 0.3 -o y.bin")
        assert Path("y.bin").read_bytes() == pooled(X.astype("<i2")).tobytes()


@pytest.mark.parametrize("reading", ["", "--shape 2x3x9x11 --dtype float64"])
def test_from_a_pipe(reading):
    save_file({"x": X}, "x.safetensors")
    data = X.tobytes() if reading else Path("x.safetensors").read_bytes()
    words = f"-m fracpool_cli pool - {reading} -s 6x7 -u 0.3 --format bin -o -".split()
    ran = subprocess.run([sys.executable, *words], input=data, capture_output=True, check=True)
    assert ran.stdout == pooled(X).tobytes()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("x.bin", "--shape and --dtype"),
        ("x.bin --shape 2x3x9x11 --dtype float32", "1,188"),
        ("x.bin --shape 594 --dtype float", "no one type"),
        ("x.bin --shape 594 --dtype complex64", "no one type"),
        ("x.npy --shape 594 --dtype float64", "needs no --shape"),
        ("two.safetensors", "choose one with --key"),
        ("cut.safetensors", "damaged or cut off"),
    ],
)
def test_what_cannot_be_read(fracpool, words, message):
    X.tofile("x.bin")
    np.save("x", X)
    save_file({"a": X, "b": X}, "two.safetensors")
    Path("cut.safetensors").write_bytes(Path("two.safetensors").read_bytes()[:-9])
    assert message in fracpool(f"pool {words}", status=1).err


class Trap:
    def __reduce__(self):
        return open, ("unpickled", "w")


def test_the_frameworks_pickles_are_named_and_never_loaded(fracpool):
    with zipfile.ZipFile("new.pt", "w") as archive:
        archive.writestr("new/data.pkl", pickle.dumps(Trap()))
    Path("old.pt").write_bytes(pickle.dumps(0x1950A86A20F9469CFC6C, 2) + pickle.dumps(Trap()))
    Path("x.pdparams").write_bytes(pickle.dumps({"x": Trap()}, 4))
    for name, way in (("new.pt", "torch"), ("old.pt", "torch"), ("x.pdparams", "paddle")):
        error = fracpool(f"pool {name}", status=1).err.removeprefix(f"error: {name}")
        assert Path(name).suffix in error
        assert f"{way}.load(" in error
    assert not Path("unpickled").exists()


DUMP = """
#include <stdio.h>
#include "y.h"
#include "y.h"
#define PUT(array) fwrite(array, 1, sizeof array, stdout)
int main(void) {
    PUT(y_input); PUT(y_height_starts); PUT(y_width_ends); PUT(y_values); PUT(y_mask);
    return Y_VALUES_COUNT != 252 || y_values_shape[3] != 7;
}
"""


def awkward(dtype):
    x = X.astype(dtype)
    if x.dtype.kind in "iu":
        x.flat[:2] = np.iinfo(dtype).min, np.iinfo(dtype).max
    elif x.dtype.kind == "f":
        x.flat[:4] = -0.0, 0.0, np.finfo(dtype).smallest_subnormal, np.finfo(dtype).max
    return x


def with_odd_nans():
    x = X.astype(np.float32)
    x.view(np.uint32).flat[:3] = 0xFFC00123, 0x7FC00000, 0xFF800000
    return x


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
@pytest.mark.parametrize(
    "x", [*map(awkward, DTYPES), np.full(X.shape, 2**64 - 1, np.uint64), with_odd_nans()]
)
def test_a_compiled_header_has_the_very_bits(fracpool, x):
    x.tofile("x.bin")
    fracpool(f"pool x.bin --shape 2x3x9x11 --dtype {x.dtype.name} -s 6x7 -u 0.3 -o y.h")
    Path("dump.c").write_text(DUMP)
    flags = "-std=c99 -pedantic -Wall -Wextra -Werror"
    subprocess.run(["cc", *flags.split(), "dump.c", "-o", "dump"], check=True)
    grid = fp.make_grid((9, 11), (6, 7), random_u=0.3)
    windows = grid.starts[0].astype(np.int32), grid.ends[1].astype(np.int32)
    expected = b"".join(each.tobytes() for each in (x, *windows, *pooled(x, return_mask=True)))
    assert subprocess.check_output(["./dump"]) == expected
