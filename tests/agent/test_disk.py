"""Whatever the disk does, the program runs on with its own output and status, and the loss is told."""

import errno
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from support.capture import captures_in, merged_environment
from support.fake import ENVIRONMENT, HOST, live, needs_fake, record, wait_until
from support.product import AGENT, MEMTOLL, not_seen, report

pytestmark = needs_fake
COPIES = "SELECT count(*) FROM memcpy"
CALLS = "SELECT count(*) FROM api_call"


@pytest.mark.parametrize("folder", ["/proc/memtoll-out", "/proc/self", "/dev/null/out"])
def test_a_folder_that_cannot_be_written(folder):
    run = record(folder, "copy count=5000\nsay finished\nexit 7", status=7)
    assert run.stdout == "finished\n"
    assert run.stderr.count("memtoll: not recording process") == 1
    assert f"cannot write to {folder}: " in run.stderr
    assert "MEMTOLL_OUTPUT" in run.stderr


def test_without_a_capture_the_agent_leaves_cupti_to_others():
    with live(Path("/proc/memtoll-out")) as program:
        program.send("copy count=5000")

        def state():
            program.send("cupti_state\nsay")
            return program.process.stdout.readline()

        wait_until(lambda: state().startswith("subscribed=0 callbacks=0"))


def test_a_read_only_file_system(tmp_path):
    wrapper = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c"]
    if subprocess.run([*wrapper, "true"], capture_output=True, check=False).returncode != 0:
        pytest.skip("this machine allows no new namespaces")
    wrapper += ['mount -t tmpfs -o ro tmpfs "$MEMTOLL_OUTPUT" && "$@"', "sh"]
    run = record(tmp_path, "copy count=5000\nsay finished\nexit 7", status=7, wrapper=wrapper)
    assert run.stdout == "finished\n" and "Read-only file system" in run.stderr


def test_the_message_does_not_raise_sigpipe():
    unread, stderr = os.pipe()
    os.close(unread)
    environment = merged_environment("/proc/memtoll-out", ENVIRONMENT)
    done = subprocess.run([HOST], input=b"copy\nexit 7", env=environment, stderr=stderr, timeout=300, check=False)
    os.close(stderr)
    assert done.returncode == 7


def test_a_disk_that_is_full_from_the_start_leaves_an_empty_file_that_names_the_cause(tmp_path):
    run = record(tmp_path, f"refuse pwrite result={errno.ENOSPC}\ncopy")
    assert "disk is full" in run.stderr
    [sign] = tmp_path.iterdir()
    assert sign.name.endswith(".not-recorded.database_or_disk_is_full.sqlite") and sign.stat().st_size == 0


@pytest.mark.parametrize("kibibytes", range(16, 209, 16))
def test_no_amount_of_room_makes_a_process_look_whole_or_killed(tmp_path, kibibytes):
    """The disk may fill at any step between the first page and the first commit."""
    small = f'mount -t tmpfs -o size={kibibytes}k tmpfs "$MEMTOLL_OUTPUT" && "$@" && cp -r "$MEMTOLL_OUTPUT" copy'
    wrapper = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", small, "sh"]
    if subprocess.run([*wrapper[:4], "true"], capture_output=True, check=False).returncode != 0:
        pytest.skip("this machine allows no new namespaces")
    (tmp_path / "small").mkdir()
    record(tmp_path / "small", "copy count=5000", wrapper=wrapper, cwd=tmp_path)
    [capture] = captures_in(tmp_path / "copy")
    assert capture.path.stat().st_size == 0 or "write_failed" in capture.losses


def test_a_folder_that_vanishes(tmp_path):
    with live(tmp_path / "out") as program:
        program.run("copy")
        program.wait_for(COPIES, 1)
        shutil.rmtree(tmp_path / "out")
        program.send("copy count=1000\nexit 7")
        assert "was removed or moved" in program.finish(7)


def test_rows_that_the_disk_refuses_are_counted(tmp_path):
    with live(tmp_path) as program:
        program.run("copy count=10")
        program.wait_for(COPIES, 10)
        program.send(f"refuse pwrite result={errno.ENOSPC} times=1\ncopy count=1000")
        program.wait_for("SELECT name FROM loss WHERE name = 'write_failed'", "write_failed")
        program.send("copy count=500\nexit 7")
        assert program.finish(7).count("memtoll: stopped recording") == 1
    capture = program.capture
    assert (capture.value(COPIES), capture.losses["write_failed"]) == (10, 2 * 1500)  # A call and a GPU record each.
    assert capture.value("PRAGMA integrity_check") == "ok"
    assert capture.value("SELECT end_ns FROM recording") < capture.info["last_seen_ns"]


def test_a_disk_that_really_fills_keeps_room_to_say_so(tmp_path):
    small = 'mount -t tmpfs -o size=1m tmpfs "$MEMTOLL_OUTPUT" && "$@" && cp "$MEMTOLL_OUTPUT"/* "$MEMTOLL_OUTPUT/.."'
    wrapper = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", small, "sh"]
    if subprocess.run([*wrapper[:4], "true"], capture_output=True, check=False).returncode != 0:
        pytest.skip("this machine allows no new namespaces")
    (tmp_path / "small").mkdir()
    assert "disk is full" in record(tmp_path / "small", "copy count=40000", wrapper=wrapper).stderr
    [capture] = captures_in(tmp_path)
    assert capture.value("PRAGMA integrity_check") == "ok"
    assert capture.value(COPIES) + capture.value(CALLS) + capture.losses["write_failed"] == 2 * 40000


def test_a_limit_on_file_size_sends_the_program_no_signal(tmp_path):
    run = record(tmp_path, "set max_file_bytes=400000\ncopy count=40000\nexit 7", status=7)
    assert "memtoll: stopped recording" in run.stderr
    assert run.capture.value("PRAGMA integrity_check") == "ok"


def test_a_file_system_without_locks(tmp_path):
    run = record(tmp_path, f"refuse F_SETLK result={errno.ENOLCK}\ncopy count=10")
    assert (run.capture.value(COPIES), run.capture.info["ending"], run.stderr) == (10, "clean", "")


def test_a_capture_without_locks_is_not_read_while_it_is_written(tmp_path):
    with live(tmp_path) as program:
        program.run(f"refuse F_SETLK result={errno.ENOLCK}\ncopy")
        wait_until(lambda: list(tmp_path.glob("*.sqlite-wal")))

        def complaint():
            return subprocess.run([MEMTOLL, "report", tmp_path], capture_output=True, text=True, check=False).stderr

        wait_until(lambda: "Try again when that program has ended" in complaint())


def test_a_disk_that_hangs_does_not_keep_the_process(tmp_path):
    with live(tmp_path) as program:
        program.run("copy")
        program.wait_for(COPIES, 1)
        program.send("hang pwrite\ncopy count=1000\nexit 7")
        assert "the output folder does not answer" in program.finish(7)
    assert program.capture.value(COPIES) == 1
    assert "ending" not in program.capture.info
    assert "unclean_end" in not_seen(report(tmp_path))


def resident_bytes(process):
    return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def test_behind_a_stalled_writer_memory_is_bounded_and_every_loss_is_counted(tmp_path):
    count = 400_000
    with live(tmp_path) as program:
        program.run("init")
        before = resident_bytes(program.process)
        with closing(sqlite3.connect(program.capture.path, timeout=60)) as other:
            other.execute("BEGIN IMMEDIATE")
            program.run(f"kernel count={count}")
            grown = resident_bytes(program.process) - before
        program.finish()
    capture = program.capture
    assert capture.value(CALLS) + capture.losses["calls"] == count
    assert capture.value("SELECT count(*) FROM kernel") + capture.losses["gpu_records"] == count
    told = not_seen(report(tmp_path))
    assert {code: told[code]["lost"] for code in capture.losses} == capture.losses
    assert b"san.so" in AGENT.read_bytes() or grown < 64 << 20  # A sanitizer adds memory of its own.


def test_kernels_keep_their_names_if_cupti_is_finalized_behind_a_stalled_writer(tmp_path):
    name = "a_name_that_is_too_long_to_lie_inside_its_string"
    with live(tmp_path) as program:
        program.run("\n".join(["copy", *(f"kernel name={number:01000}" for number in range(5000))]))
        program.wait_for("SELECT count(*) FROM kernel", 5000)
        program.send(f"hang pwrite\nsleep us=1000000\nkernel name={name}\nstop\nfinalize\nrefuse pwrite result=0")
        program.finish()
    names = [name for (name,) in program.capture.rows("SELECT name FROM kernel ORDER BY start_ns")]
    assert names == [*(f"{number:01000}" for number in range(5000)), name]
