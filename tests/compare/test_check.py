"""Budgets, baselines and suppressions, and what a run must have seen to pass them."""

import re

import pytest

from support import formats
from support.product import ROOT, memtoll
from support.runs import blocking_frames, check, facts, hide, lose, record, uploads, words
from support.timeline import MIB, SOURCES
from support.unified import Unified

SLOW, CLEAN = uploads((10, 8)), uploads((10, 8, "pinned"))
GENEROUS = {
    "max-blocked-time": "1000s",
    "max-pageable-bytes": "1TiB",
    "max-um-faults": 10**9,
    "max-host-faults": 10**9,
    "max-saving": "1000s",
}
FLAGS = [part for name, limit in GENEROUS.items() for part in (f"--{name}", limit)]
ALL = {*GENEROUS, "baseline"}
FINDINGS = {"max-saving", "baseline"}
TIMES = {"max-blocked-time", "max-host-faults", *FINDINGS}
UNIFIED = [name for name in SOURCES if name.startswith("um_")]


def unknown(result):
    return {each["budget"] for each in result["budgets"] if each["outcome"] == "could_not_tell"}


def codes(result):
    return {gap["code"] for each in result["budgets"] for gap in each["not_seen"]}


@pytest.mark.parametrize(
    ("flag", "limit", "status"),
    [
        ("--max-pageable-bytes", 400 * MIB, 0),
        ("--max-pageable-bytes", 400 * MIB - 1, 1),
        ("--max-pageable-bytes", "400MiB", 0),
        ("--max-pageable-bytes", "400 mb", 1),
        ("--max-pageable-bytes", "0.5GiB", 0),
        ("--max-pageable-bytes", 0, 1),
        ("--max-blocked-time", "45ms", 0),
        ("--max-blocked-time", "40ms", 1),
        ("--max-blocked-time", "40%", 0),
        ("--max-blocked-time", "30%", 1),
        ("--max-saving", "1s", 0),
        ("--max-saving", 0, 1),
    ],
)
def test_limits(tmp_path, flag, limit, status):
    assert check(status, record(tmp_path / "run", SLOW), flag, limit)["outcome"] == ["pass", "fail"][status]


@pytest.mark.parametrize(("size", "limit"), [("2K", 2048), ("2M", 2 * MIB), ("0.25G", 256 * MIB)])
def test_sizes_can_be_written_as_for_max_size(tmp_path, size, limit):
    assert check(1, record(tmp_path / "run", SLOW), "--max-pageable-bytes", size)["budgets"][0]["limit"] == limit


def test_a_failure_names_its_lines(tmp_path):
    run = record(tmp_path / "run", uploads((10, 8), (20, 16)))
    text = words(memtoll("check", run, "--max-pageable-bytes", "1GiB", status=1).stdout)
    assert "1.17 GiB is over the budget of 1.00 GiB. - 800 MiB at train.py:20" in text


def test_processes_side_by_side_do_not_add_up_their_blocked_time(tmp_path):
    for pid in (1, 2, 3):
        record(tmp_path / "run" / str(pid), SLOW, pid=pid)
    result = check(1, tmp_path / "run", "--max-blocked-time", "45ms", "--max-pageable-bytes", 1200 * MIB - 1)
    assert [each["outcome"] for each in result["budgets"]] == ["pass", "fail"]


def faulting(c):
    c.allocate(64 * MIB)
    c.launch((0, 64 * MIB))
    c.device_sync(line=21)
    c.touch((0, MIB))
    c.paging(c.copy("DtoH", 8 * MIB, "pageable", line=40), minor=2000, major=48)


@pytest.mark.parametrize(("flag", "count"), [("--max-um-faults", 256 * 3 + 4), ("--max-host-faults", 2048)])
def test_faults(tmp_path, flag, count):
    run = record(tmp_path / "run", faulting, kind=Unified)
    check(0, run, flag, count)
    assert check(1, run, flag, count - 1)["budgets"][0]["sites"]


def unknown_kind(c):
    c.queue(10, 7, (0, "HtoD"), MIB, kind="copy", direction="HtoD", src_kind="unknown", dst_kind="device")
    c.call("cudaMemcpyAsync", line=30)


def copy_without_call(c):
    c.queue(10, 7, (0, "HtoD"), MIB, kind="copy", direction="HtoD", src_kind="pinned", dst_kind="device")


def whole_graph(c):
    c.queue(10, 7, (0, "compute"), kind="graph")
    c.call("cudaGraphLaunch", line=30)


def newer_cupti(c):
    c.facts(cupti_version=140100)
    c.source("copies", detail="CUPTI 140100 is newer than this memtoll.")


GAPS = {
    "cupti_dropped": (lose("cupti_dropped"), ALL),
    "gpu_records": (lose("gpu_records"), ALL),
    "held_back": (lose("held_back", None), ALL),
    "write_failed": (lose("write_failed"), ALL),
    "cupti_fatal": (lose("cupti_fatal", None), ALL),
    "cupti_taken_over": (lose("cupti_taken_over", None), ALL),
    "cupti_contested": (lose("cupti_contested", None), ALL),
    "kept_open": (lose("kept_open", None), ALL),
    "evicted": (lose("evicted"), ALL),
    "bad_rows": (lose("bad_rows"), ALL),
    "of_a_later_agent": (lose("of_a_later_agent"), ALL),
    "whole_graphs": (lose("whole_graphs"), ALL),
    "calls": (lose("calls"), TIMES),
    "no_subscription": (lose("no_subscription"), TIMES),
    "bad_gpu_times": (lose("bad_gpu_times"), TIMES),
    "host_faults": (lose("host_faults"), {"max-host-faults", *FINDINGS}),
    "host_threads": (lose("host_threads"), FINDINGS),
    "stacks": (lose("stacks"), set()),
    "nvtx_ranges": (lose("nvtx_ranges"), set()),
    "cupti_leak": (facts(cupti_leaked_bytes=1 << 30), set()),
    "cupti_untested": (newer_cupti, set()),
    "copies_in_part": (lambda c: c.source("copies", detail="Peer copies are missing."), ALL - {"max-um-faults"}),
    "stacks_in_part": (lambda c: c.source("stacks", detail="Python frames cannot be read."), set()),
    "copy_sizes": (lose("copy_sizes"), ALL),
    "run_failed": (facts(exit_status=1), ALL),
    "unclean_end": (facts(ending=""), ALL),
    "partly_paused": (facts(paused_ns=10**9), ALL),
    "cupti_missing": (hide(*SOURCES, reason="cupti_missing"), ALL),
    "turned_off": (hide("api_calls"), TIMES),
    "faults_not_counted": (
        hide("host_faults", reason="faults_not_counted"),
        {"max-host-faults", "max-saving", "baseline"},
    ),
    "um_platform": (hide(*UNIFIED, reason="um_platform"), {"max-um-faults"}),
    "coherent_memory": (lambda c: c.device(0, pageable_memory_access=1), {"max-um-faults"}),
    "unknown_memory_kind": (unknown_kind, {"max-pageable-bytes", *FINDINGS}),
    "copies_without_calls": (copy_without_call, TIMES),
    "untraced_graphs": (whole_graph, ALL - {"max-um-faults"}),
}


def test_every_loss_has_a_case():
    losses = re.findall(r'= "(\w+)";', (ROOT / "include" / "memtoll" / "losses.hpp").read_text())
    assert losses
    assert set(losses) <= set(GAPS)


@pytest.mark.parametrize("code", GAPS)
def test_a_gap_stops_the_budgets_that_it_touches(tmp_path, code):
    gap, touched = GAPS[code]
    baseline = record(tmp_path / "baseline", CLEAN)
    result = check(2 if touched else 0, record(tmp_path / "run", CLEAN, gap), *FLAGS, "--baseline", baseline)
    assert unknown(result) == touched
    assert not touched or code in codes(result)


def test_what_was_seen_of_a_lossy_run_can_fail(tmp_path):
    run = record(tmp_path / "run", SLOW, lose("cupti_dropped"))
    result = check(1, run, "--max-pageable-bytes", 0, "--max-blocked-time", "1000s")
    assert [each["outcome"] for each in result["budgets"]] == ["could_not_tell", "fail"]
    check(1, run, "--baseline", record(tmp_path / "baseline", CLEAN))


@pytest.mark.parametrize("filters", [[], ["--device", 0], ["--to", "100s"]])
def test_one_blind_process_is_enough(tmp_path, filters):
    record(tmp_path / "run" / "seen", CLEAN, pid=1)
    record(tmp_path / "run" / "blind", hide(*SOURCES, reason="agent_not_loaded"), pid=2)
    assert codes(check(2, tmp_path / "run", "--max-pageable-bytes", 0, *filters)) == {"agent_not_loaded"}
    check(0, tmp_path / "run", "--max-pageable-bytes", 0, "--pid", 1, *filters)


def in_ranges(c):
    with c.range("load"):
        SLOW(c)
    with c.range("train"):
        uploads((20, 8, "pinned"))(c)


@pytest.mark.parametrize(
    ("filters", "status"),
    [
        (["--nvtx", "train"], 0),
        (["--nvtx", "load"], 1),
        (["--nvtx", "trian"], 2),
        (["--from", "100s"], 2),
        (["--device", 3], 2),
        (["--pid", 7], 2),
        (["--pid", "100,7"], 2),
    ],
)
def test_filters(tmp_path, filters, status):
    memtoll("check", record(tmp_path / "run", in_ranges), "--max-pageable-bytes", 0, *filters, status=status)


def test_a_filter_by_ranges_needs_all_of_them(tmp_path):
    run = record(tmp_path / "run", in_ranges, lose("nvtx_ranges"))
    assert codes(check(2, run, "--max-pageable-bytes", 0, "--nvtx", "train")) == {"nvtx_ranges"}


def test_a_run_without_cuda_work_does_not_pass(tmp_path):
    assert codes(check(2, record(tmp_path / "run"), *FLAGS)) == {"no_cuda_work"}


def test_a_format_without_faults(tmp_path):
    formats.write_pytorch(formats.small_program(), tmp_path / "trace")
    result = check(2, tmp_path / "trace", *FLAGS, "--baseline", tmp_path / "trace")
    assert unknown(result) == {"max-um-faults", "max-host-faults"}
    assert "uvm-thrashing" in result["notes"][0]


def test_managed_memory_without_counters_can_hide_a_finding(tmp_path):
    def program(c):
        c.allocate(MIB)
        c.launch()

    run = record(tmp_path / "run", program, hide(*UNIFIED, reason="um_platform"), kind=Unified)
    assert codes(check(2, run, "--baseline", run)) == {"um_platform"}
    assert check(0, run, "--baseline", run, "--suppress", "uvm-*=No counters on WSL")["suppressions"][0]["used"]


@pytest.mark.parametrize(
    ("run", "new"),
    [
        ([(17, 8)], []),
        ([(10, 8, "pinned")], []),
        ([(10, 8), (20, 8)], [20]),
        ([(10, 32), (11, 8)], [10]),
        ([(10, 8, "pinned"), (30, 8)], [30]),
    ],
)
def test_baseline(tmp_path, run, new):
    baseline = record(tmp_path / "baseline", SLOW, root="/elsewhere")
    result = check(1 if new else 0, record(tmp_path / "run", uploads(*run)), "--baseline", baseline)
    assert [each["site"]["line"] for each in result["findings"] if each["fails"]] == new


@pytest.mark.parametrize(("copy", "kernel", "status"), [(10, 12, 0), (15, 17, 0), (15, 30, 2)])
def test_a_copy_of_another_size_is_known_by_its_neighbours(tmp_path, copy, kernel, status):
    baseline = record(tmp_path / "baseline", uploads((10, 8), kernel=12))
    check(status, record(tmp_path / "run", uploads((copy, 32), kernel=kernel)), "--baseline", baseline)


def test_another_rule_at_a_known_site_fails_only_if_it_is_worse(tmp_path):
    pageable, pinned = (record(tmp_path / host, blocking_frames(host)) for host in ("pageable", "pinned"))
    check(0, pinned, "--baseline", pageable)
    check(1, pageable, "--baseline", pinned)


@pytest.mark.parametrize("run", [SLOW, CLEAN])
@pytest.mark.parametrize("baseline", [[hide(*SOURCES, reason="cupti_missing")], [CLEAN, lose("evicted")], []])
def test_a_blind_baseline_neither_passes_nor_fails(tmp_path, run, baseline):
    result = check(2, record(tmp_path / "run", run), "--baseline", record(tmp_path / "baseline", *baseline))
    assert all(code.startswith("baseline_") for code in codes(result))


def test_without_stacks_more_of_a_finding_can_be_a_new_site(tmp_path):
    baseline = record(tmp_path / "baseline", uploads((None, 8)), hide("stacks"))
    check(0, baseline, "--baseline", baseline)
    run = record(tmp_path / "run", uploads((None, 8), (None, 8)), hide("stacks"))
    assert codes(check(2, run, "--baseline", baseline)) == {"no_call_site"}


TWO_FILES = uploads((("src/model/load.py", "load_weights", 5), 32), (("src/train.py", "step", 10), 8))


@pytest.mark.parametrize(
    ("place", "left"),
    [
        ("pageable-copy", 0),
        (":load.py", 400),
        (":src/model/", 400),
        (":src/*/lo*.py", 400),
        ("::load_*", 400),
        ("pageable-*:train.py:step", 1600),
        (":oad.py", 2000),
        ("sync-copy:load.py", 2000),
        (":load.py:step", 2000),
    ],
)
def test_suppressions(tmp_path, place, left):
    run, baseline = record(tmp_path / "run", TWO_FILES), record(tmp_path / "baseline", CLEAN)
    arguments = run, "--max-pageable-bytes", 0, "--baseline", baseline, "--suppress", f"{place}=Known, a=b"
    result = check(1 if left else 0, *arguments)
    assert [each["value"] for each in result["budgets"]] == [left * MIB, {0: 0, 2000: 2}.get(left, 1)]
    assert result["suppressions"][0]["reason"] == "Known, a=b"
    text = memtoll("check", *arguments, status=1 if left else 0).stdout
    assert ("Unused suppression" in text) == (left == 2000)


def test_suppressed_calls_block_for_nothing(tmp_path):
    run = record(tmp_path / "run", TWO_FILES)
    result = check(0, run, "--max-blocked-time", 0, "--max-saving", 0, "--suppress", ":src/=Legacy")
    assert all(each["suppressed"] > 0 for each in result["budgets"])


def test_a_suppression_does_not_cover_the_sites_pooled_with_its_own(tmp_path):
    sites = [(("train.py", f"send{at}", 10 + at), 4 + at) for at in range(9)]
    run, baseline = record(tmp_path / "run", uploads(*sites)), record(tmp_path / "baseline", CLEAN)
    result = check(1, run, "--baseline", baseline, "--suppress", "::send[2-8]=Known")
    assert [each["site"]["function"] for each in result["findings"] if each["fails"]] == ["send2"]
