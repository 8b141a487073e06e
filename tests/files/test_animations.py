import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageSequence

from tests.cases import assert_same
from tests.files.makers import load, noise, pillow, png_chunk, tiff

FRAMES = noise((16, 3))[noise((3, 12, 20), top=15)]
DURATIONS = (30, 120, 50)


def animation(format, frames=FRAMES, **options):
    first, *rest = map(Image.fromarray, frames)
    timing = {"duration": list(DURATIONS), "lossless": True, "exact": True} | options
    return pillow(first, format, save_all=True, append_images=rest, **timing)


def shown(path):
    with Image.open(path) as image:
        mode = "RGB" if image.mode == "P" else image.mode
        pairs = [
            (np.array(f.convert(mode)), f.info["duration"]) for f in ImageSequence.Iterator(image)
        ]
        return np.stack([f for f, _ in pairs]), tuple(d for _, d in pairs), image.info["loop"]


@pytest.mark.parametrize(
    ("format", "options", "plays"),
    [
        ("gif", {}, 1),
        ("gif", {"loop": 0}, 0),
        ("gif", {"loop": 2}, 3),
        ("png", {"loop": 2}, 2),
        ("webp", {"loop": 2}, 2),
        ("avif", {}, 0),
    ],
)
@pytest.mark.parametrize("output", ["png", "apng", "webp"])
def test_timing_goes_on(fracpool, format, options, plays, output):
    source = load(animation(format, **options), "x")
    fracpool(f"pool x -r 1 -o y.{output}")
    frames, durations, loops = shown(f"y.{output}")
    assert_same(frames, source.data)
    assert (durations, loops) == (DURATIONS, plays)


@pytest.mark.parametrize("output", ["png", "webp"])
@pytest.mark.parametrize("alpha", [0, 255, noise((3, 12, 20))], ids=["clear", "opaque", "mixed"])
def test_alpha_and_the_colours_under_it_are_kept(fracpool, output, alpha):
    frames = np.concatenate([FRAMES, FRAMES[..., :1]], axis=3)
    frames[..., 3] = alpha
    load(animation("png", frames), "x")
    fracpool(f"pool x -r 1 -o y.{output}")
    assert_same(load(Path(f"y.{output}").read_bytes()).data, frames)


@pytest.mark.parametrize("output", ["apng", "webp"])
def test_frames_that_pooling_makes_alike_keep_their_time(fracpool, output):
    frames = FRAMES.copy()
    frames[:, 0, 0] = 255
    load(animation("png", frames), "x")
    fracpool(f"pool x -s 1 --format {output} -o .")
    assert shown(f"x.pooled.{output}")[1] == DURATIONS
    fracpool(f"pool x --layout DHWC -s 2,1,1 -o y.{output}")
    assert shown(f"y.{output}")[1] == (100, 100)


def test_the_default_is_apng_and_a_stack_animates_only_if_asked(fracpool):
    load(animation("gif"), "x.gif")
    assert fracpool("pool x.gif --json").records[0]["outputs"][0].endswith("x.pooled.apng")
    assert shown("fracpool-out/x.pooled.apng")[1] == DURATIONS
    stack = noise((5, 20, 30), "uint16")
    load(tiff(stack), "x.tif")
    assert {"5", "tiff"} <= set(fracpool("pool x.tif -o y.png", status=1).err.split())
    fracpool("pool x.tif -r 1 -o y.apng")
    assert_same(load(Path("y.apng").read_bytes()).data, stack)


def test_an_apng_that_counts_too_few_frames_is_read_whole():
    data = animation("png")
    at = data.index(b"acTL") - 4
    loaded = load(data[:at] + png_chunk(b"acTL", (2 << 32).to_bytes(8)) + data[at + 20 :])
    assert_same(loaded.data, FRAMES)
    assert loaded.warnings == ("it counts 2 frames, but has 3",)


@pytest.mark.parametrize("channels", [3, 4])
def test_a_webp_has_alpha_if_its_flag_says_so(channels):
    data = bytearray(animation("webp"))
    data[20] = data[20] | 0x10 if channels == 4 else data[20] & ~0x10
    assert load(bytes(data)).data.shape == (3, 12, 20, channels)


@pytest.mark.parametrize("format", ["gif", "webp"])
@pytest.mark.parametrize("count", [1, 3])
def test_pillows_own_limit_does_not_apply_and_is_left_as_it_was(monkeypatch, format, count):
    data = animation(format, FRAMES[:count], disposal=2, duration=10)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    assert_same(load(data).data.reshape(count, 12, 20, -1)[..., :3], FRAMES[:count])
    with pytest.raises(Image.DecompressionBombError):
        Image.open(io.BytesIO(data))
