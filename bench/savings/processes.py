"""Starts processes, each with a log, and stops them with all that they started."""

import contextlib
import os
import runpy
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

from hold import READY


def run_here(script: str, *arguments: str) -> None:
    sys.argv = [script, *arguments]
    sys.path.insert(0, str(Path(script).parent))
    runpy.run_path(script, run_name="__main__")
    sys.stdout.flush()


def become(command: list[str], folder: Path) -> NoReturn:
    """A script runs in this forked interpreter, which has imported PyTorch already but has not started CUDA."""
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    os.chdir(folder)
    if not command[0].endswith(".py"):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        os.execvp(command[0], command)
    tempfile.tempdir = str(folder)  # _exit leaves temporary files behind.
    run_here(*command)
    os._exit(0)


class Process:
    """Runs a command in a process group and a folder of its own, which `stop` removes."""

    def __init__(self, command: Sequence[str | Path], environment: dict[str, str] | None = None) -> None:
        self.folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.status: int | None = None
        self.stopped = False
        self.log = tempfile.TemporaryFile("a+b")
        reading, self.gate = os.pipe()
        sys.stdout.flush()
        self.pid = os.fork()
        if self.pid == 0:
            try:
                os.setpgid(0, 0)
                for file, stream in ((self.log.fileno(), 1), (self.log.fileno(), 2), (reading, 0)):
                    os.dup2(file, stream)
                os.environ.update(environment or {})
                become([str(word) for word in command], Path(self.folder.name))
            finally:
                traceback.print_exc()
                os._exit(1)
        os.close(reading)
        with contextlib.suppress(OSError):  # Here too, so that the group exists for an early `stop`.
            os.setpgid(self.pid, self.pid)

    def output(self) -> str:
        return os.pread(self.log.fileno(), os.fstat(self.log.fileno()).st_size, 0).decode(errors="replace")

    def has_ended(self) -> bool:
        if self.status is None:
            ended, status = os.waitpid(self.pid, os.WNOHANG)
            self.status = os.waitstatus_to_exitcode(status) if ended else None
        return self.status is not None

    def is_quiet(self) -> bool:
        """Whether it has ended, or waits in hold.py."""
        return self.has_ended() or READY in self.output()

    def finish(self, seconds: float) -> str | None:
        """Lets it run to its end. Returns what went wrong, if anything did."""
        if not self.stopped:
            with contextlib.suppress(BrokenPipeError):
                os.write(self.gate, b"\n")
        in_time = wait_until(self.has_ended, seconds)
        self.stop()
        if in_time and self.status == 0:
            return None
        what = f"ended with status {self.status}" if in_time else f"was stopped after {seconds:.0f} s"
        return f"{what}:\n{self.output()[-600:].rstrip()}"

    def stop(self) -> None:
        if self.stopped:
            return
        self.stopped = True
        os.close(self.gate)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        wait_until(self.has_ended, 5)  # A process can be stuck in the driver.
        self.folder.cleanup()


def wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    end = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > end:
            return False
        time.sleep(0.02)
    return True
