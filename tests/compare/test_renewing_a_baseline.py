"""After a fix and a renewed baseline, a relapse must fail."""

import pytest

from support.product import memtoll
from support.runs import check, record, uploads

SLOW, FIXED = uploads((10, 8), kernel=11), uploads((10, 8, "pinned"), kernel=11)


def run(folder, number, program, **facts):
    origin = (1_700_000_000 + number * 1000) * 10**9
    return record(folder / f"python-{number}.sqlite", program, pid=number, time_origin_ns=origin, **facts).parent


@pytest.mark.parametrize("replace", [[], ["--replace"]])
def test_a_relapse_fails(tmp_path, replace):
    baseline = tmp_path / "baseline"
    memtoll("summarize", run(tmp_path / "1", 1, SLOW), "-o", baseline)
    said = memtoll("summarize", run(tmp_path / "2", 2, FIXED), "-o", baseline, *replace).stderr
    assert ("removed 1 earlier summary" if replace else "also holds 1 earlier summary") in said
    assert len(list(baseline.iterdir())) == (1 if replace else 2)
    notes = check(1, run(tmp_path / "3", 3, SLOW), "--baseline", baseline)["notes"]
    assert any("earlier run" in note for note in notes) != bool(replace)


def test_processes_that_follow_each_other_in_one_run_all_count(tmp_path):
    run(tmp_path / "1", 1, SLOW)
    memtoll("summarize", run(tmp_path / "1", 2, FIXED), "-o", tmp_path / "baseline")
    check(0, run(tmp_path / "3", 3, SLOW), "--baseline", tmp_path / "baseline")


def test_summaries_of_other_commands_all_count(tmp_path):
    memtoll("summarize", run(tmp_path / "1", 1, SLOW, command="python train.py a"), "-o", tmp_path / "baseline")
    memtoll("summarize", run(tmp_path / "2", 2, FIXED, command="python train.py b"), "-o", tmp_path / "baseline")
    notes = check(0, run(tmp_path / "3", 3, SLOW), "--baseline", tmp_path / "baseline")["notes"]
    assert any("from 2 calls of `memtoll summarize`" in note for note in notes)


def test_nothing_is_removed_unless_every_capture_was_summarized(tmp_path):
    baseline = tmp_path / "baseline"
    memtoll("summarize", run(tmp_path / "1", 1, SLOW), "-o", baseline)
    (earlier,) = baseline.iterdir()
    (run(tmp_path / "2", 2, FIXED) / "python-3.sqlite").touch()
    memtoll("summarize", tmp_path / "2", "-o", baseline, "--replace", status=2)
    assert earlier.exists()


def test_replacing_needs_a_folder_and_a_single_task(tmp_path):
    captures = run(tmp_path / "1", 1, SLOW)
    for arguments in ([], ["-o", tmp_path / "baseline", "--share", "0/2"]):
        assert "--replace needs" in memtoll("summarize", captures, "--replace", *arguments, status=2).stderr
