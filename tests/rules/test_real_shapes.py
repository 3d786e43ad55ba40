"""Shapes of real programs that could make a saving vanish, or invent one."""

import pytest

from support.cases import analyze, check_pair, only, rules
from support.product import report
from support.timeline import GIB, MIB, Capture

BASE = 0x7F0000000000


def test_a_watchdog_thread_does_not_hide_a_saving(tmp_path):
    def program(c, fixed):
        for _ in range(50):
            c.copy("HtoD", 20 * MIB, "pinned" if fixed else "pageable", "cudaMemcpy", line=10)
            c.kernel(20, line=11)
        end = c.now
        c.on_thread(2)
        while c.now + 1000 < end:
            c.work(1000)
            c.call("cudaEventQuery", time=1, address=0x99, line=50)

    assert check_pair(tmp_path, program, "pageable-copy", 10, tolerance=0.15, file="app.cu")["steps"] == 50


def test_a_few_copies_that_fault_do_not_mark_the_steps(tmp_path):
    def program(c):
        for step in range(200):
            call = c.copy("HtoD", 2 * MIB, "pageable", line=10)
            if step % 66 == 0:
                c.paging(call, minor=1)
            c.sync(line=10)

    assert only(analyze(tmp_path, program), "pageable-copy")["steps"] == 200


def test_polls_that_give_up_are_no_wait(tmp_path):
    def program(c):
        for _ in range(100):
            c.kernel(10_000, line=9)
            c.record(5)
            c.call("cudaEventQuery", time=30, address=5, amount=6, line=10)
            c.work(9000)

    assert analyze(tmp_path, program)["findings"] == []


@pytest.mark.parametrize("arguments", [["--nvtx", "log"], ["--device", "0"]])
def test_a_filter_invents_no_saving(tmp_path, arguments):
    c = Capture(tmp_path / "run.sqlite")
    for _ in range(100):
        c.kernel(20_000, device=1, stream=8, line=8)
        c.work(5000)
        with c.range("log"):
            c.kernel(5000, line=9)
            c.item(line=10)
    c.device_sync(line=11)
    c.close()
    result = report(c.path, *arguments)
    assert (result["totals"]["copies"], result["totals"]["kernels"]) == (100, 100)
    assert rules(result) == []


def test_a_fault_spread_over_many_lines_is_one_finding(tmp_path):
    def program(c, fixed):
        for _ in range(20):
            for line in range(10, 110):
                c.work(300)
                c.kernel(300, line=500)
                if not fixed:
                    c.item(line=line)
        c.device_sync(line=600)

    before, after = (analyze(tmp_path, program, fixed) for fixed in (False, True))
    finding = only(before, "sync-readback")
    assert (finding["count"], len(finding["other_sites"])) == (2000, 16)
    assert finding["saving_ns"]["expected"] == pytest.approx(before["wall_ns"] - after["wall_ns"], rel=0.1)


def test_a_process_that_another_outlasts_keeps_its_finding_but_shortens_nothing(tmp_path):
    long, short = Capture(tmp_path / "long.sqlite", pid=1), Capture(tmp_path / "short.sqlite", pid=2)
    long.kernel(10_000_000, line=3)
    for _ in range(100):
        short.copy("HtoD", 8 * MIB, "pageable", "cudaMemcpy", line=5)
    long.close()
    short.close()
    result = report(tmp_path)
    assert result["saving_ns"]["expected"] == 0
    assert only(result, "pageable-copy")["saving_ns"]["expected"] > 50e6
    assert "others ran beside them" in result["notes"][0]


def test_the_wait_of_a_double_buffer_is_needed(tmp_path):
    def program(c):
        for step in range(100):
            event, stream = 1 + step % 2, 8 + step % 2
            if step >= 2:
                c.call("cudaEventSynchronize", until=c.events[event], address=event, line=9)
            c.work(8000 if step % 10 == 0 else 1000)
            c.copy("HtoD", 16 * MIB, stream=stream, line=10)
            c.kernel(2000, stream=stream, line=11)
            c.record(event, stream=stream)

    assert rules(analyze(tmp_path, program, file="app.cu")) == []


def test_the_first_wait_after_a_download_belongs_to_it(tmp_path):
    def program(c):
        for _ in range(100):
            c.kernel(3000, line=10)
            c.copy("DtoH", 4096, line=11)
            c.kernel(5, line=12)
            c.sync(line=13)
            c.work(3000)

    result = analyze(tmp_path, program, file="app.cu")
    assert rules(result) == ["sync-readback"]
    assert [site["line"] for site in result["findings"][0]["other_sites"]] == [13]


def test_a_few_long_waits_are_priced_too(tmp_path):
    def program(c):
        for _ in range(3):
            c.kernel(1e6, line=10)
            c.device_sync(line=11)
            c.work(1e6)
        c.kernel(5, line=10)

    assert only(analyze(tmp_path, program), "needless-sync")["saving_ns"]["expected"] == pytest.approx(2e9, rel=0.01)


def test_large_pinned_buffers_that_are_all_kept_are_only_suspected(tmp_path):
    def program(c):
        for layer in range(50):
            c.call("cudaHostAlloc", time=20_000, amount=64 * MIB, line=10)
            c.copy("DtoH", 64 * MIB, address=BASE + layer * GIB, line=11)

    assert only(analyze(tmp_path, program), "pin-churn")["suspected"]


def train(c, size, mapping=None):
    for step in range(100):
        c.work(3000)
        call = c.copy("HtoD", size, "pageable", address=BASE + step * GIB, line=10)
        if mapping:
            c.paging(call, minor=size // 65536, system=100, file=mapping)
        c.sync(line=10)
        c.work(2000)
        c.kernel(6000, line=12)


@pytest.mark.parametrize("mapping", [None, "/dev/shm/torch_4711_123_0 (deleted)"])
def test_new_batches_are_pinned_by_the_data_loader(tmp_path, mapping):
    top = analyze(tmp_path, train, 38 * MIB, mapping)["findings"][0]
    assert top["fix"].startswith("Use `DataLoader(..., pin_memory=True)`")


def test_a_small_batch_is_not_taken_for_a_constant(tmp_path):
    assert "non_blocking=True" in only(analyze(tmp_path, train, 200_704), "needless-sync")["fix"]
