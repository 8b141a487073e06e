import gzip
from pathlib import Path

import nibabel
import numpy as np
import pytest
from nibabel.affines import apply_affine
from nibabel.eulerangles import euler2mat

import fracpool_cli as fp
from tests.cases import assert_same
from tests.files.makers import load, noise, pillow, run_without, tiff

VOLUME = noise((14, 17, 9), "int16")
SERIES = noise((14, 17, 9, 3), "int16")
RIGID = nibabel.affines.from_matvec(euler2mat(0.3, 0.2, 0.1) * [-2, 3, 4], [10, -20, 30])
SHEARED = RIGID + np.eye(4, k=1) / 2


def save(name, stored, version=nibabel.Nifti1Image, scaling=None, order="<"):
    image = version(stored, None, version.header_class(endianness=order), dtype=stored.dtype)
    image.header["pixdim"][4] = 2.5
    image.set_qform(RIGID, "scanner")
    image.set_sform(SHEARED, "mni")
    image.header.set_xyzt_units("mm", "sec")
    image.header.set_slope_inter(*scaling or (1, 0))
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"a note"))
    image.to_filename(name)
    return nibabel.load(name)


def pooled(values, size):
    return fp.fractional_max_pool3d(values[None, None], size, random_u=0.3)[0, 0]


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("suffix", ["nii", "nii.gz"])
@pytest.mark.parametrize("version", [nibabel.Nifti1Image, nibabel.Nifti2Image])
def test_a_series_keeps_its_place_time_and_format(fracpool, version, suffix, order):
    save(f"x.{suffix}", SERIES, version, order=order)
    assert "warning" not in fracpool(f"pool x.{suffix} -s 5,6,4 -u 0.3").err
    result = nibabel.load(f"fracpool-out/x.pooled.{suffix}")
    assert type(result) is version and result.get_data_dtype().name == "int16"
    for time in range(3):
        assert np.array_equal(result.dataobj[..., time], pooled(SERIES[..., time], (5, 6, 4)))
    for before, (after, code), kept in (
        (RIGID, result.get_qform(coded=True), 1),
        (SHEARED, result.get_sform(coded=True), 4),
    ):
        corners = [apply_affine(before, np.array([[0, 0, 0], VOLUME.shape]) - 0.5)]
        assert np.allclose(apply_affine(after, [[-0.5] * 3, [4.5, 5.5, 3.5]]), corners, atol=1e-4)
        assert code == kept
    assert result.header.get_zooms()[3] == 2.5
    assert result.header.get_xyzt_units() == ("mm", "sec")
    assert result.header.extensions[0].get_content() == b"a note"


def test_with_a_kernel_the_outer_voxels_sit_at_their_windows(fracpool):
    save("x.nii", VOLUME)
    fracpool("pool x.nii -s 4 --kernel-size 3 -o y.nii")
    expected = apply_affine(SHEARED, [[1, 1, 1], np.array(VOLUME.shape) - 2])
    assert np.allclose(apply_affine(nibabel.load("y.nii").affine, [[0] * 3, [3] * 3]), expected)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int32", "float32"])
@pytest.mark.parametrize("slope", [0.37, -0.37])
def test_scaled_numbers_are_pooled_as_their_values(fracpool, dtype, slope):
    source = save("x.nii", noise(VOLUME.shape, dtype), scaling=(slope, 3000))
    fracpool("pool x.nii -s 5 -u 0.3 --format nii,npy -o .")
    result, expected = nibabel.load("x.pooled.nii"), pooled(source.get_fdata(), 5)
    assert_same(result.get_fdata(), expected)
    assert_same(np.load("x.pooled.npy"), expected)
    assert result.get_data_dtype() == dtype
    assert (result.dataobj.slope, result.dataobj.inter) == (source.dataobj.slope, 3000)


@pytest.mark.parametrize(("scaling", "dtype"), [((0.5, 0), "int16"), ((0.01, 3000), "float64")])
def test_unpooling_gives_true_zeros_in_the_first_place(fracpool, scaling, dtype):
    source = save("x.nii", VOLUME, scaling=scaling)
    fracpool("pool x.nii -s 5 --mask -o y.nii")
    fracpool("unpool y.nii y.mask.npy -s 14,17,9 -o z.nii")
    result = nibabel.load("z.nii")
    won = result.get_fdata() != 0
    assert won.sum() == 125 and result.get_data_dtype() == dtype
    assert_same(result.get_fdata()[won], source.get_fdata()[won])
    assert np.allclose(result.affine, SHEARED, atol=1e-4)


@pytest.mark.parametrize("scaling", [None, (-2, 5)])
def test_strips_give_what_memory_gives(fracpool, memory_budget, scaling):
    save("x.nii", SERIES, scaling=scaling, order=">")
    fracpool("pool x.nii -u 0.3 -o whole.nii")
    memory_budget(6400)
    fracpool("pool x.nii -u 0.3 -o strips.nii --max-pixels 1000")
    assert Path("strips.nii").read_bytes() == Path("whole.nii").read_bytes()


@pytest.mark.parametrize("intent", ["label", "neuroname"])
def test_a_label_intent_means_classes(fracpool, intent):
    classes = np.full((4, 4, 4), 40, np.int16)
    classes[1, 1, 1] = 17
    image = nibabel.Nifti1Image(classes, np.eye(4))
    image.header.set_intent(intent)
    image.to_filename("x.nii")
    assert np.unique(fp.pool_file("x.nii", ratio=2).values).tolist() == [17, 40]
    assert "--reduce mode" in fracpool("pool x.nii --reduce mean", status=1).err


def test_rgb_voxels(fracpool):
    colours = noise((6, 5, 4, 3))
    save("x.nii", colours.view([(name, "u1") for name in "RGB"])[..., 0])
    fracpool("pool x.nii -s 2 -u 0.3 -o y.nii")
    assert_same(np.asarray(nibabel.load("y.nii").dataobj)["G"], pooled(colours[..., 1], 2))


def test_other_inputs_can_be_written_as_nifti(fracpool):
    np.save("array.npy", SERIES)
    np.save("long.npy", noise((40_000,)))
    Path("stack.tif").write_bytes(tiff(VOLUME.T))
    Path("scan.png").write_bytes(pillow(noise((5, 7)), "png"))
    fracpool("pool array.npy long.npy stack.tif scan.png -r 1 --format nii -o .")
    expected = {"array": SERIES, "long": noise((40_000,)), "stack": VOLUME}
    for name, values in (expected | {"scan": noise((5, 7)).T}).items():
        assert_same(np.asarray(nibabel.load(f"{name}.pooled.nii").dataobj), values)


def test_bad_files():
    save("x.nii", VOLUME)
    data = Path("x.nii").read_bytes()
    absurd = data[:42] + b"\xff\x7f" * 3 + data[48:]
    packed = gzip.compress(data)
    wrong_checksum = packed[:-8] + bytes(4) + packed[-4:]
    for bad in (data[:-1], absurd, packed[:-20], wrong_checksum):
        with pytest.raises(fp.FracpoolError, match="damaged"):
            load(bad)
    with pytest.raises(fp.FracpoolError, match="--max-pixels"):
        load(gzip.compress(absurd))
    assert "extensions" in load(data[:352] + bytes(4) + data[356:]).warnings[0]
    assert "fracpool-cli[nifti]" in run_without("nibabel", "info x.nii").stderr
