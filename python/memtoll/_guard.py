"""Holds a block to the budgets of `memtoll check`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from types import TracebackType
from typing import TYPE_CHECKING, TypedDict

from memtoll import _command, _verdict
from memtoll._recording import Recording

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Budgets(TypedDict, total=False):
    """The flags of `memtoll check`. A time is text such as "2ms" or "5%", and a size may be such as "1MiB"."""

    max_waits: int | None
    max_blocked_time: str | None
    max_pageable_bytes: int | str | None
    max_um_faults: int | None
    max_host_faults: int | None
    max_saving: str | None
    max_step_waits: int | None
    max_step_time: str | None
    max_step_blocked_time: str | None
    max_step_pageable_bytes: int | str | None
    max_step_copies: int | None
    max_step_saving: str | None
    baseline: str | os.PathLike[str] | None
    config: str | os.PathLike[str] | None
    suppress: str | Sequence[str] | None


class BudgetError(AssertionError):
    """A guarded block broke a budget, or memtoll could not tell whether it did."""


class Guard(Recording):
    """What `guard` returns: a recording that is checked as its block ends."""

    def __init__(
        self, budgets: Budgets, output: str | os.PathLike[str] | None = None, steps: int | None = None
    ) -> None:
        super().__init__(output)
        if unknown := sorted(budgets.keys() - Budgets.__annotations__.keys()):
            raise TypeError(f"{unknown[0]} is no budget. The budgets are {', '.join(Budgets.__annotations__)}.")
        if all(value is None for name, value in budgets.items() if name != "suppress"):
            raise TypeError("there is no budget to check. Give one, such as max_waits=0.")
        if steps is not None and (type(steps) is not int or steps < 1):
            raise TypeError(f"steps needs a whole number from 1 up, not {steps!r}.")
        self.passed = False
        """True once the block has ended and is known to have kept its budgets."""
        self.failure: str | None = None
        """Why the block did not pass, once it has ended."""
        self._steps = steps
        # The block may change the working folder.
        paths = {"baseline": budgets.get("baseline"), "config": budgets.get("config")}
        self._options = {**budgets, **{key: os.path.abspath(path) for key, path in paths.items() if path}}

    def __enter__(self) -> Guard:
        self._begin()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        __tracebackhide__ = True
        super().__exit__(kind, error, traceback)
        if not self._ended:
            return
        if kind is not None:
            self.failure = f"Could not tell: {kind.__name__} left the block unchecked. Catch it inside the block."
            return
        self.failure = self._find_failure()
        self.passed = self.failure is None
        if not self.passed:
            raise BudgetError(self.failure)

    def _find_failure(self) -> str | None:
        if self.folder is None:
            return f"Could not tell, because memtoll did not record the block: {self.problem}"
        try:
            failure = _verdict.failure(self.folder, self._options, self._steps)
        except _command.Error as error:
            failure = f"Could not tell: {error}"
        return failure if failure is None or self._output is None else f"{failure}\n\nThe capture is in {self.folder}."


def guard(
    *, output: str | os.PathLike[str] | None = None, steps: int | None = None, **budgets: Unpack[Budgets]
) -> Guard:
    """Records a `with` block, and raises BudgetError at its end unless it is known to have kept the budgets.

        with memtoll.guard(max_waits=0):
            model(batch)

    An exception in the block passes through, and nothing is checked then. `output` is as for `record`. `steps` is the
    number of steps in the block, for `max_step_waits` and `max_step_pageable_bytes`.
    """
    return Guard(budgets, output, steps)
