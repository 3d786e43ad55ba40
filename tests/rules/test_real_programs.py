"""The loops of real programs, against the steps and times that the programs counted themselves."""

import json
import lzma

import pytest

from support.product import SHARED, report

CAPTURES = SHARED / "programs" / "captures"
NAMES = sorted(path.name.removesuffix(".sqlite.xz") for path in CAPTURES.glob("*.sqlite.xz"))
ABSENT = pytest.param("", marks=pytest.mark.skip(reason="the captures of real programs are absent"))


@pytest.mark.parametrize("name", NAMES or [ABSENT])
def test_a_level_of_the_loop_has_the_programs_steps(tmp_path, name):
    program, version = name.split("-")
    expected = json.loads((CAPTURES / "expected.json").read_text())[program]
    (tmp_path / "run.sqlite").write_bytes(lzma.decompress((CAPTURES / f"{name}.sqlite.xz").read_bytes()))
    result = report(tmp_path / "run.sqlite")
    level, steps = result["loop"], expected["steps"]
    if steps is None:
        assert level is None
        return
    assert sum(part["ns"] for part in result["time"]) == level["duration_ns"]
    while not 0.9 * steps <= level["steps"] <= 1.1 * (steps + expected["warm_up_steps"]):
        level = level["inner"]
    assert level["step_ns"] == pytest.approx(expected[version]["timed_ns"] / steps, rel=0.25)
