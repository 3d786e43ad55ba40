"""The marker and the fixture, in a pytest session of their own on the fake."""

import ast
import importlib.util
import re

from support.fake import needs_fake
from support.runs import words
from support.tools import require

pytestmark = needs_fake


def outcomes(printed):
    return {name: outcome for name, outcome in re.findall(r"::(test_\S+) (PASSED|FAILED|ERROR|SKIPPED)", printed)}


def test_a_failure_names_each_line_with_its_count_and_cost(installed):
    source = """
        @pytest.mark.memtoll(max_waits=1)
        def test_kept():
            cuda("kernel")
            item()

        @pytest.mark.memtoll(max_waits=1)
        def test_broken():
            for _ in range(3):
                item()
            cuda("call cudaDeviceSynchronize")
    """
    printed = installed.pytest(source, "-v", "--memtoll-output=kept", status=1)
    assert outcomes(printed) == {"test_kept": "PASSED", "test_broken": "FAILED"}
    assert "4 is over the budget of 1" in printed
    assert re.findall(r"- (\d) at \S*test_model.py:(\d+).*? holding the host for [\d.]+ \w+", words(printed))[:2] == [
        ("3", "10"),
        ("1", "11"),
    ]
    (kept,) = (installed.folder / "kept").iterdir()
    assert str(kept) in printed and "_pytest_plugin.py" not in printed


def test_blocks_markers_suppressions_and_the_config_combine(installed):
    installed.write("pytest.ini", "\n[pytest]\nmemtoll_config = memtoll.json", "")
    installed.write("memtoll.json", '{"suppress": [{"function": "log", "reason": "It logs."}]}', "")
    source = """
        import unittest
        pytestmark = pytest.mark.memtoll(max_waits=0, suppress="::save=It saves.")
        def log(): item()
        def save(): item()
        def check(): item()

        def test_only_the_block_counts(memtoll_guard):
            item()
            with memtoll_guard():
                cuda("kernel")
            item()

        @pytest.mark.memtoll(suppress=["::check=It checks."])
        def test_suppressions_add_up():
            log(), save(), check()

        def test_another_tests_suppression_does_not():
            check()

        def test_the_nearest_budget_counts(memtoll_guard):
            with memtoll_guard(max_waits=1) as run:
                item()
            assert run.report.totals.copies == 1

        def test_a_block_fails(memtoll_guard):
            with memtoll_guard():
                item()

        class TestOld(unittest.TestCase):
            def test_unittest(self):
                item()
    """
    result = outcomes(installed.pytest(source, "-v", status=1))
    failed = {"test_another_tests_suppression_does_not", "test_a_block_fails", "test_unittest"}
    assert len(result) == 6 and {name for name in result if result[name] != "PASSED"} == failed


def test_what_was_not_seen_never_passes(installed):
    source = """
        pytestmark = pytest.mark.memtoll(max_waits=5)

        def test_no_gpu_work():
            pass

        def test_a_loss():
            cuda("kernel ; drop")

        def test_no_block(memtoll_guard):
            cuda("kernel")

        def test_a_caught_refusal(memtoll_guard):
            with memtoll.record(), pytest.raises(AssertionError), memtoll_guard():
                cuda("kernel")

        @pytest.mark.memtoll(max_wait=0)
        def test_a_misspelt_budget():
            cuda("kernel")

        @pytest.mark.memtoll(max_waits="few")
        def test_a_bad_limit():
            cuda("kernel")

        def test_its_own_failure():
            assert "own failure" == ""

        def test_skipped():
            pytest.skip()

        def test_afterwards():
            cuda("kernel")
    """
    printed = installed.pytest(source, "-v", status=1)
    assert list(outcomes(printed).values()) == ["FAILED"] * 7 + ["SKIPPED", "PASSED"]
    for why in ("no copy or kernel", "dropped", "guards no block", "another block", "is no budget", "not 'few'"):
        assert why in words(printed)


def test_every_guard_that_was_entered_must_have_passed(installed):
    source = """
        import contextlib, threading

        def test_caught(memtoll_guard):
            with pytest.raises(AssertionError), memtoll_guard(max_waits=0):
                item()

        def test_left_by_an_exception(memtoll_guard):
            with pytest.raises(ValueError), memtoll_guard(max_waits=0):
                raise ValueError

        def test_in_a_thread(memtoll_guard):
            def work():
                with memtoll_guard(max_waits=0):
                    item()
            thread = threading.Thread(target=work)
            thread.start(), thread.join()

        @pytest.fixture
        def warm(memtoll_guard):
            with memtoll_guard(max_waits=5):
                item()

        @pytest.mark.memtoll(max_waits=0)
        def test_the_marker_holds_beside_a_fixtures_guard(warm):
            item()

        def test_a_fixtures_block_is_not_the_tests(warm, memtoll_guard):
            item()

        @pytest.mark.memtoll(max_waits=0, suppress=None)
        def test_both_kept(warm):
            cuda("kernel")

        @pytest.fixture
        def around(memtoll_guard):
            with contextlib.suppress(AssertionError), memtoll_guard(max_waits=0):
                yield

        def test_kept_around(around):
            cuda("kernel")

        def test_broken_around(around):
            item()
    """
    printed = installed.pytest(source, "-v", status=1)
    assert list(outcomes(printed).values()) == ["FAILED"] * 5 + ["PASSED", "PASSED", "ERROR"]
    assert "ValueError left the block unchecked" in printed
    assert "8 deselected" in installed.pytest(source, "-m", "not memtoll", status=5)


def test_unittests_set_up_is_not_recorded(installed):
    source = """
        import unittest

        @pytest.mark.memtoll(max_waits=0)
        class TestOld(unittest.TestCase):
            def setUp(self): item()
            def tearDown(self): item()
            def test_kept(self): cuda("kernel")
            def test_broken(self): item()
            @unittest.skip("It is off.")
            def test_skipped(self): item()
    """
    printed = installed.pytest(source, "-v", status=1)
    assert outcomes(printed) == {"test_kept": "PASSED", "test_broken": "FAILED", "test_skipped": "SKIPPED"}
    assert "1 is over the budget of 0" in printed


def test_an_old_python_fails_only_the_guarded_tests(installed):
    source = """
        def test_plain():
            with pytest.raises(ImportError, match="needs Python 3.10"), as_old:
                import memtoll

        @pytest.mark.memtoll(max_waits=0)
        def test_marked(): pass

        def test_block(memtoll_guard): pass
    """
    pretend = """
        as_old = unittest.mock.patch("sys.version_info", (3, 9, 0, "final", 0))
        with as_old:
            import pytest_memtoll
    """
    installed.write("pretend.py", pretend, "import unittest.mock")
    first_line = "import pytest; from pretend import as_old"
    printed = installed.pytest(source, "-v", "-p", "pretend", first_line=first_line, status=1)
    assert list(outcomes(printed).values()) == ["PASSED", "FAILED", "ERROR"]
    for package in ("memtoll", "pytest_memtoll"):
        ast.parse((installed.packages / package / "__init__.py").read_text(), feature_version=(3, 6))


def test_without_cupti_a_guarded_test_fails(installed):
    source = "\n@pytest.mark.memtoll(max_waits=0)\ndef test_it(): cuda('kernel')"
    assert "found no CUPTI" in installed.pytest(source, status=1, MEMTOLL_CUPTI="/no/libcupti.so.13")


def test_other_tests_load_nothing(installed):
    source = """
        def test_plain():
            assert {name for name in sys.modules if "memtoll." in name} == {"memtoll._pytest_plugin"}
            assert "libmemtoll" not in open("/proc/self/maps").read()
    """
    assert "1 passed" in installed.pytest(source, first_line="import sys")


def test_it_works_in_xdists_workers(installed):
    require(importlib.util.find_spec("xdist"), "pytest-xdist")
    source = """
        @pytest.mark.memtoll(max_step_waits=1, steps=20)
        @pytest.mark.parametrize("waits", [1] * 7 + [2])
        def test_steps(waits):
            for _ in range(20):
                cuda("kernel name=forward us=200 ; kernel name=backward us=200")
                item()
                if waits == 2:
                    cuda("call cudaDeviceSynchronize")
    """
    printed = installed.pytest(source, "-n", 2, status=1)
    assert "1 failed, 7 passed" in printed and "40 is over the budget of 20" in printed
