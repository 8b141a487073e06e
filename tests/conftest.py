import gc
import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from fracpool_cli.cli.main import main
from fracpool_cli.settings import memory

ROOT = Path(__file__).resolve().parent.parent
SAMPLES = ROOT / "sample_images"


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def records(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def fracpool(capfd):
    """Run a command line in this process. Words are split; other arguments are passed whole."""
    thresholds = gc.get_threshold()

    def run(words, *whole, status=0):
        code = main([*words.split(), *map(str, whole)])
        gc.set_threshold(*thresholds)  # A command tunes them for a process of its own.
        ran = Ran(code, *capfd.readouterr())
        assert ran.status == status, ran.err
        # A mistyped flag must not pass for the refusal that a test expects.
        assert "No such option" not in ran.err or "--nonsense" in words
        assert "Traceback" not in ran.err
        assert "please report this" not in ran.err
        return ran

    return run


def files_in(folder):
    """The bytes of every file below a folder, but for the manifest."""
    found = (path for path in Path(folder).rglob("*") if path.is_file())
    return {
        p.relative_to(folder).as_posix(): p.read_bytes()
        for p in found
        if p.name != "manifest.jsonl"
    }


@pytest.fixture
def memory_budget(monkeypatch):
    """Set the budget in bytes. A strip has a 64th as many elements, so small inputs stream."""
    return lambda size: monkeypatch.setattr(memory, "BUDGET", size)
