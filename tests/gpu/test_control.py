"""On a GPU: pausing and resuming by each means, sharing CUPTI with torch.profiler, and the size limit."""

import subprocess
import sys

import pytest

from support.capture import Recording, merged_environment
from support.gpu import needs_gpu, program, record, record_python
from support.product import AGENT, memtoll, report

pytestmark = needs_gpu
PAUSED = {"MEMTOLL_PAUSED": 1}
BY_SIZE = "SELECT bytes, count(*), count(api), count(start_ns) FROM memcpy WHERE direction = 'HtoD' GROUP BY 1"
# An operation that starts far from its call is on another clock.
STRAYS = """SELECT count(*) FROM raw_op o JOIN raw_call c ON c.id = o.call
            WHERE o.start IS NULL OR o.start - c.start NOT BETWEEN -1e6 AND 1e9"""

PRELUDE = """
import ctypes, os, time, torch
agent = ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"])
def copy(size, count=20):
    for _ in range(count):
        torch.zeros(size, dtype=torch.uint8).cuda().add_(1)
    torch.cuda.synchronize()
def profile(inside=lambda: None):
    with torch.profiler.profile() as profiler:
        inside()
        copy(777, 100)
    print("theirs", sum("Memcpy HtoD" in event.name for event in profiler.events()))
copy(1000)
"""


def beside_torch(folder, source, env=None):
    run = record_python(folder, "torch", PRELUDE + source, env=env)
    (folder / "stderr.txt").write_text(run.stderr)
    theirs = [int(line.split()[1]) for line in run.stdout.splitlines() if line.startswith("theirs")]
    return run.capture, theirs


@pytest.mark.parametrize(
    ("means", "env"),
    [
        ("api", PAUSED),
        ("profiler", {"MEMTOLL_TRIGGER_PROFILER_API": 1}),
        ("driver", {"MEMTOLL_TRIGGER_PROFILER_API": 1}),
        ("range", {"MEMTOLL_TRIGGER_RANGE": "hot", "NVTX_INJECTION64_PATH": AGENT}),
    ],
)
def test_three_windows(tmp_path, means, env):
    run = record(tmp_path, program("switching"), means, env=env)
    (tmp_path / "stdout.txt").write_text(run.stdout)
    capture = run.capture
    assert capture.rows(BY_SIZE) == [(12345, 30, 30, 30)]
    assert capture.rows("SELECT count(*), count(duration_ns) FROM kernel") == [(3, 3)]
    assert (capture.value("SELECT count(end_ns) FROM recording"), capture.value(STRAYS)) == (3, 0)
    assert (capture.losses, set(capture.unseen) - {"nvtx", "host_faults"}, run.stderr) == ({}, set(), "")
    assert capture.device()["memory_bytes"] > 0


def test_only_the_launches_between_start_and_stop_are_recorded_and_the_calls_need_no_agent(tmp_path):
    bare = record(tmp_path, program("switching"), "cost", env={"CUDA_INJECTION64_PATH": None})
    assert bare.captures == []
    run = record(tmp_path, program("switching"), "cost", env=PAUSED)
    (tmp_path / "stdout.txt").write_text(f"bare\n{bare.stdout}paused\n{run.stdout}")
    assert (run.capture.value("SELECT count(api) FROM kernel"), run.capture.losses) == (21 * 2000, {})


def test_never_started(tmp_path):
    record(tmp_path, program("switching"), "profiler", env=PAUSED)
    assert [entry["code"] for entry in report(tmp_path)["not_seen"]] == ["paused"]


@pytest.mark.parametrize("env", [{}, PAUSED])
def test_switching_and_exiting_while_threads_replay_graphs(tmp_path, env):
    run = record(tmp_path, program("switching"), "storm", env=env, status=3)
    (tmp_path / "stdout.txt").write_text(run.stdout)
    windows = run.capture.rows(
        "SELECT (SELECT count(*) FROM kernel k WHERE k.start_ns BETWEEN r.start_ns AND r.end_ns) FROM recording r"
    )
    assert len(windows) == 6 and all(kernels > 0 for (kernels,) in windows)
    assert run.capture.info["ending"] == "clean"


def test_whole_graphs_and_switching_while_threads_replay_them(tmp_path):
    capture = record(tmp_path, program("switching"), "storm", env={"MEMTOLL_WHOLE_GRAPHS": 1}, status=3).capture
    kinds = dict(capture.rows("SELECT kind, count(duration) FROM raw_op o JOIN raw_shape s ON s.id = shape GROUP BY 1"))
    assert set(kinds) == {"graph", "copy"} and min(kinds.values()) > 0
    assert "whole_graphs" in {entry["code"] for entry in report(tmp_path)["not_seen"]}


def test_a_graph_that_is_never_replayed_is_no_takeover(tmp_path):
    capture = record(tmp_path, program("switching"), "capture").capture
    assert capture.value("SELECT count(*) FROM api_call WHERE api LIKE '%Launch%'") == 300
    assert capture.losses == {}


def test_the_estimate_of_cuptis_leak_is_what_the_heap_gains(tmp_path):
    run = record(tmp_path, program("switching"), "leak")
    estimate = run.capture.info.get("cupti_leaked_bytes", 0)
    assert abs(int(run.stdout) - estimate) < 8 << 20
    assert ("cupti_leak" in {entry["code"] for entry in report(tmp_path)["not_seen"]}) == (estimate != 0)


def test_delay_and_duration(tmp_path):
    """The delay counts from the start of the process, so the program moves on by what the agent says."""
    source = """
import ctypes, os, time
cuda, agent = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"])
context, device = ctypes.c_void_p(), ctypes.c_uint64()
assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == cuda.cuCtxSetCurrent(context) == 0
assert cuda.cuMemAlloc_v2(ctypes.byref(device), ctypes.c_size_t(12345)) == 0
for recording, size in ((1, 12345), (0, 1000)):
    while agent.memtoll_is_recording() != recording:
        time.sleep(0.01)
    assert cuda.cuMemcpyHtoD_v2(device, bytes(size), ctypes.c_size_t(size)) == 0
"""
    capture = record_python(tmp_path, "ctypes", source, env={"MEMTOLL_DELAY": "5s", "MEMTOLL_DURATION": "2s"}).capture
    assert capture.rows(BY_SIZE) == [(12345, 1, 1, 1)]


def test_the_commands_and_a_report_on_a_running_program(tmp_path):
    pytest.importorskip("torch")
    source = PRELUDE + "while True:\n    print(flush=True)\n    copy(int(input()))"
    env = merged_environment(tmp_path, {"CUDA_INJECTION64_PATH": AGENT, **PAUSED})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", source], env=env, text=True, **pipes) as server:
        try:
            server.stdout.readline()
            for command, size in (("start", 12345), ("stop", 1000), ("start", 12345), ("stop", 1000)):
                assert "1 of 1 process" in memtoll(command, tmp_path).stdout
                print(size, file=server.stdin, flush=True)
                server.stdout.readline()
            assert {"still_recording", "partly_paused"} <= {entry["code"] for entry in report(tmp_path)["not_seen"]}
            assert Recording(tmp_path, "", "").capture.rows(BY_SIZE) == [(12345, 40, 40, 40)]
        finally:
            server.kill()


def test_the_report_says_that_a_recording_agent_kept_torch_profiler_out(tmp_path):
    capture, theirs = beside_torch(tmp_path, "profile(); copy(12345)")
    assert theirs == [0]
    assert capture.rows(BY_SIZE) == [(777, 100, 100, 100), (1000, 20, 20, 20), (12345, 20, 20, 20)]
    assert "other_profiler_refused" in {entry["code"] for entry in report(tmp_path)["not_seen"]}
    assert capture.value(STRAYS) == 0


def test_torch_profiler_works_while_stopped_and_the_agent_resumes(tmp_path):
    source = "agent.memtoll_stop(); profile(); assert agent.memtoll_start(); time.sleep(1); copy(12345); time.sleep(1)"
    capture, theirs = beside_torch(tmp_path, source)
    assert theirs == [100]
    assert (capture.rows(BY_SIZE), capture.value(STRAYS)) == ([(1000, 20, 20, 20), (12345, 20, 20, 20)], 0)
    assert set(capture.losses) == {"no_subscription"}
    assert capture.rows("SELECT DISTINCT api FROM memcpy WHERE bytes = 1000") == [("cudaMemcpyAsync",)]


def test_torch_profiler_before_and_after_a_recording_agent(tmp_path):
    source = "profile(); assert agent.memtoll_start(); copy(12345); assert agent.memtoll_stop(); profile()"
    capture, theirs = beside_torch(tmp_path, source, PAUSED)
    assert theirs == [100, 100]
    assert (capture.rows(BY_SIZE), capture.value(STRAYS)) == ([(12345, 20, 20, 20)], 0)
    assert (capture.unseen["stacks"], capture.losses) == ("no_subscription", {})


def test_torch_profiler_takes_the_records_from_an_agent_without_the_subscription(tmp_path):
    source = "profile(); agent.memtoll_start(); copy(12345); time.sleep(1); profile(); time.sleep(1); copy(1000)"
    capture, theirs = beside_torch(tmp_path, source, PAUSED)
    assert theirs == [100, 100]
    assert (capture.rows(BY_SIZE), set(capture.losses)) == ([(12345, 20, 20, 20)], {"cupti_taken_over"})


def test_resuming_while_torch_profiler_records(tmp_path):
    source = "profile(lambda: (copy(1000), agent.memtoll_start())); time.sleep(1); copy(12345)"
    capture, _ = beside_torch(tmp_path, source, PAUSED)
    assert capture.rows(BY_SIZE) == [(777, 100, 100, 100), (12345, 20, 20, 20)]
    assert set(capture.losses) == {"cupti_contested"}


def test_the_size_limit(tmp_path):
    source = PRELUDE + "x = torch.zeros(1).cuda()\nfor _ in range(300_000): x.add_(1)\ncopy(12345)"
    capture = record_python(tmp_path, "torch", source, env={"MEMTOLL_MAX_SIZE": "8M"}).capture
    assert capture.path.stat().st_size <= 6 << 20
    assert (capture.rows(BY_SIZE), set(capture.losses)) == ([(12345, 20, 20, 20)], {"evicted"})
    assert "bad_rows" not in {entry["code"] for entry in report(tmp_path)["not_seen"]}
