"""What `memtoll report` and `memtoll explain` print, and where."""

import json
import os

import pytest

from support.product import ROOT, memtoll
from support.timeline import MIB, Capture

RULES = sorted(path.stem for path in (ROOT / "reports" / "rules").glob("*.md"))


@pytest.fixture
def capture(tmp_path):
    c = Capture(tmp_path / "slow.sqlite", file="evil\x1b[2J.py")
    for _ in range(50):
        with c.range("load\x07\u202e"):
            c.copy("HtoD", 8 * MIB, "pageable", line=12)
    c.close()
    return c.path


def test_the_text_opens_with_a_verdict_and_fits_its_width(capture):
    text = memtoll("report", capture, env={**os.environ, "COLUMNS": "72"}).stdout
    assert "can be won back" in " ".join(text.splitlines()[:2])
    assert max(map(len, text.splitlines())) <= 72
    for label in ("1. pageable-copy   saves ~", "Where", "What", "Why", "Fix", "Price", "Trap", "Basis"):
        assert label in text


@pytest.mark.parametrize("form", ["text", "json"])
def test_names_cannot_steer_the_terminal(capture, form):
    text = memtoll("report", "--format", form, capture).stdout
    assert "[2J.py" in text
    assert not set(text) & set("\x1b\x07\u202e")


def test_output_goes_to_the_file_alone(capture, tmp_path):
    assert memtoll("report", "--format", "json", "-o", tmp_path / "out.json", capture).stdout == ""
    result = json.loads((tmp_path / "out.json").read_text())
    assert result["version"] == 1
    assert result["totals"]["by_direction"]["HtoD"] == {"copies": 50, "bytes": 400 * MIB}
    assert result["totals"]["pageable_copies"] == 50


def test_arguments_of_the_program_stay_out_of_the_report(tmp_path):
    c = Capture(tmp_path / "run.sqlite", command="python serve.py --token hunter2")
    c.kernel(10)
    c.close()
    for form in ("text", "json"):
        printed = memtoll("report", "--format", form, c.path).stdout
        assert "serve.py" in printed
        assert "hunter2" not in printed


def test_output_never_overwrites_a_capture(capture):
    before = capture.read_bytes()
    assert "left alone" in memtoll("report", "-o", capture, capture.parent, status=2).stderr
    assert capture.read_bytes() == before


def test_a_full_disk_is_an_error(capture):
    assert "No space left" in memtoll("report", "-o", "/dev/full", capture, status=2).stderr


def test_every_rule_has_its_explanation():
    assert sorted(line.split()[0] for line in memtoll("explain").stdout.splitlines()) == RULES
    for rule in RULES:
        assert memtoll("explain", rule).stdout.startswith(f"# {rule}\n")


def test_an_unknown_rule_is_refused():
    assert 'no rule "pageable"' in memtoll("explain", "pageable", status=2).stderr
