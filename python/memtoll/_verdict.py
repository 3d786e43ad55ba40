"""Asks `memtoll check` whether a block has kept its budgets. Only its JSON counts as proof of a pass."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from memtoll import _command

# `check` measures a step in the loop that it finds, whose bounds depend on timing. A guard must not flake, so it turns
# each of these budgets into one for the whole block.
_TOTALS = {"max_step_waits": "max_waits", "max_step_pageable_bytes": "max_pageable_bytes"}
_STATUSES = (0, 1, 2)
_AFTER_PROFILER = (
    "torch.profiler keeps CUPTI's callbacks once it has run, so no later guard on waits can pass in this process.\n"
    "  Fix: run the guarded code before the profiler first starts, or in a process of its own."
)


def _check(folder: Path, options: Mapping[str, object], form: str) -> str:
    return _command.output("check", *_command.flags({**options, "format": form}), folder, statuses=_STATUSES)


def _results(folder: Path, options: Mapping[str, object]) -> dict[str, Any]:
    """The result for each budget, by its name as an argument. Those of a config file are among them."""
    budgets = _command.parsed(_check(folder, options, "json"))["budgets"]
    return {result["budget"].replace("-", "_"): result for result in budgets}


def _explain_total(name: str, limit: int, steps: int | None) -> str:
    if steps is None:
        return f"{name}={limit} covers the whole block. If that has several steps, give their number as steps=N."
    return f"{name}={limit} with steps={steps} allows {limit * steps} in the whole block."


def failure(folder: Path, budgets: Mapping[str, object], steps: int | None) -> str | None:
    """Returns None for a pass. Raises Error if `check` gives no answer."""
    options = dict(budgets)
    results = _results(folder, options)
    limits = {name: results[name]["limit"] for name in _TOTALS if name in results}
    for name, limit in limits.items():
        total, allowed = _TOTALS[name], limit * (steps or 1)
        options[total] = min(allowed, results[total]["limit"]) if total in results else allowed
        options[name] = None
    if limits:
        # A config file still sets its budget for a step, so that result is left out.
        results = {name: result for name, result in _results(folder, options).items() if name not in _TOTALS}
    if results and all(result["outcome"] == "pass" for result in results.values()):
        return None

    parts = [_check(folder, options, "text").rstrip()]
    for name, limit in limits.items():
        if results[_TOTALS[name]]["outcome"] == "fail" and limit > 0:
            parts.append(_explain_total(name, limit, steps))
    if any(gap["code"] == "no_subscription" for result in results.values() for gap in result["not_seen"]):
        parts.append(_AFTER_PROFILER)
    return "\n\n".join(parts)
