"""On a GPU: whatever befalls a busy program, it keeps its output and status, and the capture tells the truth."""

import importlib.util
import os
import random
import shutil
import signal
import site
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.capture import Recording, captures_in, merged_environment
from support.gpu import needs_gpu, program
from support.product import AGENT, report

pytestmark = needs_gpu
needs_torch = pytest.mark.skipif(importlib.util.find_spec("torch") is None, reason="torch is not installed")

MARKED = "SELECT count(api) FROM memcpy WHERE bytes = 12345"
KERNEL_SECONDS = float(os.environ.get("MEMTOLL_TEST_KERNEL_SECONDS", "4"))
PATIENCE = 60  # It only ends a hang.


class Live:
    """A recorded program. Its output goes to files, so that it never waits for the test."""

    def __init__(self, folder, command, env):
        self.folder, self.out = folder, folder / "out"
        self.out.mkdir(parents=True, exist_ok=True)
        environment = merged_environment(self.out, {"CUDA_INJECTION64_PATH": AGENT, **env})
        with (folder / "stdout").open("w") as stdout, (folder / "stderr").open("w") as stderr:
            streams = {"stdin": subprocess.PIPE, "stdout": stdout, "stderr": stderr}
            self.process = subprocess.Popen(
                list(map(str, command)), env=environment, cwd=folder, start_new_session=True, **streams
            )

    def text(self, stream="stdout"):
        return (self.folder / stream).read_text()

    def wait_for(self, word):
        deadline = time.monotonic() + PATIENCE
        while word not in self.text():
            assert self.process.poll() is None and time.monotonic() < deadline, self.text("stderr")
            time.sleep(0.02)

    def work(self, seconds):
        self.wait_for("made")
        time.sleep(seconds)

    def finish(self, status, patience=PATIENCE):
        self.process.stdin.close()
        assert self.process.wait(patience) == status, self.text("stderr")
        return Recording(self.out, self.text(), self.text("stderr"))


@contextmanager
def live(folder, *command, **env):
    running = Live(folder, command, env)
    try:
        yield running
    finally:
        if running.process.poll() is None:
            os.killpg(running.process.pid, signal.SIGKILL)


def made(run):
    """When each marked copy had finished."""
    return [float(line.split()[2]) for line in run.stdout.splitlines() if line.startswith("made ")]


def said(run):
    return [line for line in run.stdout.splitlines() if not line.startswith("made ")]


def not_seen(capture):
    return {entry["code"] for entry in report(capture.path)["not_seen"]}


def assert_all_but_the_last_second(run, end):
    finished = made(run)
    assert run.capture.value("PRAGMA integrity_check") == "ok"
    assert sum(moment < end - 1 for moment in finished) <= run.capture.value(MARKED) <= len(finished) + 1


def assert_unclean(capture):
    assert "ending" not in capture.info
    assert "unclean_end" in not_seen(capture)


def assert_whole(run):
    assert (said(run)[-1], run.stderr) == ("ending", "")
    assert (run.capture.value(MARKED), run.capture.info["ending"]) == (len(made(run)), "clean")


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=lambda number: number.name)
def test_a_signal(tmp_path, number):
    with live(tmp_path, program("safety"), "return") as running:
        running.work(1.5)
        end = time.monotonic()
        running.process.send_signal(number)
        run = running.finish(-number)
    assert run.stderr == ""
    assert_all_but_the_last_second(run, end)
    assert_unclean(run.capture)


@pytest.mark.parametrize(("ending", "status"), [("abort", -signal.SIGABRT), ("_exit", 4), ("exec", 5)])
def test_an_abrupt_end(tmp_path, ending, status):
    with live(tmp_path, program("safety"), ending) as running:
        running.work(1.5)
        run = running.finish(status)
    assert (said(run), run.stderr) == (["ending"], "")
    assert_all_but_the_last_second(run, made(run)[-1])
    assert_unclean(run.capture)


@pytest.mark.parametrize(("ending", "status"), [("trap", 3), ("trap-abort", -signal.SIGABRT)])
def test_a_cuda_error(tmp_path, ending, status):
    with live(tmp_path, program("safety"), ending) as running:
        running.work(1.5)
        run = running.finish(status)
    assert said(run) in (["error 715", "ending"], ["error 719", "ending"])  # An illegal instruction, a failed launch.
    assert_all_but_the_last_second(run, made(run)[-1])
    assert "unclean_end" in not_seen(run.capture)
    if ending == "trap-abort":
        assert_unclean(run.capture)
    else:
        assert said(run)[0] == f"error {run.capture.info['cuda_error']}"
        assert_whole(run)


def kill_at_random(folder):
    """A third of the kills race with the start of CUDA and the making of the file."""
    number = int(folder.name)
    with live(folder, program("safety"), "return") as running:
        moment = random.Random(number).uniform(0, 1.5)
        time.sleep(moment) if number % 3 == 0 else running.work(moment)
        end = time.monotonic()
        running.process.kill()
        return running.finish(-signal.SIGKILL), end


def test_kills_at_random_moments(tmp_path):
    with ThreadPoolExecutor(3) as pool:
        kills = list(pool.map(kill_at_random, [tmp_path / str(number) for number in range(12)]))
    assert any(run.captures for run, _ in kills)
    for run, end in kills:
        if run.captures or any(moment < end - 1 for moment in made(run)):
            assert_all_but_the_last_second(run, end)
            assert_unclean(run.capture)


def run_through(folder, *arguments):
    with live(folder, program("safety"), *arguments) as running:
        running.work(0.3)
        run = running.finish(3, PATIENCE + KERNEL_SECONDS)
    assert_whole(run)
    return run.capture


@pytest.mark.parametrize("event", ["fork", "reset"])
def test_recording_goes_on_after(tmp_path, event):
    capture = run_through(tmp_path, event)
    assert capture.losses == {}
    assert capture.value("SELECT count(start_ns) FROM kernel") == 20 * capture.value(MARKED)


def test_an_exit_while_other_threads_copy(tmp_path):
    assert run_through(tmp_path, "threads").value("SELECT count(*) FROM memcpy WHERE bytes = 64") >= 90


def test_stream_capture(tmp_path):
    capture = run_through(tmp_path, "capture")
    assert capture.losses == {}
    assert capture.rows("SELECT api, count(*) FROM memcpy WHERE bytes = 777 GROUP BY 1") == [("cudaGraphLaunch", 150)]
    assert capture.rows("SELECT api, count(*) FROM kernel WHERE grid_x = 7 GROUP BY 1") == [("cudaGraphLaunch", 150)]


def test_a_long_kernel_keeps_its_times(tmp_path):
    capture = run_through(tmp_path, "spin", KERNEL_SECONDS)
    assert capture.losses == {}
    assert capture.value("SELECT duration_ns FROM kernel WHERE name = 'spin'") >= 0.99e9 * KERNEL_SECONDS


def test_a_kill_behind_a_long_kernel_is_flagged(tmp_path):
    with live(tmp_path, program("safety"), "spin", KERNEL_SECONDS + 5) as running:
        running.work(1.5)
        running.process.stdin.close()
        running.wait_for("spinning")
        time.sleep(KERNEL_SECONDS)
        running.process.kill()
        run = running.finish(-signal.SIGKILL)
    assert (said(run), run.stderr) == (["spinning"], "")
    assert_all_but_the_last_second(run, made(run)[-1])
    assert run.capture.value("SELECT count(*) FROM api_call WHERE api = 'cudaLaunchKernel'") == 20 * len(made(run)) + 1
    assert {"held_back", "unclean_end"} <= not_seen(run.capture)


def test_a_full_disk(tmp_path):
    mount = "mount -t tmpfs -o size=2m tmpfs out"
    private = ["unshare", "--mount", *([] if os.geteuid() == 0 else ["--map-root-user"]), "sh", "-c"]
    (tmp_path / "out").mkdir()
    if not shutil.which("unshare") or subprocess.run([*private, mount], cwd=tmp_path, check=False).returncode != 0:
        pytest.skip("this machine allows no mounts")
    script = f'{mount} && "$@"; status=$?; cp out/* .; exit $status'
    with live(tmp_path, *private, script, "sh", program("safety"), "flood") as running:
        running.work(0.6)
        run = running.finish(3)
    assert said(run) == ["ending"]
    assert run.stderr.count("memtoll: stopped recording") == 1
    [capture] = captures_in(tmp_path)
    assert capture.value("PRAGMA integrity_check") == "ok"
    stored = capture.value("SELECT (SELECT count(*) FROM kernel) + (SELECT count(*) FROM api_call)")
    assert stored + capture.losses["write_failed"] >= 2 * 200_000
    assert "write_failed" in not_seen(capture)


def test_a_folder_that_cannot_be_written(tmp_path):
    with live(tmp_path, program("safety"), "fork", MEMTOLL_OUTPUT="/proc/memtoll-out") as running:
        running.work(0.3)
        run = running.finish(3)
    assert said(run)[-1] == "ending" and "cannot write to /proc/memtoll-out" in run.stderr


def test_a_folder_that_vanishes(tmp_path):
    with live(tmp_path, program("safety"), "flood") as running:
        running.work(1)
        shutil.rmtree(running.out)
        run = running.finish(3)
    assert said(run) == ["ending"]
    assert "was removed or moved" in run.stderr


PRELUDE = """
import os, sys, time, torch
def upload(count):
    return sum(int(torch.ones(12345, dtype=torch.uint8).cuda().sum()) for _ in range(count))
"""


def run_python(folder, source, *launcher, **env):
    (folder / "program.py").write_text(PRELUDE + source)
    with live(folder, sys.executable, *launcher, "program.py", OMP_NUM_THREADS=1, **env) as running:
        run = running.finish(0)
    assert "memtoll:" not in run.stderr
    return run


@needs_torch
def test_data_loader_workers_forked_after_cuda_started(tmp_path):
    source = """
total = upload(1)
data = torch.ones(8, 12345, dtype=torch.uint8)
loader = torch.utils.data.DataLoader(data, num_workers=2, pin_memory=True, multiprocessing_context="fork")
for epoch in range(2):
    total += sum(int(batch.cuda(non_blocking=True).sum()) for batch in loader)
print(total)
"""
    run = run_python(tmp_path, source)
    assert run.stdout == f"{17 * 12345}\n"
    assert (run.capture.value(MARKED), run.capture.info["ending"], run.capture.losses) == (17, "clean", {})


@needs_torch
@pytest.mark.parametrize(("method", "ending"), [("spawn", "clean"), ("fork", None)])
def test_multiprocessing(tmp_path, method, ending):
    """A forked worker leaves by _exit."""
    source = f"""
import multiprocessing
def work(count):
    assert upload(count) == count * 12345
    time.sleep(1)
if __name__ == "__main__":
    children = [multiprocessing.get_context("{method}").Process(target=work, args=(count,)) for count in (2, 3)]
    for child in children:
        child.start()
    work(1)
    for child in children:
        child.join()
    print([child.exitcode for child in children])
"""
    run = run_python(tmp_path, source)
    assert run.stdout == "[0, 0]\n"
    found = {capture.value(MARKED): capture.info.get("ending") for capture in run.captures}
    assert found == {1: "clean", 2: ending, 3: ending}


@needs_torch
def test_torchrun(tmp_path):
    source = """
torch.distributed.init_process_group("gloo")
total = torch.tensor(upload(torch.distributed.get_rank() + 1))
torch.distributed.all_reduce(total)
os.write(1, b"total %d\\n" % int(total))
torch.distributed.destroy_process_group()
"""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        port = unused.getsockname()[1]
    loopback = ["--master-addr=127.0.0.1", "--local-addr=127.0.0.1", f"--master-port={port}"]
    launcher = ["-m", "torch.distributed.run", "--nnodes=1", "--nproc-per-node=2", *loopback]
    run = run_python(tmp_path, source, *launcher, GLOO_SOCKET_IFNAME="lo")
    assert run.stdout.count(f"total {3 * 12345}\n") == 2
    ranks = [capture for capture in run.captures if "rank" in capture.info]
    found = sorted((capture.info["rank"], capture.value(MARKED), capture.info["ending"]) for capture in ranks)
    assert found == [(0, 1, "clean"), (1, 2, "clean")]


def find_cupti(release):
    patterns = ["triton/backends/nvidia/lib/cupti*", "nvidia/*/lib", "lib64", "extras/CUPTI/lib64"]
    for root in [*site.getsitepackages(), "/usr/local/cuda"]:
        for pattern in patterns:
            for path in sorted(Path(root).glob(f"{pattern}/libcupti.so.{release}")):
                return path
    pytest.skip(f"found no libcupti.so.{release}")


@pytest.mark.parametrize("release", [12, 13])
def test_one_agent_on_each_release_of_cupti(tmp_path, release):
    """Driver calls alone, because a CUPTI may refuse a runtime that is newer than itself."""
    library = find_cupti(release)
    with live(tmp_path, program("known_copies_driver"), MEMTOLL_CUPTI=library) as running:
        run = running.finish(0)
    capture = run.capture
    outcome = f"{library}, version {capture.info.get('cupti_version')}, not seen: {capture.unseen}. {run.stderr}"
    print(outcome)
    sizes = sorted(int(line.split()[5]) for line in run.stdout.splitlines())
    assert len(sizes) == 6
    assert (capture.info["cupti_version"] >= 130000) == (release == 13)
    found = capture.rows("SELECT bytes FROM memcpy WHERE api IS NOT NULL AND start_ns IS NOT NULL ORDER BY 1")
    assert ([size for (size,) in found], capture.losses, run.stderr) == (sizes, {}, "")
