"""Random cases, each framework's answer to them, and ours.

A case is a dict that JSON can hold, and so is an answer.
"""

import numpy as np

import fracpool_cli as fp


def _data(rng, shape):
    """Small whole numbers: many ties, and sums that are exact in any order."""
    return rng.integers(-6, 7, shape).tolist()


def _sizes(rng, axes, longest):
    size = rng.integers(4, longest, axes)
    out = rng.integers(1, size - 1)
    return size, out.tolist(), rng.integers(1, np.minimum(size - out, 6)).tolist()


def _array(case):
    return np.array(case["x"], case.get("dtype", "float32"))


def paddle_case(rng, longest):
    axes = int(rng.integers(2, 4))
    size, out, kernel = _sizes(rng, axes, longest if axes == 2 else max(6, longest // 4))
    return {
        "x": _data(rng, (1, 2, *size)),
        "dtype": str(rng.choice(["float32", "float64"])),
        "out": out,
        "kernel": kernel if rng.random() < 0.5 and min(out) > 1 else None,
        "u": float(rng.uniform(0.001, 0.999)),
    }


def paddle_answer(case):
    import paddle

    pool = getattr(paddle.nn.functional, f"fractional_max_pool{len(case['out'])}d")
    result = pool(paddle.to_tensor(_array(case)), case["out"], case["kernel"], case["u"], True)
    return [part.numpy().tolist() for part in result]


def paddle_ours(case, answer):
    pool = getattr(fp, f"fractional_max_pool{len(case['out'])}d")
    return pool(_array(case), case["out"], case["kernel"], case["u"], True)


def torch_case(rng, longest):
    axes = int(rng.integers(2, 4))
    size, out, kernel = _sizes(rng, axes, longest if axes == 2 else max(6, longest // 4))
    dtype = str(rng.choice(["float32", "float64"]))
    u = rng.uniform(0.001, 0.999, (2, 1, axes)).astype(dtype).tolist()
    return {"x": _data(rng, (2, 1, *size)), "dtype": dtype, "out": out, "kernel": kernel, "u": u}


def torch_answer(case):
    import torch

    x, u = torch.from_numpy(_array(case)), torch.from_numpy(np.array(case["u"], case["dtype"]))
    pool = getattr(torch.nn.functional, f"fractional_max_pool{len(case['out'])}d")
    result = pool(x, case["kernel"], case["out"], return_indices=True, _random_samples=u)
    return [part.tolist() for part in result]


def torch_ours(case, answer):
    axes, u = len(case["out"]), np.array(case["u"], case["dtype"])
    pool = getattr(fp, f"fractional_max_pool{axes}d")
    u = u[..., ::-1] if axes == 2 else u
    return pool(_array(case), case["out"], case["kernel"], u, True, scheme="torch")


def tensorflow_case(rng, longest):
    return {
        "x": _data(rng, (1, *rng.integers(4, longest, 2), 2)),
        "dtype": str(rng.choice(["float32", "float64"])),
        "ratio": [1, *rng.uniform(1.1, 3.5, 2).tolist(), 1],
        "pseudo_random": bool(rng.integers(2)),
        "overlapping": bool(rng.integers(2)),
        "seed": int(rng.integers(1, 1 << 30)),
        "reduce": str(rng.choice(["max", "mean"])),
    }


def tensorflow_answer(case):
    import tensorflow as tf

    pool = tf.nn.fractional_max_pool if case["reduce"] == "max" else tf.nn.fractional_avg_pool
    result = pool(
        _array(case), case["ratio"], case["pseudo_random"], case["overlapping"], case["seed"]
    )
    return [part.numpy().tolist() for part in result]


def tensorflow_ours(case, answer):
    grid = fp.Grid.from_boundaries(answer[1:], overlap=case["overlapping"])
    return [fp.pool(_array(case), grid, reduce=case["reduce"], data_format="NHWC")]


def top_k_case(rng, longest):
    length = int(rng.integers(1, longest**2 // 3))
    k = int(rng.integers(1, min(length, longest // 2) + 1))
    return {"x": _data(rng, (2, length, rng.integers(1, 4))), "k": k}


def top_k_answer(case):
    import tensorflow as tf

    x = tf.transpose(_array(case), (0, 2, 1))
    high, low = tf.nn.top_k(x, case["k"]), tf.nn.top_k(-x, case["k"])
    pairs = (high.values, -low.values), (high.indices, low.indices)
    return [np.hstack([tf.reshape(side, (len(x), -1)) for side in pair]).tolist() for pair in pairs]


def top_k_ours(case, answer):
    return fp.weldon_pool(_array(case), case["k"], return_mask=True)


PEERS = {
    "paddle": (paddle_case, paddle_answer, paddle_ours),
    "torch": (torch_case, torch_answer, torch_ours),
    "tensorflow": (tensorflow_case, tensorflow_answer, tensorflow_ours),
    "top_k": (top_k_case, top_k_answer, top_k_ours),
}
