"""Real tensors. `tests/library/test_inputs.py` has stand-ins that behave as these are seen to."""

import numpy as np
import pytest

import fracpool_cli as fp

pytestmark = pytest.mark.live


def tensor(framework, values, dtype):
    if framework == "torch":
        import torch

        return torch.tensor(values, dtype=getattr(torch, dtype), requires_grad=True)
    import paddle

    return paddle.to_tensor(values, "float64", stop_gradient=False).astype(dtype)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("framework", ["torch", "paddle"])
def test_tensors_are_taken_as_they_come(framework, dtype):
    bag = tensor(framework, [-1.0, 2.0, -3.0], dtype)
    assert fp.weldon_score(bag, 1, data_format="L").tolist() == [[-0.5]]
    assert fp.weldon_score([bag, bag[:2]], 1, data_format="NL").tolist() == [[-0.5], [0.5]]
    assert fp.weldon_score([bag, bag], 1, data_format="NL").tolist() == [[-0.5], [-0.5]]
    x = np.random.default_rng(0).integers(-9, 9, (1, 2, 7, 7)).astype(float)
    for u in (0.25, [0.25, 0.75], [[[0.25, 0.75], [0.5, 0.125]]]):
        given = (tensor(framework, each, dtype) for each in (x.tolist(), u))
        pooled = fp.fractional_max_pool2d(next(given), 5, random_u=next(given))
        assert pooled.dtype.name == dtype
        assert pooled.astype(float).tolist() == fp.fractional_max_pool2d(x, 5, None, u).tolist()


def test_torchs_own_samples_go_in_unchanged():
    import torch

    x, samples = torch.randn(2, 3, 20, 30, requires_grad=True), torch.rand(2, 3, 2)
    samples[0, 0] = 0
    theirs = torch.nn.functional.fractional_max_pool2d(x, 2, (13, 17), None, True, samples)
    assert fp.check(x, *theirs, kernel_size=2, random_u=samples, like="torch")
    assert fp.check(x, *theirs).fits[0][:2] == ("torch", (2, 2))
