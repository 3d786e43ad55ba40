"""Python's ways to start workers, as DataLoader and torchrun use them, on the fake driver."""

import sys

import pytest

from support.capture import run_recorded
from support.fake import DRIVER, ENVIRONMENT, needs_fake, sanitizer_environment
from support.product import not_seen, report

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
