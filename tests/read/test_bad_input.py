"""A bad file is refused in one line. Bad rows in a sound file are skipped and counted."""

import gzip
import io
import json
import lzma
import os
import random
import sqlite3
import subprocess
import tarfile
from contextlib import closing

import pytest

from support.formats import (
    WRITERS,
    pytorch_trace,
    random_program,
    small_program,
    sql,
    write_json,
    write_memtoll,
    write_nsys,
    zstd_frame,
)
from support.product import MEMTOLL, memtoll, report
from support.tables import all_tables, refusal


def tar(name, layout):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", format=layout) as out:
        out.addfile(tarfile.TarInfo(name))
    return archive.getvalue()


XLA_TRACE = b'{"traceEvents": [{"ph": "M", "pid": 1, "name": "process_name", "args": {"name": "/host:CPU"}}, {}]}'
TRACE = json.dumps(pytorch_trace(small_program())).encode()
BAD_FILES = {
    "empty": (b"", "is empty"),
    "text": (b"hello\n", "is not a capture"),
    "header": (b"SQLite format 3\0\x10", "is cut short"),
    "garbage database": (b"SQLite format 3\0" + b"\x01\x02\x03" * 3000, "is damaged"),
    "nsys-rep": (b"NVIDIA Tegra Profiler Report 2024@5@1@113-245134619542v0.\n\0", "nsys export --type sqlite"),
    "xz": (lzma.compress(TRACE), "packed with xz"),
    "gzip database": (gzip.compress(b"SQLite format 3\0"), "Unpack it first"),
    "zstd database": (zstd_frame(b"SQLite format 3\0"), "packed with zstd. Unpack it first"),
    "tar": (tar("[0].json", tarfile.GNU_FORMAT), "packed with tar. Unpack it first"),
    "tgz": (gzip.compress(tar("run", tarfile.PAX_FORMAT)), "packed with tar. Unpack it first"),
    "tar.zst": (zstd_frame(tar("run", tarfile.USTAR_FORMAT)), "packed with tar. Unpack it first"),
    "gzip twice": (gzip.compress(gzip.compress(TRACE)), "Unpack it first"),
    "cut zstd": (zstd_frame(TRACE)[:-20], "is cut short: its zstd data"),
    "corrupt zstd": (zstd_frame(TRACE)[:6] + b"\xff" * 99, "zstd data is corrupt"),
    "zstd with a long window": (zstd_frame(TRACE).replace(b"\0\0", b"\0\xa0", 1), "zstd -d --long"),
    "jax": (gzip.compress(XLA_TRACE), "JAX or TensorFlow, which memtoll does not read. Record the program with `memt"),
    "xplane": (b"\n\x90\x03\x12\x0d/device:GPU:0\x1a\0", "JAX or TensorFlow"),
    "utf-16": (TRACE.decode().encode("utf-16"), "UTF-16"),
    "other json": (b'{"name": "x"}', "not a PyTorch trace"),
    "other chrome trace": (b'{"traceEvents": [{"ph": "X", "cat": "v8", "ts": 1, "dur": 1}]}', "not a PyTorch trace"),
    "cut json": (TRACE[:-40], "is cut short"),
    "cut gzip": (gzip.compress(TRACE)[:-20], "is cut short"),
    "corrupt gzip": (gzip.compress(TRACE)[:-8] + bytes(8), "gzip data is corrupt"),
    "two documents": (TRACE + TRACE, "several JSON documents"),
    "text after the trace": (TRACE + b" done", "more follows the trace"),
    "missing colon": (b'{"traceEvents" []}', "expected ':' at byte 15"),
    "deep event": (b"[" * 100_000, "more than 256 deep"),
    "deep value": (b'{"a":' * 100_000, "more than 256 deep"),
    "endless string": (gzip.compress(b'["') + gzip.compress(b"a" * (1 << 20)) * 1000, "more than 16 MiB"),
    "gzip bomb": (gzip.compress(b'{"a":[') + gzip.compress(b'"%b",' % (b"a" * (1 << 20))) * 5000, "250 times its size"),
}


def lost(result):
    return {entry["code"]: entry["lost"] for entry in result["not_seen"] if entry["code"].startswith("bad_")}


@pytest.mark.parametrize("case", BAD_FILES)
def test_bad_file(case, tmp_path):
    content, cause = BAD_FILES[case]
    (tmp_path / "input").write_bytes(content)
    message = refusal("report", tmp_path / "input")
    assert str(tmp_path / "input") in message
    assert cause in message


def test_paths_that_are_no_files(tmp_path):
    assert "holds no capture" in refusal("report", tmp_path)
    assert "does not exist" in refusal("report", tmp_path / "absent")
    os.mkfifo(tmp_path / "pipe")
    assert "not a regular file" in refusal("report", tmp_path / "pipe")


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("PRAGMA user_version=2", "Update memtoll"),
        ("PRAGMA application_id=7", "not one that memtoll"),
        ("ALTER TABLE raw_op DROP COLUMN bytes", "raw_op has no column bytes"),
        ("ALTER TABLE raw_op DROP COLUMN bytes; ALTER TABLE raw_op ADD bytes AS (zeroblob(9e8))", "no column bytes"),
        ("INSERT INTO raw_string VALUES (99, zeroblob(17000000))", "more than 16 MiB"),
        (
            "DROP TABLE raw_op; CREATE VIEW raw_op AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
            "SELECT i AS call, i AS start, 1 AS duration, 1 AS shape, 1 AS bytes FROM n",
            "has no table raw_op",
        ),
    ],
)
def test_bad_database(script, cause, tmp_path):
    assert cause in refusal("report", sql(write_memtoll(small_program(), tmp_path / "capture"), script))


def test_a_view_in_place_of_a_table_that_may_be_absent(tmp_path):
    script = """DROP TABLE CUPTI_ACTIVITY_KIND_MEMCPY; CREATE VIEW CUPTI_ACTIVITY_KIND_MEMCPY AS
                WITH RECURSIVE n(start) AS (SELECT 1 UNION ALL SELECT start + 1 FROM n) SELECT start FROM n"""
    assert "is a view" in refusal("report", sql(write_nsys(small_program(), tmp_path / "capture"), script))


@pytest.mark.parametrize(
    ("writer", "table", "change", "copies", "losses"),
    [
        ("memtoll", "raw_op", "bytes = 'many'", 2, {"bad_rows": 1}),
        ("memtoll", "raw_op", "bytes = -1", 2, {"bad_rows": 1}),
        ("memtoll", "raw_op", "shape = 999", 2, {"bad_rows": 1}),
        ("memtoll", "raw_op", "start = NULL", 3, {"bad_gpu_times": 1}),
        ("memtoll", "raw_op", "duration = 9223372036854775807", 3, {"bad_gpu_times": 1}),
        ("memtoll", "raw_call", "duration = -5", 3, {"bad_rows": 1}),
        ("nsys", "CUPTI_ACTIVITY_KIND_MEMCPY", "start = 'soon'", 2, {"bad_rows": 1}),
        ("nsys", "CUPTI_ACTIVITY_KIND_MEMCPY", "bytes = NULL", 2, {"bad_rows": 1}),
        ("nsys", "CUPTI_ACTIVITY_KIND_MEMCPY", "end = start - 1", 3, {"bad_gpu_times": 1}),
        ("nsys", "CUPTI_ACTIVITY_KIND_MEMCPY", "start = -9", 3, {"bad_gpu_times": 1}),
        ("nsys", "CUPTI_ACTIVITY_KIND_RUNTIME", "end = 9223372036854775807", 3, {"bad_rows": 1}),
        ("nvprof", "CUPTI_ACTIVITY_KIND_MEMCPY", "start = 0, end = 0", 3, {"bad_gpu_times": 1}),
        ("nvprof", "CUPTI_ACTIVITY_KIND_RUNTIME", "start = 5", 3, {"bad_rows": 1}),
    ],
)
def test_bad_row(writer, table, change, copies, losses, tmp_path):
    capture = WRITERS[writer](small_program(), tmp_path / "capture")
    result = report(sql(capture, f"UPDATE {table} SET {change} WHERE rowid = 1"))
    assert (result["totals"]["copies"], lost(result)) == (copies, losses)


@pytest.mark.parametrize(
    ("change", "copies", "losses"),
    [
        ({"ts": "soon"}, 3, {"bad_gpu_times": 1}),
        ({"ts": 1e300}, 3, {"bad_gpu_times": 1}),
        ({"args": {"bytes": -4}}, 2, {"bad_rows": 1}),
        ({"args": {"bytes": "many"}}, 2, {"bad_rows": 1}),
        ({"dur": -1}, 3, {"bad_gpu_times": 1}),
        ({"ts": -1}, 3, {"bad_gpu_times": 1}),
    ],
)
def test_bad_event(change, copies, losses, tmp_path):
    trace = pytorch_trace(small_program())
    trace["traceEvents"][-1].update(change)
    result = report(write_json(trace, tmp_path / "trace"))
    assert (result["totals"]["copies"], lost(result)) == (copies, losses)


def test_no_output_repeats_an_environment_variable(tmp_path):
    capture = sql(
        write_nsys(small_program(), tmp_path / "capture"),
        """CREATE TABLE META_DATA_CAPTURE(name, value); CREATE TABLE TARGET_INFO_SYSTEM_ENV(name, value);
        INSERT INTO META_DATA_CAPTURE VALUES ('PROCESS_0:COMMAND', 'env'), ('PROCESS_0:ARGUMENT_0', 'KEY=hunter2'),
            ('PROCESS_0:ARGUMENT_1', 'train'), ('PROCESS_0:ENVIRONMENT_VARIABLE', 'KEY=hunter2');
        INSERT INTO TARGET_INFO_SYSTEM_ENV VALUES ('DeviceEnvironment', 'KEY=hunter2');
        INSERT INTO StringIds VALUES (999, 'KEY=hunter2')""",
    )
    output = json.dumps(report(capture)) + memtoll("stats", "--report", all_tables(), capture).stdout
    assert '"program": "env"' in output
    assert "hunter2" not in output


def scramble_values(capture, rng):
    wild = [None, 0, -1, 2**31, 2**44, 2**55, -(2**55), 2**63 - 1, -(2**63), 0.5, "", "\x1b[2J", b"\xff\0"]
    with closing(sqlite3.connect(capture, isolation_level=None)) as database:
        database.executescript("PRAGMA synchronous=OFF; BEGIN")
        tables = database.execute("SELECT name FROM sqlite_master WHERE sql NOT LIKE '%ROWID%'").fetchall()
        for (name,) in tables * 6:
            column = rng.choice([row[1] for row in database.execute(f"PRAGMA table_info({name})") if not row[5]])
            database.execute(f"UPDATE {name} SET {column} = ? WHERE rowid = ?", (rng.choice(wild), rng.randint(1, 12)))
        database.execute("COMMIT")


def scramble_bytes(capture, rng):
    content = bytearray(capture.read_bytes())
    for _ in range(rng.choice([1, 5, 30])):
        content[rng.randrange(len(content))] = rng.choice([rng.randrange(256), rng.choice(b"0123456789-e")])
    capture.write_bytes(content)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("writer", WRITERS)
def test_damage_gives_an_answer_or_a_refusal(writer, seed, tmp_path):
    capture = WRITERS[writer](random_program(seed, 30), tmp_path / "capture")
    sound_file = seed % 2 and writer != "pytorch"
    (scramble_values if sound_file else scramble_bytes)(capture, random.Random(seed))
    for command in (["report"], ["stats", "--report", all_tables()]):
        done = subprocess.run(
            [MEMTOLL, *command, "--format", "json", capture], capture_output=True, timeout=300, check=False
        )
        if done.returncode == 2 and not sound_file:
            assert done.stderr.startswith(f"memtoll: {capture} ".encode())
        else:
            assert done.returncode == 0, done.stderr
            assert isinstance(json.loads(done.stdout.decode()), dict)
