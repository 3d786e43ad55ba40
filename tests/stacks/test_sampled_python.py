"""The Python stacks that the sampler reads from other threads, in every interpreter that can be found."""

import re
import sys
from pathlib import Path

import pytest

from support.fake import DRIVER, live, needs_fake, sanitizer_environment, wait_until
from support.product import not_seen, report
from support.sampling import assert_sound, require_full_sampling, require_seccomp, status, wait_for_row
from support.stacks import SUPPORTED, interpreter, line_of

pytestmark = needs_fake
HOST = Path(__file__).with_name("sampled_host.py")
AT_LINE = "stack_id IN (SELECT stack_id FROM stack_frame WHERE file = ? AND function = ? AND line = ?)"
each_version = pytest.mark.parametrize("version", SUPPORTED)


def start(folder, python, *commands, env=None):
    require_full_sampling()
    command = [python, "-W", "ignore", HOST, DRIVER, *commands]
    return live(folder, {**sanitizer_environment(), **(env or {})}, command=command)


def wait_for_function(program, function, state, cause):
    place = str(HOST), function, line_of(HOST, f"# {function}")
    wait_for_row(program, f"state = ? AND cause IS ? AND {AT_LINE}", state, cause, *place)


@each_version
def test_waiting_threads_have_their_cause_and_line(version, tmp_path):
    causes = {
        "sleeps": "sleep",
        "waits_for_queue": "lock",
        "reads_pipe": "pipe",
        "reads_socket": "socket",
        "launches_then_sleeps": "sleep",
    }
    with start(tmp_path, interpreter(version)) as program:
        program.send("\n".join(causes))
        for function, cause in {**causes, "main": "pipe"}.items():
            wait_for_function(program, function, "blocked", cause)
        assert program.finish() == ""
    capture = program.capture
    stacks = capture.rows(
        "SELECT group_concat(function, ' '), max(language), min(language) FROM (SELECT * FROM stack_frame"
        " WHERE stack_id IN (SELECT stack_id FROM host_activity WHERE cause = 'lock') ORDER BY stack_id, depth)"
        " GROUP BY stack_id"
    )
    assert ("wait get waits_for_queue run _bootstrap_inner _bootstrap", "python", "python") in stacks
    assert status(capture) == (None, "")
    assert_sound(capture)


@each_version
def test_a_loop_of_short_calls_is_seen_running(version, tmp_path):
    with start(tmp_path, interpreter(version)) as program:
        program.send("spins")
        wait_for_function(program, "spins", "running", None)
        assert program.finish() == ""


@each_version
def test_garbage_collection_is_charged_to_the_thread_that_collects(version, tmp_path):
    with start(tmp_path, interpreter(version)) as program:
        program.send("spins_without_gil")
        [(bystander,)] = wait_until(
            lambda: program.capture.rows(
                "SELECT thread FROM host_activity JOIN stack_frame USING (stack_id)"
                " WHERE function = 'spins_without_gil' AND duration_ns > 0 LIMIT 1"
            )
        )
        since = program.capture.info["last_seen_ns"]
        program.send("collects")
        wait_for_function(program, "collects", "running", "garbage")
        assert program.finish() == ""
    blamed = "SELECT count(*) FROM host_activity WHERE cause = 'garbage' AND thread = ? AND start_ns > ?"
    assert program.capture.value(blamed, bystander, since) == 0


@each_version
def test_threads_and_code_that_come_and_go_up_to_the_shutdown(version, tmp_path):
    made = "SELECT DISTINCT function, file, line FROM stack_frame WHERE function GLOB 'made_*'"
    with start(tmp_path, interpreter(version)) as program:
        program.send("churns\nchurns")
        wait_until(lambda: len(program.capture.rows(made)) >= 12)
        assert program.finish() == ""
    capture = program.capture
    for function, file, line in capture.rows(made):
        number = int(function.removeprefix("made_"))
        assert (file, line) == (f"<made {number}>", number % 50 + 1)
    files = {file for (file,) in capture.rows("SELECT DISTINCT file FROM stack_frame")}
    assert [file for file in files if not re.fullmatch(r"/.*\.py|<made \d+>|<frozen .*>", file)] == []
    assert (capture.info["ending"], capture.losses) == ("clean", {})
    assert_sound(capture)


def test_sampling_goes_on_after_a_fork(tmp_path):
    with start(tmp_path, sys.executable) as program:
        program.send("forks")
        wait_for_function(program, "forks", "blocked", "sleep")
        assert program.finish() == ""
    assert program.capture.value("SELECT count(*) FROM kernel") == 0


def test_without_process_vm_readv_states_remain_and_the_report_says_why(tmp_path):
    require_seccomp(tmp_path / "probe")
    with start(tmp_path, sys.executable, "forbid process_vm_readv") as program:
        program.send("launches_then_sleeps")
        wait_for_row(program, "cause = 'sleep'")
        assert program.finish() == ""
    assert program.capture.value("SELECT count(stack_id) FROM host_activity") == 0
    reason = not_seen(report(program.capture.path))["host_threads_in_part"]["reason"]
    assert "process_vm_readv failed: Operation not permitted" in reason


def test_stacks_that_never_repeat_leave_room_for_one_that_lasts(tmp_path):
    frames = "SELECT count(*) FROM stack_frame"
    room = (8 << 20) // 256
    with start(tmp_path, sys.executable, env={"MEMTOLL_MAX_SIZE": "8M"}) as program:
        program.send("churns")
        wait_until(lambda: program.capture.value(frames) > room / 12)  # From here on, one sighting is not enough.
        program.send("sleeps")
        wait_for_function(program, "sleeps", "blocked", "sleep")
        assert program.finish() == ""
    assert program.capture.value(frames) < room
