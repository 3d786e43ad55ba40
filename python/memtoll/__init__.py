"""Finds the memory copies and waits that slow a CUDA program down.

    with memtoll.record() as run:
        train(steps=50)
    print(run.report)

`record` records a block, `guard` holds a block to budgets, and `report` reads a capture or another tool's trace. In
IPython, `%load_ext memtoll` adds the cell magic `%%memtoll`.
"""

import importlib
import sys
from typing import TYPE_CHECKING, Any

# The wheel installs on any Python 3, for the sake of the command. So this file keeps to the syntax of Python 3.6.
if sys.version_info < (3, 10):  # noqa: UP036
    raise ImportError("the package memtoll needs Python 3.10 or later. The `memtoll` command works with any Python.")

if TYPE_CHECKING:
    from memtoll._command import Error
    from memtoll._guard import BudgetError, Budgets, Guard, guard
    from memtoll._magic import load_ipython_extension
    from memtoll._recording import NotRecordedWarning, Recording, record
    from memtoll._report import Report, report
    from memtoll._results import CopyTotal, Finding, Frame, LibraryLine, Loop, NotSeen, Saving, Site, Totals

__all__ = [
    "BudgetError",
    "Budgets",
    "CopyTotal",
    "Error",
    "Finding",
    "Frame",
    "Guard",
    "LibraryLine",
    "Loop",
    "NotRecordedWarning",
    "NotSeen",
    "Recording",
    "Report",
    "Saving",
    "Site",
    "Totals",
    "guard",
    "load_ipython_extension",
    "record",
    "report",
]

if not TYPE_CHECKING:
    # pytest imports this package in every session, so the rest is imported only when it is first used.
    def __getattr__(name: str) -> Any:
        if name in __all__:
            for part in ("_command", "_results", "_report", "_recording", "_guard", "_magic"):
                module = importlib.import_module(f"{__name__}.{part}")
                if hasattr(module, name):
                    return getattr(module, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
