"""What a user would write without fracpool: `python torch_script.py FILE_OR_FOLDER OUT_FOLDER`."""

import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image

source, folder = map(Path, sys.argv[1:])
folder.mkdir(exist_ok=True)
samples = torch.full((1, 3, 2), 0.3)
for path in sorted(source.iterdir()) if source.is_dir() else [source]:
    x = torch.from_numpy(np.array(Image.open(path))).permute(2, 0, 1)[None].float()
    size = [int(n / 2**0.5) for n in x.shape[2:]]
    y = torch.nn.functional.fractional_max_pool2d(x, 2, size, _random_samples=samples)
    Image.fromarray(y[0].permute(1, 2, 0).byte().numpy()).save(folder / f"{path.stem}.pooled.png")
