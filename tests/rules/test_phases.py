"""A report says where a step's time goes, and keeps start-up, loop and teardown apart."""

import contextlib
import json

import pytest

from support.product import memtoll, report
from support.timeline import MIB, Capture

STEPS = 30
PHASES = "start-up", "loop", "teardown"


def text_of(*arguments):
    return " ".join(memtoll("report", *arguments).stdout.split())


def parts_of(result):
    return {part["name"]: part["ns"] for part in result["time"]}


@pytest.fixture
def fit(tmp_path):
    """As in `trainer.fit()`, one line uploads the weights, uploads each batch, and moves the weights back."""
    c = Capture(tmp_path / "fit.sqlite")
    for number in range(35):
        c.copy("HtoD", (2 + number % 4) * MIB, "pageable", gbps=2, address=(1 << 40) + number * 8 * MIB, line=40)
    for _ in range(STEPS):
        c.copy("HtoD", 32 * MIB, "pageable", line=40)
        c.kernel(4000, line=20)
        c.sync(line=21)
    for number in range(35):
        size = (2 + number % 4) * MIB
        call = c.copy("DtoH", size, "pageable", gbps=1, address=(2 << 40) + number * 8 * MIB, line=40)
        c.paging(call, minor=size // 4096, system=size // 1200)
    c.close()
    return c.path


def test_one_line_has_a_finding_in_each_phase(fit):
    result = report(fit)
    by_phase = {found["phase"]: found for found in result["findings"] if found["rule"] == "pageable-copy"}
    batches, weights = by_phase["loop"], by_phase["start-up"]
    assert (batches["count"], batches["steps"], batches["once"]) == (STEPS, STEPS, False)
    assert batches["saving_per_step_ns"]["high"] <= batches["mean_step_ns"]
    assert (weights["count"], weights["steps"], weights["saving_per_step_ns"]) == (35, None, None)
    assert "loop" not in weights["fix"] and "DataLoader" not in weights["fix"]
    assert "once, before the loop" in text_of(fit)


def test_results_that_are_kept_get_no_fix_that_would_overwrite_them(fit):
    result = report(fit)
    (moved,) = (found for found in result["findings"] + result["not_worth_fixing"] if found["phase"] == "teardown")
    assert (moved["rule"], moved["once"], moved["fix"], moved["steps"]) == ("demand-paged-copy", True, "", None)
    assert moved in result["not_worth_fixing"]


def test_a_save_that_reuses_its_memory_can_share_a_pinned_buffer(tmp_path):
    c = Capture(tmp_path / "save.sqlite")
    for number in range(60):
        c.copy("DtoH", (8 + number % 4) * MIB, "pageable", gbps=3, line=9)
    (found,) = c.report()["findings"]
    assert found["once"] and "one pinned buffer" in found["fix"] and "loop" not in found["fix"]


def test_a_step_is_not_charged_for_what_a_fix_costs_once(tmp_path):
    c = Capture(tmp_path / "short.sqlite")
    for number in range(2):
        with c.range(f"ProfilerStep#{number}"):
            c.copy("HtoD", 64 * MIB, "pageable", "cudaMemcpy", line=5)
            c.kernel(1000, line=6)
            c.item(line=7)
    (found,) = (found for found in c.report()["findings"] if found["rule"] == "pageable-copy")
    assert found["saving_ns"]["expected"] == 0
    assert found["saving_per_step_ns"]["expected"] == pytest.approx(5.4e6, rel=0.05)
    assert found["share_of_step"] == pytest.approx(0.7, abs=0.03)
    assert "can be won back" in text_of(c.path)


def test_a_long_start_up_hides_no_finding_of_the_loop(tmp_path):
    c = Capture(tmp_path / "run.sqlite")
    c.kernel(10, name="fill", line=1)
    c.work(60e6)
    for _ in range(40):
        c.kernel(5000, line=5)
        c.item(line=6)
        c.work(200)
    (found,) = c.report()["findings"]
    assert (found["rule"], found["phase"]) == ("sync-readback", "loop")
    assert found["saving_per_step_ns"]["expected"] == pytest.approx(215e3, rel=0.1)


@pytest.mark.parametrize(
    ("kernel", "copy_mib", "host", "part", "sentence"),
    [
        (9000, 1, 100, "kernels", "The GPU limits this loop"),
        (500, 400, 100, "copies", "Copies limit this loop"),
        (5000, 1, 4000, "kernels", "Waits limit the rest"),
        (500, 1, 9000, "idle_host", "The host limits this loop"),
    ],
)
def test_the_parts_add_up_and_one_line_names_the_limit(tmp_path, kernel, copy_mib, host, part, sentence):
    c = Capture(tmp_path / "run.sqlite")
    for _ in range(STEPS):
        c.work(host)
        c.copy("HtoD", copy_mib * MIB, line=4)
        c.kernel(kernel, line=5)
        c.sync(line=6)
    result = c.report()
    parts = parts_of(result)
    assert sum(parts.values()) == result["loop"]["duration_ns"]
    assert parts["kernels"] == STEPS * kernel * 1000
    assert max(parts, key=parts.get) == part
    # A host that had not waited could have done this much of its work while the GPU ran.
    assert parts["idle_after_wait"] == pytest.approx(STEPS * min(host, kernel + copy_mib * 21) * 1000, rel=0.2)
    assert sentence in text_of(c.path)
    assert sentence in memtoll("report", "--format", "markdown", c.path).stdout


def test_a_copy_beside_a_kernel_is_hidden(tmp_path):
    c = Capture(tmp_path / "run.sqlite")
    for _ in range(STEPS):
        c.kernel(2000, line=5)
        c.copy("HtoD", 32 * MIB, stream=8, line=4)
        c.device_sync(line=6)
    assert parts_of(c.report())["copies"] == 0


def test_a_large_cost_is_named_where_nothing_can_be_won(tmp_path):
    c = Capture(tmp_path / "run.sqlite")
    c.call("cudaHostAlloc", 4e6, line=3)
    c.kernel(3e6, line=4)
    c.device_sync(line=5)
    c.call("cudaFreeHost", 2e6, line=6)
    result = c.report()
    assert (result["loop"], result["findings"]) == (None, [])
    assert sum(parts_of(result).values()) == result["processes"][0]["active_ns"]
    assert "6.00 s (67%) pinning and unpinning memory (most in cudaHostAlloc at train.py:3)" in text_of(c.path)


def test_slow_frees_while_libraries_start_are_no_churn(tmp_path):
    c = Capture(tmp_path / "run.sqlite")
    for slow in [300_000, 400_000] + [2] * 10:
        c.call("cudaFree", slow, line=2)
        c.call("cudaMalloc", 30, line=2)
        c.copy("HtoD", 112, "pageable", "cudaMemcpy", line=2)
    c.kernel(5000, line=3)
    assert c.report()["findings"] == []


def test_short_gaps_get_no_advice_about_a_loader(tmp_path):
    c = Capture(tmp_path / "run.sqlite")
    for _ in range(500):
        c.kernel(15, line=5)
        c.work(90)
    (found,) = c.report()["findings"]
    assert found["rule"] == "gpu-idle" and "DataLoader" not in found["fix"]


def test_the_spread_counts_the_wait_that_the_finding_is_about(tmp_path):
    for pid in 1, 2:
        c = Capture(tmp_path / f"{pid}.sqlite", pid=pid)
        for _ in range(15):
            c.kernel(15_000, line=5)
            c.item(line=6)
            c.work(4000)
        c.close()
    text = text_of(tmp_path)
    assert "The host was held for 225 ms." in text and "Each was held for 225 ms." in text


def test_steps_outside_the_marked_ones_keep_the_advice_for_a_loop(tmp_path):
    c = Capture(tmp_path / "run.sqlite")
    for number in range(50):
        with c.range(f"ProfilerStep#{number}") if number in (20, 21) else contextlib.nullcontext():
            c.kernel(2000, line=5)
            c.item(line=6)
            c.work(2000)
    readbacks = [found for found in c.report()["findings"] if found["rule"] == "sync-readback"]
    assert {(found["phase"], found["once"]) for found in readbacks} == {(phase, False) for phase in PHASES}


def test_another_process_adds_nothing_to_a_steps_saving(tmp_path):
    for pid, steps, host in (1, 100, 300), (2, 20, 900):
        c = Capture(tmp_path / f"{pid}.sqlite", file=f"job{pid}.py", pid=pid)
        for _ in range(steps):
            c.kernel(1000, line=5)
            c.item(line=6)
            c.work(host)
        c.close()
    both, alone = report(tmp_path), report(tmp_path / "1.sqlite")
    assert both["time_of"]["pid"] == 1
    assert both["saving_per_step_ns"] == alone["saving_per_step_ns"]


def test_quiet_sources_share_a_line(fit):
    text = text_of(fit)
    assert "Nothing happened in: allocations and NVTX ranges; unified-memory faults and migrations;" in text
    assert "managed memory" not in text


@pytest.mark.parametrize(("phase", "copies"), [("start-up", 35), ("loop", STEPS), ("teardown", 35)])
def test_the_filter_on_a_phase(fit, phase, copies):
    result = report("--phase", phase, fit)
    assert result["totals"]["copies"] == copies
    assert {found["phase"] for found in result["findings"] + result["not_worth_fixing"]} == {phase}
    assert result["loop"] == (report(fit)["loop"] if phase == "loop" else None)
    whole = result["loop"]["duration_ns"] if result["loop"] else result["processes"][0]["active_ns"]
    assert sum(parts_of(result).values()) == whole
    table = memtoll("stats", "--phase", phase, "--report", "cuda_gpu_mem_time_sum", "--format", "json", fit).stdout
    assert f'"Count": {copies}' in json.dumps(json.loads(table))


def test_a_phase_of_a_run_without_a_loop_matches_nothing(tmp_path):
    c = Capture(tmp_path / "run.sqlite")
    c.kernel(100, line=1)
    c.close()
    assert "memtoll found no loop, so the run has no phases." in text_of("--phase", "loop", c.path)
    assert "start-up, loop or teardown, not 'warm'" in memtoll("report", "--phase", "warm", c.path, status=2).stderr


def test_a_summary_keeps_the_loop(fit, tmp_path):
    memtoll("summarize", fit, "-o", tmp_path / "summaries")
    assert report(tmp_path / "summaries") == report(fit)
