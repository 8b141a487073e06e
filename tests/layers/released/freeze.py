"""Save models as a release does, with their outputs, for `test_released.py` to load ever after.

With that release installed: `python tests/layers/released/freeze.py tests/layers/released/VERSION`.
Add a case here for each new option. Never regenerate an earlier release's files.
"""

import os
import sys
from pathlib import Path

import numpy as np


def torch_cases():
    """For each name, a model in `eval()` and the arguments to call it with."""
    import torch
    from torch import nn

    from fracpool_cli import torch as layers

    torch.manual_seed(0)
    maps, bags, lengths = torch.randn(2, 2, 23, 19), torch.randn(3, 9, 2), torch.tensor([9, 4, 6])
    shared = layers.FractionalMaxPool2d(ratio=1.3, scheme="random", overlap=True)
    network = nn.Sequential(
        nn.Conv2d(2, 3, 1), shared, shared, layers.WeldonScore(0.2, 0.6, data_format="NCHW")
    )
    pytorchs = nn.Sequential(
        nn.FractionalMaxPool2d(2, 17, _random_samples=torch.rand(2, 2, 2)),
        nn.FractionalMaxPool2d(2, output_ratio=0.7),
        nn.AdaptiveMaxPool2d(4, return_indices=True),
    )
    cases = {
        "network": (network, maps),
        "1d": (layers.FractionalMaxPool1d(7, 3, scheme="torch"), maps[0]),
        "2d": (layers.FractionalMaxPool2d((None, 8), None, 0.3, True), maps),
        "3d": (layers.FractionalMaxPool3d((2, 9, 7), return_mask=True), maps),
        "pool": (layers.WeldonPool(3, 1), bags, lengths),
        "score": (layers.WeldonScore(0.3, k_low=0), bags, lengths),
        "frozen network": (layers.freeze(network, maps), maps),
        "frozen pytorch": (layers.freeze(pytorchs, maps), maps),
        "eval_seed": (layers.FractionalMaxPool2d(13, eval_seed=3), maps),
        "frozen with a seed": (layers.freeze(network, maps, seed=7), maps),
        "short pool": (layers.WeldonPool(5, return_mask=True, pad_short=True), bags, lengths),
        "short score": (layers.WeldonScore(5, pad_short=True), bags, None, bags[..., 0] > 0),
    }
    return {name: (model.eval(), arguments) for name, (model, *arguments) in cases.items()}


def save_torch(folder):
    import torch

    with torch.no_grad():
        saved = {
            name: (model, arguments, model(*arguments))
            for name, (model, arguments) in torch_cases().items()
        }
    torch.save(saved, folder / "models.pt")


def save_keras(folder):
    import keras

    from fracpool_cli import keras as layers

    keras.utils.set_random_seed(0)
    bags = keras.Input((None, 3))
    scores = keras.layers.Dense(2)(keras.layers.Masking()(bags))
    heads = layers.KMaxPooling(), layers.KMinPooling(2), layers.WeldonPooling(3)
    model = keras.Model(bags, keras.layers.Concatenate()([head(scores) for head in heads]))
    model.save(folder / "model.keras")
    x = np.random.default_rng(0).standard_normal((4, 7, 3), np.float32)
    x[1, 4:] = x[2, 2:] = x[3] = 0  # Padded, short and empty.
    np.savez(folder / "keras.npz", input=x, output=model.predict(x, verbose=0))


if __name__ == "__main__":
    os.environ.setdefault("KERAS_BACKEND", "torch")
    folder = Path(sys.argv[1])
    folder.mkdir()
    save_torch(folder)
    save_keras(folder)
