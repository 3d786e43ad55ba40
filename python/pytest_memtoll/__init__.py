"""The entry point of memtoll's pytest plugin.

pytest loads it in every session. The wheel also installs on a Python that is too old for the package `memtoll`, because
the command works there. So this module lies outside that package, and must run on Python 3.6.
"""

import sys
from typing import Any

import pytest

if sys.version_info >= (3, 10):  # noqa: UP036
    pytest_plugins = ["memtoll._pytest_plugin"]
else:
    _TOO_OLD = "Could not tell, because memtoll's guards need Python 3.10 or later."

    def pytest_addoption(parser: Any) -> None:
        parser.addoption("--memtoll-output", metavar="DIR", help="It needs Python 3.10 or later.")
        parser.addini("memtoll_config", "It needs Python 3.10 or later.")

    def pytest_configure(config: Any) -> None:
        config.addinivalue_line("markers", "memtoll: it needs Python 3.10 or later, so the test fails.")

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(items: Any) -> None:
        for item in items:
            if "memtoll_guard" in getattr(item, "fixturenames", ()):
                item.add_marker("memtoll")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(item: Any) -> None:
        if item.get_closest_marker("memtoll"):
            pytest.fail(_TOO_OLD, pytrace=False)

    @pytest.fixture
    def memtoll_guard() -> None:
        pytest.fail(_TOO_OLD, pytrace=False)
