"""Draw the sample segmentation set: fields seen from above, each with a mask of its classes."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

FOLDER = Path(__file__).resolve().parent.parent / "sample_images" / "pairs"
WIDTH, HEIGHT = 320, 240
GRASS, CABLE, ROAD, HOUSE, FOREST, IGNORED = 0, 1, 2, 3, 4, 255
COLOURS = {
    GRASS: (150, 180, 100),
    CABLE: (235, 235, 225),
    ROAD: (120, 115, 110),
    HOUSE: (190, 90, 70),
    FOREST: (35, 90, 55),
    IGNORED: (90, 110, 80),
}


def classes(rng: np.random.Generator) -> Image.Image:
    """The cable is one pixel wide, and lies wholly inside the forest, whose index is higher."""
    mask = Image.new("L", (WIDTH, HEIGHT), GRASS)
    pen = ImageDraw.Draw(mask)
    x, y, road = (int(n) for n in rng.integers((15, 10, 170), (120, 30, 200)))
    pen.rounded_rectangle((x, y, x + 180, y + 120), 40, FOREST, IGNORED, 2)
    pen.line((x + 25, y + 90, x + 90, y + 40, x + 155, y + 55), CABLE)
    pen.line((0, road, WIDTH, road + 15), ROAD, 9)
    for left in range(int(rng.integers(10, 50)), WIDTH - 30, 70):
        pen.rectangle((left, road + 22, left + 24, road + 37), HOUSE, IGNORED)
    return mask


def photo(mask: Image.Image, rng: np.random.Generator) -> Image.Image:
    palette = np.zeros((256, 3))
    palette[list(COLOURS)] = list(COLOURS.values())
    grain = rng.normal(0, 9, (HEIGHT, WIDTH, 1))
    pixels = (palette[np.asarray(mask)] + grain).clip(0, 255).astype(np.uint8)
    return Image.fromarray(pixels).filter(ImageFilter.GaussianBlur(0.6))


def main() -> None:
    for kind in ("images", "masks"):
        (FOLDER / kind).mkdir(parents=True, exist_ok=True)
    for seed, name in enumerate(("north", "south")):
        mask = classes(rng := np.random.default_rng(seed))
        mask.save(FOLDER / "masks" / f"{name}.png", optimize=True)
        photo(mask, rng).save(FOLDER / "images" / f"{name}.jpg", quality=80)


if __name__ == "__main__":
    main()
