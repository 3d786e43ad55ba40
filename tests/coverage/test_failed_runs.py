"""A run that failed is never taken for a fast or a clean one."""

import pytest

from support.formats import small_program, sql, write_nsys
from support.product import memtoll, not_seen, report
from support.runs import check, diff, facts, record, uploads, words
from support.timeline import MIB

SLOW, CLEAN = uploads((10, 8), kernel=11), uploads((10, 8, "pinned"), kernel=11)
BUDGET = ("--max-pageable-bytes", "1MiB")


def fails(api, code, times=1):
    return lambda c: [c.call(api, line=5, result=code) for _ in range(times)]


def calls(api):
    return lambda c: c.call(api, line=6, amount=MIB)


def launches(count):
    return lambda c: [c.kernel(10, line=11) for _ in range(count)]


FAILED = {
    "exit status": ([CLEAN, facts(exit_status=1)], "The process exited with status 1."),
    "command status": ([CLEAN, facts(exit_status=0, command_status=3)], "The command exited with status 3."),
    "crash": ([CLEAN, facts(ending="", command_signal=11)], "ended by signal 11"),
    "crash under a shell": ([CLEAN, facts(ending="", command_status=139)], "status 139"),
    "out of host memory": ([calls("cudaMalloc"), fails("cudaHostAlloc", 2)], "No GPU work ran."),
    "out of memory late": ([CLEAN, fails("cudaMalloc", 2), launches(1)], "error 2 (out of memory) at train.py:5"),
    "copy": ([fails("cudaMemcpyAsync", 1, 3), CLEAN], "cudaMemcpyAsync failed 3 times with error 1"),
    "launches": ([fails("cudaLaunchKernel", 701, 5), CLEAN], "too few resources"),
    "never retried": ([fails("cudaMalloc", 2), launches(1)], "out of memory"),
    "last wait": ([CLEAN, fails("cudaDeviceSynchronize", 214)], "error 214"),
    "call without a role": ([CLEAN, fails("cuModuleLoadData", 209)], "no kernel image"),
    "asked for the error": ([CLEAN, fails("cudaGetLastError", 700)], "illegal address"),
    "dead context": ([CLEAN, fails("cudaDeviceSynchronize", 700)], "illegal address"),
}
HARMLESS = {
    "retried allocation": [CLEAN, fails("cudaMalloc", 2), calls("cudaMalloc"), launches(1)],
    "probe for room": [fails("cuMemAlloc", 2), CLEAN],
    "registered twice": [CLEAN, fails("cudaHostRegister", 712)],
    "autotuner": [fails("cuLaunchKernel", 701), CLEAN, launches(100)],
    "wait at teardown": [CLEAN, fails("cuCtxSynchronize", 709)],
    "free": [CLEAN, fails("cudaFree", 1)],
}


@pytest.mark.parametrize("case", FAILED)
def test_a_failed_run_proves_nothing(tmp_path, case):
    programs, reason = FAILED[case]
    run, before = record(tmp_path / "run", *programs), record(tmp_path / "before", SLOW)
    assert reason in not_seen(report(run))["run_failed"]["reason"]
    text = words(memtoll("report", run).stdout)
    assert " and failed. " in text
    assert "worth fixing." not in text
    check(2, run, *BUDGET)
    check(2, run, "--baseline", before)
    assert words(memtoll("diff", before, run).stdout).startswith("Could not tell: AFTER failed.")
    compared = diff(before, run)
    assert (compared["could_not_tell"], compared["real"]) == ("AFTER failed.", None)
    assert "fixed" not in [finding["status"] for finding in compared["findings"]]
    assert diff(run, before)["could_not_tell"] == "BEFORE failed."


@pytest.mark.parametrize("case", HARMLESS)
def test_a_failure_that_lost_no_work_is_listed_and_passes(tmp_path, case):
    run = record(tmp_path / "run", *HARMLESS[case])
    (listed,) = report(run)["failed_calls"]
    assert (listed["harmless"], listed["site"]["line"]) == (True, 5)
    assert "which lost no work" in words(memtoll("report", run).stdout)
    check(0, run, *BUDGET)


@pytest.mark.parametrize(("api", "code"), [("cudaEventQuery", 600), ("cudaFree", 4), ("cuModuleGetFunction", 500)])
def test_an_answer_is_no_failure(tmp_path, api, code):
    assert report(record(tmp_path / "run", CLEAN, fails(api, code)))["failed_calls"] == []


@pytest.mark.parametrize("ending", [{"command_signal": 2}, {"command_signal": 15}, {"exit_status": 130}])
def test_an_interrupted_run_is_cut_short_but_has_not_failed(tmp_path, ending):
    entries = not_seen(report(record(tmp_path / "run", CLEAN, facts(**ending))))
    assert "run_failed" not in entries
    assert "interrupted" in entries["unclean_end"]["reason"]


def test_a_failed_run_can_still_break_a_budget(tmp_path):
    check(1, record(tmp_path / "run", SLOW, facts(exit_status=1)), *BUDGET)


def test_a_filter_does_not_hide_the_failure_from_check(tmp_path):
    check(2, record(tmp_path / "run", CLEAN, fails("cudaMalloc", 2)), *BUDGET, "--to", "20ms")


def test_processes_and_summaries_add_up(tmp_path):
    for pid in (1, 2):
        record(tmp_path / "run" / f"{pid}.sqlite", CLEAN, fails("cudaMalloc", 2, pid), facts(exit_status=1), pid=pid)
    memtoll("summarize", tmp_path / "run", "-o", tmp_path / "small")
    for folder in ("run", "small"):
        result = report(tmp_path / folder)
        assert [(each["api"], each["code"], each["count"]) for each in result["failed_calls"]] == [("cudaMalloc", 2, 3)]
        assert [process["exit_status"] for process in result["processes"]] == [1, 1]
        check(2, tmp_path / folder, *BUDGET)


def test_redaction_hides_the_path_of_a_failed_call(tmp_path):
    run = record(tmp_path / "run", fails("cudaMalloc", 2), root="/home/alice/secret")
    assert "secret" in memtoll("report", run, "--format", "json").stdout
    assert "secret" not in memtoll("report", run, "--format", "json", "--redact").stdout


def test_an_import_has_return_codes_too(tmp_path):
    export = write_nsys(small_program(), tmp_path / "export.sqlite")
    sql(export, "ALTER TABLE CUPTI_ACTIVITY_KIND_RUNTIME ADD returnValue DEFAULT 700")
    assert "illegal address" in not_seen(report(export))["run_failed"]["reason"]
