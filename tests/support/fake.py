"""Runs the real agent on a fake CUDA driver and a fake CUPTI, driven by a script.

    capture = record(tmp_path, "copy src=pinned bytes=4096 count=10").capture

A script has one command a line, or several divided by " ; ". The first CUDA command starts the driver.

CUDA commands. Each takes api=NAME, count=N, us=N (how long the call lasts), gpu_us=N, stream=N, device=N, result=N,
timed=0 (CUPTI gives no times), reversed=1, skew_us=N (of the GPU's clock) and
captured=1 (into a graph, so no GPU record):
    init
    copy src=KIND dst=KIND bytes=N   KIND is pageable, pinned, device, array, managed or symbol. Also rows=N, peer=GPU,
                                     batch=N, address=N, kind=default, linger_us=N (after its GPU record), and
                                     host=touched|fresh|/a/file for real pages with real faults, mapped=N offset=N
                                     mode=rwp|r-p|rws|r-s resident=1 (the faults come before the call)
    memset bytes=N
    kernel name=TEXT grid=N block=N running=1      finish_kernels us=N ends the running ones
    graph kernels=N copies=N stays_traced=1
    malloc, free kind=KIND bytes=N address=N flags=N
    call FUNCTION event=N address=N bytes=N advice=N flags=N
    um kind=N value=N address=N at=NS ns=NS src=N dst=N flags=N      one raw unified-memory record
    drop count=N, fatal              CUPTI drops records, or shuts down
    finalize                         CUPTI frees the names of kernels, as when another client finalizes it

Others:
    set version=N gpus=N coherent=1 counts_faults=0 excuses_leaks=0 correlation=N max_file_bytes=N
        max_descriptors=N user=N fragile=1 (records must not be enabled during a launch or a copy)
    refuse FUNCTION[:KIND] result=N times=N, hang FUNCTION      of CUPTI; or, with an errno,
                                     pwrite, ioctl, F_SETLK or F_OFD.
                                     A hang lasts until `refuse FUNCTION result=0`.
    other_client LIBRARY rude=1, load LIBRARY
    profiler start, profiler stop      a client like torch.profiler; the stop prints its copies, unless quiet=1
    start, stop, is_recording gives=N  memtoll's C API, with the answer that it must give (1 unless told); toggle
    cupti_state                        prints what is turned on
    repeat N : COMMANDS, threads N : COMMANDS, background : COMMANDS, fork : COMMANDS, cancelled : COMMANDS
    forking : COMMANDS                 meanwhile, forks whenever a thread is inside the loader
    before_fork : COMMANDS             each later fork waits while another thread runs them
    in_loader : COMMANDS               holds the loader's lock while another thread runs them
    fork_past_loader N : COMMANDS      then forks N times, each time as another thread gives back that lock
    pass_time us=N                     moves the monotonic clock, holds it there, and waits for a flush
    detach : COMMANDS                  forks, and does not wait for the child
    at_exit : COMMANDS                 runs them in an exit handler
    stay STATE                         for ever: busy, or waiting for sleep, lock, poll, pipe, socket or child
    forbid CALL                        as a sandbox does: close_range, unshare, process_vm_readv or thread_clocks
    await FIFO                         waits until another process opens it for writing
    touch_files FOLDER                 opens and closes each file there
    close_descriptors                  closes all but the standard streams
    take_descriptors FILE start=TEXT end=TEXT      puts FILE in the place of each descriptor that has such a path.
                                       There must be one, unless optional=1.
    check_descriptors                  fails if one of those has been closed or moved since
    push NAME, pop, register NAME, say WORD, sleep us=N, chdir FOLDER
    exit N, _exit N, abort, signal N, exec PROGRAM

Another program can load DRIVER and pass such a line to its C function fake_cuda_run.
"""

import re
import subprocess
import time
from contextlib import contextmanager

import pytest

from support.capture import captures_in, merged_environment, run_recorded
from support.product import AGENT, ROOT, TESTING

HOST = TESTING / "fake_cuda"
CUPTI = TESTING / "fake" / "libcupti.so.13"
DRIVER = TESTING / "fake" / "driver" / "libcuda.so.1"
ENVIRONMENT = {"CUDA_INJECTION64_PATH": AGENT, "MEMTOLL_CUPTI": CUPTI}
HOST_ADDRESS = 0x7100_0000_0000
DEVICE_ADDRESS = 0x7200_0000_0000

needs_fake = pytest.mark.skipif(not HOST.exists(), reason="the fake CUPTI was not built: it needs CUDA 13's headers")


def needs_cuda_headers(function):
    """Skips a test if the fake was built with headers that are too old to name the function."""
    known = DRIVER.exists() and function.encode() in DRIVER.read_bytes()
    return pytest.mark.skipif(not known, reason=f"the fake CUPTI was built with headers that lack {function}")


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


def record(folder, script, env=None, status=0, wrapper=(), **options):
    """Runs a script to its end, and checks the exit status."""
    return run_recorded([*wrapper, HOST], folder, {**ENVIRONMENT, **(env or {})}, status, input=script, **options)


def wait_until(condition, pause=0.01):
    """The deadline only ends a hang."""
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)
    return result


class LiveProgram:
    def __init__(self, process, folder):
        self.process = process
        self.folder = folder

    def send(self, script):
        self.process.stdin.write(script + "\n")
        self.process.stdin.flush()

    def run(self, script):
        """Returns once the program has carried it out."""
        self.send(script + "\nsay done")
        assert self.process.stdout.readline() == "done\n"

    @property
    def capture(self):
        return wait_until(lambda: captures_in(self.folder))[0]

    def wait_for(self, sql, value):
        wait_until(lambda: self.capture.rows(sql) == [(value,)])

    def finish(self, status=0):
        """Ends the script, and returns what the program wrote to stderr."""
        stderr = self.process.communicate(timeout=300)[1]
        assert self.process.returncode == status, stderr
        return stderr


@contextmanager
def live(folder, env=None, wrapper=(), command=(HOST,)):
    """A running program that takes its script piece by piece."""
    merged = merged_environment(folder, {**ENVIRONMENT, **(env or {})})
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*wrapper, *command], env=merged, text=True, **pipes) as process:
        try:
            yield LiveProgram(process, folder)
        finally:
            process.kill()
