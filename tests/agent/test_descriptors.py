"""The program may open and close whatever it likes. The capture keeps its locks, and the program keeps its files."""

import errno
import fcntl
import os
import sqlite3
import struct
from contextlib import closing

import pytest

from support.fake import live, needs_fake, record, wait_until
from support.product import memtoll, not_seen, report

pytestmark = needs_fake
COPIES = "SELECT count(*) FROM memcpy"
CAUSE = "the program closed a file descriptor of the capture"
LOSS = "SELECT detail FROM loss WHERE name = 'write_failed'"
CONTENTS = b"the program's own\n" * 100
# The bytes that SQLite locks for as long as it has a database and its log's index open.
SHARED_BYTE, ATTACHED_BYTE = 0x40000002, 128


def lock_length(path, byte):
    """The length of another process's lock on that byte, 0 if it covers the whole file, and None if there is none."""
    flock = struct.Struct("hhqqi4x")
    with open(path, "rb") as file:
        answer = fcntl.fcntl(file, fcntl.F_GETLK, flock.pack(fcntl.F_WRLCK, os.SEEK_SET, byte, 1, 0))
    kind, _, _, length, _ = flock.unpack(answer)
    return None if kind == fcntl.F_UNLCK else length


def is_locked(path, byte):
    return lock_length(path, byte) is not None


def start_with_ten_copies(program):
    program.run("copy count=10")
    program.wait_for(COPIES, 10)
    return program.capture.path


@pytest.mark.parametrize("script", ["touch_files {}", "fork : touch_files {}", "fork : exit 0"])
def test_the_locks_survive_a_backup_of_the_folder(tmp_path, script):
    # A forked child lacks the agent's threads, so at its exit their memory looks like a leak to AddressSanitizer.
    with live(tmp_path, {"ASAN_OPTIONS": "detect_leaks=0"} if "exit" in script else {}) as program:
        path = start_with_ten_copies(program)
        program.run(script.format(tmp_path))
        assert is_locked(path, SHARED_BYTE) and is_locked(f"{path}-shm", ATTACHED_BYTE)
        with closing(sqlite3.connect(path, timeout=60)) as client:  # Were it alone, it would delete the log.
            assert client.execute(COPIES).fetchall() == [(10,)]
        program.run("copy count=5")
        program.wait_for(COPIES, 15)
        assert "still_recording" in not_seen(report(tmp_path))
        assert "1 of 1 process" in memtoll("stop", tmp_path).stdout
        assert program.finish() == ""
    assert (program.capture.value(COPIES), program.capture.losses) == (15, {})


def test_a_kernel_without_ofd_locks_gets_no_mapping_that_a_reader_could_truncate(tmp_path):
    with live(tmp_path) as program:
        program.run(f"refuse F_OFD result={errno.EINVAL}\ncopy count=10")
        wait_until(lambda: list(tmp_path.glob("*.sqlite-wal")))
        assert is_locked(program.capture.path, SHARED_BYTE) and list(tmp_path.glob("*-shm")) == []
        assert program.finish() == ""
    assert program.capture.value(COPIES) == 10


@pytest.mark.skipif("MEMTOLL_PROCESSOR" in os.environ, reason="QEMU ignores MADV_DONTFORK")
def test_a_child_does_not_keep_the_locks_of_a_parent_that_was_killed(tmp_path):
    out, gate = tmp_path / "out", tmp_path / "gate"
    os.mkfifo(gate)
    with live(out) as program:
        path = start_with_ten_copies(program)
        program.send(f"detach : say forked ; await {gate}")
        assert program.process.stdout.readline() == "forked\n"
        try:
            program.process.kill()
            program.process.wait()
            assert not is_locked(path, SHARED_BYTE) and not is_locked(f"{path}-shm", ATTACHED_BYTE)
            assert "unclean_end" in not_seen(report(out))
        finally:
            gate.write_text("")


@pytest.mark.parametrize("env", [{}, {"MEMTOLL_MAX_SIZE": "8M"}], ids=["unlimited", "limited"])
@pytest.mark.parametrize("end", ["", ".sqlite", "-wal", "-shm"], ids=["all", "capture", "log", "index"])
def test_a_descriptor_that_the_program_has_replaced_is_left_alone(tmp_path, end, env):
    out, own = tmp_path / "out", tmp_path / "own"
    own.write_bytes(CONTENTS)
    with live(out, env) as program:
        program.run("at_exit : check_descriptors")  # It runs after the agent's own handler.
        start_with_ten_copies(program)
        program.run(f"take_descriptors {own} start={out} end={end}")
        program.wait_for(LOSS, CAUSE)
        program.run("copy count=500\ncheck_descriptors")
        assert not is_locked(own, SHARED_BYTE) and not is_locked(own, ATTACHED_BYTE)
        program.send("exit 7")
        stderr = program.finish(7)
    assert own.read_bytes() == CONTENTS
    assert stderr.count("memtoll:") == 1 and CAUSE in stderr and "make room" not in stderr
    capture = program.capture
    assert (capture.value(COPIES), capture.losses) == (10, {"write_failed": 2 * 500})
    assert (capture.value("PRAGMA integrity_check"), capture.info["exit_status"]) == ("ok", 7)
    assert CAUSE in not_seen(report(out))["write_failed"]["reason"]


def test_the_programs_own_descriptor_of_the_capture_is_not_taken_for_the_agents(tmp_path):
    with live(tmp_path) as program:
        path = start_with_ten_copies(program)
        program.run(f"take_descriptors {path}-wal end=-wal")
        program.wait_for(LOSS, CAUSE)
        program.run("check_descriptors")
        assert CAUSE in program.finish()


@pytest.mark.parametrize(
    "which", ["start={out}/. end=(deleted)", "start=/proc/ end=/maps"], ids=["reserved-space", "memory-map"]
)
def test_recording_goes_on_without_a_descriptor_that_it_can_spare(tmp_path, which):
    out, own, mapped = tmp_path / "out", tmp_path / "own", tmp_path / "mapped"
    own.write_bytes(CONTENTS)
    mapped.write_bytes(bytes(1 << 20))
    with live(out) as program:
        program.run("at_exit : check_descriptors")
        start_with_ten_copies(program)
        program.run(f"take_descriptors {own} optional=1 {which.format(out=out)}\ncopy bytes={1 << 20} host={mapped}")
        assert program.finish() == ""
    assert own.read_bytes() == CONTENTS
    assert (program.capture.value(COPIES), program.capture.losses) == (11, {})
    assert program.capture.rows("SELECT file FROM host_paging") == [(str(mapped),)]


@pytest.mark.parametrize(("ending", "status"), [("close_descriptors\nexit 0", 0), ("signal 9", -9)])
def test_closing_all_descriptors_is_told_however_the_program_ends(tmp_path, ending, status):
    with live(tmp_path) as program:
        start_with_ten_copies(program)
        program.run("close_descriptors")
        program.wait_for(LOSS, CAUSE)
        assert "still_recording" in not_seen(report(tmp_path))
        program.send(ending)
        assert CAUSE in program.finish(status)
    assert (program.capture.value(COPIES), program.capture.value(LOSS)) == (10, CAUSE)
    assert ("ending" in program.capture.info) == (status == 0)


def test_a_low_limit_on_descriptors(tmp_path):
    run = record(tmp_path, "set max_descriptors=16\ncopy count=10")
    assert (run.capture.value(COPIES), run.stderr) == (10, "")


def test_no_message_goes_into_a_file_that_has_taken_the_place_of_standard_error(tmp_path):
    out, own = tmp_path / "out", tmp_path / "own"
    own.write_bytes(CONTENTS)
    with live(out) as program:
        start_with_ten_copies(program)
        stderr = os.readlink(f"/proc/{program.process.pid}/fd/2")
        program.run(f"take_descriptors {own} start={stderr}\nclose_descriptors")
        program.finish()
    assert (own.read_bytes(), program.capture.value(LOSS)) == (CONTENTS, CAUSE)


def test_descriptors_that_are_closed_while_the_capture_is_created(tmp_path):
    with live(tmp_path) as program:
        program.run("hang pwrite\ncopy")
        wait_until(lambda: any(lock_length(draft, SHARED_BYTE) for draft in tmp_path.glob(".*.new")))
        program.send("close_descriptors\nrefuse pwrite result=0")
        stderr = program.finish()
    assert CAUSE in stderr and "room" not in stderr
