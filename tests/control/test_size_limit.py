"""A size limit bounds the folder at every moment, and keeps the newest events whole."""

import os
import sqlite3
from contextlib import closing, suppress

import pytest

from support.control import NVTX, play
from support.fake import live, needs_fake, wait_until
from support.product import not_seen, report

pytestmark = needs_fake
LIMIT = 8 << 20
BOUNDED = {"MEMTOLL_MAX_SIZE": "8M", **NVTX}
BATCH = 10_000
DANGLING = """SELECT (SELECT count(*) FROM raw_call WHERE origin NOT IN (SELECT id FROM raw_origin))
                   + (SELECT count(*) FROM raw_op WHERE shape NOT IN (SELECT id FROM raw_shape))
                   + (SELECT count(*) FROM kernel WHERE name IS NULL)
                   + (SELECT count(*) FROM nvtx WHERE name IS NULL)"""


class Watched:
    """A program whose folder is measured whenever the test waits for it."""

    def __init__(self, program):
        self.program = program
        self.peak = 0

    def measure(self):
        with suppress(FileNotFoundError):
            self.peak = max(self.peak, sum(entry.stat().st_size for entry in os.scandir(self.program.folder)))

    def run(self, script, mark):
        """Returns once all of it is in the capture."""
        self.program.run(f"{script}\nmemset bytes={mark}")
        stored = "SELECT count(*) FROM (SELECT bytes FROM raw_op ORDER BY rowid DESC LIMIT 1) WHERE bytes = ?"
        wait_until(lambda: self.measure() or self.program.capture.value(stored, mark), 0.002)


def test_the_newest_events_are_kept_and_the_rest_counted(tmp_path):
    batches = 16
    with live(tmp_path, BOUNDED) as program:
        watched = Watched(program)
        program.run("push outer\nmalloc\nkernel timed=0\ncopy host=fresh bytes=1048576\ncall cudaMemAdvise advice=1")
        for batch in range(1, batches + 1):
            watched.run(f"copy bytes={batch} count={BATCH}\nkernel name=k{batch}", 1 << 30 | batch)
        program.run("pop")
        assert program.finish() == ""
    capture = program.capture
    assert LIMIT / 2 < watched.peak <= LIMIT
    kept = capture.rows("SELECT bytes, count(*), count(api) FROM memcpy GROUP BY 1")
    assert kept[0][0] > 1 and kept[1:] == [(size, BATCH, BATCH) for size in range(kept[0][0] + 1, batches + 1)]
    stored = sum(capture.value(f"SELECT count(*) FROM {table}") for table in ("raw_call", "raw_op"))
    assert capture.losses == {"evicted": 2 * batches * (BATCH + 2) + 7 - stored}
    assert capture.rows("SELECT name FROM nvtx WHERE duration_ns > 0") == [("outer",)]
    assert [capture.value(f"SELECT count(*) FROM {view}") for view in ("host_paging", "managed_hint")] == [0, 0]
    assert 0 < capture.value("SELECT start_ns FROM recording") <= capture.value("SELECT min(start_ns) FROM memcpy")
    assert (capture.value(DANGLING), capture.value("PRAGMA integrity_check")) == (0, "ok")


@pytest.mark.parametrize("command", ["push {name} ; pop", "kernel name={name}"])
def test_names_that_never_repeat_are_evicted_too(tmp_path, command):
    with live(tmp_path, BOUNDED) as program:
        watched = Watched(program)
        for batch in range(12):
            names = (f"{batch}-{step}-".ljust(1000, "x") for step in range(1000))
            watched.run("\n".join(command.format(name=name) for name in names), 1 << 30 | batch)
        assert program.finish() == ""
    capture = program.capture
    assert watched.peak <= LIMIT and set(capture.losses) == {"evicted"}
    assert capture.value("SELECT count(*) FROM raw_string WHERE text GLOB '11-*'") == 1000
    assert capture.value(DANGLING) == 0


def test_a_reader_that_stays_does_not_make_the_log_grow(tmp_path):
    with live(tmp_path, BOUNDED) as program:
        watched = Watched(program)
        watched.run("init", 1)
        with closing(sqlite3.connect(program.capture.path, isolation_level=None)) as reader:
            reader.execute("BEGIN")
            reader.execute("SELECT count(*) FROM raw_op").fetchall()
            program.run(f"copy count={6 * BATCH}")
            log = program.capture.path.with_suffix(".sqlite-wal")
            wait_until(lambda: log.stat().st_size > LIMIT / 8)
            program.run("sleep us=1000000")
            assert log.stat().st_size <= LIMIT / 4
        watched.run("init", 2)
        assert program.finish() == ""
    assert (program.capture.value("SELECT count(api) FROM memcpy"), program.capture.losses) == (6 * BATCH, {})


@pytest.mark.parametrize(("end", "status", "loss"), [("signal 9", -9, "kept_open"), ("exit 0", 0, "write_failed")])
def test_an_end_while_a_reader_holds_the_writer_up_is_told(tmp_path, end, status, loss):
    with live(tmp_path, BOUNDED) as program:
        Watched(program).run("init", 1)
        with closing(sqlite3.connect(program.capture.path, isolation_level=None)) as reader:
            reader.execute("BEGIN")
            reader.execute("SELECT count(*) FROM raw_op").fetchall()
            program.run(f"copy count={6 * BATCH}")
            program.wait_for("SELECT count(*) FROM loss WHERE name = 'kept_open'", 1)
            program.send(end)
            program.finish(status)
    assert program.capture.value("SELECT count(*) FROM memcpy") < 6 * BATCH
    assert set(program.capture.losses) == {loss} and loss in not_seen(report(tmp_path))


def test_a_small_run_loses_nothing(tmp_path):
    capture = play(tmp_path, f"copy count={BATCH}", env=BOUNDED).capture
    assert (capture.value("SELECT count(api) FROM memcpy"), capture.losses) == (BATCH, {})
