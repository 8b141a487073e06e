"""What the layers do while PyTorch exports, traces or maps a model instead of running it."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, fx, nn


def is_exporting() -> bool:
    """Whether the model is being recorded to run elsewhere, without this package."""
    return bool(torch.compiler.is_exporting() or torch.jit.is_tracing())


def record_call(layer: nn.Module, input: fx.Proxy, **arguments: Any) -> fx.Proxy:
    """Make a layer one node of a `torch.fx` graph, so that it still follows `train` and `eval`."""
    tracer = input.tracer
    if tracer.root is layer:  # A graph can call only the layers inside its model.
        tracer.root = nn.ModuleDict({"layer": layer}).train(layer.training)
    name = next(name for name, each in tracer.root.named_modules() if each is layer)
    return tracer.create_proxy("call_module", name, (input,), arguments)


def batch_first(x: Tensor, batch_axis: int | None, batch_size: int) -> Tensor:
    """Move the axis that `torch.vmap` maps to the front, or repeat a tensor that has none."""
    return x.expand(batch_size, *x.shape) if batch_axis is None else x.movedim(batch_axis, 0)
