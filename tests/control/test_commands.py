"""`memtoll run`'s options, `memtoll start` and `stop`, and what reports say of pauses."""

import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest

from support.capture import captures_in, merged_environment
from support.control import INSIDE, NVTX, OUTSIDE, PAUSED, SIZES, play, windows
from support.fake import CUPTI, HOST, live, needs_fake, wait_until
from support.launch import start
from support.product import MEMTOLL, memtoll, not_seen, report

pytestmark = needs_fake


def run(folder, *options, script):
    env = merged_environment(folder, {"MEMTOLL_CUPTI": CUPTI})
    return memtoll("run", *options, "--", HOST, input="\n".join(script), env=env)


@pytest.mark.parametrize(
    ("options", "start_line", "stop_line"),
    [
        (["--paused"], "start", "stop"),
        (["--delay", "1h"], "start", "stop"),
        (["--trigger-range", "hot"], "push hot", "pop"),
        (["--trigger-profiler-api"], "call cudaProfilerStart", "call cudaProfilerStop"),
    ],
)
def test_the_options_reach_the_agent(tmp_path, options, start_line, stop_line):
    done = run(tmp_path, *options, script=[OUTSIDE, start_line, INSIDE, stop_line, OUTSIDE])
    assert captures_in(tmp_path / "run-0001")[0].rows(SIZES) == [(1, 10, 10)]
    assert ("To start it: memtoll start" in done.stderr) == (options == ["--paused"])
    entries = not_seen(report(tmp_path))
    assert "in 1 window" in entries["partly_paused"]["reason"] and "none_made" not in entries


def test_the_other_options_become_variables(tmp_path):
    echo = ["sh", "-c", "echo $MEMTOLL_DURATION $APPTAINERENV_MEMTOLL_MAX_SIZE"]
    done = memtoll("run", "-o", tmp_path, "--duration", "1.5m", "--max-size", "2GiB", "--", *echo)
    assert done.stdout == "1.5m 2GiB\n"


@pytest.mark.parametrize(
    ("option", "value"), [("--delay", "soon"), ("--duration", "5 days"), ("--max-size", "7M"), ("--max-size", "1e9")]
)
def test_a_bad_value_is_refused_before_the_command_runs(tmp_path, option, value):
    done = memtoll("run", "-o", tmp_path, option, value, "--", "echo", "ran", status=2)
    assert f"{option} needs" in done.stderr and (done.stdout, list(tmp_path.iterdir())) == ("", [])


@pytest.mark.parametrize(
    ("options", "words"),
    [(["--paused"], "Nothing started it"), (["--delay=1h"], "delay"), (["--trigger-range=hot"], 'named "hot"')],
)
def test_a_run_that_never_started_says_why_it_is_empty(tmp_path, options, words):
    assert "paused for the whole run" in " ".join(run(tmp_path, *options, script=[OUTSIDE]).stderr.split())
    [entry] = report(tmp_path)["not_seen"]
    assert (entry["code"], entry["state"]) == ("paused", "could_not_see") and words in entry["reason"]


def test_start_and_stop_reach_every_running_process(tmp_path):
    play(tmp_path, "init", "abort", status=-6)
    with live(tmp_path, PAUSED) as one, live(tmp_path, PAUSED) as two:
        for command, copies in [(None, OUTSIDE), *[("start", INSIDE), ("stop", OUTSIDE)] * 2]:
            if command:
                assert f"2 of 2 processes in {tmp_path}" in memtoll(command, tmp_path).stdout
            one.run(copies)
            two.run(copies)
            wait_until(lambda: sum("paused_ns" in capture.info for capture in captures_in(tmp_path)) == 2)
        one.finish()
        two.finish()
    ended = [capture for capture in captures_in(tmp_path) if "ending" in capture.info]
    assert [(capture.rows(SIZES), windows(capture)) for capture in ended] == [([(1, 20, 20)], [10, 10])] * 2
    assert [path.name for path in tmp_path.glob(".answer*")] == []


def test_a_report_reads_a_capture_while_it_is_written_and_evicted(tmp_path):
    with live(tmp_path, {"MEMTOLL_MAX_SIZE": "8M"}) as program:
        program.run("background : copy count=500 ; sleep us=5000")
        program.wait_for("SELECT count(*) FROM loss WHERE name = 'evicted'", 1)
        result = report(tmp_path)
        assert {"still_recording", "evicted"} <= set(not_seen(result)) and "bad_rows" not in not_seen(result)
        memtoll("stop", tmp_path)


def test_a_start_that_comes_before_cuda_is_followed_later(tmp_path):
    env = merged_environment(tmp_path, {"MEMTOLL_CUPTI": CUPTI})
    with start("--paused", "--", HOST, env=env, stdin=subprocess.PIPE) as launcher:
        launcher.stderr.readline()
        assert "will follow when it starts CUDA" in memtoll("start", status=1, env=env).stderr
        print("init", file=launcher.stdin, flush=True)
        capture = wait_until(lambda: captures_in(tmp_path / "run-0001"))[-1]  # The hidden answer sorts first.
        wait_until(lambda: capture.value("SELECT count(*) FROM recording"))
        wait_until(lambda: list(tmp_path.glob("*/.answer*")))
        stderr = launcher.communicate(INSIDE, timeout=300)[1]
    assert capture.rows(SIZES) == [(1, 10, 10)]
    assert ".answer" not in stderr and list(tmp_path.glob("*/.answer*")) == []


def ask(verb, folder):
    return subprocess.Popen([MEMTOLL, verb, folder], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


@pytest.mark.parametrize("verbs", [["start"] * 4, ["start", "stop"] * 2])
def test_commands_at_the_same_time_are_each_answered(tmp_path, verbs):
    with live(tmp_path, PAUSED) as program:
        program.run("init")
        program.wait_for("SELECT count(*) FROM info WHERE key = 'paused_ns'", 1)
        for command in [ask(verb, tmp_path) for verb in verbs]:
            assert "1 of 1 process" in command.communicate(timeout=300)[0] and command.returncode == 0


def test_a_command_that_waits_for_a_suspended_process_gives_way_to_a_later_one(tmp_path):
    with live(tmp_path, PAUSED) as program:
        program.run("init")
        program.wait_for("SELECT count(*) FROM info WHERE key = 'paused_ns'", 1)
        program.process.send_signal(signal.SIGSTOP)
        first = ask("start", tmp_path)
        wait_until((tmp_path / ".control").exists)
        second = ask("stop", tmp_path)
        assert "replaced this request" in first.communicate(timeout=300)[0] and first.returncode == 1
        program.process.send_signal(signal.SIGCONT)
        assert "Stopped recording in 1 of 1" in second.communicate(timeout=300)[0]


@pytest.mark.parametrize("text", ["stop 1000\n", "stop\n", "explode 9000000000000000000\n", "\0" * 1000])
def test_a_stale_or_senseless_request_is_ignored(tmp_path, text):
    (tmp_path / ".control").write_text(text)
    capture = play(tmp_path, INSIDE, "sleep us=500000", INSIDE).capture
    assert windows(capture) == [20]


def test_a_process_that_cannot_record_is_named(tmp_path):
    with live(tmp_path, PAUSED) as program:
        program.run("refuse cuptiSubscribe result=15\ninit")
        program.wait_for("SELECT count(*) FROM info WHERE key = 'paused_ns'", 1)
        done = memtoll("start", tmp_path, status=1)
        assert "0 of 1 process" in done.stdout and f"{program.capture.path.name} cannot record" in done.stderr


def test_a_file_system_without_locks(tmp_path):
    with live(tmp_path, PAUSED) as program:
        program.run("refuse F_SETLK result=37\ninit")
        wait_until(lambda: list(tmp_path.glob("*-wal")))
        wait_until(
            lambda: (
                "1 of 1"
                in subprocess.run([MEMTOLL, "start", tmp_path], capture_output=True, text=True, check=False).stdout
            )
        )
        program.run(INSIDE)
        program.finish()
    assert program.capture.rows(SIZES) == [(1, 10, 10)]


def test_a_missing_folder(tmp_path):
    assert "is not a folder" in memtoll("stop", tmp_path / "nowhere", status=2).stderr


def test_the_report_says_who_lost_what_to_another_profiler(tmp_path):
    play(tmp_path, INSIDE, "stop", "profiler start", "profiler stop", "start", INSIDE)
    entry = not_seen(report(tmp_path))["no_subscription"]
    assert entry["lost"] == 10 and "Another profiler" in entry["reason"]


@pytest.mark.parametrize("env", [{}, PAUSED], ids=["recording", "paused"])
def test_no_start_succeeds_once_the_disk_has_refused(tmp_path, env):
    with live(tmp_path, env) as program:
        program.run("copy")
        program.wait_for("SELECT count(*) > 0 FROM raw_clock", 1)  # Before its first commit, a capture is discarded.
        program.run("refuse pwrite result=28 times=1")
        program.wait_for("SELECT count(*) FROM loss WHERE name = 'write_failed'", 1)
        assert "cannot record" in memtoll("start", tmp_path, status=1).stderr
        assert {"write_failed", "still_recording"} <= set(not_seen(report(tmp_path)))
        program.run("is_recording gives=0\nstop\nstart gives=0")
        program.send(f"profiler start\n{OUTSIDE}\nprofiler stop\nabort")
        assert program.process.communicate(timeout=300)[0] == "profiler: 10\n"
    told = not_seen(report(tmp_path))
    assert {"write_failed", "unclean_end"} <= set(told)
    assert "Nothing started it" not in str(told) and "memtoll start" not in str(told)


def test_a_window_that_was_refused_is_lost_without_a_count(tmp_path):
    with live(tmp_path, {"MEMTOLL_TRIGGER_RANGE": "hot", **NVTX}) as program:
        program.run(f"init\npush hot\n{INSIDE}")
        program.wait_for("SELECT count(*) FROM memcpy", 10)
        program.run(f"refuse pwrite result=28 times=1\n{INSIDE}")
        program.wait_for("SELECT count(*) FROM loss WHERE name = 'write_failed'", 1)
        program.send(f"pop\npush hot\n{INSIDE}\nrepeat 400000 : push inner ; pop")
        program.finish()
    assert program.capture.losses == {"write_failed": None}


def test_a_killed_process_may_have_been_started_after_its_last_write(tmp_path):
    with live(tmp_path, PAUSED) as program:
        program.run("init")
        program.wait_for("SELECT count(*) FROM info WHERE key = 'paused_ns'", 1)
    told = not_seen(report(tmp_path))
    assert list(told) == ["paused", "unclean_end"]
    assert told["paused"]["reason"].startswith("As far as the capture tells, recording was paused")


def test_a_report_says_that_a_running_process_has_not_written_for_a_while(tmp_path):
    with live(tmp_path) as program:
        program.run("copy")
        program.wait_for("SELECT count(*) FROM memcpy", 1)
        with closing(sqlite3.connect(program.capture.path, timeout=60)) as other:
            other.execute("BEGIN IMMEDIATE")
            wait_until(lambda: "writer_silent" in not_seen(report(tmp_path)), 0.5)
        wait_until(lambda: "writer_silent" not in not_seen(report(tmp_path)))


def test_the_launcher_turns_host_sampling_off(tmp_path):
    memtoll("run", "-o", tmp_path, "--no-host-sampling", "--", HOST, input="kernel", env={"MEMTOLL_CUPTI": CUPTI})
    assert captures_in(tmp_path / "run-0001")[0].unseen["host_threads"] == "turned_off"
