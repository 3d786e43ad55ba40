"""What differs between two runs by chance, by clocks or by loss is not put down to a fix."""

import pytest

from support.cluster import ORIGIN, lockstep_job
from support.product import memtoll
from support.runs import blocking_frames, check, diff, lose, record, statuses, uploads, words


def text_of(*runs):
    return words(memtoll("diff", *runs).stdout)


def after_start_up(time, host):
    def program(c):
        c.call("cudaMalloc", time=time, line=2)
        uploads((10, 8, host), kernel=11)(c)

    return program


def test_a_difference_without_a_changed_finding_is_no_saving(tmp_path):
    def program(work):
        def run(c):
            for _ in range(50):
                c.work(work)
                uploads((10, 8), steps=1)(c)

        return run

    before, near, far = (record(tmp_path / str(work), program(work)) for work in (2000, 1800, 0))
    assert "less, which can be chance" in text_of(before, near)
    assert "saved" not in text_of(before, near)
    assert "but no finding accounts for that" in text_of(before, far)


@pytest.mark.parametrize(("start_ups", "verdict"), [((900_000, 700_000), None), ((1000, 1000), "within")])
def test_start_up_in_a_summary_spoils_the_whole_time_and_not_the_steps(tmp_path, start_ups, verdict):
    for time, host in zip(start_ups, ("pageable", "pinned"), strict=True):
        capture = record(tmp_path / f"{host}.sqlite", after_start_up(time, host))
        memtoll("summarize", capture, "-o", tmp_path / host)
    runs = tmp_path / "pageable", tmp_path / "pinned"
    assert diff(*runs)["real"]["against_prediction"] == verdict
    assert diff(*runs)["steps"]["against_prediction"] == "within"


@pytest.mark.parametrize("ranks", [1, 3])
def test_start_up_is_left_out_for_ranks_and_beside_a_launcher(tmp_path, ranks):
    def job(host, start_up):
        record(tmp_path / host / "launcher.sqlite", pid=99, host="node")
        for rank in range(ranks):
            late = 1000 * rank  # Each process has a clock of its own, and they meet after their start-up.
            own = {"pid": 100 + rank, "rank": rank, "ranks": ranks, "time_origin_ns": ORIGIN + late * 1000}
            record(tmp_path / host / f"{rank}.sqlite", after_start_up(start_up - late, host), host="node", **own)
        return tmp_path / host

    real = diff(job("pageable", 100_000), job("pinned", 900_000))["real"]
    alone = diff(*(record(tmp_path / f"{host}.sqlite", after_start_up(10, host)) for host in ("pageable", "pinned")))
    assert real["measured_on"] == "after_start_up"
    assert real["saving_ns"] == alone["real"]["saving_ns"] > 0


def test_hosts_whose_clocks_differ_ran_side_by_side(tmp_path):
    agreed, skewed = lockstep_job(tmp_path / "a", [4] * 4), lockstep_job(tmp_path / "b", [4] * 4, [0, 5, 10, 15])
    result = diff(agreed, skewed)
    assert result["before"]["active_ns"] == result["after"]["active_ns"]
    assert result["real"]["saving_ns"] == 0
    check(1, skewed, "--max-blocked-time", "50%")
    assert "host held 68.0 ms in the worst process" in text_of(agreed, skewed)


def test_lost_records_neither_shrink_nor_grow_a_finding(tmp_path):
    whole = record(tmp_path / "whole", uploads((10, 8), steps=200))
    lossy = record(tmp_path / "lossy", uploads((10, 8)), lose("cupti_dropped", 300))
    for result in diff(whole, lossy), diff(lossy, whole):
        assert statuses(result) == {("could_not_tell", 10, 10)}
        assert (result["predicted_saving_ns"]["expected"], result["added_ns"]) == (0, 0)


def test_a_fix_that_leaves_a_smaller_finding_is_a_fix(tmp_path):
    slow, fixed = (record(tmp_path / host, blocking_frames(host)) for host in ("pageable", "pinned"))
    assert "Findings: 1 fixed (leaving a smaller finding)." in text_of(slow, fixed)
    assert "Findings: 1 under another rule." in text_of(fixed, slow)
    assert "Renew the baseline" in check(0, fixed, "--baseline", slow)["notes"][-1]
