"""What to say of the frameworks' own files, which are pickles: loading one can run any code."""

_NEVER = "which is never loaded, as that can run code"
_FROM_TORCH = (
    "python -c \"import torch, safetensors.torch as s; t = torch.load('x.pt'); "
    "s.save_file(t if isinstance(t, dict) else {'x': t.contiguous()}, 'x.safetensors')\""
)
_FROM_PADDLE = (
    'python -c "import numpy, paddle; '
    "numpy.savez('x.npz', **paddle.load('x.pdparams', return_numpy=True))\""
)

TORCH = f"a PyTorch .pt file, a pickle, {_NEVER}; convert it with {_FROM_TORCH}"
OLD_TORCH_SIGNATURE = rb"\x80[\x02-\x05](?:\x95.{8})?\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19"
OTHER = (
    f"a Python pickle, such as Paddle's .pdparams, {_NEVER}; save the array with numpy.save, "
    f"or convert it with {_FROM_PADDLE}"
)
