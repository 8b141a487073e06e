"""The process's own streams, help, and the limits of Windows."""

import ntpath
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from fracpool_cli.batch import executors, finding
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
    assert ran.returncode == 1 and "cannot write standard output" in ran.stderr


@needs_shell
def test_closed_streams_do_not_matter_for_what_only_writes_files():
    np.save("x.npy", np.arange(9))
    assert shell("fracpool pool x.npy -s 3 -o y.npy <&- >&- 2>&-").returncode == 0
    assert np.load("y.npy").tolist() == [2, 5, 8]


@needs_shell
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_write_that_is_cut_short_fails(unbuffered):
    ran = shell("ulimit -f 1; fracpool grid 9000 --json > g.json", PYTHONUNBUFFERED=unbuffered)
    assert ran.returncode == 1 and "cannot write standard output: file too large" in ran.stderr
    assert Path("g.json").stat().st_size


def test_windows_has_at_most_61_workers(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr("concurrent.futures.ProcessPoolExecutor", lambda count, *_: count)
    assert executors.processes(64).executor == 61


def test_inputs_on_two_drives_are_mirrored_below_their_letters(monkeypatch):
    paths = [r"C:\data\a.png", r"D:\more\b.png"]
    with monkeypatch.context() as patch:
        patch.setattr(finding.os, "path", ntpath)
        parent = finding._common_parent([ntpath.dirname(path) for path in paths])
        mirrored = [finding._mirrored(path, parent) for path in paths]
    assert mirrored == [r"C\data\a.png", r"D\more\b.png"]


@pytest.mark.parametrize("name", commands.commands)
def test_help_has_every_option_once_in_groups(fracpool, name):
    text = fracpool(f"{name} --help").out
    listed = re.findall(r"^  (?:-\w, )?(--[\w-]+)", text[text.index("Example") :], re.MULTILINE)
    for option in commands.commands[name].params:
        if option.opts[-1].startswith("--"):
            assert listed.count(option.opts[-1]) == 1
    assert "Options:" not in text and text.rindex("Reporting:") > text.index("Example")
