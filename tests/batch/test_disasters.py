"""Real processes, really killed."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray
from PIL import Image

from fracpool_cli.batch import workers
from fracpool_cli.operations.operation import InputFile
from tests.conftest import files_in
from tests.files.makers import noise

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and signals")
COMMAND = [sys.executable, "-m", "fracpool_cli", "pool", "in", "--format", "png,npy"]
FILES = 150


@pytest.fixture
def undisturbed(fracpool):
    Path("in").mkdir()
    image = noise((300, 300, 3))
    for number in range(FILES):
        Image.fromarray(np.roll(image, number)).save(f"in/{number}.bmp")
    fracpool("pool in --format png,npy --seed 1 -o expected")
    return files_in("expected")


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def done():
    with suppress(FileNotFoundError):
        return Path("out/manifest.jsonl").read_bytes().count(b'"status": "ok"')
    return 0


def test_kill_9_then_resume(undisturbed):
    rng = np.random.default_rng(0)
    for attempt in range(5):
        options = ["--resume"] if attempt else ["--seed", "1"]
        goal = done() + 1
        process = subprocess.Popen(
            [*COMMAND, "-o", "out", "-j", "2", *options],
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        wait_until(lambda goal=goal: done() >= goal)
        time.sleep(rng.uniform(0, 0.02))
        (os.killpg if attempt % 2 else os.kill)(process.pid, signal.SIGKILL)
        process.communicate(timeout=30)  # Ends only once no orphaned worker holds the pipe.
        assert all(
            undisturbed[name] == data for name, data in files_in("out").items() if name[0] != "."
        )
    assert done() < FILES
    subprocess.run([*COMMAND, "-o", "out", "--resume"], check=True)
    assert files_in("out") == undisturbed


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_ctrl_c(undisturbed, jobs):
    process = subprocess.Popen(
        [*COMMAND, "--seed", "1", "-o", "out", "-j", jobs],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # Tests that run in the background inherit an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_until(done)
    os.killpg(process.pid, signal.SIGINT)
    _, error = process.communicate(timeout=30)
    assert process.returncode == 130 and "--resume" in error and "Traceback" not in error
    assert files_in("out").items() < undisturbed.items()


@pytest.mark.parametrize(("jobs", "number"), [("1", signal.SIGTERM), ("2", signal.SIGINT)])
def test_an_interrupted_run_leaves_nothing_in_the_temporary_folder(jobs, number):
    """netCDF's library writes by path, so its result is put together there and then copied."""
    Path("tmp").mkdir()
    for name in "ab":
        xarray.Dataset({"t": (("y", "x"), noise((9, 9), "float32"))}).to_netcdf(f"{name}.nc")
    stalling = (
        "import shutil, signal, time; shutil.copyfileobj = lambda *_: time.sleep(60);"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        "from fracpool_cli.cli.main import run; run()"
    )
    command = [sys.executable, "-c", stalling, "pool", "a.nc", "b.nc", "-o", "out", "-j", jobs]
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": os.path.abspath("tmp")}) as process:
        wait_until(lambda: list(Path().glob("tmp/*/*")))
        process.send_signal(number)
    assert not os.listdir("tmp") and not files_in("out")


def test_a_file_that_crashes_its_worker_fails_alone(fracpool, undisturbed, monkeypatch):
    def crashing(path, *arguments, real=open, **keywords):
        return os._exit(9) if path == "in/77.bmp" else real(path, *arguments, **keywords)

    monkeypatch.setattr("builtins.open", crashing)
    error = fracpool("pool in --format png,npy --seed 1 -o out -j 2", status=1).err
    assert "error: in/77.bmp" in error and f"{FILES - 1} done, 1 failed" in error
    assert files_in("out") == {
        name: data for name, data in undisturbed.items() if not name.startswith("77.")
    }


HALF_A_RESULT = """
import multiprocessing.connection, os, signal, time
from fracpool_cli.cli.main import run

def send(pipe, data, real=multiprocessing.connection.Connection._send):
    if multiprocessing.parent_process() and b"in/77.bmp" in bytes(data):
        real(pipe, data[: len(data) // 2])
        {then}
    real(pipe, data)

multiprocessing.connection.Connection._send = send
signal.signal(signal.SIGINT, signal.default_int_handler)
run()
"""


@pytest.mark.parametrize(
    ("then", "status", "said"),
    [
        ("os.kill(os.getppid(), signal.SIGINT); time.sleep(60)", 130, "--resume"),
        ("os._exit(9)", 1, f"{FILES - 1} done, 1 failed"),
    ],
    ids=["interrupted", "crashed"],
)
def test_a_worker_that_dies_while_it_reports_hangs_nothing(undisturbed, then, status, said):
    command = [sys.executable, "-c", HALF_A_RESULT.format(then=then), *COMMAND[3:]]
    command += ["--seed", "1", "-o", "out", "-j", "2"]
    ran = subprocess.run(command, capture_output=True, text=True, timeout=30)
    assert ran.returncode == status and said in ran.stderr and "Traceback" not in ran.stderr
    assert files_in("out").items() <= undisturbed.items()


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


@pytest.fixture
def cluster(undisturbed):
    """The address of a scheduler with two workers, and the three processes."""
    from distributed import Client

    address = free_address()
    Path("elsewhere").mkdir()
    with ExitStack() as stack:

        def dask(*words):
            command = [sys.executable, "-m", "dask", *words, "--no-dashboard"]
            command += ["--dashboard-address", "127.0.0.1:0"]
            process = stack.enter_context(
                subprocess.Popen(command, cwd="elsewhere", stderr=subprocess.DEVNULL)
            )
            stack.callback(process.kill)
            return process

        scheduler = dask("scheduler", "--host", address)
        workers = [
            dask("worker", address, "--host", "127.0.0.1", "--nthreads", "1", "--no-nanny")
            for _ in range(2)
        ]
        with Client(address, timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
        yield address, scheduler, workers


def test_a_cluster_loses_no_file_with_a_worker(undisturbed, cluster):
    address, _, workers = cluster
    process = subprocess.Popen([*COMMAND, "--seed", "1", "-o", "out", "--scheduler", address])
    wait_until(lambda: done() >= 10)
    workers[0].kill()
    assert done() < FILES
    assert process.wait(60) == 0
    assert files_in("out") == undisturbed and done() == FILES


@pytest.mark.parametrize("lost", ["workers", "scheduler"])
def test_a_lost_cluster_ends_the_run_resumably(fracpool, undisturbed, cluster, lost):
    address, scheduler, workers = cluster
    impatient = (
        "from fracpool_cli.batch import workers; workers.PATIENCE_SECONDS = 2;"
        "from fracpool_cli.cli.main import run; run()"
    )
    command = [sys.executable, "-c", impatient, *COMMAND[3:], "--seed", "1", "-o", "out"]
    process = subprocess.Popen(
        [*command, "--scheduler", address], stderr=subprocess.PIPE, text=True
    )
    wait_until(lambda: done() >= 10)
    for victim in workers if lost == "workers" else [scheduler]:
        victim.kill()
    said = process.communicate(timeout=60)[1]
    assert process.returncode == 1 and said.count("error: ") == 1 and "Traceback" not in said
    assert address in said and ("2 s" in said) == (lost == "workers")
    assert "--resume" in said
    for worker in workers:
        worker.kill()
        worker.wait()
    fracpool("pool in --format png,npy -o out --resume")
    assert files_in("out") == undisturbed


def test_an_unreachable_scheduler(fracpool, monkeypatch):
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 0.3)
    np.save("x.npy", np.arange(9))
    address = free_address()
    assert address in fracpool(f"pool x.npy --scheduler {address}", status=1).err
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "[cluster]" in fracpool(f"pool x.npy --scheduler {address}", status=1).err


def run_with_few_files(words, limit):
    script = f'ulimit -n {limit} && exec "$0" -m fracpool_cli {words}'
    return subprocess.run(["sh", "-c", script, sys.executable], capture_output=True, text=True)


@pytest.mark.parametrize("limit", [64, 256])  # The second is the default of macOS.
@pytest.mark.parametrize(
    ("suffix", "words"), [("nc", "pool in -r 2"), ("h5", "weldon in -k 2 --table t.csv")]
)
def test_a_folder_needs_few_open_files(suffix, words, limit):
    Path("in").mkdir()
    data = xarray.Dataset({"t": (("y", "x"), noise((6, 8), "float32"))})
    data.to_netcdf("first.nc")
    with h5py.File("first.h5", "w") as file:
        file["features"] = data.t.values
    for number in range(140):
        path = shutil.copy(f"first.{suffix}", f"in/{number}.{suffix}")
        os.chmod(path, 0o600)  # Each result of a private file takes a second descriptor.
    ran = run_with_few_files(f"{words} -j 1 -o out", limit)
    assert ran.returncode == 0, ran.stderr
    assert done() == 140


def test_a_failure_to_close_an_input_fails_no_other_job(fracpool, monkeypatch):
    Path("in").mkdir()
    for number in range(6):
        np.save(f"in/{number}.npy", np.ones((2, 2) if number == 3 else (8, 8)))

    def failing():
        raise OSError("it will not close")

    real_open = InputFile.open

    def open_badly(source, settings, stack):
        stack.callback(failing)
        return real_open(source, settings, stack)

    monkeypatch.setattr(InputFile, "open", open_badly)
    ran = fracpool("pool in -s 4 -j 1 -o out --json", status=1)
    assert [record["input"] for record in ran.records if record["error"]] == ["in/3.npy"]
    assert len(files_in("out")) == 5
