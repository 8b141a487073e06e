"""A C99 header with an input, its windows and its result, exact to the bit: a golden vector."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from typing import BinaryIO

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, dtype_name, is_float, native
from fracpool_cli.engine.arrays.layouts import axis_names
from fracpool_cli.engine.grid import Layer
from fracpool_cli.errors import FracpoolError
from fracpool_cli.image import Image

_MOST_NUMBERS = 1 << 24
_FOR_EACH_LINE = 4


def write(file: BinaryIO, kind: str, image: Image) -> None:
    """Write a result by itself."""
    _write(file, "fracpool", image.header.layout, (), {"values": image.whole()})


def write_vector(
    file: BinaryIO,
    *,
    name: str,
    x: Array,
    layout: str,
    layers: Sequence[Layer],
    values: Array,
    mask: Array | None,
    facts: Sequence[str],
) -> None:
    """Write an input, its windows and its result, with `facts` in a comment.

    The last part of the path `name` begins every identifier.
    """
    arrays = {"input": x}
    for number, layer in enumerate(layers, 1):
        prefix = f"layer{number}_" if len(layers) > 1 else ""
        for axis, starts, ends in zip(axis_names(layout), layer.starts, layer.ends, strict=True):
            narrow = np.int32 if ends.max() < 1 << 31 else np.int64
            arrays[f"{prefix}{axis}_starts"] = starts.astype(narrow)
            arrays[f"{prefix}{axis}_ends"] = ends.astype(narrow)
    arrays |= {"values": values} | ({} if mask is None else {"mask": mask})
    _write(file, _identifier(os.path.basename(name)), layout, facts, arrays)


def _identifier(name: str) -> str:
    """Turn a name into a C identifier.

    >>> _identifier("pool-1"), _identifier("3x3 */")
    ('pool_1', 'fracpool_3x3___')
    """
    name = re.sub(r"[^a-z0-9]", "_", name.lower())
    return name if name[:1].isalpha() else f"fracpool_{name}"


def _write(
    file: BinaryIO, name: str, layout: str, facts: Sequence[str], arrays: dict[str, Array]
) -> None:
    if (count := sum(array.size for array in arrays.values())) > _MOST_NUMBERS:
        raise FracpoolError(
            f"a C header would hold {count:,} numbers, over the limit of {_MOST_NUMBERS:,}; "
            "use a smaller input, or .bin"
        )
    about = ", ".join(facts).replace("*/", "* /")
    lines = [
        f"/* Written by fracpool: {about}." if about else "/* Written by fracpool.",
        " * Arrays are flat, in row-major order. A window is [start, end), and a mask entry is a",
        " * flat index into its own plane of the input, or -1. */",
        f"#ifndef {name.upper()}_GOLDEN_H",
        f"#define {name.upper()}_GOLDEN_H",
        "",
        "#include <stdint.h>",
        "",
        f'#define {name.upper()}_LAYOUT "{layout}"',
    ]
    for key, array in arrays.items():
        lines += ["", *_declaration(f"{name}_{key}", array)]
    file.write("\n".join([*lines, "", "#endif", ""]).encode())


def _declaration(name: str, array: Array) -> Iterator[str]:
    """The lines that declare one array, with its count and shape."""
    flat, bits = array.astype(native(array.dtype)).reshape(-1), 8 * array.itemsize
    if bits > 64:
        raise FracpoolError(f"C has no portable type for {array.dtype}; use float64")
    count = f"{name.upper()}_COUNT"
    yield f"#define {count} {flat.size}"
    yield f"static const int64_t {name}_shape[] = {{{', '.join(map(str, array.shape))}}};"
    real = "float" if bits == 32 else "double"
    if not is_float(flat.dtype):
        kind = "int" if flat.dtype.kind == "i" else "uint"
        yield f"static const {kind}{bits}_t {name}[{count}] = {{"
        yield from _rows([_integer(int(value)) for value in flat.tolist()], 4 * _FOR_EACH_LINE)
        yield "};"
    elif bits > 16 and np.isfinite(flat).all():
        yield f"static const {real} {name}[{count}] = {{"
        suffix = "f" if bits == 32 else ""
        yield from _rows(
            [re.sub(r"\.?0*p", "p", v.hex()) + suffix for v in flat.tolist()], _FOR_EACH_LINE
        )
        yield "};"
    else:
        words = _rows(
            [f"{word:#x}" for word in flat.view(f"u{bits // 8}").tolist()], 2 * _FOR_EACH_LINE
        )
        if bits == 16:
            yield f"static const uint16_t {name}[{count}] = {{ /* {dtype_name(flat.dtype)} bits */"
            yield from (*words, "};")
            return
        yield "/* As bits, since C has no constant that keeps a NaN's sign and payload. */"
        yield f"static const union {{ uint{bits}_t bits[{count}]; {real} numbers[{count}]; }}"
        yield from (f"{name}_exactly = {{{{", *words, "}};")
        yield f"#define {name} {name}_exactly.numbers"


def _integer(value: int) -> str:
    """An integer constant. C's digits, without their sign, must fit a signed type unless marked."""
    if value == -(1 << 63):
        return "INT64_MIN"
    return f"{value}u" if value >= 1 << 63 else str(value)


def _rows(items: list[str], length: int) -> list[str]:
    return [f"    {', '.join(items[at : at + length])}," for at in range(0, len(items), length)]
