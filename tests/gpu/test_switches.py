"""On a GPU: each entry of the table of switches has its stall, and loses it. test_advice.py compares the results."""

import os
import sqlite3
import sys
from fnmatch import fnmatchcase

import pytest

from advice.catalog import FOLDER, examples
from support.gpu import needs_gpu
from support.product import memtoll

pytestmark = needs_gpu
runner = pytest.importorskip("advice.runner")

SWITCHES = {example.name: example for example in examples() if example.library == "switches"}
PROGRAM = """
import sys
from advice import catalog, harness, runner
(example,) = [each for each in catalog.examples() if str(each) == sys.argv[1]]
runner.run(example, harness.Case(sys.argv[2]))
"""


def is_its_stack(example, frames):
    if not example.frame:
        return any(example.operation in (function or "") for _, function, _ in frames)
    file, *functions = example.frame
    python = [(function, path) for language, function, path in frames if language == "python"]
    return any(
        fnmatchcase(path, f"*/{file}") and any(fnmatchcase(function, pattern) for pattern in functions)
        for function, path in (python[:1] if example.innermost else python)
    )


def stalls(example, version, folder):
    """The number of the entry's copies in a recording, or of the waits for them if those are the stall."""
    environment = {**os.environ, "PYTHONPATH": str(FOLDER.parent)}
    memtoll("run", "-o", folder, "--", sys.executable, "-c", PROGRAM, example, version, env=environment)
    direction, *qualities = example.copies
    query = f"SELECT stack_id, count(*) FROM memcpy WHERE direction = '{direction}'"
    if "pageable" in qualities:
        query += " AND 'pageable' IN (src_kind, dst_kind)"
    if "awaited" in qualities:
        query = "SELECT stack_id, count(*) FROM synchronization WHERE api GLOB '*Synchronize*'"
    total = 0
    for capture in folder.rglob("*.sqlite"):
        database = sqlite3.connect(capture)
        for stack, count in database.execute(f"{query} GROUP BY stack_id").fetchall():
            frames = "SELECT language, function, file FROM stack_frame WHERE stack_id = ? ORDER BY depth"
            total += count * is_its_stack(example, database.execute(frames, [stack]).fetchall())
    return total


@pytest.mark.parametrize("name", SWITCHES)
def test_the_switch_removes_the_stall(tmp_path, name):
    example = SWITCHES[name]
    if obstacle := runner.obstacle(example):
        pytest.skip(obstacle)
    slow, fixed = (stalls(example, version, tmp_path / version) for version in ("slow", "fixed"))
    assert slow >= 8
    assert fixed <= slow // 4  # A first or a last step may keep it.
