"""The marker `memtoll` and the fixture `memtoll_guard`. Nothing else is imported until a test uses one of them."""

from __future__ import annotations

import contextlib
import functools
import inspect
import shutil
import sys
from collections.abc import Callable, Generator
from typing import TYPE_CHECKING, Any

import pytest

import memtoll

if TYPE_CHECKING:
    from memtoll import Guard

_FIXTURE = "memtoll_guard"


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


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """Marks the tests that use the fixture, so that `-m` selects them too."""
    for item in items:
        if _FIXTURE in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.memtoll(_FIXTURE))


def _users_markers(item: pytest.Item) -> list[pytest.Mark]:
    return [marker for marker in item.iter_markers("memtoll") if marker.args != (_FIXTURE,)]


class _Guards:
    """Makes the guards of one test, and sees to it that each has passed."""

    def __init__(self, item: pytest.Item) -> None:
        self._item = item
        self._made: list[Guard] = []
        self._test_failed = False

    def __call__(self, **budgets: Any) -> Guard:
        """The nearest setting of a budget counts: the block's, the test's, its class's or its module's."""
        __tracebackhide__ = True
        config = self._item.config
        markers = _users_markers(self._item)
        if any(marker.args for marker in markers):
            raise TypeError("the memtoll marker takes budgets by name, such as max_waits=0.")
        merged: dict[str, Any] = {}
        if shared := config.getini("memtoll_config"):
            merged["config"] = (config.inipath.parent if config.inipath else config.rootpath) / shared
        suppressions: list[str] = []
        for given in [*(marker.kwargs for marker in reversed(markers)), budgets]:
            merged.update(given)
            more = given.get("suppress") or ()
            suppressions += [more] if isinstance(more, str) else more
        if output := config.getoption("memtoll_output"):
            merged.setdefault("output", config.invocation_params.dir / output)
        self._made.append(memtoll.guard(**{**merged, "suppress": suppressions}))
        return self._made[-1]

    def _entered(self) -> list[Guard]:
        return [guard for guard in self._made if guard.folder or guard.problem]

    def run_test(self, body: Callable[[], object]) -> None:
        """A marker guards the body, unless the test itself asks for the fixture to guard blocks with."""
        __tracebackhide__ = True
        function = getattr(self._item, "function", None)
        guards_blocks = function is not None and _FIXTURE in inspect.signature(function).parameters
        guards_body = not guards_blocks and bool(_users_markers(self._item))
        by_fixtures = len(self._entered())
        self._test_failed = True
        try:
            with self() if guards_body else contextlib.nullcontext():
                body()
        except memtoll.BudgetError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        if len(self._entered()) == (by_fixtures if guards_blocks else 0):
            pytest.fail("Could not tell: the test guards no block. Use `with memtoll_guard(...):`.", pytrace=False)
        # The test may have caught a guard's exception, or it may have been raised in another thread.
        for guard in self._entered():
            if guard.failure is not None:
                pytest.fail(guard.failure, pytrace=False)
        self._test_failed = False

    def finish(self) -> None:
        """Call this after the test's fixtures, whose blocks can end later than the test."""
        if self._test_failed:
            return
        for guard in self._entered():
            if not guard.passed:
                pytest.fail(guard.failure or "Could not tell: a guarded block outlasts the test.", pytrace=False)
        if output := self._item.config.getoption("memtoll_output"):
            for guard in self._made:
                if guard.folder and guard.folder.parent == self._item.config.invocation_params.dir / output:
                    shutil.rmtree(guard.folder, ignore_errors=True)


@pytest.fixture
def memtoll_guard(request: pytest.FixtureRequest) -> Generator[Callable[..., Guard], None, None]:
    """`with memtoll_guard(max_waits=0):` holds a block to budgets, and to those of the test's memtoll markers."""
    guards = _Guards(request.node)
    yield guards
    guards.finish()


def _body_of(item: pytest.Item) -> str:
    """Names the attribute that runs the test's body. For unittest, `runtest` would take in setUp and tearDown."""
    unittest = sys.modules.get("unittest")
    is_test_case = unittest is not None and isinstance(getattr(item, "instance", None), unittest.TestCase)
    return "obj" if is_test_case and not inspect.iscoroutinefunction(getattr(item, "obj", None)) else "runtest"


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, Any, None]:
    of_fixture = getattr(item, "funcargs", {}).get(_FIXTURE)
    if of_fixture is None and not _users_markers(item):
        yield
        return
    name = _body_of(item)
    body = getattr(item, name)

    @functools.wraps(body)
    def run_guarded() -> None:
        __tracebackhide__ = True
        guards = of_fixture or _Guards(item)
        guards.run_test(body)
        if of_fixture is None:
            guards.finish()

    # Older releases of pluggy give a wrapper no other way to fail a test.
    setattr(item, name, run_guarded)
    try:
        yield
    finally:
        setattr(item, name, body)
