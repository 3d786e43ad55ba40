"""`check` on the steps of a loop: budgets for one step, and a baseline whose findings have phases."""

import gzip
import json

import pytest

from support.product import memtoll
from support.runs import check, diff, lose, record, statuses, words
from support.timeline import MIB

BUDGETS = {
    "--max-step-time": "1s",
    "--max-step-blocked-time": "50%",
    "--max-step-pageable-bytes": "1GiB",
    "--max-step-copies": 100,
    "--max-step-saving": "1s",
}
FLAGS = [part for pair in BUDGETS.items() for part in pair]


def load(c):
    """The weights go up through the line that the batches use."""
    for _ in range(30):
        c.copy("HtoD", 64 * MIB, "pageable", line=10)


def train(host="pageable", steps=50, every=1, waits=False):
    def program(c):
        for step in range(steps):
            c.work(100)
            if step % every == every - 1:
                c.copy("HtoD", 8 * MIB, host, line=10, address=0x7E0000000000 + step % 2 * 256 * MIB)
            c.kernel(2000, line=11)
            if waits:
                c.sync(line=12)
            else:
                c.work(2000)

    return program


def summary(path, *programs):
    memtoll("summarize", record(path.with_suffix(".sqlite"), *programs), "-o", path)
    return path


def as_released(folder, keep=lambda finding: True):
    """Takes from a summary what the first release did not store."""
    (file,) = folder.iterdir()
    stored = json.loads(gzip.decompress(file.read_bytes()))
    for process in stored["processes"]:
        del process["time"]
        process["findings"] = [finding for finding in process["findings"] if keep(finding)]
        for finding in process["findings"] + process["not_worth_fixing"]:
            for key in ("phase", "once", "saving_per_step_ns", "mean_step_ns"):
                del finding[key]
    file.write_bytes(gzip.compress(json.dumps(stored).encode()))
    return folder


@pytest.mark.parametrize("steps", [50, 200])
@pytest.mark.parametrize(
    ("flag", "within", "over"),
    [
        ("--max-step-time", "3ms", "2.9ms"),
        ("--max-step-blocked-time", "900us", "800us"),
        ("--max-step-blocked-time", "30%", "25%"),
        ("--max-step-pageable-bytes", "8MiB", 8 * MIB - 1),
        ("--max-step-copies", 1, 0),
        ("--max-step-saving", "30%", "500us"),
    ],
)
def test_limits_leave_out_start_up_and_the_length_of_the_run(tmp_path, flag, within, over, steps):
    run = record(tmp_path / "run", load, train(steps=steps))
    check(0, run, flag, within)
    check(1, run, flag, over)


def test_a_failure_names_the_line_and_the_config_file_suppresses_it(tmp_path):
    run = record(tmp_path / "run", load, train())
    config = tmp_path / "memtoll.json"
    config.write_text('{"max-step-pageable-bytes": "1MiB"}')
    text = words(memtoll("check", run, "--config", config, status=1).stdout)
    assert "8.00 MiB a step is over the budget of 1.00 MiB. - 8.00 MiB at train.py:10" in text
    (budget,) = check(0, run, "--config", config, "--suppress", "pageable-copy=Known")["budgets"]
    assert (budget["value"], budget["suppressed"]) == (0, 8 * MIB)


def test_a_copy_in_some_steps_breaks_a_budget_of_none(tmp_path):
    check(1, record(tmp_path / "run", train(every=20)), "--max-step-copies", 0)


def test_the_worst_process_counts(tmp_path):
    record(tmp_path / "job" / "1", train("pinned", steps=200), pid=1)
    record(tmp_path / "job" / "2", train(), pid=2)
    budgets = check(0, tmp_path / "job", *FLAGS)["budgets"]
    alone = check(0, tmp_path / "job" / "2", *FLAGS)["budgets"]
    assert [each["value"] for each in budgets[:4]] == [each["value"] for each in alone[:4]]


def test_a_rank_without_a_loop_cannot_pass(tmp_path):
    record(tmp_path / "job" / "0", train(), pid=1, rank=0, ranks=2)
    record(tmp_path / "job" / "1", lambda c: c.kernel(10, line=3), pid=2, rank=1, ranks=2)
    assert "the loop of 1 rank" in words(memtoll("check", tmp_path / "job", *FLAGS, status=2).stdout)


@pytest.mark.parametrize(
    ("programs", "filters", "reason"),
    [
        ([lambda c: c.kernel(10, line=3)], [], "found no repeating steps"),
        ([load, train()], ["--phase", "start-up"], "found no repeating steps"),
        ([load, train()], ["--phase", "teardown"], "Nothing matches --phase teardown"),
        ([train(), lose("cupti_dropped")], [], "could not see"),
    ],
)
def test_what_cannot_be_measured_never_passes(tmp_path, programs, filters, reason):
    arguments = record(tmp_path / "run", *programs), *FLAGS, *filters
    assert {each["outcome"] for each in check(2, *arguments)["budgets"]} == {"could_not_tell"}
    assert reason in words(memtoll("check", *arguments, status=2).stdout)


def test_a_summary_knows_the_steps_time_and_saving(tmp_path):
    run = summary(tmp_path / "run", train())
    known = {each["budget"] for each in check(2, run, *FLAGS)["budgets"] if each["outcome"] == "pass"}
    assert known == {"max-step-time", "max-step-saving"}
    assert "did not look for one" in words(memtoll("check", as_released(run), *FLAGS, status=2).stdout)


def test_a_step_cannot_be_a_share_of_itself(tmp_path):
    done = memtoll("check", record(tmp_path / "run", train()), "--max-step-time", "50%", status=2)
    assert "--max-step-time needs a time" in done.stderr


def test_a_phase_narrows_a_budget_for_the_whole_run(tmp_path):
    run = record(tmp_path / "run", load, train("pinned"))
    check(0, run, "--max-pageable-bytes", 0, "--phase", "loop")
    check(1, run, "--max-pageable-bytes", 0, "--phase", "start-up")
    check(2, run, "--max-pageable-bytes", 0, "--phase", "teardown")


@pytest.mark.parametrize("make", [record, summary])
def test_a_one_off_does_not_excuse_a_finding_in_the_loop(tmp_path, make):
    baseline, run = make(tmp_path / "baseline", load, train("pinned")), record(tmp_path / "run", load, train())
    findings = check(1, run, "--baseline", baseline)["findings"]
    states = {each["phase"]: each["baseline"] for each in findings if each["rule"] == "pageable-copy"}
    assert states == {"start-up": "known", "loop": "new"}
    changes = [each for each in diff(run, baseline)["findings"] if each["before"] and each["after"]]
    assert all(each["before"]["phase"] == each["after"]["phase"] for each in changes)
    assert [each["before"]["phase"] for each in changes if each["status"] == "remains"] == ["start-up"]


def test_a_known_wait_does_not_excuse_the_copy_beside_it_turning_pageable(tmp_path):
    baseline = record(tmp_path / "baseline", train("pinned", waits=True))
    check(1, record(tmp_path / "run", train(waits=True)), "--baseline", baseline)


def test_a_one_off_that_moves_into_the_loop_is_new(tmp_path):
    check(1, record(tmp_path / "run", train()), "--baseline", record(tmp_path / "baseline", load, train("pinned")))


def test_a_finding_in_the_loop_excuses_its_warm_up(tmp_path):
    check(0, record(tmp_path / "run", load, train()), "--baseline", record(tmp_path / "baseline", train()))


def test_more_steps_do_not_shrink_a_one_off(tmp_path):
    result = diff(record(tmp_path / "before", load, train()), record(tmp_path / "after", load, train(steps=200)))
    assert statuses(result) == {("remains", 10, 10)}


def test_a_released_baseline_has_one_finding_for_all_phases(tmp_path):
    baseline = as_released(summary(tmp_path / "baseline", load, train()), lambda each: each["phase"] == "loop")
    findings = check(0, record(tmp_path / "run", load, train(steps=80)), "--baseline", baseline)["findings"]
    assert [each["baseline"] for each in findings if each["rule"] == "pageable-copy"] == ["known", "known"]


def test_a_released_baseline_accepts_what_that_release_missed_until_there_is_more_of_it(tmp_path):
    baseline = as_released(summary(tmp_path / "baseline", train()), lambda each: False)
    assert "Renew it" in check(0, record(tmp_path / "same", train()), "--baseline", baseline)["notes"][-1]
    clean = as_released(summary(tmp_path / "clean", train("pinned")))
    check(1, tmp_path / "same", "--baseline", clean)


def test_the_text_gives_the_held_time_and_the_saving_of_a_step(tmp_path):
    def program(c):
        for _ in range(15):
            c.kernel(15_000, line=3)
            c.item(line=4)
            c.work(3000)

    run = record(tmp_path / "run", program)
    finding = diff(run, run)["findings"][0]["before"]
    assert finding["blocked_ns"] < 1e6
    assert "host held 225 ms, worth ~2." in words(memtoll("diff", run, run).stdout)
    assert " ms a step (" in words(memtoll("diff", run, run).stdout)
