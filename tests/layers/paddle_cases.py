"""Paddle's layers on inputs full of ties. `python -m tests.layers.paddle_cases` records them."""

import json
from importlib.metadata import version
from pathlib import Path

import numpy as np

RECORDED = Path(__file__).with_name("paddle.jsonl")


def make_case(rng, longest):
    axes = int(rng.integers(2, 4))
    size = rng.integers(4, longest if axes == 2 else max(6, longest // 4), axes)
    out = rng.integers(2, size - 1)
    kernel = rng.integers(1, np.minimum(size - out, 5) + 1)
    return {
        "x": rng.integers(-2, 3, (2, 1, *size)).tolist(),
        "dtype": str(rng.choice(["float32", "float64"])),
        "arguments": [
            out.tolist(),
            kernel.tolist() if rng.random() < 0.5 else None,
            float(rng.uniform(0.001, 0.999)),
        ],
        "grad": rng.integers(-9, 10, (2, 1, *out)).tolist(),
    }


def arrays_of(case):
    """The input, and a gradient in sevenths, whose sums depend on their order."""
    return np.array(case["x"], case["dtype"]), np.array(case["grad"], case["dtype"]) / 7


def paddle_answer(case):
    import paddle

    x, grad = arrays_of(case)
    x = paddle.to_tensor(x, stop_gradient=False)
    layer = getattr(paddle.nn, f"FractionalMaxPool{x.ndim - 2}D")(*case["arguments"], True)
    values, mask = layer(x)
    values.backward(paddle.to_tensor(grad))
    return [each.tolist() for each in (values, mask, x.grad)]


def main():
    rng = np.random.default_rng(1)
    with RECORDED.open("w") as file:
        for _ in range(40):
            case = make_case(rng, 11)
            record = {"from": f"paddlepaddle {version('paddlepaddle')}", "case": case}
            print(json.dumps(record | {"answer": paddle_answer(case)}, separators=",:"), file=file)


if __name__ == "__main__":
    main()
