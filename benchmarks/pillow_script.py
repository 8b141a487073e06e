"""What people write to shrink a segmentation set: `pillow_script.py IMAGES MASKS OUT`."""

import sys
from pathlib import Path

from PIL import Image

SIDE = 512


def main(images: Path, masks: Path, out: Path) -> None:
    out.mkdir()
    for path in sorted(images.iterdir()):
        with Image.open(path) as image, Image.open(masks / f"{path.stem}.png") as mask:
            width, height = (round(side * SIDE / max(image.size)) for side in image.size)
            image.resize((width, height), Image.Resampling.BILINEAR).save(out / f"{path.stem}.png")
            labels = mask.resize((width, height), Image.Resampling.NEAREST)
            labels.save(out / f"{path.stem}.labels.png")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
