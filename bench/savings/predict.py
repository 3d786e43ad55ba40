"""Reads from a program's default report what it promises for one fix, in the program's timed part.

- A pair fixes its top finding, and any other of the expected rule on a culprit line. Its whole loop is timed, and so is
  what the fix costs once, so the promise is their `saving_ns`.
- A version of a real program fixes the findings that real_programs.py lists, and their savings add up. A finding with
  several places has one saving for them all. It counts if the version changes most of them, or half with the first.
- A real program's loop is recorded with its warm-up. So a finding of the loop promises its `saving_per_step_ns` times
  the timed steps, at the level of the loop that has as many steps as the finding. Start-up and teardown are not timed,
  and promise nothing. Any other finding, and each one of a program without a loop, promises its `saving_ns`.
- A control is held to the report's total, which is read in the same way, or to the rules that it names.

Suspected findings never count.
"""

from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

from programs import Change, Fix, Loop, Program

Json = dict[str, Any]


@dataclass
class Prediction:
    findings: list[Json]
    low: float = 0  # Seconds.
    expected: float = 0
    high: float = 0
    faults: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    def add(self, saving_ns: Json, times: float = 1) -> None:
        self.low += saving_ns["low"] * times / 1e9
        self.expected += saving_ns["expected"] * times / 1e9
        self.high += saving_ns["high"] * times / 1e9

    def add_timed(self, promise: Json, steps: int | None, loops: tuple[Loop, ...]) -> None:
        """`promise` is a finding or a whole report, and `steps` is None unless it is about the loop."""
        if not (loops and steps and promise["saving_per_step_ns"]):
            self.add(promise["saving_ns"])
            return
        level = next((loop for loop in loops if 0.8 * loop.timed <= steps <= 1.1 * (loop.timed + loop.warm_up)), None)
        if level is None:
            self.remarks.append(f"a loop of {steps} steps")
        timed = level.timed if level else steps * loops[0].timed / (loops[0].timed + loops[0].warm_up)
        self.add(promise["saving_per_step_ns"], timed)


def file_name(place: Json) -> str:
    return PurePath(place["file"] or "").name


def is_at(site: Json, change: Change, program: Program) -> bool:
    caller = file_name(site["stack"][0]) if site["stack"] else ""
    in_library = not change.libraries or caller in change.libraries
    return file_name(site) == program.source.name and site["line"] in change.lines and in_library


def changed_places(finding: Json, fix: Fix, program: Program) -> list[bool]:
    """For each place of the finding, whether the fix changes it. A report does not say which rule found which."""
    places = [(finding["site"], {finding["rule"]})]
    places += [(site, {finding["rule"], *finding["other_rules"]}) for site in finding["other_sites"]]
    return [
        any(rules.intersection(change.rules) and is_at(site, change, program) for change in fix.changes)
        for site, rules in places
    ]


def of_control(program: Program, fix: Fix, report: Json, findings: list[Json]) -> Prediction:
    prediction = Prediction([finding for finding in findings if not fix.held_to or finding["rule"] in fix.held_to])
    if fix.held_to:
        for finding in prediction.findings:
            prediction.add(finding["saving_ns"])
    else:
        prediction.add_timed(report, report["loop"]["steps"] if report["loop"] else None, program.loops)
    return prediction


def of_pair(program: Program, fix: Fix, findings: list[Json]) -> Prediction:
    if not findings:
        return Prediction([], faults=["no finding"])
    top, *others = findings
    prediction = Prediction([top, *(finding for finding in others if changed_places(finding, fix, program)[0])])
    for finding in prediction.findings:
        prediction.add(finding["saving_ns"])
    if top["rule"] not in fix.changes[0].rules:
        prediction.faults.append("wrong rule")
    if not is_at(top["site"], fix.changes[0], program):
        prediction.faults.append("wrong line")
    return prediction


def of_real(program: Program, fix: Fix, findings: list[Json]) -> Prediction:
    prediction = Prediction([])
    for finding in findings:
        if program.loops and finding["phase"] in ("start-up", "teardown"):
            continue
        changed = changed_places(finding, fix, program)
        counts = 2 * sum(changed) + changed[0] > len(changed)
        if any(changed) and not all(changed):
            verdict = "counted" if counts else "not counted"
            prediction.remarks.append(f"fixes {sum(changed)} of a finding's {len(changed)} places ({verdict})")
        if counts:
            prediction.findings.append(finding)
            repeats = finding["phase"] == "loop" and not finding["once"]
            prediction.add_timed(finding, finding["steps"] if repeats else None, program.loops)
    return prediction


def predict(program: Program, fix: Fix, report: Json) -> Prediction:
    findings = [finding for finding in report["findings"] if not finding["suspected"]]
    if not fix.changes:
        return of_control(program, fix, report, findings)
    return of_real(program, fix, findings) if program.real else of_pair(program, fix, findings)
