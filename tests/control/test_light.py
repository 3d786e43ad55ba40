"""The agent's light mode: it counts every copy and wait, and stores calls only in windows."""

import pytest

from support.control import NVTX, PAUSED, STOPPED, play
from support.fake import DEVICE_ADDRESS, ENVIRONMENT, HOST, HOST_ADDRESS, live, needs_fake, wait_until
from support.product import memtoll, report

pytestmark = needs_fake
LIGHT = {"MEMTOLL_LIGHT": 1}
ONE_WINDOW = {**LIGHT, "MEMTOLL_LIGHT_WINDOW": "1ms", "MEMTOLL_LIGHT_PERIOD": "1000h"}
FLICKERING = {**LIGHT, "MEMTOLL_LIGHT_WINDOW": "1ms", "MEMTOLL_LIGHT_PERIOD": "3ms"}
COPIES = """SELECT direction, src_kind, dst_kind, sum(calls), sum(bytes) FROM call_count
            WHERE direction IS NOT NULL GROUP BY 1, 2, 3"""
PIN = f"kind=pinned address={HOST_ADDRESS} bytes=4096"
ALLOCATE = f"malloc address={DEVICE_ADDRESS} bytes={1 << 30}"


def between_windows(folder, *lines, env=None):
    """Plays the lines once the only window has closed."""
    with live(folder, {**ONE_WINDOW, **(env or {})}) as program:
        program.run(ALLOCATE)
        program.wait_for("SELECT count(end_ns) FROM recording", 1)
        wait_until(lambda: state_of(program).endswith("records=1"))
        program.run("\n".join(lines))
        assert program.finish() == ""
        return program.capture


def state_of(program):
    program.send("cupti_state")
    return program.process.stdout.readline().strip()


def test_between_windows_calls_are_counted_and_not_stored(tmp_path):
    step = "kernel ; memset ; push step ; copy bytes=100 us=50 ; call cudaStreamSynchronize us=200 ; pop"
    capture = between_windows(tmp_path, f"repeat 50 : {step}", env=NVTX)
    sums = "SELECT api, sum(calls), sum(bytes), count(stack_id) > 0 FROM call_count GROUP BY 1"
    assert capture.rows(sums) == [
        ("cudaMalloc", 1, 1 << 30, 1),
        ("cudaMemcpy", 50, 5000, 1),
        ("cudaStreamSynchronize", 50, 0, 1),
    ]
    assert capture.value("SELECT sum(duration_ns) FROM call_count WHERE api = 'cudaStreamSynchronize'") >= 50 * 200_000
    assert [capture.value(f"SELECT count(*) FROM {view}") for view in ("api_call", "memcpy", "kernel", "nvtx")] == [
        1,
        0,
        0,
        0,
    ]
    assert (capture.losses, capture.info["light"], "paused_ns" in capture.info) == ({}, 1, False)


def test_the_kind_of_memory_follows_pinning_and_freeing(tmp_path):
    script = ["copy bytes=1", f"malloc {PIN}", "copy src=pinned bytes=10 offset=100", f"free {PIN}", "copy bytes=100"]
    assert between_windows(tmp_path, *script).rows(COPIES) == [
        ("HtoD", "pageable", "device", 2, 101),
        ("HtoD", "pinned", "device", 1, 10),
    ]


def test_memory_that_another_thread_pinned_is_known(tmp_path):
    script = [f"repeat 20 : threads 1 : malloc {PIN}", "threads 4 : copy src=pinned bytes=1 count=100"]
    assert between_windows(tmp_path, *script).rows(COPIES) == [("HtoD", "pinned", "device", 400, 400)]


def test_a_direction_that_the_call_does_not_give_comes_from_its_addresses(tmp_path):
    copies = ["bytes=1", "src=device dst=pageable bytes=10", "src=device dst=device bytes=100"]
    assert between_windows(tmp_path, *(f"copy kind=default {copy}" for copy in copies)).rows(COPIES) == [
        ("DtoD", "device", "device", 1, 100),
        ("DtoH", "device", "pageable", 1, 10),
        ("HtoD", "pageable", "device", 1, 1),
    ]


def test_calls_that_copy_nothing_are_no_copies(tmp_path):
    capture = between_windows(tmp_path, "copy bytes=0", "copy bytes=5 result=1")
    assert capture.rows(COPIES) == []
    assert capture.rows("SELECT result, calls FROM call_count WHERE api = 'cudaMemcpy' ORDER BY 1") == [(0, 1), (1, 1)]


def test_a_launch_that_fails_between_windows_is_counted(tmp_path):
    capture = between_windows(tmp_path, "kernel count=5", "kernel result=701 count=3")
    launches = "SELECT api, result, sum(calls), min(stack_id) > 0 FROM call_count WHERE api LIKE '%Launch%' GROUP BY 2"
    assert capture.rows(launches) == [("cuLaunchKernel", 701, 3, 1)]
    assert "run_failed" in {entry["code"] for entry in report(tmp_path)["not_seen"]}


def test_a_run_of_polls_is_counted_once(tmp_path):
    capture = between_windows(tmp_path, "call cudaStreamQuery result=600 us=15000", "call cudaStreamQuery", "copy")
    time = capture.value("SELECT sum(duration_ns) FROM call_count WHERE api = 'cudaStreamQuery'")
    span = capture.value("SELECT max(end_ns) - min(start_ns) FROM call_count WHERE api = 'cudaStreamQuery'")
    assert 15e6 <= time <= span


def test_a_captured_copy_keeps_its_line_and_stays_out_of_the_totals(tmp_path):
    capturing = ["call cuStreamBeginCapture", "copy api=cudaMemcpyAsync bytes=7 captured=1", "call cuStreamEndCapture"]
    capture = between_windows(tmp_path, *capturing, "graph copies=1 bytes=7 count=3", "copy bytes=1")
    assert capture.rows("SELECT bytes FROM api_call WHERE api = 'cudaMemcpyAsync' AND stack_id > 0") == [(7,)]
    found = report(tmp_path)
    [gap] = [entry for entry in found["not_seen"] if entry["code"] == "graphs_between_windows"]
    assert (found["totals"]["bytes"], "3 graph launches" in gap["reason"]) == (1, True)


def test_no_call_is_lost_or_counted_twice_at_the_edge_of_a_window(tmp_path):
    step = "kernel us=30 ; copy api=cuMemcpyHtoD_v2 bytes=3 us=30 ; graph ; call cudaDeviceSynchronize us=30"
    with live(tmp_path, FLICKERING) as program:
        program.run("set fragile=1")
        rounds = 0
        while rounds == 0 or program.capture.value("SELECT count(*) FROM recording") < 100:
            program.run(f"threads 3 : repeat 100 : {step}")
            rounds += 300
        assert program.finish() == ""
    capture = program.capture
    assert capture.rows("SELECT sum(calls) FROM call_count GROUP BY api") == [(rounds,)] * 3
    assert 0 < capture.value("SELECT count(*) FROM api_call WHERE api = 'cuLaunchKernel'") < rounds
    inside = """SELECT count(*) FROM api_call c
                JOIN recording r ON c.start_ns >= r.start_ns AND c.start_ns + c.duration_ns < r.end_ns
                WHERE api = 'cuLaunchKernel' AND call_id NOT IN (SELECT call FROM raw_op)"""
    assert (capture.value(inside), capture.losses) == (0, {})


def test_a_switch_waits_for_a_long_call_and_does_not_hold_up_the_other_threads(tmp_path):
    """The copy outlasts the first window, and the other thread must finish before the copy has."""
    with live(tmp_path, ONE_WINDOW) as program:
        program.run("set fragile=1\nbackground : copy bytes=9 us=3000000\nsleep us=500000\nkernel count=2000")
        program.wait_for("SELECT count(*) FROM kernel", 2000)
        program.wait_for("SELECT count(end_ns) FROM recording", 1)
        assert program.finish() == ""
    assert program.capture.value("SELECT end_ns FROM recording") > 3e9


def test_a_stop_too_keeps_threads_out_of_their_calls(tmp_path):
    launching = "background : repeat 100000000 : kernel us=200"
    stop = "sleep us=3000 ; set fragile=1 ; stop ; set fragile=0"
    assert play(tmp_path, "init", launching, f"repeat 5 : {stop} ; start", "_exit 0").stderr == ""


def test_a_stop_that_cannot_wait_for_a_copy_turns_nothing_on(tmp_path):
    script = ["init", "set fragile=1", "background : copy us=100000000", "sleep us=100000", "stop", "_exit 0"]
    assert play(tmp_path, *script).stderr == ""


def test_the_first_window_outlasts_a_slow_first_call(tmp_path):
    env = {**ONE_WINDOW, "MEMTOLL_LIGHT_WINDOW": "1s"}
    capture = play(tmp_path, "copy us=1500000", "sleep us=50000", "kernel", env=env).capture
    assert capture.rows("SELECT api FROM kernel") == [("cuLaunchKernel",)]


def test_pinned_memory_in_the_place_of_the_gpus_makes_a_copy_on_the_host(tmp_path):
    script = [f"malloc kind=pinned address={DEVICE_ADDRESS}", "copy src=device dst=pageable bytes=8"]
    assert between_windows(tmp_path, *script).rows(COPIES) == [("HtoH", "pinned", "pageable", 1, 8)]


def test_a_pause_stops_the_counting_and_leaves_memory_from_before_it_unknown(tmp_path):
    script = ["copy bytes=1", "start", f"malloc {PIN}", "stop", f"free {PIN}", "cupti_state", "start", "copy bytes=10"]
    run = play(tmp_path, *script, env={**ONE_WINDOW, **PAUSED})
    assert (run.stdout.strip(), run.capture.info["paused_ns"] > 0) == (STOPPED, True)
    assert run.capture.rows(COPIES) == [("HtoD", "unknown", "device", 1, 10)]


def test_processes_open_their_windows_at_the_same_moments(tmp_path):
    """Each opens a window in every period, always in its first half, however late it was started."""
    with live(tmp_path, {**ONE_WINDOW, "MEMTOLL_LIGHT_PERIOD": "300ms"}) as program:
        program.run("copy")
        wait_until(lambda: program.capture.value("SELECT count(*) FROM recording") > 6)
        capture = program.capture
        starts = [capture.info["time_origin_ns"] + start for (start,) in capture.rows("SELECT start_ns FROM recording")]
    offsets = sorted(start % 300_000_000 for start in starts[1:])
    assert offsets[len(offsets) // 2] < 200_000_000 and offsets[-1] - offsets[0] > 20_000_000


def test_the_option_of_run(tmp_path):
    env = {"MEMTOLL_CUPTI": ENVIRONMENT["MEMTOLL_CUPTI"]}
    done = memtoll("run", "--light", "-o", tmp_path, "--", HOST, input="copy count=3", env=env)
    assert "3 copies" in done.stdout + done.stderr and "all counted" in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--light", "--whole-graphs"], "cannot go with --light"),
        (["--light-window", "1s"], "they need --light"),
        (["--light", "--light-period", "soon"], "--light-period needs a time"),
    ],
)
def test_options_that_do_not_fit(tmp_path, options, words):
    assert words in memtoll("run", *options, "-o", tmp_path, "--", "true", status=2).stderr


def test_a_window_grows_to_hold_several_long_steps(tmp_path):
    with live(tmp_path, LIGHT) as program:
        program.run("background : repeat 1000 : copy ; kernel ; sleep us=400000")
        longest = "SELECT coalesce(max(end_ns - start_ns), 0) FROM recording WHERE start_ns > 0"
        wait_until(lambda: program.capture.value(longest) > 1.5e9, pause=0.1)
        assert program.capture.value("SELECT count(*) FROM kernel") >= 4


def test_the_host_is_not_sampled_before_the_first_call(tmp_path):
    capture = play(tmp_path, "init", "sleep us=300000", "copy", env=LIGHT).capture
    assert (
        capture.value("SELECT count(*) FROM host_activity WHERE start_ns < (SELECT min(start_ns) FROM api_call)") == 0
    )
