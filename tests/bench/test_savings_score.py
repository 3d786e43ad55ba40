"""How the savings benchmark reads a prediction from a report, and scores it."""

import sys
from pathlib import Path

import pytest

from support.product import ROOT

sys.path.append(str(ROOT / "bench" / "savings"))
from predict import predict
from programs import Change, Fix, Loop, Program, listed_pairs
from score import Outcome, summary

FIX = Fix("fixed", (Change(("sync-readback",), (5, 6)),))
PROGRAM = Program("train.py", Path("train.py"), (FIX,), real=True, loops=(Loop(10, 2), Loop(1000, 200)))


def saving(seconds):
    return {"low": seconds * 0.5e9, "expected": seconds * 1e9, "high": seconds * 2e9}


def site(line):
    return {"file": "/home/user/train.py", "line": line, "stack": []}


def finding(line=5, *others, **fields):
    return {
        "rule": "sync-readback",
        "site": site(line),
        "other_sites": [site(other) for other in others],
        "other_rules": [],
        "suspected": False,
        "phase": "loop",
        "once": False,
        "steps": 11,
        "saving_ns": saving(7),
        "saving_per_step_ns": saving(0.1),
    } | fields


@pytest.mark.parametrize(
    ("findings", "seconds"),
    [
        ([finding()], 1),
        ([finding(), finding(), finding(6)], 3),
        ([finding(steps=1190)], 100),
        ([finding(steps=120)], 10),
        ([finding(phase=None, steps=None)], 7),
        ([finding(9), finding(rule="device-copy"), finding(suspected=True), finding(phase="teardown")], 0),
        ([finding(9, 5, 6)], 1),
        ([finding(5, 9)], 1),
        ([finding(9, 5), finding(5, 8, 9)], 0),
    ],
)
def test_a_version_is_promised_the_timed_part_of_what_it_fixes(findings, seconds):
    assert predict(PROGRAM, FIX, {"findings": findings}).expected == pytest.approx(seconds)


@pytest.mark.parametrize(("fixed", "passes"), [(4.05, True), (3.8, False)])
def test_the_median_error_may_be_a_tenth(fixed, passes):
    outcome = Outcome(PROGRAM, FIX, {"slow": [5], "fixed": [fixed]}, predict(PROGRAM, FIX, {"findings": [finding()]}))
    assert summary([outcome])[1] == passes


def test_a_setting_that_only_pins_is_held_to_the_pinning_findings(tmp_path):
    (tmp_path / "train.py").write_text("load()  # culprit\n")
    (tmp_path / "README.md").write_text("| `train.py` | 2 | 1 | `input-wait`. With `PIN=1`, nothing is won |\n")
    pair, control = listed_pairs(tmp_path)
    assert pair.fixes[0].changes == (Change(("input-wait",), (1,)),)
    assert control.environment == {"PIN": "1"}
    report = {"findings": [finding(1, rule="input-wait"), finding(rule="pageable-copy", saving_ns=saving(0.2))]}
    prediction = predict(control, control.fixes[0], report)
    too_much = [Outcome(control, control.fixes[0], {"slow": [slow]}, prediction).promises_too_much for slow in (3, 5)]
    assert too_much == [True, False]
