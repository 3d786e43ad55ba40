"""The rules about waits, churn and an idle GPU."""

import pytest

from support.cases import analyze, check_pair, only, rules
from support.timeline import GIB, MIB


def test_a_readback_that_stalls_a_loop(tmp_path):
    def program(c, fixed):
        for _ in range(200):
            with c.range("step"):
                c.work(1000)
                c.kernel(1300, line=22)
                if not fixed:
                    c.item(line=23)
        c.item(line=24)

    top = check_pair(tmp_path, program, "sync-readback", 23, tolerance=0.02)
    assert top["range"] == "step"
    assert top["saving_per_step_ns"]["expected"] == pytest.approx(1_020_000, rel=0.02)


def test_a_hidden_readback_for_each_parameter(tmp_path):
    def program(c):
        for _ in range(20):
            c.kernel(100, name="forward", line=40)
            for _ in range(30):
                c.work(50)
                c.item(line=41)
                c.kernel(60, name="update", line=41)

    finding = only(analyze(tmp_path, program), "sync-readback")
    assert (finding["site"]["line"], finding["count"], finding["steps"]) == (41, 600, 20)
    assert finding["what"].startswith("A value is read back here")


def test_a_long_wait_that_is_not_the_cause_names_the_volume(tmp_path):
    def program(c):
        for step in range(5):
            for piece in range(20):
                c.copy("HtoD", GIB, address=(step * 20 + piece + 1) * GIB, line=10)
            for _ in range(100):
                c.item(line=12)

    report = analyze(tmp_path, program)
    assert rules(report) == []
    finding = only(report, "sync-readback", "not_worth_fixing")
    assert finding["waited_ns"] > 2e9
    assert finding["saving_ns"]["high"] < 0.02e9
    assert "GiB: that volume sets the pace" in finding["why"]


def test_a_constant_built_in_the_loop_is_one_finding(tmp_path):
    def program(c, fixed):
        for _ in range(200):
            if not fixed:
                c.copy("HtoD", 4, "pageable", line=30)
                c.sync(line=30)
            c.work(300)
            c.kernel(5000, line=31)
        c.device_sync(line=32)

    top = check_pair(tmp_path, program, "needless-sync", 30)
    assert "torch.full" in top["fix"]
    assert top["trap"].startswith("Pinning does not help")
    assert rules(analyze(tmp_path, program, False)) == ["needless-sync"]


def memset_pinned(c, **where):
    end = c.queue(2, 7, (0, "compute"), 64, kind="memset", dst_kind="pinned")
    c.call("cudaMemset", until=end, **where)


def wait_for_event(c, **where):
    c.record(0x10)
    c.call("cudaEventSynchronize", until=c.events[0x10], address=0x10, **where)


WAITS = {
    "device": lambda c, **where: c.device_sync(**where),
    "stream": lambda c, **where: c.sync(**where),
    "unnamed stream": lambda c, **where: c.call("cudaStreamSynchronize", until=c.streams[7], **where),
    "event": wait_for_event,
    "free": lambda c, **where: c.device_sync("cudaFree", **where),
    "memset": memset_pinned,
}


@pytest.mark.parametrize("wait", WAITS)
def test_needless_sync(tmp_path, wait):
    def program(c, fixed):
        for _ in range(100):
            c.kernel(800, line=5)
            if not fixed:
                WAITS[wait](c, line=6)
            c.work(500)
        c.device_sync(line=8)

    check_pair(tmp_path, program, "needless-sync", 6, tolerance=0.05, file="app.cu")


def test_a_wait_with_a_busy_gpu_is_not_worth_fixing(tmp_path):
    def program(c):
        for _ in range(100):
            c.kernel(20_000, line=5)
            c.device_sync(line=6)

    report = analyze(tmp_path, program)
    assert report["findings"] == []
    assert only(report, "needless-sync", "not_worth_fixing")["waited_ns"] > 1.9e9


def test_a_wait_for_something_unseen_promises_nothing(tmp_path):
    def program(c):
        for _ in range(100):
            c.kernel(10, line=5)
            c.call("cudaStreamSynchronize", time=50_000, stream=7, line=6)

    assert rules(analyze(tmp_path, program)) == []


def test_two_waits_that_only_pay_together_are_one_finding(tmp_path):
    def program(c, fixed):
        for _ in range(100):
            c.work(900)
            c.kernel(1000, line=5)
            if not fixed:
                c.item(line=6)
                c.work(150)
                c.device_sync(line=7)
        c.device_sync(line=8)

    top = check_pair(tmp_path, program, "sync-readback", 6)
    assert [site["line"] for site in top["other_sites"]] == [7]
    assert rules(analyze(tmp_path, program, False)) == ["sync-readback"]


def test_polls_and_a_second_threads_wait_are_charged_once_to_the_copy(tmp_path):
    def program(c):
        for _ in range(100):
            c.work(1000)
            c.kernel(2000)
            c.call("cuStreamQuery", time=300, stream=7, amount=256)
            c.on_thread(2, start=c.now + 10)
            c.call("cuStreamSynchronize", until=c.streams[7], stream=7)
            c.on_thread(1, start=c.now + 10)
            c.copy("DtoH", 8, "pageable", "cuMemcpyDtoHAsync")

    report = analyze(tmp_path, program, file="run.jl", command="julia run.jl", executable="/opt/julia/bin/julia")
    assert rules(report) == ["sync-readback"]
    finding = report["findings"][0]
    assert finding["blocked_ns"] + finding["waited_ns"] == pytest.approx(200e6, rel=0.03)
    assert finding["saving_ns"]["expected"] == pytest.approx(100e6, rel=0.1)
    assert "CuArray" in finding["fix"]


def test_pin_churn(tmp_path):
    def program(c, fixed):
        for step in range(100):
            if not fixed or step == 0:
                c.call("cudaHostRegister", time=700, amount=16 * MIB, line=21)
            c.copy("HtoD", 16 * MIB, line=22)
            c.kernel(300, line=23)
            c.sync(line=24)
            if not fixed:
                c.call("cudaHostUnregister", time=300, line=25)

    top = check_pair(tmp_path, program, "pin-churn", 21, tolerance=0.03, file="app.cu")
    assert top["count"] == 100


def many_threads(c, pin):
    """Whichever of 24 threads is furthest behind goes next."""
    steps = {thread: 0 for thread in range(1, 25)}
    while steps:
        thread = min(steps, key=lambda other: c.clocks[other])
        c.on_thread(thread)
        number, sending = divmod(steps[thread], 2)
        if sending:
            c.copy("HtoD", 4096, "pinned" if pin else "pageable", stream=20 + thread, line=7)
            c.kernel(1, stream=20 + thread, line=8)
        elif pin:
            c.call("cudaHostAlloc", time=12_000 if number + thread == 12 else 400, amount=4096, line=7)
        steps[thread] += 1
        if steps[thread] == 20:
            del steps[thread]


def test_pinning_on_every_call_shows_the_tail(tmp_path):
    finding = only(analyze(tmp_path, many_threads, True), "pin-churn")
    assert finding["details"]["worst_ns"] == 12_000_000
    (row,) = finding["table"]["rows"]
    assert (row[2][:2], row[3][:4], row[4]) == ("39", "11.9", "12.0 ms")
    assert finding["saving_ns"]["expected"] < finding["blocked_ns"] / 10


def test_copying_directly_is_not_told_to_pin_again(tmp_path):
    assert rules(analyze(tmp_path, many_threads, False)) == []


def test_setting_up_many_buffers_is_no_churn(tmp_path):
    def program(c):
        for take, give_back in ("cudaHostAlloc", "cudaFreeHost"), ("cudaMalloc", "cudaFree"):
            for _ in range(50):
                c.call(take, time=2000, amount=MIB, line=3)
            c.kernel(1000, line=4)
            c.device_sync(line=5)
            for _ in range(50):
                c.call(give_back, time=500, line=6)

    assert analyze(tmp_path, program, file="app.cu")["findings"] == []


def test_emptying_the_cache_is_one_finding_at_that_line(tmp_path):
    def program(c, fixed):
        for step in range(60):
            for line in (10, 11, 12):
                if not fixed or step == 0:
                    c.call("cudaMalloc", time=900, amount=GIB, line=line)
                c.kernel(500, line=line)
            for _ in range(0 if fixed else 3):
                c.device_sync("cudaFree", time=300, line=15)
        c.device_sync(line=16)

    top = check_pair(tmp_path, program, "alloc-churn", 15, tolerance=0.05)
    assert top["other_sites"] == []
    assert "every tenth step" in top["fix"]
    assert "3.00 GiB stays reserved" in top["price"]


def test_each_line_that_empties_the_cache_is_named(tmp_path):
    def program(c, fixed):
        for step in range(100):
            for line in (10, 20):
                if not fixed or step == 0:
                    c.call("cudaMalloc", time=1000, line=line, address=line << 30, amount=64 * MIB)
                c.kernel(500, line=line + 5)
                c.sync(line=line + 6)
                if not fixed:
                    c.call("cudaFree", time=1000, line=line + 1, address=line << 30)

    top = check_pair(tmp_path, program, "alloc-churn", 11, tolerance=0.05)
    assert [site["line"] for site in top["other_sites"]] == [21]


def test_emptying_a_cache_of_expandable_segments_is_churn(tmp_path):
    def program(c, fixed):
        for step in range(50):
            for api in ["cuMemCreate"] * 20 + ["cuMemMap"] * 20 if not fixed or step == 0 else []:
                c.call(api, time=99, line=5)
            c.kernel(3000, line=5)
            if not fixed:
                c.sync(line=9)
                for api in ["cuMemUnmap", "cuMemRelease"] * 20:
                    c.call(api, time=99, line=9)
        c.device_sync(line=12)

    top = check_pair(tmp_path, program, "alloc-churn", 9, tolerance=0.05)
    assert top["count"] == 50 * 20
    assert "empty_cache" in top["fix"]
    assert rules(analyze(tmp_path, program, False)) == ["alloc-churn"]


def test_emptying_a_cache_is_churn_even_where_only_its_wait_costs_time(tmp_path):
    def program(c):
        for _ in range(50):
            c.work(500)
            c.kernel(3000, line=5)
            c.call("cudaMalloc", time=60, line=5, amount=1 << 20)
            c.kernel(3000, line=5)
            c.device_sync("cudaFree", line=9)

    assert rules(analyze(tmp_path, program)) == ["alloc-churn"]


def map_pages(c, threads, serialised):
    """With one lock, a call that finds it free takes 20 us, and handing it over costs 10 more."""
    free_at = 0
    for call in range(4000):
        c.on_thread(call % threads + 1)
        if call % 200 == 0:
            c.work(max(0, free_at - c.now))
        contended = serialised and free_at > c.now
        c.call("cuMemSetAccess", time=30 if contended else 20, until=free_at if serialised else 0, line=24)
        free_at = c.now - 1


def test_vmm_contention(tmp_path):
    report = analyze(tmp_path, map_pages, 4, True, file="app.cu")
    finding = only(report, "vmm-contention")
    assert finding["site"]["line"] == 24
    assert finding["table"]["columns"][1:5] == ["Threads inside", "Count", "p50", "p99"]
    assert ["cuMemSetAccess", "4"] in [row[:2] for row in finding["table"]["rows"]]
    assert "one thread" in finding["fix"]


@pytest.mark.parametrize(("threads", "serialised"), [(1, True), (4, False)])
def test_vmm_calls_that_do_not_queue_up(tmp_path, threads, serialised):
    assert analyze(tmp_path, map_pages, threads, serialised, file="app.cu")["findings"] == []


def feed(c, loading):
    c.work(3_000_000)
    for _ in range(20):
        c.work(loading)
        c.kernel(10_000, line=50)
    c.device_sync(line=51)


def test_gpu_idle_names_the_next_call_where_the_host_was_not_seen(tmp_path):
    finding = only(analyze(tmp_path, feed, 50_000), "gpu-idle")
    assert finding["suspected"]
    assert finding["details"]["idle_ns"] == pytest.approx(19 * 40e6, rel=0.01)
    assert finding["table"]["rows"][0][1] == "not seen, before train.py:50"


def test_start_up_and_hidden_host_work_are_not_idle_time(tmp_path):
    assert analyze(tmp_path, feed, 9000)["findings"] == []
