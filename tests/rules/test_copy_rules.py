"""The rules about how copies move their data."""

import pytest

from support.cases import analyze, check_pair, only, rules
from support.timeline import GIB, KIB, MIB

BASE = 0x7F0000000000


def test_pageable_copy_of_a_reused_buffer(tmp_path):
    def program(c, fixed):
        if fixed:
            c.call("cudaHostAlloc", time=3400, line=9)
        for _ in range(200):
            c.copy("HtoD", 8 * MIB, "pinned" if fixed else "pageable", line=12)
            if not fixed:
                c.sync(line=12)

    top = check_pair(tmp_path, program, "pageable-copy", 12)
    assert (top["count"], top["bytes"], top["steps"]) == (200, 1600 * MIB, 200)
    assert top["blocked_ns"] == pytest.approx(200 * 853_000, rel=0.01)
    assert "cudaMemcpyAsync was not asynchronous" in top["why"]
    assert "pin_memory=True" in top["fix"]
    assert "`pin_memory()` just before one copy" in top["trap"]
    assert top["price"].startswith("8.00 MiB")


def test_blocked_time_leaves_out_the_wait_for_earlier_kernels(tmp_path):
    def program(c):
        for _ in range(50):
            c.kernel(5000, line=3)
            c.copy("DtoH", 10_000_000, "pageable", "cudaMemcpy", line=4)

    finding = only(analyze(tmp_path, program, file="app.cu"), "pageable-copy")
    assert finding["blocked_ns"] == pytest.approx(50 * 1_006_000, rel=0.01)
    assert finding["waited_ns"] == pytest.approx(50 * 5_000_000, rel=0.01)
    assert "cudaMallocHost" in finding["fix"]


def test_one_pageable_copy_is_not_told_to_pin(tmp_path):
    report = analyze(tmp_path, lambda c: c.copy("HtoD", GIB, "pageable", line=5))
    assert report["findings"] == []
    assert only(report, "pageable-copy", "not_worth_fixing")["saving_ns"]["expected"] == 0


def send_weights(c, gbps=None, **paging):
    for piece in range(100):
        call = c.copy("HtoD", 8 * MIB, "pageable", gbps=gbps, address=BASE + piece * 8 * MIB, line=20)
        c.paging(call, file="/data/model.safetensors", **paging)


def test_a_cached_file_is_named_but_its_cheap_faults_are_not_blamed(tmp_path):
    report = analyze(tmp_path, lambda c: send_weights(c, minor=4, system=30))
    assert rules(report) == ["pageable-copy"]
    finding = report["findings"][0]
    assert finding["details"]["file"] == "/data/model.safetensors"
    assert "4 threads" in finding["fix"]
    assert "one thread" in finding["trap"]


def test_weights_from_a_cold_file_leave_out_the_reading_that_remains(tmp_path):
    report = analyze(tmp_path, lambda c: send_weights(c, 0.1, major=64, off_cpu=83_000, disk=8 * MIB))
    finding = only(report, "demand-paged-copy")
    assert "/data/model.safetensors" in finding["what"]
    assert finding["details"]["limit"] == "disk"
    assert finding["saving_ns"]["expected"] == pytest.approx(8.3e9 - 800 * MIB / 1.5, rel=0.01)


def test_a_disk_that_already_streams_is_named_and_promises_nothing(tmp_path):
    report = analyze(tmp_path, lambda c: send_weights(c, 2, minor=6, off_cpu=3000, disk=8 * MIB))
    assert report["findings"] == []
    assert "The disk is the limit" in only(report, "demand-paged-copy", "not_worth_fixing")["why"]


def test_a_fresh_destination(tmp_path):
    def program(c, fixed):
        if fixed:
            c.call("cudaHostAlloc", time=26_000, line=7)
        for _ in range(40):
            c.kernel(100, line=8)
            call = c.copy("DtoH", 64 * MIB, "pinned" if fixed else "pageable", gbps=None if fixed else 2, line=9)
            c.paging(call, **({} if fixed else {"minor": 16384, "system": 26_000}))
            c.sync(line=9)

    top = check_pair(tmp_path, program, "demand-paged-copy", 9)
    assert "never been touched" in top["what"]
    assert top["details"]["minor_faults"] == 40 * 16384
    assert "synchronize before you read" in top["trap"]


def test_without_fault_counts_the_same_copies_are_only_pageable(tmp_path):
    def program(c):
        c.source("host_faults", "faults_not_counted")
        for _ in range(40):
            c.copy("DtoH", 64 * MIB, "pageable", gbps=2, line=9)

    assert rules(analyze(tmp_path, program)) == ["pageable-copy"]


def chunks(api):
    def program(c, fixed):
        for chunk in range(200):
            stream = 13 + chunk % 2 if fixed else 7
            c.work(5)
            c.copy("HtoD", 32 * MIB, api="cudaMemcpyAsync" if fixed else api, stream=stream, line=19)
            c.kernel(750, stream=stream, line=20)
        c.device_sync(line=22)

    return program


def test_sync_copy(tmp_path):
    top = check_pair(tmp_path, chunks("cuMemcpyHtoD"), "sync-copy", 19, file="app.cu")
    assert "cuMemcpyHtoDAsync" in top["fix"]


def test_no_overlap(tmp_path):
    top = check_pair(tmp_path, chunks("cudaMemcpyAsync"), "no-overlap", 19, file="app.cu")
    assert "share one stream" in top["why"]
    assert "Overlap is possible" in top["why"]


def test_no_overlap_says_when_the_gpu_cannot_overlap(tmp_path):
    def program(c):
        c.device(0, copy_engines=0)
        chunks("cudaMemcpyAsync")(c, False)

    report = analyze(tmp_path, program, file="app.cu")
    assert rules(report) == []
    assert "not possible" in only(report, "no-overlap", "not_worth_fixing")["why"]


def test_a_prefetching_side_stream_is_left_alone(tmp_path):
    def program(c):
        for step in range(100):
            c.work(700)
            c.copy("HtoD", 16 * MIB, stream=13, address=BASE + step % 2 * GIB, line=4)
            c.record(0x10, stream=13)
            c.stream_waits(7, 0x10)
            c.kernel(900, line=6)
        c.device_sync(line=7)

    assert analyze(tmp_path, program)["findings"] == []


def test_blocking_copies_that_are_slight_beside_the_kernels_are_not_worth_fixing(tmp_path):
    def program(c):
        for _ in range(50):
            c.copy("HtoD", MIB, api="cudaMemcpy", line=3)
            c.kernel(10_000, line=4)

    report = analyze(tmp_path, program, file="app.cu")
    assert rules(report) == []
    assert only(report, "sync-copy", "not_worth_fixing")["site"]["line"] == 3


def offload(size):
    def program(c, fixed=False):
        for _ in range(20):
            c.kernel(200, line=3)
            for block in range(1 if fixed else 400):
                c.copy("DtoH", 400 * size if fixed else size, address=BASE + block * size, line=5)
            c.sync(line=6)

    return program


def test_small_blocks_should_be_batched(tmp_path):
    # The made-up calls hold none of the recorder's overhead that the saving leaves out.
    top = check_pair(tmp_path, offload(4 * KIB), "small-copies", 5, tolerance=0.4, file="cache.cu")
    assert (top["count"], top["steps"]) == (8000, 20)
    assert "CUDA 12.8" in top["trap"]
    assert "graph capture" in top["trap"]


def test_large_blocks_gain_nothing_from_a_batch(tmp_path):
    assert "small-copies" not in rules(analyze(tmp_path, offload(2 * MIB), file="cache.cu"))


def test_device_copy(tmp_path):
    def program(c, fixed):
        for _ in range(200):
            if not fixed:
                c.copy("DtoD", GIB, line=13)
            c.kernel(350, line=13)
        c.item(line=14)

    assert "no peer copies" in check_pair(tmp_path, program, "device-copy", 13)["why"]


def test_peer_copies_are_neither_device_copies_nor_staged(tmp_path):
    def program(c):
        for _ in range(200):
            c.copy("PtoP", GIB, line=13)
            c.kernel(350, line=14)

    report = analyze(tmp_path, program)
    assert report["totals"]["by_direction"]["PtoP"]["copies"] == 200
    assert report["findings"] == []


def relay(c, device):
    for _ in range(50):
        c.kernel(100, line=3)
        c.copy("DtoH", 64 * MIB, "pageable", line=4)
        c.copy("HtoD", 64 * MIB, "pageable", device=device, stream=7 + device, line=4)


def test_staged_peer_copy(tmp_path):
    report = analyze(tmp_path, relay, 1)
    assert rules(report) == ["staged-peer-copy"]
    assert "from GPU 0 to the host, and from there to GPU 1" in report["findings"][0]["what"]


def test_a_round_trip_is_suspected_and_is_not_staging(tmp_path):
    report = analyze(tmp_path, relay, 0)
    assert "staged-peer-copy" not in rules(report)
    assert "50 round trips" in only(report, "repeated-copy")["what"]


def resend(c, refill):
    for _ in range(100):
        c.work(refill)
        c.copy("HtoD", 16 * MIB, line=8)
        c.kernel(5, line=9)
    c.device_sync(line=10)


def test_a_suspected_finding_ranks_last_and_stays_out_of_the_total(tmp_path):
    def program(c):
        resend(c, 0)
        for _ in range(20):
            c.copy("DtoD", GIB, line=11)

    report = analyze(tmp_path, program)
    proven, suspected = report["findings"]
    assert (proven["rule"], suspected["rule"]) == ("device-copy", "repeated-copy")
    assert "suspected" in suspected["why"]
    assert suspected["price"].startswith("About 16.0 MiB")
    assert suspected["saving_ns"]["high"] > proven["saving_ns"]["expected"] == report["saving_ns"]["expected"]
    assert suspected["saving_ns"]["expected"] == 0


def test_a_pinned_buffer_that_the_host_had_time_to_refill_is_not_suspected(tmp_path):
    assert "repeated-copy" not in rules(analyze(tmp_path, resend, 2000), suspected=True)


@pytest.mark.parametrize(
    ("link", "facts", "advice"),
    [
        ({"pcie_width": 4, "pcie_max_width": 16}, {}, "slot with all its lanes"),
        ({"numa_node": 1}, {"cpu_numa_nodes": "0"}, "--cpunodebind=1 --membind=1"),
        ({"numa_node": 0}, {"cpu_numa_nodes": "0"}, "memtoll doctor"),
    ],
)
def test_slow_link(tmp_path, link, facts, advice):
    def program(c, fixed):
        c.device(0, **link)
        for piece in range(20):
            c.copy("HtoD", 256 * MIB, gbps=52 if fixed else 12, address=BASE + piece * GIB, line=2)
        c.device_sync(line=3)

    top = check_pair(tmp_path, program, "slow-link", 2, **facts)
    assert "PCIe 5 x" in top["what"]
    assert advice in top["fix"]


def test_copies_that_run_both_ways_at_once_do_not_show_a_slow_link(tmp_path):
    def program(c):
        for piece in range(20):
            c.copy("HtoD", 256 * MIB, gbps=25, stream=13, address=BASE + piece * GIB, line=2)
            c.copy("DtoH", 256 * MIB, gbps=25, stream=14, line=3)

    assert analyze(tmp_path, program)["findings"] == []


@pytest.mark.parametrize(("gbps", "rule"), [(3, "demand-paged-copy"), (9.5, "pageable-copy")])
def test_faults_are_judged_by_the_slowdown_where_system_time_misses_them(tmp_path, gbps, rule):
    def program(c):
        c.device(0, pageable_htod_rate=10 * 10**9)
        for piece in range(200):
            call = c.copy("HtoD", 2 * MIB, "pageable", gbps=gbps, address=BASE + piece * 2 * MIB, line=13)
            c.paging(call, minor=512, system=50)

    assert rules(analyze(tmp_path, program)) == [rule]


PACKAGES = "/venv/lib/python3.12/site-packages"


@pytest.mark.parametrize(
    ("capture", "api", "words"),
    [
        ({}, "cudaMemcpyAsync", "pin_memory=True"),
        (
            {"under": [("python", "array", f"{PACKAGES}/cupy/_creation/from_data.py")]},
            "cudaMemcpy",
            "cupyx.empty_pinned",
        ),
        ({"under": [("python", "device_put", f"{PACKAGES}/jax/_src/api.py")]}, "cuMemcpyHtoD", "pinned_host"),
        ({"under": [("python", "to_device", f"{PACKAGES}/numba/cuda/api.py")]}, "cuMemcpyHtoD", "cuda.pinned_array"),
        ({"file": "app.c", "under": [("native", "jl_apply", "/opt/lib/libjulia.so.1")]}, "cuMemcpyHtoD", "CUDA.pin"),
        ({"file": "app.cu"}, "cudaMemcpy", "cudaMallocHost"),
        ({"file": "app.cu"}, "cuMemcpyHtoD", "cuMemHostAlloc"),
    ],
)
def test_the_fix_speaks_the_framework_in_the_stack(tmp_path, capture, api, words):
    def program(c):
        for _ in range(50):
            c.copy("HtoD", 8 * MIB, "pageable", api, line=3)

    assert words in only(analyze(tmp_path, program, **capture), "pageable-copy")["fix"]
