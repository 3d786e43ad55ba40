"""Python's ways to start workers, as DataLoader and torchrun use them, on the fake driver."""

import re
import subprocess
import sys

import pytest

from support.capture import run_recorded
from support.fake import DRIVER, ENVIRONMENT, needs_fake
from support.product import AGENT, ROOT, not_seen, report

pytestmark = needs_fake
SOURCE = f"""
import ctypes, glob, multiprocessing, os, subprocess, sys, time

COUNT = "import sqlite3, sys; print(len(sqlite3.connect(sys.argv[1]).execute('SELECT * FROM memcpy').fetchall()))"

def copy(count):
    ctypes.CDLL("{DRIVER}").fake_cuda_run(b"copy count=%d" % count)

def stored(path):
    return subprocess.run([sys.executable, "-c", COUNT, path], capture_output=True, text=True).stdout.strip()

def work(count):
    copy(count)
    own = os.environ["MEMTOLL_OUTPUT"] + "/*-%d-*.sqlite" % os.getpid()
    # A worker leaves by _exit, so it must outlive a commit.
    while not any(stored(path) == str(count) for path in glob.glob(own)):
        time.sleep(0.05)

if __name__ == "__main__":
    context = multiprocessing.get_context(sys.argv[1])
    workers = [context.Process(target=work, args=(count,)) for count in (1, 2)]
    for worker in workers:
        worker.start()
    copy(3)
    with multiprocessing.get_context("fork").Pool(2) as loaders:
        print(loaders.map(abs, [-1, -2]))
    for worker in workers:
        worker.join()
    print([worker.exitcode for worker in workers])
"""


def sanitizer_environment():
    """A sanitizer must be loaded first, and C++'s library with it. What Python keeps at its exit looks like a leak."""
    needed = subprocess.run(["ldd", AGENT], capture_output=True, text=True, check=True).stdout
    runtime = re.search(r"/\S*/lib[at]san\.so\S*", needed)
    if not runtime:
        return {}
    return {
        "LD_PRELOAD": f"{runtime[0]} libstdc++.so.6",
        "ASAN_OPTIONS": "detect_leaks=0",
        "TSAN_OPTIONS": f"suppressions='{ROOT}/tests/agent/thread_sanitizer.txt'",
    }


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_each_worker_that_uses_cuda_gets_a_capture(tmp_path, method):
    (tmp_path / "main.py").write_text(SOURCE)
    command = [sys.executable, tmp_path / "main.py", method]
    run = run_recorded(command, tmp_path / "out", ENVIRONMENT | sanitizer_environment())
    assert (run.stdout, run.stderr) == ("[1, 2]\n[0, 0]\n", "")
    assert sorted(capture.value("SELECT count(*) FROM memcpy") for capture in run.captures) == [1, 2, 3]
    # Only a spawned worker runs the exit handlers.
    end = not_seen(report(tmp_path / "out")).get("unclean_end", {}).get("what")
    assert end == (None if method == "spawn" else "the end of the run in 2 of 3 processes")
