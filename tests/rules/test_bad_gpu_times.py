"""GPU times that cannot be right are counted, enter no saving, and leave the rest of the report as it was."""

import itertools
import re

import pytest

from support.formats import WRITERS, Program, download, kernel, pytorch_trace, upload, write_json, write_memtoll
from support.product import not_seen, report
from support.tables import pick

US, MS, HOUR = 1000, 1000_000, 3600 * 10**9
STEPS = 60
# Each gives an operation's new start and end.
FAULTS = {
    "no duration": lambda op: (op.start, op.start),
    "reversed": lambda op: (op.end, op.start),
    "negative": lambda op: (-op.end, -op.start),
    "before its call": lambda op: (op.start - 20 * MS, op.end - 20 * MS),
    "a little late": lambda op: (op.start + 50 * MS, op.end + 50 * MS),
    "an hour late": lambda op: (op.start + HOUR, op.end + HOUR),
    "too long": lambda op: (op.start, op.end + 500 * MS),
    "endless": lambda op: (op.start, op.end + HOUR),
}


def loop(one_step, period):
    program = Program().range("all", 0, STEPS * period)
    for step in range(STEPS):
        one_step(program, step * period)
    return program


def readback_step(program, at):
    """A kernel of 3 ms, a readback, and 0.9 ms of the host's own work."""
    program.call("cudaLaunchKernel", at, at + 5 * US, kernel(at + 10 * US, at + 3010 * US))
    program.call("cudaMemcpyAsync", at + 20 * US, at + 3030 * US, download(at + 3015 * US, at + 3017 * US, 4))
    program.call("cudaStreamSynchronize", at + 3035 * US, at + 3040 * US)


def wait_step(program, at):
    program.call("cudaLaunchKernel", at, at + 5 * US, kernel(at + 10 * US, at + 3010 * US))
    program.call("cudaDeviceSynchronize", at + 20 * US, at + 3020 * US)


def upload_step(program, at):
    program.call("cudaMemcpy", at, at + 3000 * US, upload(at + 10 * US, at + 2990 * US, 24 << 20))
    program.call("cudaLaunchKernel", at + 3010 * US, at + 3015 * US, kernel(at + 3020 * US, at + 3800 * US))
    program.call("cudaDeviceSynchronize", at + 3020 * US, at + 3810 * US)


@pytest.fixture
def analyze(tmp_path):
    """Reports on a program, in which a fault has been given to the operations of one kind that a slice picks."""
    numbers = itertools.count()

    def run(program, format="memtoll", fault=None, kind="kernel", which=slice(None)):
        damaged = [op for op in program.ops if op.kind == kind][which] if fault else []
        for op in damaged:
            op.start, op.end = FAULTS[fault](op)
        result = report(WRITERS[format](program, tmp_path / f"capture{next(numbers)}"))
        assert not_seen(result).get("bad_gpu_times", {"lost": 0})["lost"] == len(damaged)
        return result

    return run


def savings(result):
    return {finding["rule"]: finding["saving_ns"]["expected"] for finding in result["findings"]}


def busy_percent(finding):
    """The lowest and the highest share that a finding gives."""
    match = re.search(r"busy (?:about )?([\d.]+)%(?: to ([\d.]+)%)?", finding["what"] + finding["why"])
    return float(match[1]), float(match[2] or match[1])


@pytest.mark.parametrize("format", WRITERS)
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize(
    ("step", "kind", "rule"),
    [
        (readback_step, "kernel", "sync-readback"),
        (wait_step, "kernel", "needless-sync"),
        (upload_step, "copy", "pageable-copy"),
    ],
)
def test_one_bad_record_changes_little(analyze, format, fault, step, kind, rule):
    sound = analyze(loop(step, 4 * MS), format)
    damaged = analyze(loop(step, 4 * MS), format, fault, kind, slice(30, 31))
    assert savings(damaged).keys() == savings(sound).keys()
    assert 0.9 * savings(sound)[rule] <= savings(damaged)[rule] <= savings(sound)[rule]
    assert damaged["wall_ns"] == sound["wall_ns"]
    assert damaged["totals"] == sound["totals"]


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize(("step", "rule"), [(readback_step, "sync-readback"), (wait_step, "needless-sync")])
def test_only_the_timed_steps_are_priced(analyze, fault, step, rule):
    whole = savings(analyze(loop(step, 4 * MS), "pytorch"))[rule]
    result = analyze(loop(step, 4 * MS), "pytorch", fault, which=slice(15, None))
    assert savings(result) == {rule: pytest.approx(whole / 4, rel=0.1)}
    assert busy_percent(result["findings"][0]) == pytest.approx((75, 75), abs=2)


@pytest.mark.parametrize("format", WRITERS)
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("step", [readback_step, wait_step])
def test_no_wait_is_priced_if_no_kernel_has_times(analyze, format, fault, step):
    result = analyze(loop(step, 4 * MS), format, fault)
    assert (result["findings"], result["not_worth_fixing"]) == ([], [])
    assert result["wall_ns"] <= STEPS * 4 * MS


@pytest.mark.parametrize("fault", ["reversed", "endless"])
def test_the_wait_after_a_copy_without_times_is_no_finding_of_its_own(analyze, fault):
    result = analyze(loop(readback_step, 4 * MS), "pytorch", fault, "copy")
    assert (result["findings"], result["not_worth_fixing"]) == ([], [])


def test_copies_that_wait_for_no_kernel_keep_their_saving(analyze):
    sound = savings(analyze(loop(upload_step, 4 * MS)))["pageable-copy"]
    damaged = analyze(loop(upload_step, 4 * MS), fault="reversed")
    assert savings(damaged) == {"pageable-copy": pytest.approx(sound, rel=0.03)}


def test_a_share_that_is_not_known_is_given_as_a_range(analyze):
    result = analyze(loop(readback_step, 4 * MS), fault="reversed", which=slice(2, None, 3))
    assert busy_percent(result["findings"][0]) == pytest.approx((51, 75), abs=1)


def test_the_gpu_is_not_called_idle_while_work_without_times_may_run(analyze):
    def fed_just_in_time(program, at):
        program.call("cudaLaunchKernel", at, at + 5 * US, kernel(at + 10 * US, at + 3990 * US))

    assert analyze(loop(fed_just_in_time, 4 * MS), fault="reversed", which=slice(5, -5))["findings"] == []


def test_an_idle_gpu_is_still_found_in_the_timed_part(analyze):
    def fed_too_slowly(program, at):
        program.call("cudaLaunchKernel", at, at + 5 * US, kernel(at + 10 * US, at + 1000 * US))

    (finding,) = analyze(loop(fed_too_slowly, 4 * MS), fault="reversed", which=slice(15, None))["findings"]
    assert (finding["rule"], finding["count"]) == ("gpu-idle", 14)


def test_a_bad_record_in_a_stream_that_is_never_used_again_leaves_the_findings(analyze):
    def with_side_stream():
        program = Program().call("cudaLaunchKernel", 0, US, kernel(2 * US, 9 * US, stream=20))
        for step in range(STEPS):
            readback_step(program, MS + step * 4 * MS)
        return program

    sound = savings(analyze(with_side_stream()))
    assert savings(analyze(with_side_stream(), fault="endless", which=slice(1))) == pytest.approx(sound, rel=0.12)


@pytest.mark.parametrize("format", WRITERS)
def test_queued_work_may_run_on_long_after_the_last_call(analyze, format):
    program = Program()
    for index in range(100):
        at = index * 10 * US
        program.call("cudaLaunchKernel", at, at + 5 * US, kernel(MS + index * 900 * MS, MS + (index + 1) * 900 * MS))
    assert analyze(program, format)["wall_ns"] == MS + 100 * 900 * MS


@pytest.mark.parametrize("format", WRITERS)
@pytest.mark.parametrize("fault", ["an hour late", "endless"])
def test_work_without_a_call_cannot_stretch_the_run(analyze, format, fault):
    program = loop(wait_step, 4 * MS)
    sound = analyze(program, format)
    program.ops.append(kernel(MS, 2 * MS, stream=20, call=9999))
    assert analyze(program, format, fault, which=slice(-1, None))["wall_ns"] == sound["wall_ns"]


def test_a_start_of_zero_in_a_pytorch_trace_does_not_move_the_origin(tmp_path):
    trace = pytorch_trace(loop(readback_step, 4 * MS))
    [event for event in trace["traceEvents"] if event["cat"] == "kernel"][30]["ts"] = 0
    damaged = report(write_json(trace, tmp_path / "damaged.json"))
    assert not_seen(damaged)["bad_gpu_times"]["lost"] == 1
    assert report("--to", "10ms", tmp_path / "damaged.json")["totals"]["kernels"] == 3


def test_where_times_are_rounded_a_brief_kernel_may_take_none(tmp_path):
    program = Program()
    kernels = [("brief", 1), ("brief", 0), ("briefer", 0), ("long", 90), ("long", 0)]
    for index, (name, microseconds) in enumerate(kernels):
        at = index * MS
        program.call("cudaLaunchKernel", at, at + 5 * US, kernel(at + 10 * US, at + (10 + microseconds) * US, name))
    assert not_seen(report(write_json(pytorch_trace(program), tmp_path / "trace.json")))["bad_gpu_times"]["lost"] == 1


def test_the_tables_leave_out_the_same_times(tmp_path):
    program = loop(wait_step, 4 * MS)
    program.ops[30].end += HOUR
    rows = pick("cuda_gpu_kern_sum", "Instances,Total Time (ns)", write_memtoll(program, tmp_path / "capture"))
    assert rows == [(STEPS - 1, (STEPS - 1) * 3 * MS)]
