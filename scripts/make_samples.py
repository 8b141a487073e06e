"""Draw everything in sample_images/ from formulas: `python scripts/make_samples.py`."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from fracpool_cli.engine.arrays.dtypes import Array

FOLDER = Path(__file__).resolve().parent.parent / "sample_images"
HEIGHT, WIDTH = 256, 384
CLASS_COLOURS = [(0, 0, 0), (0, 158, 115), (86, 180, 233), (230, 159, 0), (240, 228, 66)]


def smooth_noise(rng: np.random.Generator, shape: tuple[int, int], cell: int) -> Array:
    coarse = rng.standard_normal((shape[0] // cell + 2, shape[1] // cell + 2), np.float32)
    return np.asarray(Image.fromarray(coarse).resize(shape[::-1], Image.Resampling.BICUBIC))


def stars() -> Array:
    """16-bit: a faint nebula, and stars so small that averaging would erase them."""
    rng = np.random.default_rng(1)
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    band = np.exp(-(((y - 0.45 * x - 40) / 55) ** 2))
    clouds = sum(smooth_noise(rng, (HEIGHT, WIDTH), cell) * cell / 100 for cell in (48, 24, 12))
    sky = 600 + 3500 * band * np.exp(clouds)
    for _ in range(420):
        row, column, light = rng.integers(HEIGHT), rng.integers(WIDTH), 4000 * (1 + rng.pareto(1.2))
        sky += light * np.exp(
            -((y - row) ** 2 + (x - column) ** 2) / (0.35 + min(light, 6e4) / 3e4)
        )
    counts: Array = (sky.clip(0, 65535) // 64 * 64).astype(np.uint16)
    return counts


def lines_and_text() -> Image.Image:
    image = Image.new("L", (WIDTH, HEIGHT))
    draw = ImageDraw.Draw(image)
    for angle in np.linspace(0, np.pi / 2, 13):
        draw.line((12, 243, 12 + 150 * np.cos(angle), 243 - 150 * np.sin(angle)), 255)
    for radius in range(10, 71, 12):
        draw.circle((290, 168), radius, outline=255)
    for row, size in ((12, 30), (52, 18)):
        draw.text((14, row), "Thin lines survive pooling", 255, ImageFont.load_default(size))
    return image


def scene() -> tuple[Image.Image, Image.Image]:
    """Balloons over a lake at dusk, and its class mask: sky, land, water, balloon, rope."""
    scale, rng = 4, np.random.default_rng(4)
    height, width = HEIGHT * scale, WIDTH * scale
    stops = np.array([(28, 44, 110), (108, 80, 160), (240, 120, 110), (255, 208, 120)])
    sky = np.stack([np.interp(np.arange(height), [0, 280, 520, 700], stop) for stop in stops.T], 1)
    picture = Image.fromarray(sky.astype(np.uint8)[:, None].repeat(width, 1))
    classes = Image.new("P", picture.size)
    paint, label = ImageDraw.Draw(picture), ImageDraw.Draw(classes)
    for x, y in rng.integers((width, 300), size=(60, 2)).tolist():
        paint.circle((x, y), 2.5, (255, 250, 235))
    paint.circle((1060, 590), 84, (255, 246, 205))
    for base, colour in ((590, (150, 84, 138)), (660, (92, 58, 122)), (730, (44, 44, 92))):
        ridge = base + sum(
            smooth_noise(rng, (2, width), cell)[0] * cell / 6 for cell in (220, 70, 20)
        )
        outline = [(0.0, 780.0), *enumerate(np.minimum(ridge, 780).tolist()), (width, 780)]
        paint.polygon(outline, colour)
        label.polygon(outline, 1)
    for y in range(780, height):
        paint.line((0, y, width, y), (24, 110 - (y - 780) // 4, 140 - (y - 780) // 5))
    label.rectangle((0, 780, width, height), 2)
    for y in range(792, height, 16):
        half, x = int(rng.integers(20, 70)) + (y - 780) // 5, 1060 + int(rng.integers(-25, 25))
        paint.line((x - half, y, x + half, y), (255, 214, 140), 4)
    for x, y, radius, stripes in (
        (420, 300, 170, ((226, 52, 60), (255, 214, 60), (250, 250, 240), (0, 150, 170))),
        (860, 220, 84, ((0, 170, 130), (250, 250, 240), (255, 150, 40))),
        (1300, 330, 56, ((255, 214, 60), (220, 70, 150))),
    ):
        _balloon(paint, label, x, y, radius, stripes)
    classes = classes.resize((WIDTH, HEIGHT), Image.Resampling.NEAREST)
    classes.putpalette([value for colour in CLASS_COLOURS for value in colour])
    return picture.reduce(scale), classes


def _balloon(
    paint: ImageDraw.ImageDraw,
    label: ImageDraw.ImageDraw,
    x: int,
    y: int,
    radius: int,
    stripes: tuple[tuple[int, int, int], ...],
) -> None:
    turn = np.linspace(0, 2.3, 40)
    across = np.append(np.sin(turn), 0.2) * radius
    down = y + np.append(-np.cos(turn), 1.25) * radius
    for side in (-1, 1):
        rope = (x + side * 0.2 * radius, down[-1], x + side * 0.12 * radius, y + 1.55 * radius)
        paint.line(rope, (255, 240, 220), 4)
        label.line(rope, 4, 4)
    basket = (x - 0.14 * radius, y + 1.55 * radius, x + 0.14 * radius, y + 1.75 * radius)
    paint.rectangle(basket, (110, 62, 30))
    label.rectangle(basket, 3)
    for number, share in enumerate((1, 0.9, 0.7, 0.45, 0.16)):
        right, left = (list(zip(x + side * share * across, down, strict=True)) for side in (1, -1))
        paint.polygon(right + left[::-1], stripes[number % len(stripes)])
        label.polygon(right + left[::-1], 3)


def feature_maps(picture: Image.Image) -> Array:
    """`[2, 3, 32, 32]`: rectified edge responses to two crops of the scene."""
    crops = [
        picture.convert("L").crop(box).resize((33, 33))
        for box in ((45, 25, 175, 155), (200, 90, 330, 220))
    ]
    grey = np.array(crops, np.float32) / 64
    edges = [
        grey[:, 1:, 1:] - other for other in (grey[:, :-1, 1:], grey[:, 1:, :-1], grey[:, :-1, :-1])
    ]
    return np.maximum(np.stack(edges, 1), 0)


def bag(seed: int, size: int) -> tuple[Array, Array]:
    """Made-up tile scores on a blob of tissue, and each tile's x and y."""
    rng, shape = np.random.default_rng(seed), (size * 3 // 4, size)
    y, x = np.mgrid[: shape[0], : shape[1]]
    outline = np.hypot(y / shape[0] - 0.5, x / shape[1] - 0.5) + 0.06 * smooth_noise(rng, shape, 7)
    scores = smooth_noise(rng, shape, 6) + 0.35 * rng.standard_normal(shape)
    tissue = outline < 0.43
    return scores[tissue, None].astype(np.float32), np.column_stack([x[tissue], y[tissue]]) * 256


def main() -> None:
    (FOLDER / "bags").mkdir(parents=True, exist_ok=True)
    picture, classes = scene()
    for name, image in (
        ("scene", picture),
        ("scene-labels", classes),
        ("lines", lines_and_text()),
        ("stars", Image.fromarray(stars())),
    ):
        image.save(FOLDER / f"{name}.png", optimize=True)
    np.save(FOLDER / "sequence.npy", np.array([2, 4, 3, 1, 5, 2, 3]))
    np.save(FOLDER / "digits.npy", np.random.default_rng(0).integers(0, 100, (12, 12), np.uint8))
    np.save(FOLDER / "features.npy", feature_maps(picture))
    for seed, (name, size) in enumerate((("a", 56), ("b", 40), ("c", 28))):
        scores, coords = bag(seed, size)
        np.savez(
            FOLDER / "bags" / f"slide-{name}.npz", features=scores, coords=coords.astype(np.int32)
        )


if __name__ == "__main__":
    main()
