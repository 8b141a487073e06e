import gzip
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS, DistortionLookupTable

import fracpool_cli as fp
from tests.cases import assert_same
from tests.files.makers import load, noise, pillow, written

pytestmark = pytest.mark.filterwarnings("ignore::astropy.utils.exceptions.AstropyWarning")

SKY = noise((30, 44), "int16")
TAN = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CRVAL1": 83.0, "CRVAL2": -5.0}
CENTRED = TAN | {"CRPIX1": 20.5, "CRPIX2": 11.0}
DELTAS = {"CDELT1": -0.01, "CDELT2": 0.02}
CD = CENTRED | {"CD1_1": -0.01, "CD1_2": 0.003, "CD2_1": 0.002, "CD2_2": 0.02}
SIP = {f"{name}_ORDER": 3 for name in "AB"} | {"A_2_0": 1e-3, "A_1_2": 2e-5, "B_1_1": -2e-3}
PLATE = {
    "PLTRAH": 5,
    "PLTRAM": 42,
    "PLTRAS": 1.5,
    "PLTDECSN": "-",
    "PLTDECD": 4,
    "PLTDECM": 58,
    "PLTDECS": 12.0,
    "CNPIX1": 12000,
    "CNPIX2": 2000,
    "PLTSCALE": 67.2,
    "XPIXELSZ": 15.0,
    "YPIXELSZ": 15.0,
    "EQUINOX": 2000.0,
    **{f"PPO{n}": 0.0 if n % 3 else 177500.0 for n in range(1, 7)},
    **{f"AMD{a}{n}": {1: 67.1, 2: 0.1, 4: 1e-4}.get(n, 0.0) for a in "XY" for n in range(1, 21)},
}
TPV = {"CTYPE1": "RA---TPV", "CTYPE2": "DEC--TPV", "PV1_1": 1, "PV2_1": 1, "PV1_4": 0.002}
SYSTEMS = {
    "cdelt": CENTRED | DELTAS,
    "defaults": {"CTYPE1": "A", "CTYPE2": "B"},
    "crota": CENTRED | DELTAS | {"CROTA2": 31.0},
    "pc": CENTRED | DELTAS | {"PC1_2": 0.3, "PC2_1": -0.2, "PC2_2": 0.9},
    "pc alone": CENTRED | {"PC1_1": 0.01, "PC1_2": 0.003, "PC2_2": 0.02},
    "old pc": CENTRED | DELTAS | {"PC001002": 0.3, "PC002001": -0.2},
    "cd": CD,
    "sip": CD | SIP | {"CTYPE1": "RA---TAN-SIP", "CTYPE2": "DEC--TAN-SIP"},
    "tpv": CD | {"CTYPE1": "RA---TPV", "CTYPE2": "DEC--TPV", "PV1_1": 1, "PV2_1": 1, "PV1_4": 0.1},
    "tpv with pc": CENTRED | DELTAS | TPV | {"PC1_1": 0.8, "PC1_2": 0.6, "PC2_1": -0.6},
    "tpv with cdelt": CENTRED | DELTAS | TPV,
    "tpv with crota": CENTRED | DELTAS | TPV | {"CROTA2": 31.0},
    "plate": PLATE,
}


def hdu(stored, kind=fits.PrimaryHDU, **cards):
    unit = kind(stored, **({"quantize_level": 0} if kind is fits.CompImageHDU else {}))
    unit.header.update(cards)
    return unit


def pooled(values):
    return fp.fractional_max_pool2d(values[None, None], (12, 13), random_u=0.3)[0, 0]


def assert_same_place(before, after, old_shape, new_shape, key=" "):
    at = np.indices(new_shape).reshape(len(new_shape), -1).T[:, ::-1]
    inside = (at + 0.5) * np.divide(old_shape, new_shape)[::-1] - 0.5
    expected = WCS(before, key=key).all_pix2world(inside, 0)
    assert np.allclose(WCS(after, key=key).all_pix2world(at, 0), expected, rtol=1e-11, atol=1e-9)


@pytest.mark.parametrize("system", SYSTEMS)
def test_every_pixel_keeps_its_place_on_the_sky(fracpool, system):
    hdu(SKY, **SYSTEMS[system]).writeto("x.fits")
    assert "warning" not in fracpool("pool x.fits -s 12,13 -u 0.3").err
    values, after = fits.getdata("fracpool-out/x.pooled.fits", header=True)
    assert np.array_equal(values, pooled(SKY))
    assert_same_place(fits.getheader("x.fits"), after, SKY.shape, (12, 13))


@pytest.mark.parametrize(("axes", "shape"), [("", (1, 9, 4, 4)), ("--axes ZYX", (1, 4, 4, 4))])
@pytest.mark.parametrize("linear", [CENTRED | DELTAS | {"CDELT3": 2e6}, CD])
def test_a_cube_with_an_alternate_system(fracpool, axes, shape, linear):
    cards = linear | {"CTYPE3": "FREQ", "CRVAL3": 1e9, "CRPIX3": 2, "CTYPE4": "STOKES"}
    cards |= {"CTYPE1P": "X", "CRPIX1P": 3, "CDELT2P": 7, "CRVAL4P": 1}
    hdu(noise((1, 9, 10, 14), "float32"), **cards).writeto("x.fits")
    fracpool(f"pool x.fits -s 4 {axes} -o y.fits")
    assert fits.getdata("y.fits").shape == shape
    for key in " P":
        assert_same_place(*map(fits.getheader, ("x.fits", "y.fits")), (1, 9, 10, 14), shape, key)


def test_lookup_distortions_are_dropped_with_a_warning(fracpool):
    wcs = WCS(fits.Header(CD))
    table = DistortionLookupTable(np.ones((3, 3), "f4"), (1, 1), (1, 1), (20, 20))
    wcs.cpdis1 = wcs.cpdis2 = table
    hdus = wcs.to_fits()
    hdus[0].data = SKY
    hdus.writeto("x.fits")
    assert "cannot be rescaled" in fracpool("pool x.fits -s 12,13 -o y.fits").err
    assert_same_place(fits.Header(CD), fits.getheader("y.fits"), SKY.shape, (12, 13))


@pytest.mark.parametrize("kind", [fits.PrimaryHDU, fits.CompImageHDU])
@pytest.mark.parametrize(
    "dtype", ["uint8", "int8", "int16", "uint16", "uint32", "int64", "uint64", "float32", "float64"]
)
def test_dtypes_are_kept(fracpool, dtype, kind):
    values = noise(SKY.shape, dtype)
    options = {"compression_type": "GZIP_1", "quantize_level": 0} if kind != fits.PrimaryHDU else {}
    kind(values, **options).writeto("x.fits")
    fracpool("pool x.fits -s 12,13 -u 0.3 --format fits,npy -o .")
    assert_same(np.load("x.pooled.npy"), pooled(values))
    with fits.open("x.pooled.fits") as hdus:
        assert type(hdus[-1]) is kind and hdus[-1].data.dtype.name == dtype
        assert np.array_equal(hdus[-1].data, pooled(values))


@pytest.mark.parametrize("kind", [fits.PrimaryHDU, fits.CompImageHDU])
@pytest.mark.parametrize(
    "scaling",
    [{}, {"BZERO": 32768}, {"BSCALE": -0.045777764213996, "BZERO": 1500.0}, {"BZERO": 1e9}],
    ids=["plain", "unsigned", "negative", "fine"],
)
def test_scaling_and_blank(fracpool, scaling, kind):
    blank = -32768 if "BSCALE" in scaling else 32767
    stored = np.array([[blank, 11, blank, blank], [14, 15, blank, blank]], "int16")
    hdu(stored, kind, BLANK=blank, **scaling).writeto("x.fits")
    best = 11 if "BSCALE" in scaling else 15
    for options, expected in (("", best), ("--reduce mean", 13), ("--nodata none", blank)):
        fracpool(f"pool x.fits -s 1,2 -o y.fits {options}")
        result, cards = fits.getdata("y.fits", header=True, do_not_scale_image_data=True)
        assert result.tolist() == [[expected, blank]] and cards["BITPIX"] == 16
        assert {key: cards[key] for key in scaling} == scaling
        assert cards.get("BLANK") == (None if "none" in options else blank)


def test_scaled_values_are_those_that_astropy_gives():
    hdu(SKY, BSCALE=0.0457, BZERO=1500.0, BLANK=int(SKY[0, 0])).writeto("x.fits")
    assert_same(load(Path("x.fits").read_bytes()).data, fits.getdata("x.fits"))


def test_nan_is_the_missing_value_of_floats(fracpool):
    hdu(np.array([[np.nan, 1, -99, np.nan, -99, -99]], "f4")).writeto("x.fits")
    fracpool("pool x.fits -s 1,3 -o y.fits")
    assert fits.getdata("y.fits").tolist() == [[1, -99, -99]]
    fracpool("pool x.fits -s 1,3 -o y.fits --nodata -99")
    np.testing.assert_array_equal(fits.getdata("y.fits"), [[1, np.nan, np.nan]])


def test_extensions_by_name_or_number(fracpool):
    images = [("SCI", 1), ("ERR", 1), ("SCI", 2)]
    hdus = [hdu(None, TELESCOP="ours"), fits.BinTableHDU(np.zeros(2, "i4,i4"), name="LOG")]
    hdus += [fits.ImageHDU(SKY // 2 + at, name=n, ver=v) for at, (n, v) in enumerate(images)]
    data = written(fits.HDUList(hdus).writeto)
    with pytest.raises(fp.FracpoolError, match=r"2, 4.*--key"):
        load(data, "x.fits")
    one = load(written(fits.HDUList(hdus[:4]).writeto))
    assert (one.key, one.others, one.warnings) == ("SCI", ("ERR",), ())
    for key, at in (("err", 1), ("3", 1), ("SCI", 0), ("SCI,2", 2)):
        assert_same(load(data, key=key).data, SKY // 2 + at)
    with pytest.raises(fp.FracpoolError, match="2 SCI, 3 ERR, 4 SCI"):
        load(data, key="LOG")
    with pytest.raises(fp.FracpoolError, match="tables"):
        load(written(fits.HDUList(hdus[:2]).writeto))
    assert "LOG" in fracpool("pool x.fits --key ERR -r 1 -o y.fits").err
    with fits.open("y.fits") as result:
        result.verify("exception")
        assert result[0].header["TELESCOP"] == "ours"
        assert np.array_equal(result["ERR"].data, SKY // 2 + 1)


def test_gzip_and_stale_cards(fracpool):
    source = hdu(SKY, DATAMAX=9, BUNIT="Jy", HISTORY="flattened", LTV1=-10.0, DATASEC="[1:44,1:30]")
    source.writeto("x.fits.gz", checksum=True)
    fracpool("pool x.fits.gz -s 15,22")
    assert Path("fracpool-out/x.pooled.fits.gz").read_bytes()[:2] == b"\x1f\x8b"
    cards = fits.getheader("fracpool-out/x.pooled.fits.gz")
    assert not {"DATAMAX", "CHECKSUM", "DATASUM", "DATASEC"} & set(cards)
    assert (cards["BUNIT"], cards["HISTORY"][0]) == ("Jy", "flattened")
    assert (1 - cards["LTV1"]) / cards["LTM1_1"] == 11.5


def test_cards_with_faults_of_syntax_do_not_stop_a_run(fracpool):
    data = written(hdu(SKY, A=1, B=2, C=3, **CD).writeto)
    for key, card in (
        ("A", b"A       = 1.2.3"),
        ("B", b"B       = 'caf\xe9"),
        ("C", b"c d?    = 1"),
    ):
        at = data.index(key.ljust(8).encode() + b"=")
        data = data[:at] + card.ljust(80) + data[at + 80 :]
    Path("x.fits").write_bytes(data)
    fracpool("pool x.fits -s 12,13 -u 0.3 -o y.fits")
    assert np.array_equal(fits.getdata("y.fits"), pooled(SKY))


@pytest.mark.parametrize("cards", [{}, {"BZERO": 32768}, {"BSCALE": 0.5, "BLANK": 7}])
def test_strips_give_what_memory_gives(fracpool, memory_budget, cards):
    hdu(noise((3, 30, 44), "int16") // 4096, **cards).writeto("x.fits")
    fracpool("pool x.fits -u 0.3 -o whole.fits")
    memory_budget(6400)
    fracpool("pool x.fits -u 0.3 -o strips.fits --max-pixels 1000")
    assert Path("strips.fits").read_bytes() == Path("whole.fits").read_bytes()


def test_other_inputs_can_be_written_as_fits(fracpool):
    np.save("array.npy", SKY)
    Path("photo.png").write_bytes(pillow(noise((5, 7, 3)), "png"))
    fracpool("pool array.npy photo.png -r 1 --format fits -o .")
    assert np.array_equal(fits.getdata("array.pooled.fits"), SKY)
    assert np.array_equal(fits.getdata("photo.pooled.fits"), noise((5, 7, 3)).transpose(2, 0, 1))
    np.save("flags.npy", SKY > 0)
    assert "bool" in fracpool("pool flags.npy -o y.fits", status=1).err


def test_cut_off_and_absurd_files():
    data, tiles = (written(hdu(SKY, k).writeto) for k in (fits.PrimaryHDU, fits.CompImageHDU))
    absurd = data.replace(b"                  44", b"        400000000000")
    for bad in (
        data[:100],
        data[:4000],
        absurd,
        gzip.compress(data)[:-9],
        tiles[:4000],
        tiles[:7000],
    ):
        with pytest.raises(fp.FracpoolError, match="damaged"):
            load(bad)
    for packed in (gzip.compress(data), tiles):
        with pytest.raises(fp.FracpoolError, match="--max-pixels"):
            load(packed, max_pixels=100)


@pytest.mark.parametrize("own", [CD, CENTRED | DELTAS])
def test_an_extension_with_its_own_matrix_inherits_none(fracpool, own):
    primary = hdu(None, **CENTRED, **DELTAS, PC1_2=0.6, PC2_1=-0.6, TELESCOP="ours")
    fits.HDUList([primary, hdu(SKY, fits.ImageHDU, INHERIT=True, **own)]).writeto("x.fits")
    fracpool("pool x.fits -s 12,13 -o y.fits")
    assert_same_place(fits.getheader("x.fits", 1), fits.getheader("y.fits", 1), SKY.shape, (12, 13))
    assert fits.getval("y.fits", "TELESCOP", ext=1) == "ours"


def test_a_cameras_pixel_sizes_follow(fracpool):
    hdu(SKY, XPIXSZ=3.76, YPIXSZ=3.76, XBINNING=1, PIXSCALE=1.25, FOCALLEN=620.0).writeto("x.fits")
    fracpool("pool x.fits -r 2 -o y.fits")
    cards = fits.getheader("y.fits")
    kept = [cards[key] for key in ("XPIXSZ", "YPIXSZ", "XBINNING", "PIXSCALE", "FOCALLEN")]
    assert kept == [7.52, 7.52, 2, 2.5, 620] and "2 x 2" in cards["HISTORY"][0]


@pytest.mark.parametrize("name", ["x.fits", "x.fits.gz"])
@pytest.mark.parametrize("kind", [fits.PrimaryHDU, fits.CompImageHDU])
def test_what_a_mask_flags_never_wins(fracpool, name, kind):
    values, flags = np.array([[900, 1, 7, 7], [2, 3, 7, 7]], "i2"), np.ones((2, 4), "u1")
    flags[:, :2] = [[4, 0], [0, 0]]
    first = [] if kind is fits.PrimaryHDU else [hdu(None)]
    fits.HDUList([*first, kind(values), fits.ImageHDU(flags, name="MASK")]).writeto(name)
    assert "warning" not in fracpool(f"pool {name} -s 1,2 -o y.fits").err
    with fits.open("y.fits") as result:
        result.verify("exception")
        assert (result[-2].data[0, 0], result["MASK"].data.tolist()) == (3, [[0, 1]])


@pytest.mark.parametrize("kind", [fits.PrimaryHDU, fits.ImageHDU, fits.CompImageHDU])
def test_datasum_shows_damage(kind):
    hdu(SKY, kind).writeto("x.fits", checksum=True)
    data = bytearray(Path("x.fits").read_bytes())
    assert_same(load(data).data, SKY)
    data[-2000] ^= 1
    with pytest.raises(fp.FracpoolError, match="DATASUM"):
        load(data)


def test_a_bayer_mosaic_is_refused_until_it_is_debayered(fracpool):
    fits.writeto("raw.fits", noise((6, 8)), fits.Header({"BAYERPAT": "RGGB"}))
    assert "Bayer" in fracpool("pool raw.fits", status=1).err
    fracpool("info raw.fits")
    fits.writeto("rgb.fits", noise((3, 6, 8)), fits.Header({"BAYERPAT": "RGGB"}))
    fits.writeto("mono.fits", noise((6, 8)), fits.Header({"BAYERPAT": "NONE"}))
    fracpool("pool rgb.fits mono.fits")
