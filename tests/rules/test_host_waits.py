"""What the host did between its calls: who sets a loop's pace, and why the GPU idles."""

import gzip
import random
import subprocess
import sys

import pytest

from support.cases import analyze, check_pair, only, rules
from support.product import ROOT, SHARED, memtoll, report
from support.runs import check, hide, record
from support.timeline import MIB, Capture

STEPS = 100
PYTHON, TORCH = "/usr/lib/python3.12/", "/venv/lib/python3.12/site-packages/torch/"
LOADER = [
    ("python", "select", PYTHON + "selectors.py"),
    ("python", "get", PYTHON + "multiprocessing/queues.py"),
    ("python", "_try_get_data", TORCH + "utils/data/dataloader.py"),
]
RECEIVE = [("python", "rebuild_storage_fd", TORCH + "multiprocessing/reductions.py"), *LOADER[1:]]
FETCH = [("python", "fetch", TORCH + "utils/data/_utils/fetch.py")]
QUEUE = [("python", "wait", PYTHON + "threading.py"), ("python", "get", PYTHON + "queue.py")]
BACKWARD = [("python", "_engine_run_backward", TORCH + "autograd/graph.py")]


def step(c, pinned=False):
    c.copy("HtoD", 32 * MIB, "pinned" if pinned else "pageable", line=5)
    c.kernel(1000, line=6)
    c.item(line=7)


def loader_bound(c, period, pinned=False):
    for batch in range(STEPS):
        c.host(0, "blocked", "poll", line=4, under=LOADER, until=batch * period)
        step(c, pinned)


def true_saving(folder, slow, fixed, **capture):
    before, after = analyze(folder, slow, **capture), analyze(folder, fixed, **capture)
    return before, before["wall_ns"] - after["wall_ns"]


def test_a_loop_that_waits_for_its_loader(tmp_path):
    finding = check_pair(tmp_path, lambda c, fixed: loader_bound(c, 0 if fixed else 20_000), "input-wait", 4, 0.02)
    assert "num_workers" in finding["fix"]


def test_pinning_wins_nothing_while_the_loader_sets_the_pace(tmp_path):
    result = analyze(tmp_path, loader_bound, 20_000)
    assert rules(result) == ["input-wait"]
    pinning = only(result, "pageable-copy", "not_worth_fixing")
    assert pinning["saving_ns"]["high"] < 5e6
    assert "the loader sets the pace, at train.py:4" in pinning["why"]


def test_a_loader_limits_no_fix_in_the_evaluation_between_its_epochs(tmp_path):
    def program(c, fixed):
        for _ in range(6):
            began = c.now
            for batch in range(20):
                c.host(0, "blocked", "poll", line=4, under=LOADER, until=began + batch * 8000)
                step(c, pinned=True)
            for _ in range(40):
                c.copy("HtoD", 32 * MIB, "pinned" if fixed else "pageable", line=15)
                c.kernel(1000, name="evaluate", line=16)
                c.sync(line=17)

    before, true = true_saving(tmp_path, lambda c: program(c, False), lambda c: program(c, True))
    assert only(before, "pageable-copy")["saving_ns"]["expected"] == pytest.approx(true, rel=0.1)


def test_a_faster_loader_removes_no_other_wait(tmp_path):
    def program(c, fixed):
        for batch in range(STEPS):
            c.host(5000, "blocked", "sleep", line=3)
            c.host(0, "blocked", "poll", line=4, under=LOADER, until=0 if fixed else batch * 20_000)
            step(c, pinned=True)

    check_pair(tmp_path, program, "input-wait", 4, 0.03)


@pytest.mark.parametrize("epoch", [30, 100])
def test_a_wait_at_the_start_of_each_epoch_limits_no_other_fix(tmp_path, epoch):
    def program(c, fixed):
        for batch in range(5 * STEPS):
            c.host(60_000 if batch % epoch == 0 else 0, "blocked", "poll", line=4, under=LOADER)
            step(c, fixed)

    result = analyze(tmp_path, program, False)
    assert only(result, "pageable-copy")["saving_per_step_ns"]["expected"] == pytest.approx(2.68e6, rel=0.03)
    assert "input-wait" not in rules(result)


def test_taking_a_batch_over_is_no_sign_of_a_slow_loader(tmp_path):
    def program(c):
        for _ in range(STEPS):
            c.host(2000, "blocked", "socket", line=4, under=RECEIVE)
            step(c)

    result = analyze(tmp_path, program)
    assert "input-wait" not in rules(result)
    assert only(result, "pageable-copy")["saving_per_step_ns"]["expected"] == pytest.approx(2.68e6, rel=0.03)


def server(c, cause, under=(), fixed_length=False):
    chance = random.Random(1)
    for request in range(STEPS):
        length, until = (8000, 0) if fixed_length else (0, request * 12_000)
        c.host(length, "blocked", cause, line=4, under=under, until=until)
        step(c)
        c.kernel(chance.uniform(100, 600), line=8)
        c.sync(line=9)


@pytest.mark.parametrize(("cause", "under"), [("socket", ()), ("sleep", ()), ("lock", QUEUE), ("lock", ())])
def test_a_server_with_a_fixed_rate_is_promised_nothing(tmp_path, cause, under):
    result = analyze(tmp_path, server, cause, under)
    assert (rules(result), result["saving_ns"]["expected"]) == ([], 0)
    assert "sets the pace" in only(result, "pageable-copy", "not_worth_fixing")["why"]


@pytest.mark.parametrize("cause", ["socket", "sleep"])
def test_a_wait_of_a_fixed_length_moves_with_the_loop(tmp_path, cause):
    saving = only(analyze(tmp_path, server, cause, (), True), "pageable-copy")["saving_per_step_ns"]
    assert saving["expected"] == pytest.approx(2.68e6, rel=0.03)
    assert saving["low"] > 2e6


def test_a_sleep_that_drifts_is_no_timer(tmp_path):
    def program(c):
        chance = random.Random(1)
        for _ in range(2 * STEPS):
            c.host(chance.uniform(4950, 5050), "blocked", "sleep", line=4)
            step(c)

    saving = only(analyze(tmp_path, program), "pageable-copy")["saving_per_step_ns"]
    assert saving["expected"] == pytest.approx(2.68e6, rel=0.03)


def test_a_server_with_a_thread_for_each_request(tmp_path):
    def program(c):
        for request in range(STEPS):
            c.on_thread(1)
            c.host(0, "blocked", "poll", line=4, until=request * 12_000)
            c.on_thread(2 + request, c.now + 50)
            step(c)

    assert analyze(tmp_path, program)["saving_ns"]["expected"] < 5e6


def test_without_samples_the_range_covers_work_and_waiting(tmp_path):
    def program(c):
        for batch in range(STEPS):
            c.on_thread(1, batch * 20_000)
            step(c)

    finding = only(analyze(tmp_path, program), "pageable-copy")
    assert finding["saving_ns"]["low"] < 5e6 < 200e6 < finding["saving_ns"]["high"]
    assert "does not show whether the host works or waits" in finding["basis"]


def prefetching(c, fixed, sees_every=1):
    """A thread needs 5 ms for each batch, and can be two batches ahead."""
    taken = [0, 0]
    for batch in range(STEPS):
        c.on_thread(2)
        blocked = max(0, taken[batch] - c.now)
        missed = blocked if batch % sees_every else 0
        c.host(blocked - missed, "blocked", "lock", line=21, under=QUEUE)
        c.host(5000 + missed, "blocked", "sleep", line=20)
        c.copy("HtoD", MIB, stream=9, line=21)
        made = c.now
        c.on_thread(1)
        c.host(0, "blocked", "lock", line=29, under=QUEUE, until=made)
        taken.append(c.now)
        for _ in range(12):
            c.kernel(280, line=30)
            if not fixed:
                c.item(line=32)
            c.work(280)
    c.device_sync(line=40)


@pytest.mark.parametrize("sees_every", [1, 2])
def test_a_fix_wins_only_until_another_thread_sets_the_pace(tmp_path, sees_every):
    before, true = true_saving(tmp_path, lambda c: prefetching(c, False, sees_every), lambda c: prefetching(c, True))
    finding = only(before, "sync-readback")
    assert finding["saving_ns"]["expected"] == pytest.approx(true, rel=0.1)
    assert "another thread sets the pace, at train.py:20" in finding["why"]


def test_a_slow_thread_that_fills_the_queue(tmp_path):
    result = analyze(tmp_path, prefetching, True)
    assert only(result, "input-wait")["site"]["line"] == 29


@pytest.mark.parametrize(("monitor_work", "queue_wait"), [(0, 0), (1200, 0), (0, 1500)])
def test_a_monitor_holds_nothing_back(tmp_path, monitor_work, queue_wait):
    def program(c):
        for number in range(STEPS):
            c.host(queue_wait if number == 10 else 0, "blocked", "lock", line=4, under=QUEUE)
            step(c)
        end = c.now
        c.on_thread(2)
        while c.now + 20_000 < end:
            c.host(20_000, "blocked", "sleep", line=50)
            c.host(monitor_work, line=50)
            c.call("cudaMalloc", line=51)

    saving = only(analyze(tmp_path, program), "pageable-copy")["saving_per_step_ns"]
    assert saving["expected"] == pytest.approx(2.68e6, rel=0.06)


def building(c, under, downloads=False):
    for _ in range(STEPS):
        c.host(3000, line=3, under=under)
        c.copy("HtoD", 8 * MIB, line=5)
        for _ in range(40):
            c.work(90)
            c.kernel(10, line=6)
        if downloads:
            c.copy("DtoH", MIB, line=7)
            c.sync(line=7)


def test_batches_that_the_loops_own_thread_builds(tmp_path):
    for under, advice in [(FETCH, "num_workers"), ((), "another thread")]:
        result = analyze(tmp_path, building, under)
        finding = only(result, "input-wait")
        assert (finding["site"]["line"], finding["details"]["input_ns"]) == (3, pytest.approx(3e6 * STEPS, rel=0.03))
        assert advice in finding["fix"]
        assert ("DataLoader" in finding["fix"]) == (under == FETCH)


def test_code_that_may_need_the_last_result_is_not_moved_ahead(tmp_path):
    result = analyze(tmp_path, building, (), True)
    assert "input-wait" not in rules(result) + rules(result, suspected=True)


@pytest.mark.parametrize(
    ("seen", "row", "advice"),
    [
        ({}, "running step at train.py:3", "Make this code faster"),
        ({"cause": "garbage"}, "collecting garbage", "Freeze"),
        ({"state": "no_core"}, "waiting for a core", "more cores"),
        ({"under": [("python", "_compile", TORCH + "_dynamo/convert_frame.py")]}, "compiling at train.py:3", "shapes"),
        (None, "not seen, before train.py:6", ""),
    ],
)
def test_idle_time_is_named_by_what_was_seen(tmp_path, seen, row, advice):
    def program(c):
        for _ in range(STEPS):
            c.work(9000) if seen is None else c.host(9000, line=3, **seen)
            c.kernel(1000, line=6)

    finding = only(analyze(tmp_path, program), "gpu-idle")
    assert finding["table"]["rows"][0][1] == row
    assert advice in finding["fix"] if advice else finding["fix"] == ""
    assert "DataLoader" not in finding["fix"]
    saving = finding["saving_ns"]
    assert (saving["expected"], saving["high"]) == (0, pytest.approx(8e6 * STEPS, rel=0.03))


def test_launch_bound_code(tmp_path):
    def program(c):
        for _ in range(STEPS):
            for name in range(50):
                c.work(25)
                c.kernel(3, name=f"kernel{name}", line=6 if name < 40 else 7)

    finding = only(analyze(tmp_path, program), "gpu-idle")
    assert (finding["site"]["line"], finding["details"]["cause"]) == (6, "launching")
    assert "launches 50 kernels. A kernel runs for 3.00 us on average, and the host needs about 28." in finding["why"]
    assert "torch.compile" in finding["fix"]


def test_compiling_is_not_advised_for_a_librarys_generation(tmp_path):
    under = [("python", "linear", TORCH + "nn/functional.py"), ("python", "generate", TORCH[:-6] + "acme/text.py")]

    def program(c):
        for _ in range(STEPS):
            for name in range(50):
                c.work(25)
                c.kernel(3, name=f"kernel{name}", line=6, under=under)

    finding = only(analyze(tmp_path, program), "gpu-idle")
    assert finding["no_known_fix"] and "knows no fix" in finding["fix"]
    assert "compile" not in finding["fix"]


def test_a_call_on_the_autograd_thread_gets_the_line_of_backward(tmp_path):
    def program(c):
        autograd = c.ids["stack"]["autograd"] = len(c.ids["stack"]) + 1
        frame = c.native_frame("torch::autograd::Engine::thread_main", TORCH + "lib/libtorch_cpu.so")
        c.insert("stack", id=autograd, depth=0, frame=frame)
        own_stack = c.stack
        for _ in range(STEPS):
            c.kernel(20, line=10)
            c.on_thread(2, c.now + 20)
            c.stack = lambda *_: autograd
            for _ in range(10):
                c.work(200)
                c.kernel(200, name="backward")
                c.item()
            c.stack, end = own_stack, c.now
            c.on_thread(1)
            c.host(0, "blocked", "lock", line=11, under=BACKWARD, until=end)

    assert only(analyze(tmp_path, program), "sync-readback")["site"]["line"] == 11
    capture = record(tmp_path / "run.sqlite", program, kind=Capture)
    for pattern, used in ("::*Engine::thread_main", True), (":libtorch_cpu.so", True), ("::*PowBackward0*", False):
        result = check(0, "--max-saving", "100s", "--suppress", f"{pattern}=known", capture)
        assert result["suppressions"][0]["used"] == used


def test_the_cost_of_recording_comes_from_the_capture(tmp_path):
    def program(c, overhead):
        c.device(0, launch_overhead_ns=overhead, async_copy_overhead_ns=overhead)
        for _ in range(20_000):
            c.work(6)
            c.copy("HtoD", 256, line=5)

    cheap, dear = (only(analyze(tmp_path, program, ns), "small-copies")["saving_ns"]["expected"] for ns in (300, 2000))
    assert cheap - dear == pytest.approx(20_000 * 1700, rel=0.05)


def test_a_pytorch_trace_names_the_operator_that_the_host_ran(tmp_path):
    case = SHARED / "cases" / "inputs" / "idle_in_cpu_op.py"
    if not case.exists():
        pytest.skip(f"{case} is absent")
    subprocess.run([sys.executable, "-B", case, tmp_path / "trace.json"], check=True, cwd=ROOT)
    text = memtoll("report", tmp_path / "trace.json").stdout
    assert "aten::randn" in text
    assert "workers" not in text


def test_checks_from_before_input_wait_still_pass(tmp_path):
    def unsampled(c):
        for batch in range(STEPS):
            c.on_thread(1, batch * 20_000)
            step(c)

    baseline = record(tmp_path / "baseline", unsampled, hide("host_threads"))
    run = record(tmp_path / "run", lambda c: loader_bound(c, 20_000), kind=Capture)
    check(1, run, "--max-saving", "5%")
    check(0, run, "--max-saving", "5%", "--suppress", "gpu-idle=Known")
    assert any("input-wait was not compared" in note for note in check(0, run, "--baseline", baseline)["notes"])


def test_a_summary_keeps_later_sources_from_the_first_release(tmp_path):
    run = record(tmp_path / "run", lambda c: loader_bound(c, 0), hide("host_threads"), kind=Capture)
    summary = tmp_path / "summary"
    memtoll("summarize", run, "-o", summary)
    (file,) = summary.iterdir()
    assert b'"later_sources":["host_threads"]' in gzip.decompress(file.read_bytes())
    assert report(summary)["not_seen"] == report(run)["not_seen"]
