"""Random cases, each framework's answer to them, and ours.

A case is a dict that JSON can hold, and so is an answer.
"""

import subprocess
import tempfile

import numpy as np

import fracpool_cli as fp
from fracpool_cli.engine.fractional.pooler import Pooler
from fracpool_cli.engine.grids.layers import make_layers
from fracpool_cli.settings.grids import GridSettings
from fracpool_cli.settings.operators import PoolSettings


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


def _seeded_data(rng, shape):
    """Many ties, and now and then NaN, of which some windows then have several."""
    x = rng.integers(-6, 7, shape).astype(float)
    x[rng.random(shape) < rng.choice([0, 0.1])] = 99
    return x.astype(int).tolist()


def _with_nan(case, dtype=None):
    x = np.array(case["x"], float)
    return np.where(x == 99, np.nan, x).astype(dtype or case["dtype"])


def _listed(array):
    """NaN, and the number that Paddle and TensorFlow give for a window of it, as 99."""
    array = np.asarray(array, float)
    return np.where(array > -1e38, array, 99).tolist()


def _seed(rng):
    return int(rng.integers(1, 1 << int(rng.choice([8, 31, 62]))))


def _like(case, like, x=None, **options):
    """Our answer through all layers, with the mask and its dtype if there is one layer."""
    x = _with_nan(case) if x is None else x
    layout = "NHWC" if like == "tensorflow" else "NC" + "DHW"[5 - x.ndim :]
    settings = GridSettings(like=like, seed=case["seed"], layers=case["layers"], **options)
    layering = make_layers(x.shape, layout, x.dtype, settings)
    reduce = case.get("reduce", "max")
    masks = like != "tensorflow" and case["layers"] == 1
    values, mask, _ = Pooler(layering, layout, PoolSettings(reduce), masks).pool_whole(x)
    assert values.dtype == x.dtype
    return [_listed(values), *([mask, mask.dtype.name] if masks else [])]


def paddle_seed_case(rng, longest):
    case = paddle_case(rng, longest)
    size = np.shape(case["x"])
    case |= {"x": _seeded_data(rng, size), "seed": _seed(rng), "layers": 1}
    case["skip"] = int(rng.choice([0, rng.integers(1000)]))
    if min(size[2:]) >= 8 and rng.random() < 0.3:
        case |= {"layers": 2, "out": None, "kernel": None}
    return case


def paddle_seed_answer(case):
    import paddle

    x = paddle.to_tensor(_with_nan(case))
    pool = getattr(paddle.nn.functional, f"fractional_max_pool{x.ndim - 2}d")
    paddle.seed(case["seed"])
    if case["skip"]:
        paddle.rand([case["skip"]])
    if case["layers"] == 2:
        size = x.shape[2:]
        return [_listed(pool(pool(x, [n // 2 for n in size]), [n // 4 for n in size]))]
    values, mask = (part.numpy() for part in pool(x, case["out"], case["kernel"], None, True))
    return [_listed(values), mask.tolist(), mask.dtype.name]


def paddle_seed_ours(case, answer):
    out, kernel = (case[name] and tuple(case[name]) for name in ("out", "kernel"))
    ratio = None if out else (2,)
    return _like(
        case, "paddle", output_size=out, ratio=ratio, kernel_size=kernel, skip=case["skip"]
    )


def torch_seed_case(rng, longest):
    axes, layers = int(rng.integers(2, 4)), int(rng.choice([1, 1, 2]))
    size = rng.integers(9, max(10, longest if axes == 2 else longest // 4), axes)
    return {
        "x": _seeded_data(rng, (*rng.integers(1, 3, 2), *size)),
        "dtype": str(rng.choice(["float32", "float64", "float16", "bfloat16"])),
        "ratio": rng.uniform(0.45, 0.7, axes).round(2).tolist(),
        "kernel": rng.integers(1, 3, axes).tolist(),
        "seed": _seed(rng) * int(rng.choice([1, -1])),
        "skip": int(rng.choice([0, rng.integers(1000)])),
        "layers": layers,
    }


def torch_seed_answer(case):
    import torch

    x = torch.from_numpy(_with_nan(case, "float64")).to(getattr(torch, case["dtype"]))
    pool = getattr(torch.nn.functional, f"fractional_max_pool{x.ndim - 2}d")
    torch.manual_seed(case["seed"])
    torch.rand(case["skip"], dtype=x.dtype)
    for _ in range(case["layers"]):
        x, mask = pool(x, case["kernel"], output_ratio=tuple(case["ratio"]), return_indices=True)
    return [_listed(x.double()), mask.tolist(), mask.numpy().dtype.name][: 5 - 2 * case["layers"]]


def torch_seed_ours(case, answer):
    import ml_dtypes

    x = _with_nan(case, getattr(ml_dtypes, case["dtype"], case["dtype"]))
    ratio, kernel = tuple(case["ratio"]), tuple(case["kernel"])
    return _like(case, "torch", x, ratio=ratio, kernel_size=kernel, skip=case["skip"])


def tensorflow_seed_case(rng, longest):
    case = tensorflow_case(rng, longest)
    shape = (1, *rng.integers(9, longest, 2), 2)
    dtype = str(rng.choice(["float32", "float64", "int32"]))
    return case | {
        "x": _data(rng, shape) if dtype == "int32" else _seeded_data(rng, shape),
        "dtype": dtype,
        "ratio": [1, *rng.choice([1, 1.1, 1.44, 1.73, 2, 2.6], 2).tolist(), 1],
        "seed": _seed(rng),
        "global_seed": [None, 0, _seed(rng)][rng.integers(3)],
        "layers": int(rng.integers(1, 3)),
    }


def _sevenths(case):
    """Numbers whose sum depends on the order of adding them."""
    x = _with_nan(case)
    return x / 7 if case["reduce"] == "mean" and x.dtype.kind == "f" else x


def tensorflow_seed_answer(case):
    import tensorflow as tf

    tf.random.set_seed(case["global_seed"])
    pool = tf.nn.fractional_max_pool if case["reduce"] == "max" else tf.nn.fractional_avg_pool
    x = _sevenths(case)
    for _ in range(case["layers"]):
        x = pool(x, case["ratio"], case["pseudo_random"], case["overlapping"], case["seed"])[0]
    return [_listed(x)]


def tensorflow_seed_ours(case, answer):
    return _like(
        case,
        "tensorflow",
        _sevenths(case),
        ratio=tuple(case["ratio"][1:3]),
        scheme="pseudorandom" if case["pseudo_random"] else "random",
        overlap=case["overlapping"],
        global_seed=case["global_seed"],
    )


def gradient_case(rng, longest):
    case = torch_case(rng, longest)
    return case | {"grad": (np.array(_data(rng, (2, 1, *case["out"]))) / 8).tolist()}


def _gradient(case):
    return np.array(case["grad"], case["dtype"]) / 7


def torch_gradient_answer(case):
    import torch

    x = torch.from_numpy(_array(case)).requires_grad_()
    u = torch.from_numpy(np.array(case["u"], case["dtype"]))
    pool = getattr(torch.nn.functional, f"fractional_max_pool{len(case['out'])}d")
    values = pool(x, case["kernel"], case["out"], _random_samples=u)
    values.backward(torch.from_numpy(_gradient(case)))
    return [x.grad.tolist()]


def _backward(case, mask):
    layout = "NC" + "DHW"[-len(case["out"]) :]
    return [fp.pool_backward(_gradient(case), mask, np.shape(case["x"]), data_format=layout)]


def torch_gradient_ours(case, answer):
    return _backward(case, torch_ours(case, answer)[1])


def paddle_gradient_answer(case):
    import paddle

    x = paddle.to_tensor(_array(case), stop_gradient=False)
    pool = getattr(paddle.nn.functional, f"fractional_max_pool{len(case['out'])}d")
    values = pool(x, case["out"], case["kernel"], case["u"][0][0][0])
    values.backward(paddle.to_tensor(_gradient(case)))
    return [x.grad.tolist()]


def paddle_gradient_ours(case, answer):
    return _backward(case, paddle_ours(case | {"u": case["u"][0][0][0]}, answer)[1])


def weldon_gradient_case(rng, longest):
    length, channels = int(rng.integers(1, longest)), int(rng.integers(1, 4))
    k, k_low = rng.integers(1, length + 1, 2).tolist()
    x = rng.permutation(2 * length * channels).reshape(2, length, channels).tolist()
    return {"x": x, "k": k, "k_low": k_low, "grad": _data(rng, (2, channels * (k + k_low)))}


def weldon_gradient_answer(case):
    import torch

    x = torch.from_numpy(_array(case)).requires_grad_()
    sides = x.mT.topk(case["k"]), x.mT.topk(case["k_low"], largest=False)
    torch.cat([side.values.flatten(1) for side in sides], 1).backward(torch.tensor(case["grad"]))
    return [x.grad.tolist()]


def weldon_gradient_ours(case, answer):
    _, mask = fp.weldon_pool(_array(case), case["k"], k_low=case["k_low"], return_mask=True)
    return [fp.weldon_backward(case["grad"], mask, np.shape(case["x"]), k=case["k"])]


def adaptive_case(rng, longest):
    axes = int(rng.integers(1, 4))
    size = rng.integers(1, [4 * longest, longest, max(6, longest // 4)][axes - 1], axes)
    return {
        "x": _data(rng, (1, 2, *size)),
        "dtype": str(rng.choice(["float32", "float64"])),
        "out": rng.integers(1, size + 1).tolist(),
    }


def torch_adaptive_answer(case):
    import torch

    x, functions, axes = torch.from_numpy(_array(case)), torch.nn.functional, len(case["out"])
    values, mask = getattr(functions, f"adaptive_max_pool{axes}d")(x, case["out"], True)
    means = getattr(functions, f"adaptive_avg_pool{axes}d")(x, case["out"])
    return [part.tolist() for part in (values, mask, means)]


def paddle_adaptive_answer(case):
    import paddle

    x, functions, axes = paddle.to_tensor(_array(case)), paddle.nn.functional, len(case["out"])
    size = case["out"] if axes > 1 else case["out"][0]
    values, mask = getattr(functions, f"adaptive_max_pool{axes}d")(x, size, True)
    means = getattr(functions, f"adaptive_avg_pool{axes}d")(x, size)
    return [part.numpy().tolist() for part in (values, mask, means)]


def adaptive_ours(case, answer):
    x = _array(case)
    grid = fp.make_grid(x.shape[2:], case["out"], scheme="adaptive")
    layout = "NC" + {1: "L", 2: "HW", 3: "DHW"}[len(case["out"])]
    values, mask = fp.pool(x, grid, return_mask=True, data_format=layout)
    return [values, mask, fp.pool(x, grid, reduce="mean", data_format=layout)]


_NODATA = -99


def gdal_case(rng, longest):
    """A raster with holes. With only two output columns, GDAL 3.6 can repeat the first."""
    size = rng.integers(4, longest, 2)
    x = rng.integers(1, 100, size)
    x[rng.random(size) < rng.choice([0, 0.2, 0.8])] = _NODATA
    return {"x": x.tolist(), "dtype": "float64", "out": rng.integers((2, 3), size).tolist()}


def gdal_answer(case):
    import rasterio

    x, answers = _array(case), []
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(30, 0, 0, 0, -30, 0)}
    with tempfile.TemporaryDirectory() as folder:
        source, size = f"{folder}/in.tif", map(str, case["out"][::-1])
        command = ["gdalwarp", "-q", "-overwrite", "-ts", *size, source, f"{folder}/out.tif"]
        with rasterio.open(
            source, "w", "GTiff", *x.shape[::-1], 1, dtype=x.dtype, nodata=_NODATA, **place
        ) as raster:
            raster.write(x, 1)
        for method in ("max", "average", "sum"):
            subprocess.run([*command, "-r", method], check=True)
            with rasterio.open(command[-1]) as raster:
                answers.append(raster.read(1).round(9).tolist())
    return answers


def gdal_ours(case, answer):
    x = _array(case)
    grid = fp.make_grid(x.shape, case["out"], scheme="area")
    maxima, means, sums = (
        fp.pool(x, grid, reduce=reduce, nodata=_NODATA, data_format="HW")
        for reduce in ("max", "mean", "sum")
    )
    # GDAL's sum is 0, and not missing, in an empty window that borders on a pixel with data.
    sums[(sums == _NODATA) & (np.array(answer[2]) == 0)] = 0
    return [maxima, means, sums]


def opencv_case(rng, longest):
    size = rng.integers(2, longest, 2)
    return {
        "x": rng.integers(0, 256, (*size, rng.choice([1, 3]))).tolist(),
        "dtype": str(rng.choice(["uint8", "uint16", "float32"])),
        "out": rng.integers(1, size + 1).tolist(),
    }


def opencv_answer(case):
    import cv2

    means = cv2.resize(_array(case), case["out"][::-1], interpolation=cv2.INTER_AREA)
    return [means.reshape(*case["out"], -1).astype(float).round(5).tolist()]


def opencv_ours(case, answer):
    x = _array(case)
    grid = fp.make_grid(x.shape[:2], case["out"], scheme="area")
    return [fp.pool(x, grid, reduce="mean", data_format="HWC")]


def tolerance(peer, case):
    """How far a peer's means and sums may be from ours, since each rounds in its own way."""
    if peer == "opencv":
        return 1e-3 if case["dtype"] == "float32" else 1
    return 1e-6 if peer in ("gdal", "torch_adaptive", "paddle_adaptive") else 0


PEERS = {
    "paddle": (paddle_case, paddle_answer, paddle_ours),
    "torch": (torch_case, torch_answer, torch_ours),
    "tensorflow": (tensorflow_case, tensorflow_answer, tensorflow_ours),
    "top_k": (top_k_case, top_k_answer, top_k_ours),
    "paddle_seed": (paddle_seed_case, paddle_seed_answer, paddle_seed_ours),
    "torch_seed": (torch_seed_case, torch_seed_answer, torch_seed_ours),
    "tensorflow_seed": (tensorflow_seed_case, tensorflow_seed_answer, tensorflow_seed_ours),
    "paddle_gradient": (gradient_case, paddle_gradient_answer, paddle_gradient_ours),
    "torch_gradient": (gradient_case, torch_gradient_answer, torch_gradient_ours),
    "weldon_gradient": (weldon_gradient_case, weldon_gradient_answer, weldon_gradient_ours),
    "torch_adaptive": (adaptive_case, torch_adaptive_answer, adaptive_ours),
    "paddle_adaptive": (adaptive_case, paddle_adaptive_answer, adaptive_ours),
    "gdal": (gdal_case, gdal_answer, gdal_ours),
    "opencv": (opencv_case, opencv_answer, opencv_ours),
}
