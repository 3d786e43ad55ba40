"""The manual's links lead somewhere, its index is whole, and its examples are what the program prints."""

import re
import shutil
import subprocess

import pytest

from support.product import ROOT, memtoll
from support.timeline import Capture
from support.tools import require

DOCS = ROOT / "docs"
PAGES = sorted([*ROOT.glob("*.md"), *DOCS.rglob("*.md")])
CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def prose(page):
    return CODE_BLOCK.sub("", page.read_text())


def blocks(page, language):
    return [text for name, text in CODE_BLOCK.findall((DOCS / page).read_text()) if name == language]


def anchors(page):
    """The anchors that GitHub gives to the page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each relative link."""
    targets = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in targets]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_resolves(page):
    broken = [
        f"{file}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_index_lists_every_page():
    index = DOCS / "README.md"
    assert set(DOCS.rglob("*.md")) - {file for file, _ in links(index)} == {index}


def test_the_tutorial_shows_the_real_report():
    """A line of three dots stands for lines that are left out."""
    command, shown = blocks("tutorial.md", "console")[0].split("\n", 1)
    printed = memtoll(*command.removeprefix("$ memtoll ").split(), cwd=ROOT).stdout
    pattern = "(?:.*\n)+".join(map(re.escape, re.split(r"^\.\.\.\n", shown, flags=re.MULTILINE)))
    assert re.fullmatch(pattern, printed), printed
    [heading] = blocks("reading-a-report.md", "text")
    assert heading in printed


def test_the_tutorials_fix_applies_and_compiles():
    [patch] = blocks("tutorial.md", "diff")
    lines = patch.splitlines(keepends=True)
    slow, fixed = ("".join(line[1:] for line in lines if line[0] != other) for other in "+-")
    source = (ROOT / "examples" / "slow_load.cpp").read_text()
    assert source.count(slow) == 1
    require(shutil.which("g++"), "g++")
    subprocess.run(["g++", "-fsyntax-only", "-xc++", "-"], input=source.replace(slow, fixed), text=True, check=True)


def worked_example(path, kernel_us, host):
    """The loop of the page on the replay."""
    capture = Capture(path, file="app.cu")
    capture.device(0, pinned_htod_rate=50 * 10**9, pinning_rate=2 * 10**9)
    for _ in range(100):
        capture.kernel(kernel_us, stream=1, line=1)
        capture.copy("HtoD", 10**8, host=host, stream=2, line=2)
        capture.device_sync(line=3)
    return capture


def test_the_worked_example_of_the_replay(tmp_path):
    slow_ns = worked_example(tmp_path / "slow.sqlite", 6_000, "pageable").close()
    fixed_ns = worked_example(tmp_path / "fixed.sqlite", 6_000, "pinned").close()
    assert slow_ns - fixed_ns == pytest.approx(400e6, rel=0.01)
    assert blocks("internals/replay.md", "text")[-1] in memtoll("report", tmp_path / "slow.sqlite").stdout


def test_the_worked_example_saves_nothing_behind_a_longer_kernel(tmp_path):
    result = worked_example(tmp_path / "slow.sqlite", 12_000, "pageable").report()
    assert result["findings"] == []
    assert [entry["rule"] for entry in result["not_worth_fixing"]] == ["pageable-copy"]
