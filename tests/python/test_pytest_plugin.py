"""The marker and the fixture, in a pytest session of their own on the fake."""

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


def test_without_cupti_a_guarded_test_fails(installed):
    source = "\n@pytest.mark.memtoll(max_waits=0)\ndef test_it(): cuda('kernel')"
    assert "found no CUPTI" in installed.pytest(source, status=1, MEMTOLL_CUPTI="/no/libcupti.so.13")


def test_other_tests_load_nothing(installed):
    source = """
        def test_plain():
            assert {name for name in sys.modules if "memtoll" in name} == {"memtoll", "memtoll._pytest_plugin"}
            assert "libmemtoll" not in open("/proc/self/maps").read()
    """
    assert "1 passed" in installed.pytest(source, first_line="import sys")


def test_it_works_in_xdists_workers(installed):
    require(importlib.util.find_spec("xdist"), "pytest-xdist")
    source = """
        @pytest.mark.memtoll(max_step_waits=1)
        @pytest.mark.parametrize("waits", [1] * 7 + [2])
        def test_steps(waits):
            for _ in range(20):
                cuda("kernel name=forward us=200 ; kernel name=backward us=200")
                item()
                if waits == 2:
                    cuda("call cudaDeviceSynchronize")
    """
    printed = installed.pytest(source, "-n", 2, status=1)
    assert "1 failed, 7 passed" in printed and "2 a step is over the budget of 1" in printed
