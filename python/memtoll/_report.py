"""A report as Python objects, as text, and as a page in a notebook. The memtoll program makes all three."""

from __future__ import annotations

import html
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from memtoll import _command
from memtoll._results import Finding, Loop, NotSeen, Saving, Totals, fields_from

# The page's script may run, but in an origin of its own, where it cannot reach the notebook or its server.
_FRAME = (
    '<iframe title="memtoll report" sandbox="allow-scripts" referrerpolicy="no-referrer" srcdoc="{}" '
    'style="width: 100%; height: 720px; border: 0; resize: vertical"></iframe>'
)


@dataclass(frozen=True)
class Input:
    """What a report is made from."""

    arguments: Sequence[str]
    source_roots: Sequence[str] = ()
    owner: object = None  # A temporary capture lasts as long as this object.

    def render(self, form: str) -> str:
        roots = [] if form == "json" else _command.flags({"source_root": self.source_roots})
        return _command.output("report", f"--format={form}", *roots, *self.arguments)


@dataclass(frozen=True, repr=False, eq=False)
class Report:
    """Print it for the text report. Before you trust an empty `findings`, look at `not_seen`."""

    findings: tuple[Finding, ...] = ()
    not_worth_fixing: tuple[Finding, ...] = ()
    not_seen: tuple[NotSeen, ...] = ()
    wall_ns: int = 0
    saving_ns: Saving = field(default_factory=Saving)
    saving_per_step_ns: Saving | None = None
    loop: Loop | None = None
    totals: Totals = field(default_factory=Totals)
    sources: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    json: Mapping[str, Any] = field(default_factory=dict)
    """All that `memtoll report --format json` prints."""
    _input: Input | None = None
    _rendered: dict[str, str] = field(default_factory=dict)

    def text(self) -> str:
        return self._render("text")

    def markdown(self) -> str:
        return self._render("markdown")

    def html(self) -> str:
        """The whole page, which needs no other file."""
        return self._render("html")

    def _render(self, form: str) -> str:
        if self._input is None:
            reason = self.not_seen[0].reason
            return f"<pre>{html.escape(reason)}</pre>" if form == "html" else reason
        if form not in self._rendered:
            self._rendered[form] = self._input.render(form)
        return self._rendered[form]

    def __str__(self) -> str:
        return self.text().rstrip("\n")

    def __repr__(self) -> str:
        return "<Report: not recorded>" if self._input is None else f"<Report: {len(self.findings)} findings>"

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str | None:
        """With None, the notebook shows the text."""
        try:
            return None if self._input is None else _FRAME.format(html.escape(self.html()))
        except _command.Error:  # A build can lack the page.
            return None


def read(source: Input) -> Report:
    data = _command.parsed(source.render("json"))
    return Report(**fields_from(Report, data), json=data, _input=source)


def not_recorded(why: str) -> Report:
    reason = f"This block was not recorded: {why}"
    return Report(not_seen=(NotSeen("the block", (), "could_not_see", "not_recorded", reason, "", lost=None),))


def report(
    path: str | os.PathLike[str],
    *more_paths: str | os.PathLike[str],
    start: str | None = None,
    end: str | None = None,
    pid: int | Sequence[int] | None = None,
    device: int | Sequence[int] | None = None,
    nvtx: str | Sequence[str] | None = None,
    phase: str | None = None,
) -> Report:
    """Reads whatever `memtoll report` does, with its filters. `start` and `end` are its --from and --to.

    Raises Error if the input cannot be read.
    """
    filters = _command.flags({"from": start, "to": end, "pid": pid, "device": device, "nvtx": nvtx, "phase": phase})
    return read(Input([*filters, *(os.path.abspath(each) for each in (path, *more_paths))]))
