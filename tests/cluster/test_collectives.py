"""Ranks that meet in NCCL's collectives. Each saving is checked against a simulation of the fixed job."""

import gzip
import itertools
import json

import pytest

from support.cases import only
from support.cluster import rank_capture, read_summary, reports
from support.product import SHARED, memtoll, report
from support.timeline import LATENCY, MIB

ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"
STEPS = 60
UPLOAD_US = 5369  # What pinning saves on one upload.


def upload(c, fixed, line=5):
    c.copy("HtoD", 64 * MIB, "pinned" if fixed else "pageable", line=line)


def arrival(c, stream=7):
    return max(c.now + LATENCY, c.streams[stream] + 1)


def meet(ranks, name=ALL_REDUCE):
    end = max(map(arrival, ranks)) + 500
    for c in ranks:
        c.kernel(end - arrival(c), name, line=7)


def job(folder, work, fixed=False, size=2, steps=STEPS, exchange=meet, **facts):
    """In each step, every rank does `work(capture, rank, step, fixed)` before the exchange. Returns the length."""
    ranks = [rank_capture(folder, rank, skew_s=1000 * rank, **{"ranks": size, **facts}) for rank in range(size)]
    for step in range(steps):
        for rank, c in enumerate(ranks):
            work(c, rank, step, fixed)
        exchange(ranks)
        for c in ranks:
            c.sync(line=8)
    return max(c.close() for c in ranks)


def predicted_and_real(folder, work, steps=STEPS, **options):
    """The report on the slow job, and what the fixed job saves in a step."""
    slow = job(folder / "slow", work, steps=steps, **options)
    real = slow - job(folder / "fixed", work, True, steps=steps, **options)
    return report(folder / "slow"), real / steps


def behind_by(lead_us):
    """Rank 0 uploads, and arrives about `lead_us` after rank 1."""

    def work(c, rank, step, fixed):
        if rank == 0:
            upload(c, fixed)
        c.kernel(3000 if rank == 0 else 9712 - lead_us, line=6)

    return work


def in_turn(c, rank, step, fixed):
    if step % 4 == rank:
        upload(c, fixed)
    c.kernel(3000, line=6)


def each_at_its_own_line(c, rank, step, fixed):
    upload(c, fixed, line=10 + rank)
    c.kernel(3000, line=6)


def notes(result):
    return " ".join(result["notes"])


def a_step(finding):
    return finding["saving_per_step_ns"]["expected"]


def test_a_fix_on_a_rank_that_waits_wins_nothing(tmp_path):
    result, real = predicted_and_real(tmp_path, behind_by(-2000))
    assert real == result["saving_ns"]["expected"] == 0
    assert result["findings"] == []
    assert "then rank 1 sets the pace" in only(result, "pageable-copy", "not_worth_fixing")["why"]
    assert result["processes"][0]["saving_ns"]["expected"] > 200e6


def test_a_fix_on_the_last_rank_wins_until_the_next_is_last(tmp_path):
    result, real = predicted_and_real(tmp_path, behind_by(2000))
    finding = only(result, "pageable-copy")
    assert a_step(finding) == pytest.approx(real, rel=0.02)
    assert result["saving_per_step_ns"] == finding["saving_per_step_ns"]
    assert "then rank 1 sets the pace" in finding["basis"]


def test_ranks_that_stall_in_turn_add_up(tmp_path):
    result, real = predicted_and_real(tmp_path, in_turn, size=4)
    finding = only(result, "pageable-copy")
    assert a_step(finding) * finding["steps"] == pytest.approx(real * STEPS, rel=0.03)
    assert result["saving_ns"]["low"] < real * STEPS < result["saving_ns"]["high"]
    assert f"each other in {STEPS} NCCL collectives" in notes(result)


def test_findings_that_pay_only_together_share_the_total(tmp_path):
    result, real = predicted_and_real(tmp_path, each_at_its_own_line)
    assert [finding["needs_other_fixes"] for finding in result["findings"]] == [True, True]
    assert sum(map(a_step, result["findings"])) == pytest.approx(real, rel=0.02)
    assert result["saving_ns"]["expected"] == pytest.approx(result["processes"][0]["saving_ns"]["expected"], rel=0.01)


def test_the_wait_in_a_broadcast_counts(tmp_path):
    def exchange(ranks):
        sent = arrival(ranks[0]) + 20
        for c in ranks:
            c.kernel(max(20, sent - arrival(c)), "ncclDevKernel_Broadcast_RING_LL", line=9)
        meet(ranks)

    result, real = predicted_and_real(tmp_path, behind_by(2000), exchange=exchange)
    assert a_step(only(result, "pageable-copy")) == pytest.approx(real, rel=0.02)


@pytest.mark.parametrize(("readers", "delay_us"), [([0, 1], 0), ([0, 1], 5000), ([0], 3000), ([0], 9000)])
def test_collectives_that_run_beside_the_backward_pass(tmp_path, readers, delay_us):
    def length(folder, fixed):
        ranks = [rank_capture(folder, rank) for rank in range(2)]
        for _ in range(STEPS):
            for rank, c in enumerate(ranks):
                c.kernel(3000 + rank * delay_us, line=6)
            for _ in range(6):
                for rank, c in enumerate(ranks):
                    c.kernel(2000, "backward", line=10)
                    if rank in readers and not fixed:
                        c.item(line=11)
                    c.work(800 if rank in readers else 0)
                    c.record(1)
                    c.stream_waits(9, 1)
                end = max(arrival(c, 9) for c in ranks) + 600
                for c in ranks:
                    c.queue(end - arrival(c, 9), 9, (0, "nccl"), kind="kernel", name=c.string(ALL_REDUCE))
                    c.call("cudaLaunchKernel", line=12)
            for c in ranks:
                c.record(2, stream=9)
                c.stream_waits(7, 2)
                c.kernel(500, "update", line=13)
                c.sync(line=14)
        return max(c.close() for c in ranks)

    real = length(tmp_path / "slow", False) - length(tmp_path / "fixed", True)
    assert report(tmp_path / "slow")["saving_ns"]["expected"] == pytest.approx(real, rel=0.05)


def test_a_long_run_is_scaled_by_its_first_collectives(tmp_path):
    def exchange(ranks):
        for _ in range(100):
            meet(ranks)

    result, real = predicted_and_real(tmp_path, behind_by(2000), exchange=exchange)
    assert "each other in 4,096 NCCL collectives" in notes(result)
    assert a_step(only(result, "pageable-copy")) == pytest.approx(real, rel=0.03)


def test_what_a_rank_gains_after_the_last_collective_counts(tmp_path):
    ranks = [rank_capture(tmp_path, rank) for rank in range(2)]
    for _ in range(STEPS):
        meet(ranks)
        for c in ranks:
            c.sync(line=8)
    for _ in range(20):
        ranks[0].copy("DtoH", 64 * MIB, "pageable", line=20)
    for c in ranks:
        c.close()
    result = report(tmp_path)
    assert "The savings allow for" in notes(result)
    alone = report(ranks[0].path)["saving_ns"]["expected"]
    assert result["saving_ns"]["expected"] == pytest.approx(alone, rel=0.01) != 0


def test_recordings_that_begin_in_different_steps_are_aligned(tmp_path):
    ranks, late = [rank_capture(tmp_path, rank) for rank in range(2)], 3
    for step in range(STEPS):
        if step == late:
            ranks[1].db.execute("DELETE FROM raw_call")
            ranks[1].db.execute("DELETE FROM raw_op")
        for rank, c in enumerate(ranks):
            c.kernel(1000 + step * step % 17 * 400, line=4)
            behind_by(2000)(c, rank, step, False)
        meet(ranks)
        for c in ranks:
            c.sync(line=8)
    for c in ranks:
        c.close()
    result = report(tmp_path)
    assert f"each other in {STEPS - late} NCCL collectives" in notes(result)
    assert a_step(only(result, "pageable-copy")) == pytest.approx(2e6, rel=0.03)


def apart(ranks):
    for c in ranks:
        meet([c])


def by_other_kernels(ranks):
    end = max(map(arrival, ranks)) + 500
    for c, name in zip(ranks, [ALL_REDUCE, "ncclDevKernel_AllGather_RING_LL"], strict=True):
        c.kernel(end - arrival(c), name, line=7)


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"exchange": lambda ranks: meet(ranks, "ncclDevKernel_SendRecv")}, "send and receive"),
        ({"exchange": by_other_kernels}, "rank 0 and rank 1 run different ones"),
        ({"exchange": apart}, "do not end together"),
        ({"steps": 2}, "too few"),
    ],
)
def test_collectives_that_do_not_match_widen_the_range(tmp_path, options, why):
    def work(c, rank, step, fixed):
        for _ in range(10):
            behind_by(-2000)(c, rank, step, fixed)

    job(tmp_path, work, **options)
    result = report(tmp_path)
    assert why in notes(result)
    finding = only(result, "pageable-copy")
    assert finding["saving_ns"]["low"] == result["saving_ns"]["low"] == 0
    assert finding["saving_ns"]["expected"] == result["processes"][0]["saving_ns"]["expected"] > 0


def test_a_missing_rank_may_be_the_straggler(tmp_path):
    job(tmp_path, behind_by(-2000))
    result = report(tmp_path / "rank0.sqlite")
    finding = only(result, "pageable-copy")
    assert finding["saving_per_step_ns"]["low"] == finding["saving_ns"]["low"] == result["saving_ns"]["low"] == 0
    assert a_step(finding) == pytest.approx(UPLOAD_US * 1000, rel=0.02)
    assert "lacks 1 of the job's 2 ranks" in notes(result)


@pytest.mark.parametrize("work", [in_turn, each_at_its_own_line, behind_by(2000)])
def test_summaries_merge_alike_in_any_grouping(tmp_path, work):
    job(tmp_path / "job", work, size=4)
    captures, expected = sorted((tmp_path / "job").iterdir()), reports(tmp_path / "job")
    assert "The savings allow for" in notes(expected[0])
    for number, groups in enumerate([[[0, 1, 2, 3]], [[3, 1], [2, 0]], [[2], [0, 3], [1]]]):
        folders = [tmp_path / f"{number}-{at}" for at in range(len(groups))]
        for folder, group in zip(folders, groups, strict=True):
            memtoll("summarize", *(captures[rank] for rank in group), "-o", folder)
        for order in itertools.permutations(folders):
            assert reports(*order) == expected
        assert report(*folders[1:], *(captures[rank] for rank in groups[0])) == expected[0]


def edited_summaries(folder, change):
    job(folder / "job", in_turn, size=4)
    memtoll("summarize", folder / "job", "-o", folder / "small")
    path = min((folder / "small").iterdir())
    content = read_summary(path)
    change(content["processes"][0])
    path.write_bytes(gzip.compress(json.dumps(content).encode()))
    return folder / "small"


def test_a_summary_without_meetings_still_merges(tmp_path):
    result = report(edited_summaries(tmp_path, lambda process: process.pop("meetings")))
    assert "earlier release" in notes(result)
    saving, true = result["saving_ns"], report(tmp_path / "job")["saving_ns"]["expected"]
    assert saving["expected"] < true / 3
    assert saving["high"] > 0.75 * true


def test_a_summary_whose_lists_differ_in_length_is_refused(tmp_path):
    folder = edited_summaries(tmp_path, lambda process: process["meetings"]["inside_us"].pop())
    assert "`meetings` has a value that cannot be" in memtoll("report", folder, status=2).stderr


def test_two_real_ranks_that_only_send_and_receive(tmp_path):
    paths = sorted((SHARED / "cases" / "ranks").glob("*.gz"))
    if not paths:
        pytest.skip("The traces are absent.")
    memtoll("summarize", *paths, "-o", tmp_path)
    meetings = [read_summary(path)["processes"][0]["meetings"] for path in tmp_path.iterdir()]
    assert [(each["sends"], each["kernels"]) for each in meetings] == [(True, [])] * 2
    assert "lacks 126 of the job's 128 ranks" in notes(report(tmp_path))
