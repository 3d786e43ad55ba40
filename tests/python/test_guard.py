"""memtoll.guard() on the fake: it passes only on proof, and its counts do not depend on timing."""

import pytest

from support.fake import needs_fake

pytestmark = needs_fake

FAILURE = """
def failure(work, **budgets):
    try:
        with memtoll.guard(**budgets) as guard:
            work()
    except memtoll.BudgetError as error:
        assert not guard.passed
        return " ".join(str(error).split())
    assert guard.passed
"""


@pytest.fixture
def script(installed):
    installed.write("guarding.py", FAILURE, "import memtoll")
    return lambda source: installed.script(source, "import memtoll; from fake_gpu import *; from guarding import *")


def test_an_ignored_sigchld_hides_no_failure(script):
    script("""
        import pytest, signal
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        assert failure(item, max_waits=1) is None
        assert "1 is over" in failure(item, max_waits=0)
        assert "not 'junk'" in failure(item, max_waits="junk")
        with pytest.raises(memtoll.Error, match="missing"):
            memtoll.report("missing")
    """)


@pytest.mark.parametrize("output", ["", "echo '{\"budgets\": ['", "echo '{\"budgets\": []}'"])
def test_a_status_of_0_is_no_proof(installed, script, output):
    program = installed.prefix / "bin/memtoll"
    program.unlink()
    program.write_text(f"#!/bin/sh\n{output}\n")
    program.chmod(0o755)
    script("\nassert failure(item, max_waits=1)")


def test_a_budget_for_a_step_covers_the_whole_block(installed, script):
    installed.write("budgets.json", '{"max-step-waits": 1}', "")
    installed.write("strict.json", '{"max-waits": 5}', "")
    script("""
        def two_loops():
            for _ in range(100):
                cuda("kernel name=a us=200 ; kernel name=b us=200")
            for _ in range(20):
                cuda("kernel name=c us=200 ; kernel name=d us=200")
                item()
        assert "20 is over the budget of 0" in failure(two_loops, max_step_waits=0)
        assert "over the budget of 0" in failure(two_loops, max_step_pageable_bytes=0)
        for budget in ({"max_step_waits": 1}, {"config": "budgets.json"}):
            assert failure(two_loops, steps=20, **budget) is None
            assert "20 is over the budget of 19" in failure(two_loops, steps=19, **budget)
            assert "steps=N" in failure(two_loops, **budget)
            assert failure(item, **budget) is None
        assert "budget of 5" in failure(two_loops, max_step_waits=1, steps=20, config="strict.json")
    """)


def test_a_suppressed_copy_does_not_hide_the_wait_after_it(script):
    script("""
        def log(): cuda("copy api=cudaMemcpyAsync src=device dst=pageable bytes=4 us=50")
        def work():
            log()
            cuda("call cudaStreamSynchronize")
        assert "train.py:5" in failure(work, max_waits=0, suppress="::log=It logs.")
    """)


def test_after_torch_profiler_the_failure_gives_the_remedy(script):
    script("""
        import sys, types
        sys.modules["torch.autograd.profiler"] = types.SimpleNamespace()
        cuda("profiler start ; profiler stop quiet=1")
        assert "in a process of its own" in failure(item, max_waits=5)
    """)
