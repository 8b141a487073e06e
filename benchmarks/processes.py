"""Run whole commands, and watch their memory. Linux only."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

FRACPOOL = [str(Path(sys.executable).with_name("fracpool"))]
TORCH_SCRIPT = [sys.executable, str(Path(__file__).with_name("torch_script.py"))]
LIKE_TORCH = "--scheme torch --kernel-size 2 -u 0.3"


class Usage(NamedTuple):
    seconds: float
    anonymous: float
    """The highest anonymous memory seen, in MB, over the process and its workers together."""
    resident: float
    """The main process's peak resident memory, in MB."""


def execute(command: list[str], words: str = "") -> None:
    subprocess.run([*command, *words.split()], check=True, capture_output=True)


def watch(words: str) -> Usage:
    started = time.perf_counter()
    anonymous = resident = 0.0
    with subprocess.Popen([*FRACPOOL, *words.split(), "-q"]) as process:
        while process.poll() is None:
            with suppress(OSError):
                children = [
                    pid
                    for task in Path(f"/proc/{process.pid}/task").iterdir()
                    for pid in (task / "children").read_text().split()
                ]
                anonymous = max(
                    anonymous,
                    sum(_megabytes(pid, "RssAnon") for pid in (str(process.pid), *children)),
                )
                resident = max(resident, _megabytes(process.pid, "VmHWM"))
            time.sleep(0.01)
    if process.returncode:
        raise SystemExit(f"fracpool {words} failed")
    return Usage(time.perf_counter() - started, anonymous, resident)


def _megabytes(pid: int | str, field: str) -> float:
    """0 for a process that has just ended."""
    found = re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else 0.0


def check_same_images(ours: str, theirs: str) -> None:
    for name in os.listdir(theirs):
        a, b = (np.asarray(Image.open(Path(side, name))) for side in (ours, theirs))
        if not np.array_equal(a, b):
            raise SystemExit(f"{name} differs, so the times cannot be compared")
