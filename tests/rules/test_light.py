"""The report on a light recording, against the report on the same run in full."""

import sqlite3
from contextlib import closing

import pytest

from support.light import thinned
from support.product import memtoll, not_seen, report
from support.timeline import MIB, Capture

STEPS = 2000


def uploads(c, step):
    c.work(500)
    c.copy("HtoD", 32 * MIB, host="pageable", line=10)
    for layer in range(4):
        c.kernel(1000, name=f"layer{layer}", line=11)
    c.item(line=12)


def readbacks(c, step):
    """Without its wait, the host would run far ahead. No window may take that lead for a saving."""
    c.work(2000)
    for layer in range(4):
        c.kernel(2000, name=f"layer{layer}", line=11)
    c.item(line=12)


def queued_ahead(c, step):
    """The host is three steps ahead, so each window opens on GPU work that it has not seen."""
    c.record(0x100 + step % 4, line=9)
    c.copy("HtoD", 64 * MIB, line=10)
    c.kernel(6000, line=11)
    if step >= 3:
        c.call("cudaEventSynchronize", until=c.events[0x100 + (step - 3) % 4], address=0x100 + (step - 3) % 4, line=12)


def run(folder, body, steps=STEPS, **schedule):
    c = Capture(folder / "full.sqlite")
    for step in range(steps):
        body(c, step)
    c.device_sync(line=99)
    c.close()
    return c.path, thinned(c.path, folder / "light.sqlite", **schedule)


def text_of(*arguments):
    return " ".join(memtoll("report", *arguments).stdout.split())


@pytest.mark.parametrize("body", [uploads, readbacks, queued_ahead])
def test_the_windows_give_the_findings_of_the_whole_run(tmp_path, body):
    full, light = map(report, run(tmp_path, body))
    assert [(f["rule"], f["site"]["line"]) for f in light["findings"]] == [
        (f["rule"], f["site"]["line"]) for f in full["findings"]
    ]
    assert full["findings"]
    for exact, estimate in zip(full["findings"], light["findings"], strict=True):
        for key in ("saving_ns", "saving_per_step_ns"):
            assert estimate[key]["expected"] == pytest.approx(exact[key]["expected"], rel=0.03)
            assert estimate[key]["low"] <= exact[key]["expected"] <= estimate[key]["high"]
        assert estimate["count"] == pytest.approx(exact["count"], abs=4)
    assert light["loop"]["steps"] == pytest.approx(STEPS, rel=0.02)
    assert light["loop"]["step_ns"] == pytest.approx(full["loop"]["step_ns"], rel=0.001)
    assert light["totals"]["kernels"] == pytest.approx(full["totals"]["kernels"], rel=0.02)
    for key in ("copies", "bytes", "by_direction", "by_memory_kind"):
        assert light["totals"][key] == full["totals"][key]


def test_the_report_says_what_was_counted_and_what_was_estimated(tmp_path):
    _, light = run(tmp_path, uploads)
    text = text_of(light)
    assert (
        "with about 2,000 steps" in text and "4,000 copies (62.5 GiB, 2,000 pageable), all counted, and about" in text
    )
    assert "That is what the windows hold. The whole run has about" in text
    assert "Steps, kernels, times and savings are estimated from" in text


def test_fewer_windows_give_a_wider_range(tmp_path):
    full, many = run(tmp_path, readbacks, period_ms=500)
    few = thinned(full, tmp_path / "few.sqlite", period_ms=12_000)
    narrow, wide = (report(path)["findings"][0]["saving_per_step_ns"] for path in (many, few))
    assert wide["low"] < narrow["low"] and wide["high"] > narrow["high"]


def checkpoint(c):
    c.copy("DtoH", 1024 * MIB, host="pageable", line=40)
    c.sync(line=40)


def large_batch(c):
    c.copy("HtoD", 1024 * MIB, host="pageable", line=10)


def slow_batch(c):
    c.copy("HtoD", 32 * MIB, host="pageable", gbps=0.3, line=10)


@pytest.mark.parametrize(("stall", "line"), [(checkpoint, 40), (large_batch, 10), (slow_batch, 10)])
def test_a_stall_once_in_a_thousand_steps_is_named(tmp_path, stall, line):
    def body(c, step):
        uploads(c, step)
        if step % 1000 == 600:
            stall(c)

    _, light = run(tmp_path, body, steps=3000)
    usual, *_, rare = report(light)["findings"]
    assert (rare["rule"], rare["site"]["line"], rare["count"], rare["phase"]) == ("rare-stall", line, 3, "loop")
    assert rare["suspected"] and rare["saving_ns"]["high"] == pytest.approx(330e6, rel=0.05)
    assert "one in about 1,000 steps" in rare["what"]
    assert (usual["rule"], usual["count"]) == ("pageable-copy", pytest.approx(3000, abs=2))


def test_a_rare_stall_inside_a_window_is_not_taken_for_a_frequent_one(tmp_path):
    def body(c, step):
        readbacks(c, step)
        if step in (201, 1100):
            c.copy("HtoD", 256 * MIB, host="pageable", address=0x7E0000000000, line=40)

    _, light = run(tmp_path, body)
    found = report(light)
    [stall] = [f for f in found["findings"] + found["not_worth_fixing"] if f["site"]["line"] == 40]
    assert (stall["count"], stall["bytes"]) == (2, 512 * MIB) and stall["saving_ns"]["high"] < 100e6


def test_a_rare_wait_that_costs_little_is_named_but_promises_no_more_than_a_step(tmp_path):
    def body(c, step):
        queued_ahead(c, step)
        if step % 1000 == 600:
            c.item(line=50)

    found = report(run(tmp_path, body)[1])
    [wait] = [f for f in found["not_worth_fixing"] if f["rule"] == "rare-stall"]
    assert (wait["site"]["line"], wait["count"]) == (50, 2)
    assert wait["saving_ns"]["high"] <= 2.1 * found["loop"]["step_ns"] < wait["waited_ns"]


def test_loading_before_the_loop_is_named_and_the_last_wait_is_not(tmp_path):
    def body(c, step):
        if step == 0:
            c.work(200_000)
            for size in range(100, 200):
                c.copy("HtoD", size * MIB, host="pageable", line=3)
        queued_ahead(c, step)

    found = report(run(tmp_path, body)[1])
    rare = [f for f in found["findings"] + found["not_worth_fixing"] if f["rule"] == "rare-stall"]
    assert [(f["site"]["line"], f["count"], f["phase"]) for f in rare] == [(3, 100, "start-up")]


def test_a_run_that_fits_into_its_first_window_loses_nothing(tmp_path):
    full, light = map(report, run(tmp_path, uploads, steps=10))
    assert [f["saving_ns"] for f in light["findings"]] == [f["saving_ns"] for f in full["findings"]] != []


def test_windows_shorter_than_a_step_give_the_counts_and_no_clean_verdict(tmp_path):
    full, light = run(tmp_path, readbacks, window_ms=3)
    assert report(light)["totals"]["copies"] == STEPS
    assert "Nothing that memtoll saw is worth fixing" not in text_of(light)


def test_filters(tmp_path):
    full, light = run(tmp_path, uploads)
    part, exact = (report(path, "--from", "3s", "--to", "12s") for path in (light, full))
    assert part["totals"]["copies"] == pytest.approx(exact["totals"]["copies"], rel=0.01)
    assert part["findings"][0]["saving_ns"]["expected"] == pytest.approx(
        exact["findings"][0]["saving_ns"]["expected"], rel=0.03
    )
    assert "counts_divided" in not_seen(part)
    one_gpu = report(light, "--device", "0")
    assert one_gpu["totals"]["copies"] < STEPS / 5 and "copies" in not_seen(one_gpu)["between_windows"]["sources"]
    assert "all counted" not in text_of(light, "--device", "0")


@pytest.mark.parametrize("api", ["cudaMemcpyAsync", "cuLaunchKernel"])
def test_calls_that_fail_in_and_between_windows_are_counted_once(tmp_path, api):
    def body(c, step):
        uploads(c, step)
        if step in (3, 600):
            c.call(api, result=1, line=77)

    [failed] = report(run(tmp_path, body)[1])["failed_calls"]
    assert (failed["api"], failed["count"], failed["site"]["line"]) == (api, 2, 77)


@pytest.mark.parametrize(("failures", "harmless"), [(20, True), (200, False)])
def test_failed_launches_are_weighed_against_those_of_the_whole_run(tmp_path, failures, harmless):
    def body(c, step):
        uploads(c, step)
        for _ in range(failures if step == 600 else 0):
            c.call("cuLaunchKernel", result=701, line=77)

    assert [report(path)["failed_calls"][0]["harmless"] for path in run(tmp_path, body)] == [harmless] * 2


def test_a_copy_at_start_up_is_not_scaled_like_the_loop(tmp_path):
    def body(c, step):
        if step == 0:
            c.copy("HtoD", 256 * MIB, host="pageable", line=3)
        readbacks(c, step)

    full, light = run(tmp_path, body)
    exact, estimate = (report(path)["processes"][0]["blocked_ns"] for path in (full, light))
    assert estimate == pytest.approx(exact, rel=0.05)
    [row] = [line for line in memtoll("diff", full, light).stdout.splitlines() if "HtoD pageable" in line]
    assert row.count("(1)") == 2


def test_a_loop_without_copies_or_waits_is_not_taken_to_run_through_its_pauses(tmp_path):
    def body(c, step):
        c.work(30_000 if step % 20 == 0 else 100)
        c.kernel(50, name="tick", line=11)

    full, light = map(report, run(tmp_path, body, steps=20_000, window_ms=20, period_ms=310))
    assert light["totals"]["kernels"] == pytest.approx(full["totals"]["kernels"], rel=0.3)


def test_a_summary_and_every_format_keep_the_estimate(tmp_path):
    _, light = run(tmp_path, uploads)
    memtoll("summarize", light)
    [summary] = tmp_path.glob("light.sqlite.*json*")
    assert report(summary)["findings"] == report(light)["findings"]
    for form in ("markdown", "html"):
        assert "all counted, and about" in memtoll("report", light, "--format", form, "-o", "-").stdout


def test_counts_that_make_no_sense_are_a_loss(tmp_path):
    _, light = run(tmp_path, uploads)
    with closing(sqlite3.connect(light)) as database, database:
        database.execute("UPDATE raw_count SET calls = 0 WHERE id = 1")
        database.execute("UPDATE raw_count SET duration = -5 WHERE id = 2")
    assert not_seen(report(light))["bad_rows"]["lost"] == 2


def test_a_pause_hides_no_work_that_a_fix_would_leave_queued(tmp_path):
    full, paused = run(tmp_path, readbacks, window_ms=1000, period_ms=4000)
    with closing(sqlite3.connect(paused)) as database, database:
        database.execute("UPDATE raw_info SET key = 'paused_ns', value = 15000000000 WHERE key = 'light'")
    exact, cut = (report(path)["findings"][0]["saving_per_step_ns"]["expected"] for path in (full, paused))
    assert cut == pytest.approx(exact, rel=0.05)


def with_checkpoints(c, step):
    uploads(c, step)
    if step % 1000 == 600:
        checkpoint(c)


@pytest.mark.parametrize(
    ("options", "status"),
    [
        (["--max-pageable-bytes", (32 * STEPS + 2048) * MIB], 0),
        (["--max-pageable-bytes", (32 * STEPS + 2048) * MIB - 1], 1),
        (["--max-waits", STEPS], 1),
        (["--max-waits", 2 * STEPS], 2),
        (["--max-waits", 3 * STEPS], 0),
        (["--max-step-copies", 100], 2),
        (["--max-step-copies", 1], 2),
        (["--max-step-waits", 100], 2),
        (["--max-saving", "1000s"], 2),
        (["--max-saving", "1s"], 1),
        (["--max-saving", "7s"], 2),
        (["--max-blocked-time", "1s"], 2),
        (["--max-pageable-bytes", 0, "--from", "3s", "--to", "12s"], 2),
    ],
)
def test_a_budget_is_exact_or_cannot_tell(tmp_path_factory, options, status):
    folder = tmp_path_factory.getbasetemp() / "budgets"
    if not folder.exists():
        folder.mkdir()
        run(folder, with_checkpoints)
    memtoll("check", folder / "light.sqlite", *options, status=status)


def test_waits_have_no_upper_bound_where_calls_were_lost(tmp_path):
    _, light = run(tmp_path, uploads)
    with closing(sqlite3.connect(light)) as database, database:
        database.execute("INSERT INTO raw_loss VALUES ('calls', 5, NULL)")
    text = " ".join(memtoll("check", light, "--max-waits", 9 * STEPS, status=2).stdout.split())
    assert "2,001 was seen, and there may be more" in text and "tells only" not in text


def test_a_suppression_takes_out_exactly_the_counted_bytes_of_its_line(tmp_path):
    def body(c, step):
        uploads(c, step)
        if step % 1000 == 600:
            c.copy("DtoH", 1024 * MIB, host="pageable", line=40, under=[("python", "save", "/home/user/train.py", 5)])

    _, light = run(tmp_path, body)
    for limit, status in ((32 * STEPS * MIB, 0), (32 * STEPS * MIB - 1, 1)):
        memtoll(
            "check",
            light,
            "--suppress",
            "pageable-copy:train.py:save=checkpoints",
            "--max-pageable-bytes",
            limit,
            status=status,
        )


def test_diff_sees_a_fix_between_two_light_recordings(tmp_path):
    def deferred(c, step):
        c.work(2000)
        for layer in range(4):
            c.kernel(2000, name=f"layer{layer}", line=11)
        c.record(0x100 + step % 2, line=12)
        c.call("cudaEventSynchronize", until=c.events.get(0x101 - step % 2, 0), address=0x101 - step % 2, line=13)

    (tmp_path / "after").mkdir()
    before, after = run(tmp_path, readbacks)[1], run(tmp_path / "after", deferred)[1]
    text = " ".join(memtoll("diff", before, after).stdout.split())
    assert text.startswith("AFTER is faster") and "1 fixed" in text, text


def test_the_last_launch_of_a_graph_in_a_window_has_false_times_and_is_left_out(tmp_path):
    def body(c, step):
        c.work(2000)
        c.queue(8000, 7, (0, "compute"), kind="kernel", name=c.string("node"), graph=2)
        c.call("cudaGraphLaunch", line=11)
        c.item(line=12)

    full, light = run(tmp_path, body)
    with closing(sqlite3.connect(light)) as database, database:
        database.execute("""UPDATE raw_op SET duration = duration + 150000000 WHERE call IN (
            SELECT max(c.id) FROM raw_call c JOIN raw_origin o ON o.id = origin WHERE api = 'cudaGraphLaunch'
            GROUP BY c.start / 2000000000 HAVING c.start < 20000000000)""")
    exact, estimate = (report(path)["findings"][0]["saving_per_step_ns"]["expected"] for path in (full, light))
    assert estimate == pytest.approx(exact, rel=0.03)
    assert report(light)["loop"]["duration_ns"] == pytest.approx(report(full)["loop"]["duration_ns"], rel=0.01)


def test_time_between_steps_that_the_windows_miss_is_shown_and_gives_no_verdict(tmp_path):
    def body(c, step):
        uploads(c, step)
        c.work(800_000 if step % 100 == 99 else 0)

    full, light = run(tmp_path, body)
    assert report(light)["loop"]["duration_ns"] == pytest.approx(report(full)["loop"]["duration_ns"], rel=0.1)
    assert "Missed by the windows" in text_of(light) and "cannot tell what limits this loop" in text_of(light)


def test_without_steps_nothing_is_scaled_and_nothing_is_said_not_to_have_happened(tmp_path):
    def body(c, step):
        if step == 0:
            c.copy("HtoD", MIB, line=2)
            c.work(300_000)
        uploads(c, step)

    _, light = run(tmp_path, body, steps=180)
    assert "361 copies" in text_of(light) and "at least 0 kernels" in text_of(light)
    assert not any(
        "kernels" in gap["sources"] and gap["state"] == "nothing_happened" for gap in report(light)["not_seen"]
    )


def long_steps(c, step):
    c.work(50_000)
    c.copy("HtoD", 1024 * MIB, host="pageable", line=10)
    for layer in range(100):
        c.kernel(5000, name=f"layer{layer % 4}", line=11)
        c.item(line=14)


def test_a_stall_that_the_windows_miss_is_neither_lost_nor_called_fixed(tmp_path):
    full, light = run(tmp_path, long_steps, steps=40)
    assert 10 in [f["site"]["line"] for f in report(light)["findings"]]
    text = " ".join(memtoll("diff", full, light).stdout.split())
    assert " fixed" not in text.split("Predicted")[0] and "AFTER is faster" not in text, text


def test_a_second_loop_puts_the_estimates_in_doubt(tmp_path):
    def body(c, step):
        if step < STEPS // 2:
            return uploads(c, step)
        c.work(3000)
        c.kernel(1000, name="evaluate", line=31)
        return c.item(line=32)

    assert "are no part of those steps" in text_of(run(tmp_path, body)[1])


def test_commands_that_cannot_use_the_counts_say_so(tmp_path):
    _, light = run(tmp_path, uploads)
    assert "only the windows of a light recording" in " ".join(memtoll("stats", light).stdout.split())
    assert "in place of --phase" in memtoll("report", light, "--phase", "loop", status=2).stderr
