"""Runs a made-up program, or its slow and fixed versions, through the analyzer."""

import pytest

from support.timeline import Capture


def analyze(folder, program, *arguments, **capture):
    made = Capture(folder / f"{len(list(folder.iterdir()))}.sqlite", **capture)
    program(made, *arguments)
    return made.report()


def rules(report, suspected=False):
    return [finding["rule"] for finding in report["findings"] if finding["suspected"] == suspected]


def only(report, rule, section="findings"):
    (finding,) = [finding for finding in report[section] if finding["rule"] == rule]
    return finding


def check_pair(folder, program, rule, line, tolerance=0.1, **capture):
    """`program(capture, fixed)` must get the rule first at that line, lose it when fixed, and save what was said."""
    before, after = (analyze(folder, program, fixed, **capture) for fixed in (False, True))
    assert before["findings"], "The saving is too small to report: see docs/reference/rules.md."
    top = before["findings"][0]
    assert (top["rule"], top["site"]["line"]) == (rule, line)
    assert rule not in rules(after) + rules(after, suspected=True)
    saving, real = top["saving_ns"], before["wall_ns"] - after["wall_ns"]
    assert saving["expected"] == pytest.approx(real, rel=tolerance)
    assert saving["low"] <= saving["expected"] <= saving["high"] <= before["wall_ns"]
    return top
