"""The processes of one program cost one reading of its binaries."""

import contextlib
import ctypes
import os
import shutil
import sqlite3
import struct
import subprocess
import time

import pytest

from support.pages import made
from support.product import memtoll, report

IN_OPEN, IN_CLOSE_NOWRITE = 0x20, 0x10
BUILD_ID = "0123456789abcdef"


@contextlib.contextmanager
def opens_of(*files):
    """Yields a list that afterwards has one item for each time that any process opened one of the files."""
    libc, opens = ctypes.CDLL(None), []
    with open(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0) as events:
        for file in files:  # The kernel merges like events that follow each other, so the closes must come between.
            assert libc.inotify_add_watch(events.fileno(), bytes(file), IN_OPEN | IN_CLOSE_NOWRITE) > 0
        yield opens
        opens += [watch for watch, mask, _, _ in struct.iter_unpack("iIII", events.read() or b"") if mask == IN_OPEN]


def compiled(folder, build_id=f"0x{BUILD_ID}"):
    (folder / "upload.c").write_text("\n\nvoid upload(void) {}\n")
    flags = ["-g", "-shared", f"-Wl,--build-id={build_id}"]
    subprocess.run(["cc", *flags, "upload.c", "-o", "program"], cwd=folder, check=True)
    return folder / "program"


def unnamed_capture(path, program, recorded_path=None, build_id=BUILD_ID, **facts):
    """A capture without stored names, whose frames all lie in the program's one function."""
    symbols = subprocess.run(["nm", "-P", program], capture_output=True, text=True, check=True).stdout
    (address,) = (int(line.split()[2], 16) for line in symbols.splitlines() if line.startswith("upload "))
    path.parent.mkdir(exist_ok=True)
    made(path, file="app.cu", **facts)
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("DELETE FROM raw_symbol")
        database.execute("UPDATE raw_module SET path = ?, build_id = ?", [str(recorded_path or program), build_id])
        database.execute("UPDATE raw_frame SET address = ?", [address])


def named_lines(*paths):
    return {finding["site"]["line"] or None for finding in report(*paths)["findings"]}


@pytest.mark.parametrize("own_copies", [False, True])
def test_a_report_opens_each_build_once(tmp_path, own_copies):
    program = compiled(tmp_path)
    copies = [shutil.copy(program, tmp_path / f"copy{pid}") if own_copies else program for pid in range(4)]
    for pid, copy in enumerate(copies):
        unnamed_capture(tmp_path / "run" / f"{pid}.sqlite", copy, pid=pid + 1)
    with opens_of(*copies) as opens:
        assert named_lines(tmp_path / "run") == {3}
    assert len(opens) == 1


def test_the_launcher_opens_each_build_once(tmp_path):
    program = compiled(tmp_path)
    for pid in range(4):
        unnamed_capture(tmp_path / "made" / f"{pid}.sqlite", program, pid=pid + 1, agent_version="1", ending="clean")
    with opens_of(program) as opens:
        memtoll("run", "-o", "out", "--", "sh", "-c", 'cp made/* "$MEMTOLL_OUTPUT"', cwd=tmp_path)
    assert len(opens) == 1
    program.unlink()
    assert named_lines(tmp_path / "out") == {3}


def test_a_missing_or_stripped_copy_does_not_hide_a_whole_one(tmp_path):
    program = compiled(tmp_path)
    subprocess.run(["strip", program, "-o", tmp_path / "stripped"], check=True)
    for pid, name in enumerate(["missing", "stripped", "program"]):
        unnamed_capture(tmp_path / "run" / f"{pid}.sqlite", program, tmp_path / name, pid=pid + 1)
    assert 3 in named_lines(tmp_path / "run")


def test_a_binary_without_a_build_id_is_trusted_anew_for_each_process(tmp_path):
    program = compiled(tmp_path, build_id="none")
    starts = {"after": time.time_ns() + 10**9, "before": time.time_ns() - 10**12}
    for name, start in starts.items():
        unnamed_capture(tmp_path / name, program, build_id="", host=os.uname().nodename, time_origin_ns=start)
    assert named_lines(tmp_path / "after") == {3}
    assert named_lines(tmp_path / "after", tmp_path / "before") == {3, None}
