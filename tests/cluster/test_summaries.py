"""Summaries give the report that their captures give, and bad ones a clear error."""

import gzip
import itertools
import json
import lzma
import os
import resource
import shutil
import signal
import sqlite3

import pytest

from support.cluster import lockstep_job, rank_capture, read_summary, reports
from support.product import ROOT, SHARED, memtoll, report
from support.timeline import MIB, Capture

REAL = sorted((SHARED / "captures").glob("*/*z"))


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return lockstep_job(tmp_path_factory.mktemp("job"), [2, 2, 8], [0, 7, -3])


@pytest.fixture
def job(made, tmp_path):
    return shutil.copytree(made, tmp_path / "job")


def summarize(*captures, into):
    memtoll("summarize", *captures, "-o", into)
    return sorted(into.iterdir())


def test_the_same_report_in_any_order_and_any_mix(tmp_path):
    for rank, lost in enumerate([None, 7, 3]):
        c = rank_capture(tmp_path / "job", rank, skew_s=rank, ending="clean" if rank else None)
        c.device(0, pinned_htod_rate=50 * 10**9 + rank % 2)
        if rank == 1:
            c.source("um_migrations", "not_in_format")
        with c.range(f"epoch {rank}"):  # The ranks tie in every figure, and differ in words.
            for _ in range(100):
                c.copy("HtoD", 8 * MIB, "pageable", "cudaMemcpy", line=5)
        for _ in range(lost or 0):
            c.kernel(10)
        c.db.execute("UPDATE raw_op SET start = NULL WHERE bytes = 0")
        c.close()
    captures, summaries = sorted((tmp_path / "job").iterdir()), summarize(tmp_path / "job", into=tmp_path / "small")
    expected = reports(*captures)
    assert [entry["lost"] for entry in expected[0]["not_seen"] if entry["code"] == "bad_gpu_times"] == [10]
    for a, b, c in itertools.permutations(range(3)):
        assert reports(summaries[a], summaries[b], summaries[c]) == expected
        assert reports(captures[a], captures[b], captures[c]) == expected
        assert report(captures[a], summaries[b], captures[c]) == expected[0]


@pytest.mark.parametrize("source", [ROOT / "examples" / "slow-load.sqlite", *REAL], ids=lambda path: path.name)
def test_the_same_report_on_a_real_capture(tmp_path, source):
    capture = tmp_path / source.name.removesuffix(".xz")
    capture.write_bytes(lzma.decompress(source.read_bytes()) if source.suffix == ".xz" else source.read_bytes())
    (summary,) = summarize(capture, into=tmp_path / "small")
    assert report(summary) == report(capture)
    assert summary.stat().st_size < 16 << 10


def test_names_that_are_not_text_survive(tmp_path):
    c = Capture(tmp_path / os.fsdecode(b"caf\xe9.sqlite"))
    with c.range("step"):
        for _ in range(100):
            c.copy("HtoD", 8 * MIB, "pageable", "cudaMemcpy", line=5)
    c.db.execute("UPDATE raw_string SET text = CAST(x'ff1b5b324a22c3a9' AS TEXT) WHERE text = 'step'")
    c.close()
    expected = reports(c.path)
    assert '\\xff\\x1b[2J"é' in expected[1]
    assert reports(*summarize(c.path, into=tmp_path / "small")) == expected


def test_a_capture_and_its_summary_count_once(job, tmp_path):
    expected = reports(job)
    summaries = summarize(job, into=tmp_path / "small")
    assert reports(job, tmp_path / "small", summaries[0]) == expected
    memtoll("summarize", job)
    assert len(list(job.iterdir())) == 6
    assert reports(job) == expected
    (job / "rank0.sqlite").unlink()
    (job / "rank1.sqlite.summary.json.gz").unlink()
    assert reports(job) == expected
    (job / "rank2.sqlite").rename(job / "renamed.sqlite")
    assert report(job)["totals"] == expected[0]["totals"]


@pytest.mark.parametrize(("written_by", "kernels"), [(None, 1000 + 40), ("0.0.0", 60)])
def test_a_current_summary_spares_reading_its_capture(job, written_by, kernels):
    memtoll("summarize", job)
    path = job / "rank0.sqlite.summary.json.gz"
    content = read_summary(path)
    content["processes"][0]["totals"]["kernels"] = 1000
    content["written_by"] = written_by or content["written_by"]
    path.write_text(json.dumps(content))
    assert report(job)["totals"]["kernels"] == kernels


def test_a_capture_that_changed_wins_over_its_summary(job, tmp_path):
    before = summarize(job, into=tmp_path / "small")
    with sqlite3.connect(job / "rank2.sqlite") as database:
        database.execute("DELETE FROM raw_op WHERE call > 100")
    assert reports(job, tmp_path / "small") == reports(job) != reports(tmp_path / "small")
    assert summarize(job, into=tmp_path / "small") == before
    assert reports(tmp_path / "small") == reports(job)


@pytest.mark.parametrize("at_once", [True, False])
def test_captures_of_one_name_keep_their_own_summaries(job, tmp_path, at_once):
    nodes = [tmp_path / "nodes" / f"node{rank}" for rank in range(3)]
    for rank, node in enumerate(nodes):
        node.mkdir(parents=True)
        (job / f"rank{rank}.sqlite").rename(node / "capture.sqlite")
    for path in [tmp_path / "nodes"] if at_once else nodes:
        memtoll("summarize", path, "-o", tmp_path / "small")
    assert reports(tmp_path / "small") == reports(tmp_path / "nodes")


def test_shares_hold_when_summaries_land_above_the_captures(job, tmp_path):
    expected = reports(tmp_path)
    for task in range(3):
        memtoll("summarize", tmp_path, "-o", tmp_path, "--share", f"{task}/3")
    shutil.rmtree(job)
    assert reports(tmp_path) == expected


NEED_EVENTS = [["stats"], ["report", "--from", "1ms"], ["report", "--pid", "100"], ["report", "--nvtx", "step"]]


@pytest.mark.parametrize("command", NEED_EVENTS, ids=" ".join)
def test_what_needs_events_refuses_a_summary_without_its_capture(job, tmp_path, command):
    expected = memtoll(*command, job).stdout
    summarize(job, into=tmp_path / "small")
    memtoll("summarize", job)
    assert memtoll(*command, job, tmp_path / "small").stdout == expected
    (job / "rank1.sqlite").unlink()
    for path in job, job / "rank1.sqlite.summary.json.gz":
        said = memtoll(*command, path, status=2).stderr
        assert "is a summary, and holds no events" in said
        assert "Give its capture, rank1.sqlite." in said


def test_a_summary_is_known_under_any_name_and_unpacked(job, tmp_path):
    (summary,) = summarize(job / "rank0.sqlite", into=tmp_path / "small")
    content = read_summary(summary)
    content["processes"][0]["a_later_field"] = 1
    summary.unlink()
    (tmp_path / "small" / "anything").write_text(json.dumps(content, indent=2))
    assert reports(tmp_path / "small") == reports(job / "rank0.sqlite")
    assert "summaries already" in memtoll("summarize", tmp_path / "small", status=2).stderr


def edited(*keys, to):
    def damage(packed):
        content = holder = json.loads(gzip.decompress(packed))
        for key in keys[:-1]:
            holder = holder[key]
        if to is KeyError:
            del holder[keys[-1]]
        else:
            holder[keys[-1]] = to
        return json.dumps(content).encode()

    return damage


FINDING = ("processes", 0, "findings", 0)
DAMAGE = {
    "empty": (lambda packed: b"", "it is empty"),
    "cut": (lambda packed: packed[:-3], "cut short"),
    "flipped": (lambda packed: packed[:-8] + bytes([packed[-8] ^ 1]) + packed[-7:], "corrupt"),
    "cut-json": (lambda packed: gzip.decompress(packed)[:-50], "cut short or malformed"),
    "deep": (lambda packed: b'{"memtoll_summary":1,"a":' + b"[" * 10**6 + b"]" * 10**6 + b',"b":1}', "malformed"),
    "huge": (lambda packed: gzip.compress(b" " * (70 << 20), 1), "unpacks to more than"),
    "newer": (edited("memtoll_summary", to=2), "format 2, and this memtoll reads up to 1. Use a newer memtoll"),
    "no-process": (edited("processes", to=[]), "`processes`"),
    "missing": (edited(*FINDING, "count", to=KeyError), "`count` is missing"),
    "negative": (edited(*FINDING, "count", to=-1), "`count` has a value"),
    "text": (edited(*FINDING, "blocked_ns", to="5"), "`blocked_ns` has a value"),
    "too-long": (edited(*FINDING, "blocked_ns", to=2**63 - 1), "`blocked_ns` has a value"),
    "too-short": (edited(*FINDING, "blocked_ns", to=-(2**63)), "`blocked_ns` has a value"),
    "ragged": (edited(*FINDING, "table", "rows", to=[["a"]]), "`table` has a value"),
    "hex": (edited(*FINDING, "what", to={"hex": "zz"}), "`what` has a value"),
    "backwards": (edited("processes", 0, "active", "end_ns", to=-5), "`active` has a value"),
    "word": (edited("processes", 0, "sources", "copies", to="maybe"), "`copies` has a value"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_bad_summary_in_a_folder_is_named(job, tmp_path, kind):
    damage, cause = DAMAGE[kind]
    path = summarize(job, into=tmp_path / "small")[1]
    path.write_bytes(damage(path.read_bytes()))
    done = memtoll("report", tmp_path / "small", status=2)
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)
    assert str(path) in done.stderr
    assert cause in done.stderr


def test_a_bad_capture_does_not_hold_up_the_others(job, tmp_path):
    os.truncate(job / "rank1.sqlite", 5000)
    said = memtoll("summarize", job, "-o", tmp_path / "small", status=2).stderr
    assert "rank1.sqlite" in said
    assert "1 capture has no new summary" in said
    assert [process["rank"] for process in report(tmp_path / "small")["processes"]] == [0, 2]


@pytest.mark.parametrize(("at_limit", "status"), [(signal.SIG_IGN, 2), (signal.SIG_DFL, -signal.SIGXFSZ)])
def test_a_write_that_fails_or_is_killed_leaves_the_old_summary(job, tmp_path, at_limit, status):
    def small_files_only():
        signal.signal(signal.SIGXFSZ, at_limit)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))

    summarize(job, into=tmp_path / "small")
    done = memtoll("summarize", job, "-o", tmp_path / "small", status=status, preexec_fn=small_files_only)
    assert status < 0 or "cannot be written: File too large" in done.stderr
    assert len(list((tmp_path / "small").iterdir())) == 3
    (tmp_path / "small" / ".left-by-sigkill.summary-draft").write_bytes(b"\x1f\x8b")
    assert reports(tmp_path / "small") == reports(job)


def test_an_output_that_is_a_file_is_left_alone(job):
    before = (job / "rank0.sqlite").read_bytes()
    assert "cannot be made" in memtoll("summarize", job, "-o", job / "rank0.sqlite", status=2).stderr
    assert (job / "rank0.sqlite").read_bytes() == before
