"""Nothing is called clean that was not seen."""

import gzip
import json
import os
import subprocess
import tarfile

import pytest

from support.formats import small_program, sql, write_pytorch
from support.product import MEMTOLL, ROOT, memtoll, not_seen, report
from support.runs import check, diff, facts, lose, record, uploads, words
from support.timeline import MIB

SLOW, CLEAN = uploads((10, 8), kernel=11), lambda c: [c.kernel(100, line=11) for _ in range(50)]
BUDGET = ("--max-pageable-bytes", "1MiB")
ALL_CLEAR = "Nothing that memtoll saw is worth fixing."


def text(*arguments):
    return words(memtoll(*arguments).stdout)


def rewrite(change, suffix=""):
    def spoil(path):
        content = change(path.read_bytes())
        path.unlink()
        path.with_name(path.name + suffix).write_bytes(content)

    return spoil


def dangle(path):
    path.unlink()
    path.symlink_to("gone")


SPOILED = {
    "is empty": rewrite(lambda _: b""),
    "is not a capture": rewrite(lambda content: bytes(4096) + content[4096:]),
    "packed with gzip": rewrite(gzip.compress, ".gz"),
    "packed with xz": rewrite(lambda _: b"\xfd7zXZ\0", ".xz"),
    "is a link to a file that does not exist": dangle,
    "is the log of a capture that is missing": rewrite(lambda _: b"log", "-wal"),
}


@pytest.fixture
def folder(tmp_path):
    run = tmp_path / "run-0001"
    record(run / "app-1.sqlite", CLEAN, pid=1)
    record(run / "app-2.sqlite", CLEAN, pid=2)
    assert ALL_CLEAR in text("report", run)
    return run


@pytest.mark.parametrize("cause", SPOILED)
def test_a_spoiled_capture_in_a_folder_is_named_by_every_command(folder, tmp_path, cause):
    sound = record(tmp_path / "sound", CLEAN)
    SPOILED[cause](folder / "app-2.sqlite")
    reason = not_seen(report(folder))["unreadable_capture"]["reason"]
    assert "app-2.sqlite" in reason
    assert cause in reason
    assert ALL_CLEAR not in text("report", folder)
    check(2, folder, *BUDGET)
    check(2, folder, *BUDGET, "--device", 0)
    check(2, sound, "--baseline", folder)
    assert text("diff", sound, folder).startswith("Could not tell: AFTER lacks everything in 1 file.")
    assert "app-2.sqlite" in text("stats", folder)
    assert "app-2.sqlite" in memtoll("export", folder, "-o", tmp_path / "trace.json").stderr
    assert "app-2.sqlite" in memtoll("summarize", folder, "-o", tmp_path / "small", status=2).stderr
    assert "app-2" not in text("report", folder, "--redact")
    (folder / "app-1.sqlite").unlink()
    assert cause in memtoll("report", folder, status=2).stderr


def test_a_capture_without_read_permission_is_named(folder):
    (folder / "app-2.sqlite").chmod(0)
    obey_modes = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    done = subprocess.run([*obey_modes, MEMTOLL, "check", folder, *BUDGET], capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert "Permission denied" in words(done.stdout)


def test_a_file_is_known_by_the_extension_of_its_neighbours(tmp_path):
    write_pytorch(small_program(), tmp_path / "rank0.json")
    (tmp_path / "rank1.json").touch()
    assert "rank1.json is empty" in not_seen(report(tmp_path))["unreadable_capture"]["reason"]


def test_files_that_hide_nothing_are_passed_over(folder):
    (folder / "app-1.sqlite.gz").write_bytes(gzip.compress((folder / "app-1.sqlite").read_bytes()))
    (folder / "app-2.nsys-rep").write_bytes(b"NVIDIA Tegra Profiler Report")
    for name in (".answer-1.sqlite", "notes.txt", "log"):
        (folder / name).touch()
    sql(folder / "results.sqlite", "CREATE TABLE t(a)")
    with open(folder / "result.sqlite", "w") as output:
        assert subprocess.run([MEMTOLL, "check", folder, *BUDGET], stdout=output, check=False).returncode == 0


def test_the_mark_of_a_process_that_met_a_full_disk(folder):
    (folder / "app-3-ab.not-recorded.No_space_left_on_device.sqlite").touch()
    assert "its capture: No space left on device." in not_seen(report(folder))["unreadable_capture"]["reason"]


def test_a_newest_run_that_found_no_room_is_not_replaced_by_an_older_one(folder):
    (folder.parent / "run-0002").touch()
    assert "the newest run, was not recorded" in memtoll("check", folder.parent, *BUDGET, status=2).stderr


def test_a_capture_that_lost_its_log_says_so(tmp_path):
    capture = record(tmp_path / "killed.sqlite", CLEAN, facts(ending=""))
    assert "-wal" not in text("report", capture)
    sql(capture, "PRAGMA journal_mode=WAL")
    assert "bring its -wal file" in not_seen(report(capture))["unclean_end"]["next_step"]


def test_a_shell_pattern_may_name_the_log_and_its_index(tmp_path):
    capture = record(tmp_path / "a.sqlite", SLOW)
    for suffix in ("-wal", "-shm"):
        capture.with_name(capture.name + suffix).touch()
    assert report(*sorted(tmp_path.iterdir()))["totals"]["copies"] == 50


def test_a_dash_is_standard_input(tmp_path):
    with open(record(tmp_path / "a.sqlite", SLOW)) as capture:
        assert "50 copies" in memtoll("report", "-", stdin=capture).stdout
    assert "not a regular file" in memtoll("report", "-", input="", status=2).stderr


@pytest.mark.parametrize("filters", [["--nvtx", "typo"], ["--from", "1h"], ["--device", 7], ["--pid", 9]])
def test_a_filter_that_matches_nothing_takes_the_blame(tmp_path, filters):
    run = tmp_path / "run"
    for pid in (1, 2):
        record(run / f"{pid}.sqlite", SLOW, pid=pid, process_start_ns=0)
    whole, filtered = report(run), report(run, *filters)
    assert filtered["wall_ns"] == whole["wall_ns"]
    assert len(filtered["processes"]) == 2
    assert list(not_seen(filtered)) == ["filtered_out"]
    assert "50 copies and 50 kernels" in not_seen(filtered)["filtered_out"]["reason"]
    assert "Nothing in it matches the filters" in text("report", run, *filters)
    memtoll("check", run, *BUDGET, *filters, status=2)


def test_a_part_without_copies_says_nothing_of_the_program(tmp_path):
    shown = text("report", record(tmp_path / "run", CLEAN, lambda c: c.work(10_000), SLOW), "--to", "5ms")
    assert "passes the filters has none" in shown
    assert "The program made" not in shown


def test_copies_of_an_unknown_kind_are_not_counted_as_pinned(tmp_path):
    def program(c):
        for _ in range(20):
            end = c.queue(4000, 7, (0, "HtoD"), 32 * MIB, kind="copy", direction="HtoD", dst_kind="device")
            c.call("hipMemcpyWithStream", until=end, line=10)

    run = record(tmp_path / "run", program, platform="rocm")
    shown = text("report", run)
    assert "20 copies (640 MiB, 20 of an unknown kind of memory)" in shown
    assert "from ROCm" in shown
    assert "in hipMemcpyWithStream at train.py:10" in shown
    assert ALL_CLEAR not in shown
    assert report(run)["totals"]["unknown_kind_copies"] == 20
    assert "Pageable 400 MiB not seen" in text("diff", record(tmp_path / "before", SLOW), run)


def test_candidates_beyond_the_limit_are_counted(tmp_path):
    def run_of(sites):
        def program(c):
            for line in range(1, sites + 1):
                c.copy("HtoD", 256 * MIB, "pageable", line=line, address=line << 32)

        return record(tmp_path / str(sites), program)

    assert "unpriced_sites" not in not_seen(report(run_of(32)))
    many = run_of(40)
    assert "8 more places" in not_seen(report(many))["unpriced_sites"]["what"]
    check(2, many, "--max-saving", "1h")
    check(0, many, "--max-pageable-bytes", "1000GiB")


@pytest.mark.parametrize("gap", [lose("gpu_records"), lose("calls"), lose("bad_gpu_times"), facts(paused_ns=10**9)])
def test_a_gap_comes_first_in_report_and_diff(tmp_path, gap):
    run, sound = record(tmp_path / "run", CLEAN, gap), record(tmp_path / "sound", CLEAN)
    assert "no clean bill of health" in text("report", run)
    assert text("diff", sound, run).startswith("Could not tell: AFTER lacks")
    assert diff(sound, sound)["could_not_tell"] is None


def test_a_run_without_gpu_work_gets_no_verdict(tmp_path):
    run = record(tmp_path / "run", lambda c: c.call("cudaFree"))
    assert "nothing to judge" in text("report", run)
    check(2, run, *BUDGET)
    assert text("diff", record(tmp_path / "before", SLOW), run).startswith("Could not tell: AFTER lacks any GPU work.")


def edited_trace(path, edit):
    trace = json.loads(write_pytorch(small_program(), path).read_text())
    trace["traceEvents"] = [event for event in trace["traceEvents"] if edit(event)]
    path.write_text(json.dumps(trace))
    return path


def test_copy_calls_without_any_record_are_a_gap(tmp_path):
    trace = edited_trace(tmp_path / "trace.json", lambda event: event.get("cat") != "gpu_memcpy")
    assert "calls_without_copies" in not_seen(report(trace))
    check(2, trace, *BUDGET)


def test_a_kernel_without_a_duration_is_kept_as_untimed(tmp_path):
    sound = report(edited_trace(tmp_path / "sound.json", lambda _: True))
    result = report(
        edited_trace(tmp_path / "trace.json", lambda event: event.get("cat") != "kernel" or event.pop("dur"))
    )
    assert result["totals"]["kernels"] == sound["totals"]["kernels"] == not_seen(result)["bad_gpu_times"]["lost"]


@pytest.mark.parametrize("length", [5, 30])
def test_a_trace_that_is_cut_before_its_events_is_named(tmp_path, length):
    write_pytorch(small_program(), tmp_path / "rank0.json")
    (tmp_path / "rank1.json").write_text('{"schemaVersion": 1, "deviceProperties": ['[:length])
    (tmp_path / "config.json").write_text('{"learning_rate": NaN, "name": "not a trace at all"}')
    entry = not_seen(report(tmp_path))["unreadable_capture"]
    assert (entry["what"], "rank1.json is cut short" in entry["reason"]) == ("everything in 1 file", True)


def test_an_archive_of_captures_is_named_and_one_of_code_is_not(folder):
    for name, member in (("code", "train.py"), ("node2", "app-3.sqlite")):
        assert "unreadable_capture" not in not_seen(report(folder))
        with tarfile.open(folder / f"{name}.tar.gz", "w:gz") as archive:
            archive.add(__file__ if name == "node2" else ROOT / "LICENSE", member)
    assert "node2.tar.gz is packed with tar" in not_seen(report(folder))["unreadable_capture"]["reason"]


def test_summaries_say_that_a_capture_is_missing_until_it_is_summarized(folder, tmp_path):
    capture, small = folder / "app-2.sqlite", tmp_path / "small"
    sound = capture.read_bytes()
    capture.write_bytes(b"")
    memtoll("summarize", folder, "-o", small, status=2)
    check(2, small, *BUDGET)
    capture.write_bytes(sound)
    memtoll("summarize", folder, "-o", small)
    check(0, small, *BUDGET)


def test_the_output_does_not_replace_a_trace_in_the_input_folder(tmp_path):
    trace = write_pytorch(small_program(), tmp_path / "trace.json")
    assert "is left alone" in memtoll("report", tmp_path, "-o", trace, status=2).stderr
    assert report(trace)["totals"]["copies"] == 3
