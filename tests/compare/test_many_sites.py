"""Runs with so many sites that `diff` searches for partners where it would otherwise try every pair."""

import pytest

from support.runs import diff, record, uploads
from support.timeline import KIB, Capture

LIBRARY = "/venv/lib/python3.12/site-packages/torch/lib/libtorch_cuda.so"


def busy_line(line, smallest):
    """One line that makes small copies of 60 sizes through as many library functions, beside one slow copy."""

    def program(c):
        for number in range(60):
            under = [("native", f"operator{number}", LIBRARY)]
            c.copy("HtoD", smallest + number, "pinned", line=line, under=under)
        for _ in range(40):
            c.work(1500)
            c.copy("HtoD", 512 * smallest, "pageable", line=line)

    return program


@pytest.mark.parametrize("other_line", [10, 40])
def test_a_line_that_does_many_things_is_followed_by_its_sizes(tmp_path, other_line):
    before = record(tmp_path / "before", busy_line(10, 16 * KIB), kind=Capture)
    after = record(tmp_path / "after", busy_line(25, 16 * KIB), busy_line(other_line, 64 * KIB), kind=Capture)
    changes = diff(before, after, "--steps", "1,1")["findings"]
    pairs = {tuple(side and side["site"]["line"] for side in (each["before"], each["after"])) for each in changes}
    assert (10, 25) in pairs


def test_findings_are_followed_among_many_lines_that_all_moved(tmp_path):
    def run(name, function):
        slight = [(("train.py", function, line), 2) for line in range(100, 300)]
        programs = uploads(*slight, steps=1), uploads((("train.py", function, 10), 64), steps=60)
        return record(tmp_path / name, *programs)

    changes = diff(run("before", "step"), run("after", "renamed"))["findings"]
    assert changes and all(each["before"] and each["after"] for each in changes)
