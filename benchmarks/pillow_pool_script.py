"""What people write to shrink a folder on two cores: `pillow_pool_script.py IN OUT`."""

import os
import sys
from multiprocessing import Pool

from PIL import Image


def shrink(name: str) -> None:
    with Image.open(os.path.join(sys.argv[1], name)) as image:
        size = int(image.width / 2**0.5), int(image.height / 2**0.5)
        image.resize(size, Image.Resampling.BOX).save(os.path.join(sys.argv[2], name))


if __name__ == "__main__":
    os.mkdir(sys.argv[2])
    with Pool(2) as pool:
        pool.map(shrink, os.listdir(sys.argv[1]))
