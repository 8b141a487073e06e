"""Run what the manual prints. Blocks marked `shell` or `python` need more than this package."""

import doctest
import re
import shlex
import shutil

import pytest

from fracpool_cli.cli.main import fracpool as command_group
from tests.conftest import ROOT, SAMPLES

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def words(text):
    return [line.split() for line in text.strip().splitlines()]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(fracpool, page):
    shutil.copytree(SAMPLES, "sample_images")
    text, names = page.read_text("utf-8"), {}
    for kind, block in re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        if kind == "sh":
            for line in block.splitlines():
                program, *arguments = shlex.split(line.removeprefix("uv run --no-dev "))
                assert program == "fracpool"
                fracpool("", *arguments)
        elif kind == "console":
            command, expected = block.split("\n", 1)
            ran = fracpool(command.removeprefix("$ fracpool"))
            assert words(ran.out + ran.err) == words(expected)
        elif kind == "pycon":
            example = doctest.DocTestParser().get_doctest(block, names, page.name, None, 0)
            assert doctest.DocTestRunner().run(example, clear_globs=False).failed == 0
            names = example.globs
    for name, section in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not section or section in anchors(target), f"{name}#{section}"


def test_every_option_is_in_the_manual():
    text = (ROOT / "docs/commands.md").read_text("utf-8")
    commands = command_group.commands.values()
    flags = {
        flag for c in commands for option in c.params for flag in option.opts if flag[0] == "-"
    }
    assert {flag for flag in flags if not re.search(f"`{flag}[` ]", text)} == set()
