"""The process's own streams, help, and the limits of Windows."""

import multiprocessing
import ntpath
import os
import re
import subprocess
import sys
from concurrent.futures.process import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fracpool_cli.batch import inputs, workers
from fracpool_cli.cli.main import fracpool as commands

needs_shell = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")


def shell(line, **variables):
    line = line.replace("fracpool", f"'{sys.executable}' -m fracpool_cli")
    ran = subprocess.run(
        line, shell=True, capture_output=True, text=True, env=os.environ | variables
    )
    assert "Traceback" not in ran.stderr and "Exception ignored" not in ran.stderr
    return ran


@needs_shell
@pytest.mark.parametrize("words", ["info x.npy", "grid 9 --json", "grid 9", "pool x.npy -o -"])
def test_a_closed_output_is_an_error_for_what_prints(words):
    np.save("x.npy", np.arange(9))
    ran = shell(f"fracpool {words} >&-")
    assert ran.returncode == 1 and "standard output" in ran.stderr


@needs_shell
def test_closed_streams_do_not_matter_for_what_only_writes_files():
    np.save("x.npy", np.arange(9))
    assert shell("fracpool pool x.npy -s 3 -o y.npy <&- >&- 2>&-").returncode == 0
    assert np.load("y.npy").tolist() == [2, 5, 8]


@needs_shell
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_write_that_is_cut_short_fails(unbuffered):
    ran = shell("ulimit -f 1; fracpool grid 9000 --json > g.json", PYTHONUNBUFFERED=unbuffered)
    assert ran.returncode == 1 and "standard output: file too large" in ran.stderr
    assert Path("g.json").stat().st_size


def test_more_cores_than_windows_allows_workers_still_give_a_pool(monkeypatch):
    """Python's own pool enforces that limit wherever `sys.platform` says Windows."""
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        with pytest.raises(ValueError, match="61"):
            ProcessPoolExecutor(62)
        pool = workers.start_workers(None, 64, print)
    pool.stop()
    assert isinstance(pool.executor, ProcessPoolExecutor) and pool.size == 61


def test_workers_that_are_spawned_as_on_windows_and_macos(fracpool, monkeypatch):
    spawn = multiprocessing.get_context("spawn")
    monkeypatch.setattr(multiprocessing, "get_context", lambda method: spawn)
    for name in "ab":
        np.save(f"{name}.npy", np.arange(9))
    fracpool("pool a.npy b.npy -s 3 -j 2 -o out")
    assert [np.load(f"out/{name}.pooled.npy").tolist() for name in "ab"] == [[2, 5, 8]] * 2


def test_inputs_on_two_drives_are_mirrored_below_their_letters(monkeypatch):
    paths = [r"C:\data\a.png", r"D:\more\b.png"]
    with monkeypatch.context() as patch:
        patch.setattr(inputs.os, "path", ntpath)
        parent = inputs._common_parent([ntpath.dirname(path) for path in paths])
        mirrored = [inputs._mirrored(path, parent) for path in paths]
    assert mirrored == [r"C\data\a.png", r"D\more\b.png"]


@pytest.mark.parametrize("name", commands.commands)
def test_help_has_every_option_once_in_groups(fracpool, name):
    text = fracpool(f"{name} --help").out
    listed = re.findall(r"^  (?:-\w, )?(--[\w-]+)", text[text.index("Example") :], re.MULTILINE)
    for option in commands.commands[name].params:
        if option.opts[-1].startswith("--"):
            assert listed.count(option.opts[-1]) == 1
    assert "Options:" not in text and text.rindex("Reporting:") > text.index("Example")


def test_the_short_help_has_the_main_options_on_one_screen(fracpool, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    text = fracpool("pool -h").out
    listed = re.findall(r"^  (?:-\w, )?(--[\w-]+)", text, re.MULTILINE)
    assert {"--output-size", "--kernel-size", "--random-u", "--weldon-k", "--layout"} <= set(listed)
    assert len(text.splitlines()) <= 45


@needs_shell
@pytest.mark.parametrize("options", ["", "--variants 9 --format npy,png"])
def test_small_files_that_go_together_hold_few_files_open(options):
    for number in range(40 if options else 300):
        Image.new("L", (8, 8)).save(f"{number}.png")
    assert shell(f"ulimit -n 256; fracpool pool . -j 1 {options}").returncode == 0
