"""The manual page and --help."""

import re
import shutil
import subprocess

import pytest

from support.product import MEMTOLL, ROOT, memtoll
from support.terminal import on_terminal
from support.tools import require

PAGE = ROOT / "analyzer" / "cli" / "usage" / "memtoll.1"


def offered(*words):
    return [line.split("\t")[0] for line in memtoll("__complete", *words).stdout.splitlines()[2:]]


def tool(*command):
    require(shutil.which(command[0]), command[0])
    done = subprocess.run(command, input=memtoll("manual").stdout, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_the_installed_page_is_current():
    assert PAGE.read_text() == memtoll("manual").stdout, f"Refresh it: {MEMTOLL} manual > {PAGE}"


def test_no_formatter_warns():
    assert tool("mandoc", "-Tlint", "-Wwarning") == ""
    assert tool("groff", "-man", "-ww", "-z", "-Tutf8") == ""


def test_page_and_help_name_every_option_and_rule():
    page = re.sub(".\b", "", tool("mandoc", "-Tascii", "-Owidth=200"))
    sections = {part.split()[0]: part for part in page.split("\n   memtoll ")[1:]}
    assert list(sections) == offered("")
    assert "--trigger-range" in offered("run", "-")
    for command, section in sections.items():
        options = set(offered(command, "-"))
        assert options - {"--help"} <= set(re.findall(r"[\w-]+", section))
        assert options <= set(re.findall(r"[\w-]+", memtoll(command, "--help").stdout))
    assert "pageable-copy" in offered("explain", "")
    assert set(offered("explain", "")) <= set(page.split())


@pytest.mark.parametrize("columns", [50, 80])
def test_help_fits_the_terminal(columns):
    for command in [[], *([name] for name in offered(""))]:
        text = on_terminal([MEMTOLL, *command, "--help"], columns=columns, env={"NO_COLOR": "1"})
        assert " ".join(["Usage: memtoll", *command]) in text
        assert max(map(len, text.splitlines())) <= columns, text
        assert "\x1b" not in text
