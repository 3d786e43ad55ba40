"""What native threads do between their CUDA calls. tests/stacks/test_sampled_python.py covers Python's."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from support.capture import captures_in
from support.control import PAUSED
from support.fake import live, needs_fake, record, wait_until
from support.product import not_seen, report
from support.sampling import assert_sound, require_full_sampling, require_seccomp, status, wait_for_row

pytestmark = needs_fake
LAST_END = "SELECT max(start_ns + duration_ns) FROM api_call"


def agent_threads(program):
    tasks = Path(f"/proc/{program.process.pid}/task").iterdir()
    return {(task / "comm").read_text().strip(): task for task in tasks}


@pytest.mark.parametrize("cause", ["sleep", "lock", "poll", "pipe", "socket", "child"])
def test_a_blocked_thread_has_its_cause(tmp_path, cause):
    require_full_sampling()
    with live(tmp_path) as program:
        program.run("init\nbackground : kernel ; stay " + cause)
        wait_for_row(program, "state = 'blocked' AND cause = ? AND duration_ns > 1e8", cause)
        assert program.finish() == ""
    capture = program.capture
    caller = capture.value("SELECT thread FROM kernel")
    last = "SELECT thread, state, cause, stack_id FROM host_activity ORDER BY start_ns DESC LIMIT 1"
    assert capture.rows(last) == [(caller, "blocked", cause, None)]
    assert capture.rows("SELECT DISTINCT thread FROM host_activity") == [(caller,)]
    assert (status(capture), capture.losses) == ((None, ""), {})
    assert_sound(capture)


def test_busy_threads_on_one_core_run_and_wait_for_it(tmp_path):
    require_full_sampling()
    with live(tmp_path) as program:
        program.run("init\nrepeat 2 : background : kernel ; stay busy")
        wait_for_row(program, "state = 'running' AND cause IS NULL")
        program.wait_for("SELECT count(*) FROM kernel", 2)
        busy = program.capture.rows("SELECT thread FROM kernel")
        for (thread,) in busy:
            os.sched_setaffinity(thread, {min(os.sched_getaffinity(0))})
        wait_for_row(program, "state = 'no_core'")
        assert program.finish() == ""
    assert_sound(program.capture)


def test_the_rows_of_a_long_gap_reach_from_one_call_to_the_next(tmp_path):
    with live(tmp_path) as program:
        program.run("memset")
        wait_for_row(program, "1")
        program.run("kernel us=50000")
        program.wait_for("SELECT count(*) FROM kernel", 1)
        start = program.capture.value(LAST_END)
        wait_for_row(program, "start_ns >= ?", start)
        program.run("copy us=50000")
        assert program.finish() == ""
    capture = program.capture
    end = capture.value("SELECT call_start_ns FROM memcpy")
    within = "SELECT min(start_ns), sum(duration_ns) FROM host_activity WHERE start_ns >= ? AND start_ns < ?"
    assert capture.rows(within, start, end) == [(start, end - start)]
    assert_sound(capture)


def test_a_stretch_that_never_ends_is_one_row_and_outlives_a_kill(tmp_path):
    long = "state = 'blocked' AND duration_ns > 7e8"  # It has been stored several times by then.
    with live(tmp_path) as program:
        program.run("kernel")
        wait_for_row(program, long)
        program.process.kill()
    assert program.capture.value(f"SELECT count(*) FROM host_activity WHERE {long}") == 1
    assert_sound(program.capture)


def test_no_row_overlaps_a_call_while_threads_come_and_go(tmp_path):
    steps = "kernel us=1500 ; sleep us=1100 ; call cudaStreamQuery result=600 count=20 ; sleep us=2500 ; copy count=3"
    with live(tmp_path) as program:
        program.run("init")
        for _ in range(3):
            program.run(f"repeat 10 : threads 4 : repeat 2 : {steps}\nrepeat 20 : threads 8 : kernel")
        program.run("kernel")
        wait_for_row(program, "1")
        assert program.finish() == ""
    assert_sound(program.capture)


def test_a_thread_inside_a_call_is_not_sampled(tmp_path):
    capture = record(tmp_path, "call cudaDeviceSynchronize us=300000").capture
    assert capture.value(f"SELECT count(*) FROM host_activity WHERE start_ns < ({LAST_END})") == 0


def test_nothing_is_sampled_during_a_pause(tmp_path):
    with live(tmp_path, PAUSED) as program:
        program.run("kernel\nsleep us=30000")
        for window in (1, 2):
            program.run("start\nkernel")
            program.wait_for("SELECT count(*) FROM recording", window)
            wait_for_row(program, "start_ns >= (SELECT max(start_ns) FROM recording)")
            program.run("stop\nkernel\nsleep us=30000")
        assert program.finish() == ""
    assert_sound(program.capture)


def test_a_forked_child_neither_samples_nor_disturbs_its_parent(tmp_path):
    # A forked child lacks the agent's threads, so at its exit their memory looks like a leak to AddressSanitizer.
    with live(tmp_path, {"ASAN_OPTIONS": "detect_leaks=0"}) as program:
        program.run("kernel")
        wait_for_row(program, "1")
        program.run("repeat 3 : fork : kernel ; sleep us=5000 ; exit 0\ncopy")
        program.wait_for("SELECT count(*) FROM memcpy", 1)
        wait_for_row(program, f"start_ns >= ({LAST_END})")
        assert program.finish() == ""
    assert len(captures_in(tmp_path)) == 1
    assert program.capture.rows("SELECT DISTINCT thread FROM host_activity") == [(program.process.pid,)]
    assert_sound(program.capture)


def test_old_rows_are_evicted(tmp_path):
    with live(tmp_path, {"MEMTOLL_MAX_SIZE": "8M"}) as program:
        program.run("kernel")
        wait_for_row(program, "1")
        first = program.capture.value("SELECT min(start_ns) FROM host_activity")
        while "evicted" not in program.capture.losses:
            program.run("copy count=10000\nsleep us=20000")
        program.run("copy count=10000")
        assert program.finish() == ""
    assert program.capture.value("SELECT count(*) FROM host_activity WHERE start_ns <= ?", first) == 0


@pytest.mark.parametrize("setup", ["", "forbid close_range"])
def test_the_sampler_holds_none_of_the_programs_descriptors(tmp_path, setup):
    require_full_sampling()
    require_seccomp(tmp_path / "probe")
    with live(tmp_path) as program:
        program.run(f"{setup}\nkernel")
        wait_for_row(program, "1")
        if "unshare failed" in status(program.capture)[1]:
            pytest.skip("this sandbox refuses unshare")
        wait_for_row(program, "cause = 'pipe'")
        assert set(os.listdir(agent_threads(program)["memtoll-sample"] / "fd")) <= {"0"}
        assert program.finish() == ""


def test_without_its_own_descriptors_it_tells_running_from_blocked_and_says_why(tmp_path):
    require_full_sampling()
    require_seccomp(tmp_path / "probe")
    with live(tmp_path) as program:
        program.run("forbid close_range\nforbid unshare\nkernel\nbackground : kernel ; stay busy")
        wait_for_row(program, "thread = ? AND state = 'blocked'", program.process.pid)
        wait_for_row(program, "thread <> ? AND state = 'running'", program.process.pid)
        assert program.finish() == ""
    assert program.capture.value("SELECT count(cause) FROM host_activity") == 0
    entry = not_seen(report(program.capture.path))["host_threads_in_part"]
    assert "close_range and unshare failed: Operation not permitted" in entry["reason"]


def test_a_sandbox_that_refuses_everything_is_named(tmp_path):
    require_seccomp(tmp_path / "probe")
    with live(tmp_path) as program:
        program.run("forbid close_range\nforbid unshare\nforbid thread_clocks\nkernel")
        wait_until(lambda: program.capture.unseen.get("host_threads") == "sampling_refused")
        assert program.finish() == ""
    assert program.capture.value("SELECT count(*) FROM host_activity") == 0
    result = report(program.capture.path)
    assert (result["sources"]["host_threads"], result["totals"]["kernels"]) == ("could_not_see", 1)
    assert "no exact CPU clocks" in not_seen(result)["sampling_refused"]["reason"]


def test_the_variable_turns_it_off(tmp_path):
    with live(tmp_path, {"MEMTOLL_NO_HOST_SAMPLING": 1}) as program:
        program.run("kernel")
        program.wait_for("SELECT count(*) FROM kernel", 1)
        threads = agent_threads(program)
        assert program.finish() == ""
    assert "memtoll-write" in threads and "memtoll-sample" not in threads
    assert program.capture.value("SELECT count(*) FROM host_activity") == 0
    entry = not_seen(report(tmp_path))["turned_off"]
    assert entry["what"] == "host activity" and "--no-host-sampling" in entry["reason"]


def test_the_report_reads_the_rows_and_counts_bad_ones(tmp_path):
    with live(tmp_path) as program:
        program.run("kernel")
        wait_for_row(program, "1")
        program.finish()
    result = report(tmp_path)
    assert result["sources"]["host_threads"] == "seen" and "bad_rows" not in not_seen(result)
    rows = [(0, -1, 1, "running", "unknown", 0), ("x", 1, 1, "running", "unknown", 0), (0, 1, 1, "new", "newer", 999)]
    with closing(sqlite3.connect(program.capture.path)) as database, database:
        database.executemany("INSERT INTO raw_host VALUES (?, ?, ?, ?, ?, ?)", rows)
    assert not_seen(report(tmp_path))["bad_rows"]["lost"] == 2
