"""The agent makes no program hang on the loader's lock, or on a lock that is held across a fork."""

import pytest

from support.fake import CUPTI, live, needs_fake, record, wait_until
from support.product import AGENT
from support.stacks import needs_plain_probe

pytestmark = needs_fake
COPIES = "SELECT count(*) FROM memcpy"


@needs_plain_probe
def test_no_child_inherits_the_loaders_lock_from_the_search_for_cupti(tmp_path):
    run = record(tmp_path, f"load {CUPTI}\nforking : copy count=3", env={"MEMTOLL_CUPTI": None})
    assert run.capture.value(COPIES) == 3


@needs_plain_probe
def test_no_child_inherits_the_loaders_lock_from_a_failing_writer():
    if b"_dl_find_object" in AGENT.read_bytes():
        pytest.skip("an exception takes that lock only in a build for glibc before 2.35, such as a release")
    run = record("/dev/null/out", "forking : init ; sleep us=300000")
    assert "cannot write to /dev/null/out" in run.stderr


def test_a_program_that_holds_the_loaders_lock_loses_only_new_stacks_meanwhile(tmp_path):
    with live(tmp_path) as program:
        program.run("copy\nin_loader : copy count=3")
        program.wait_for("SELECT count FROM loss WHERE name = 'stacks'", 3)

        def has_stacks_again():
            program.run("threads 1 : memset bytes=8")
            return program.capture.value("SELECT count(stack_id) FROM api_call WHERE api LIKE '%Memset%'")

        wait_until(has_stacks_again)
        assert program.finish() == ""
    assert program.capture.value(COPIES) == 4


@needs_plain_probe  # A sanitizer's own runtime may need the loader in the child.
def test_a_program_can_fork_while_the_agent_waits_for_the_loader(tmp_path):
    run = record(tmp_path, "copy\nin_loader : copy ; fork : say child\ncopy")
    assert (run.stdout, run.capture.value(COPIES)) == ("child\n", 3)


@needs_plain_probe
def test_the_agent_lists_no_libraries_during_a_fork_that_gave_up_waiting_for_it(tmp_path):
    assert record(tmp_path, "fork_past_loader 4 : copy ; sleep us=300000").capture.value(COPIES) == 1


@needs_plain_probe
def test_a_fork_handler_can_wait_for_a_thread_that_calls_cuda_and_nvtx(tmp_path):
    script = "before_fork : register name ; copy\nregister first\ncopy\nfork : register own ; say child"
    run = record(tmp_path, script, env={"NVTX_INJECTION64_PATH": AGENT})
    assert (run.stdout, run.capture.value(COPIES)) == ("child\n", 2)


@needs_plain_probe
def test_forks_without_a_break_cost_no_stack(tmp_path):
    forks = "before_fork : sleep us=50000\ncopy\nbackground : threads 4 : repeat 1000000 : fork : pop"
    run = record(tmp_path, f"{forks}\nsleep us=300000\nmemset bytes=8")
    assert run.capture.value("SELECT count(stack_id) FROM api_call WHERE api LIKE '%Memset%'") == 1
