"""Where in a photo does a ResNet see each class, and where does it rule the class out?

    pip install torch transformers
    python examples/evidence.py photo.jpg evidence.png

The first run downloads Microsoft's ResNet-50, trained on ImageNet, from huggingface.co.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from transformers import AutoImageProcessor, AutoModelForImageClassification

import fracpool_cli as fp

MODEL = "microsoft/resnet-50"

parser = argparse.ArgumentParser(description="Draw a ResNet's evidence for its three best classes.")
parser.add_argument("photo", type=Path)
parser.add_argument("picture", type=Path, help="a .png or an .svg, or an .html page to explore")
paths = parser.parse_args()

model = AutoModelForImageClassification.from_pretrained(MODEL)
processor = AutoImageProcessor.from_pretrained(MODEL)
photo = ImageOps.exif_transpose(Image.open(paths.photo)).convert("RGB")

# The network sees only a square in the middle of the photo. Its processor would cut that out
# without saying where, so cut it here, and keep the box.
side = round(processor.crop_pct * min(photo.size))
top, left = (photo.height - side) // 2, (photo.width - side) // 2
bottom, right = top + side, left + side
square = photo.crop((left, top, right, bottom)).resize((224, 224), Image.Resampling.BICUBIC)
pixels = processor(square, do_resize=False, return_tensors="pt").pixel_values

# A ResNet averages its last features over 7 by 7 cells, and then applies one linear layer.
# Applied to each cell instead, that layer gives a map for each class, whose mean is its logit.
with torch.no_grad():
    features = model.resnet(pixels).last_hidden_state[0]  # [2048, 7, 7]
    linear = model.classifier[-1]
    maps = linear(features.movedim(0, -1)).movedim(-1, 0)  # [1000, 7, 7]

# Weldon pooling scores a class by its 5 highest and its 5 lowest cells, in place of that mean.
names = [model.config.id2label[number].split(",")[0] for number in range(len(maps))]
scores = fp.weldon_score(maps, 5, data_format="CHW")[0]
for number in np.argsort(-scores)[:3]:
    print(f"{names[number]}: score {scores[number]:.1f}, logit {maps[number].mean():.1f}")

# `on_box` lays the maps over the square that they came from, and not over the whole photo.
picture = fp.draw_weldon(
    maps,
    5,
    alpha=1.0,
    top=3,
    names=names,
    on=np.asarray(photo),
    on_box=(top, left, bottom, right),
    name=paths.photo.name,
)
picture.save(paths.picture)
