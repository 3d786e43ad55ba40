"""The marker `memtoll` and the fixture `memtoll_guard`. Nothing else is imported until a test uses one of them."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Generator
from typing import TYPE_CHECKING, Any

import pytest

import memtoll

if TYPE_CHECKING:
    from memtoll import Guard


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("memtoll").addoption(
        "--memtoll-output", metavar="DIR", help="Keep the captures of guarded tests that fail below this folder."
    )
    parser.addini("memtoll_config", "A config file of `memtoll check`, for all guarded tests.")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "memtoll(max_waits=0, ...): hold the test, or its memtoll_guard blocks, to `memtoll check`'s budgets.",
    )


class _Guards:
    """Makes the guards of one test."""

    def __init__(self, item: pytest.Item) -> None:
        self._item = item
        self._made: list[Guard] = []

    def __call__(self, **budgets: Any) -> Guard:
        """The nearest setting of a budget counts: the block's, the test's, its class's or its module's."""
        __tracebackhide__ = True
        config = self._item.config
        markers = list(self._item.iter_markers("memtoll"))
        if any(marker.args for marker in markers):
            raise TypeError("the memtoll marker takes budgets by name, such as max_waits=0.")
        merged: dict[str, Any] = {}
        if shared := config.getini("memtoll_config"):
            merged["config"] = (config.inipath.parent if config.inipath else config.rootpath) / shared
        suppressions: list[str] = []
        for given in [*(marker.kwargs for marker in reversed(markers)), budgets]:
            merged.update(given)
            more = given.get("suppress", ())
            suppressions += [more] if isinstance(more, str) else more
        if output := config.getoption("memtoll_output"):
            merged.setdefault("output", config.invocation_params.dir / output)
        self._made.append(memtoll.guard(**{**merged, "suppress": suppressions}))
        return self._made[-1]

    def conclude(self) -> None:
        """Call this if the test has raised nothing."""
        if not any(guard.folder or guard.problem for guard in self._made):
            pytest.fail("Could not tell: the test guards no block. Use `with memtoll_guard(...):`.", pytrace=False)
        for guard in self._made:
            # The test may have caught the guard's exception, as `pytest.raises(AssertionError)` does.
            if guard.problem is not None:
                pytest.fail(f"Could not tell, because memtoll did not record a block: {guard.problem}", pytrace=False)
        if output := self._item.config.getoption("memtoll_output"):
            for guard in self._made:
                if guard.folder and guard.folder.parent == self._item.config.invocation_params.dir / output:
                    shutil.rmtree(guard.folder, ignore_errors=True)


@pytest.fixture
def memtoll_guard(request: pytest.FixtureRequest) -> Callable[..., Guard]:
    """`with memtoll_guard(max_waits=0):` holds a block to budgets, and to those of the test's memtoll markers."""
    return _Guards(request.node)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, Any, None]:
    guards = getattr(item, "funcargs", {}).get("memtoll_guard")
    if guards is None and item.get_closest_marker("memtoll") is None:
        yield
        return
    run_test = item.runtest

    def run_guarded() -> None:
        __tracebackhide__ = True
        own = guards or _Guards(item)
        try:
            if guards is None:
                with own():
                    run_test()
            else:
                run_test()
        except memtoll.BudgetError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        own.conclude()

    # Older releases of pluggy give a wrapper no other way to fail a test.
    item.runtest = run_guarded  # type: ignore[method-assign]
    try:
        yield
    finally:
        item.runtest = run_test  # type: ignore[method-assign]
