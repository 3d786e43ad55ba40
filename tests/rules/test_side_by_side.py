"""Savings where threads and streams run side by side, and where copies lie in graphs."""

import lzma

import pytest

from support.cases import analyze, check_pair, only, rules
from support.product import SHARED, report
from support.timeline import GIB, KIB, Capture


def two_streams(blocks):
    def program(c, fixed):
        c.device(0, multiprocessors=132)
        for _ in range(200):
            for stream in (8, 9):
                c.kernel(900, stream=stream, blocks=blocks, line=5)
                if not fixed:
                    c.sync(stream, line=6)
        c.device_sync(line=7)

    return program


def test_small_kernels_run_side_by_side(tmp_path):
    check_pair(tmp_path, two_streams(60), "needless-sync", 6, 0.02, file="app.cu")


@pytest.mark.parametrize("blocks", [None, 70, 1000])
def test_kernels_that_do_not_fit_together_take_turns(tmp_path, blocks):
    assert analyze(tmp_path, two_streams(blocks), False, file="app.cu")["saving_ns"]["high"] < 10e6


@pytest.mark.parametrize("host_work", [300, 2700, 2900, 9000])
def test_a_saving_is_handed_from_the_autograd_thread_to_the_main_one(tmp_path, host_work):
    def program(c, fixed):
        for _ in range(100):
            for _ in range(5):
                c.work(50)
                c.kernel(20, name="forward", line=10)
            c.on_thread(2, c.now + 20)
            for _ in range(20):
                c.work(200)
                c.kernel(200, name="backward", line=20)
                if not fixed:
                    c.item(line=21)
            c.on_thread(1, c.now + 20)
            c.work(host_work)
            c.kernel(20, name="update", line=30)
        c.device_sync(line=40)

    slow, fixed = (analyze(tmp_path, program, version) for version in (False, True))
    assert slow["saving_ns"]["expected"] == pytest.approx(slow["wall_ns"] - fixed["wall_ns"], rel=0.03)


def test_copies_that_queue_up_behind_other_threads(tmp_path):
    def program(c, fixed):
        c.device(0, multiprocessors=132)
        turn = 0
        for _ in range(200):
            for thread in (1, 2, 3):
                c.on_thread(thread)
                c.kernel(200, stream=thread, blocks=8, line=5)
                if not fixed:  # The copy waits for the driver, which the thread before it holds for a whole kernel.
                    c.streams[thread] = max(c.streams[thread], turn + 200)
                c.copy("DtoH", 16 * KIB, "pinned" if fixed else "pageable", stream=thread, line=6)
                if fixed:
                    c.sync(thread, line=7)
                turn = c.now

    finding = check_pair(tmp_path, program, "pageable-copy", 6, file="app.cu")
    assert "not slow" in finding["why"]


def test_one_threads_small_pageable_copies_queue_behind_nothing(tmp_path):
    def program(c):
        for _ in range(200):
            c.kernel(200, line=5)
            c.streams[7] += 300
            c.copy("DtoH", 16 * KIB, "pageable", line=6)

    assert "pageable-copy" not in rules(analyze(tmp_path, program, file="app.cu"))


def graph(c, captured_at, copies=1):
    for line in captured_at:
        c.device_sync(line=2)
        for copy in range(copies):
            c.call("cudaMemcpyAsync", amount=GIB, line=line + copy)
    for _ in range(100):
        for _ in range(copies):
            c.queue(700, 7, (0, "compute"), GIB, kind="copy", direction="DtoD", src_kind="device", dst_kind="device")
        c.queue(100, 7, (0, "compute"), kind="kernel", name=c.string("add"))
        c.call("cudaGraphLaunch", line=30)
    c.device_sync(line=31)


def test_a_copy_in_a_graph_has_the_line_that_captured_it(tmp_path):
    findings = analyze(tmp_path, graph, [10, 10], 2)["findings"]
    assert sorted((each["rule"], each["site"]["line"]) for each in findings) == [
        ("device-copy", 10),
        ("device-copy", 11),
    ]
    assert all(each["saving_ns"]["expected"] == pytest.approx(70e6, rel=0.02) for each in findings)
    assert "CUDA graph" in findings[0]["what"]


@pytest.mark.parametrize("captured_at", [[], [10, 20]])
def test_a_copy_whose_capture_is_unknown_gets_no_line(tmp_path, captured_at):
    assert rules(analyze(tmp_path, graph, captured_at)) == []


def test_work_that_was_queued_before_the_recording_keeps_its_place_in_the_stream(tmp_path):
    c = Capture(tmp_path / "run.sqlite")
    for _ in range(100):  # The host is far ahead, so these kernels have no calls, and run among later calls.
        c.queue(1000, 7, (0, "compute"), kind="kernel", name=c.string("work"))
    c.calls += 1
    for _ in range(2):
        for _ in range(50):
            c.work(100)
            c.kernel(1000, line=5)
        c.item(line=6)
    assert c.report()["saving_ns"]["high"] < 2e6


def unpacked(folder, name):
    packed = SHARED / name
    if not packed.exists():
        pytest.skip(f"{packed} is absent")
    (folder / "capture.sqlite").write_bytes(lzma.decompress(packed.read_bytes()))
    return report(folder / "capture.sqlite")


@pytest.mark.parametrize(
    ("name", "rule", "line", "measured_ms"),
    [
        ("two_streams", "needless-sync", 18, 373),
        ("graph_copy", "device-copy", 12, 790),
        ("prefetch_thread", "sync-readback", 32, 353),
        ("loader_bound", "pageable-copy", 27, 10),
    ],
)
def test_real_captures_without_samples_cover_the_measured_saving(tmp_path, name, rule, line, measured_ms):
    finding = only(unpacked(tmp_path, f"workloads/captures/{name}-slow.sqlite.xz"), rule)
    assert finding["site"]["line"] == line
    assert finding["saving_ns"]["low"] <= measured_ms * 1e6 <= finding["saving_ns"]["high"]


def test_a_busy_gpu_leaves_a_readback_nothing_to_win(tmp_path):
    result = unpacked(tmp_path, "captures/nsys/two-gpus-two-processes.sqlite.xz")
    assert only(result, "sync-readback", "not_worth_fixing")["saving_ns"]["high"] < 7e6
    assert result["saving_ns"]["high"] < 49e6  # Its uploads alone fill 920 of its 969 ms.
