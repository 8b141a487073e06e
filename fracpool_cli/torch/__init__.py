"""Fractional max pooling and Weldon pooling as PyTorch layers.

>>> import torch
>>> from fracpool_cli.torch import FractionalMaxPool2d, WeldonScore
>>> head = torch.nn.Sequential(FractionalMaxPool2d(ratio=1.5), WeldonScore(3, data_format="NCHW"))
>>> head(torch.randn(8, 16, 30, 30)).shape
torch.Size([8, 16])
"""

from fracpool_cli.torch.fractional import (
    FractionalMaxPool1d,
    FractionalMaxPool2d,
    FractionalMaxPool3d,
    fractional_max_pool1d,
    fractional_max_pool2d,
    fractional_max_pool3d,
)
from fracpool_cli.torch.freezing import freeze
from fracpool_cli.torch.weldon import WeldonPool, WeldonScore

__all__ = [
    "FractionalMaxPool1d",
    "FractionalMaxPool2d",
    "FractionalMaxPool3d",
    "WeldonPool",
    "WeldonScore",
    "fractional_max_pool1d",
    "fractional_max_pool2d",
    "fractional_max_pool3d",
    "freeze",
]
