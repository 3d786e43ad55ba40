"""One warm process under one tool. A worker that fails keeps the reason and answers no more, and the rest go on."""

import json
import os
import re
import select
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

Figures = dict[str, Any]

BARE, AGENT, PAUSED, NULL = "bare", "memtoll", "memtoll, paused", "null client"
STOPPED, STALLED, AGENT_WHOLE = "memtoll, stopped", "memtoll, writer stalled", "memtoll, whole graphs"
WAITING, UNSAMPLED = "memtoll, waiting for a trigger", "memtoll, no host sampling"
PROFILER, PROTON, PROTON_SHARED = "torch.profiler", "Proton", "Proton, PyTorch's CUPTI"
NO_CALLBACKS, NO_KERNELS = "null, no callbacks", "null, no kernels"
LIGHT, ZEROED = "memtoll, light", "null, zeroed buffers"


def settings(mode: str, build: Path) -> dict[str, str]:
    library = str(build / "lib" / "libmemtoll.so")
    agent = {"CUDA_INJECTION64_PATH": library, "NVTX_INJECTION64_PATH": library}
    null = {"CUDA_INJECTION64_PATH": str(build / "testing" / "libnull_client.so")}
    return {
        BARE: {},
        AGENT: agent,
        STALLED: agent,
        PAUSED: {**agent, "MEMTOLL_PAUSED": "1"},
        WAITING: {**agent, "MEMTOLL_TRIGGER_PROFILER_API": "1"},
        STOPPED: agent,
        AGENT_WHOLE: {**agent, "MEMTOLL_WHOLE_GRAPHS": "1"},
        UNSAMPLED: {**agent, "MEMTOLL_NO_HOST_SAMPLING": "1"},
        # The agent would take a whole round for a step, and choose too few windows to average over. This is the most
        # of a run that it records by itself.
        LIGHT: {**agent, "MEMTOLL_LIGHT": "1", "MEMTOLL_LIGHT_WINDOW": "100ms", "MEMTOLL_LIGHT_PERIOD": "2s"},
        NULL: null,
        ZEROED: {**null, "NULL_CLIENT_VARIANT": "zeroed-buffers"},
        NO_CALLBACKS: {**null, "NULL_CLIENT_VARIANT": "no-callbacks"},
        NO_KERNELS: {**null, "NULL_CLIENT_VARIANT": "no-kernels"},
        PROFILER: {"BENCH_PEER": "torch"},
        PROTON: {"BENCH_PEER": "proton"},
        PROTON_SHARED: {"BENCH_PEER": "proton-shared"},
    }[mode]


def read_capture(path: Path) -> Figures:
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
        return {
            "operations": database.execute("SELECT count(duration) FROM raw_op").fetchone()[0],
            "stretches": database.execute("SELECT count(*) FROM raw_host").fetchone()[0],
            "losses": dict(database.execute("SELECT name, count FROM loss")),
            "unseen": dict(database.execute("SELECT name, reason FROM source WHERE NOT recorded")),
            "info": dict(database.execute("SELECT key, value FROM info")),
            "device": dict(database.execute("SELECT key, value FROM device WHERE device = 0")),
            "capture_bytes": sum(file.stat().st_size for file in path.parent.glob(path.name + "*")),
        }


class Worker:
    def __init__(self, mode: str, command: list[str], build: Path, scratch: Path) -> None:
        self.mode = mode
        self.folder = Path(tempfile.mkdtemp(dir=scratch))
        self.figures: Figures = {"mode": mode, "rounds": {}, "events": 0}
        self.unread = b""
        self.lock: sqlite3.Connection | None = None
        inherited = {name: value for name, value in os.environ.items() if not name.endswith("_INJECTION64_PATH")}
        own = {"MEMTOLL_OUTPUT": str(self.folder), "OMP_NUM_THREADS": "1", "PYTHONHASHSEED": "0"}
        with (self.folder / "stderr").open("wb") as log:
            self.process = subprocess.Popen(
                command,
                env={**inherited, **own, **settings(mode, build)},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
            )

    @property
    def alive(self) -> bool:
        return "failure" not in self.figures

    def fail(self, why: str) -> None:
        self.figures.setdefault("failure", why)
        self.process.kill()

    def receive(self, patience: float) -> Figures:
        """The next answer, or nothing after a failure. Libraries may print lines of their own."""
        assert self.process.stdout is not None
        deadline = time.monotonic() + patience
        while self.alive:
            if found := re.search(rb"^= (.*)\n", self.unread, re.MULTILINE):
                self.unread = self.unread[found.end() :]
                return dict(json.loads(found[1]))
            if not select.select([self.process.stdout], [], [], max(deadline - time.monotonic(), 0))[0]:
                self.fail(f"no answer in {patience:.0f} s")
            elif more := self.process.stdout.read(1 << 16):
                self.unread += more
            else:
                self.fail("it ended early")
        return {}

    def ask(self, workload: str, count: int, patience: float = 15) -> Figures:
        assert self.process.stdin is not None
        with suppress(BrokenPipeError):  # The missing answer tells.
            self.process.stdin.write(f"{workload} {count}\n".encode())
        answer = self.receive(patience)
        self.figures["events"] += answer.get("events", 0)
        return answer

    def pin(self) -> None:
        """Puts the main thread of every worker on one core, since cores differ. The other threads stay free."""
        if self.alive:
            os.sched_setaffinity(self.process.pid, {max(os.sched_getaffinity(0))})

    def stop_recording(self, build: Path) -> None:
        """A stop that came before CUDA had made its context would leave CUPTI cheaper than a real one does."""
        done = subprocess.run([build / "bin" / "memtoll", "stop", self.folder], capture_output=True, text=True)
        if done.returncode != 0:
            self.fail(f"it was not stopped: {done.stderr}")

    def stall(self) -> None:
        """Keeps the agent from writing until `finish`, by holding its capture's lock."""
        time.sleep(1)
        for path in self.folder.glob("*.sqlite"):
            self.lock = sqlite3.connect(path, timeout=30, check_same_thread=False)
            self.lock.execute("BEGIN IMMEDIATE")

    def memory(self) -> dict[str, int]:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return {name: int(size) << 10 for name, size in re.findall(r"(VmRSS|VmHWM|RssAnon):\s+(\d+)", status)}

    def agent_cpu_seconds(self) -> dict[str, float]:
        seconds = {}
        for task in Path(f"/proc/{self.process.pid}/task").glob("*"):
            with suppress(OSError):
                name, fields = (task / "stat").read_text().split("(", 1)[1].rsplit(")", 1)
                if name.startswith("memtoll"):
                    seconds[name] = sum(map(int, fields.split()[11:13])) / os.sysconf("SC_CLK_TCK")
        return seconds

    def finish(self) -> Figures:
        """Ends the process, and adds what its tool saw to the figures."""
        assert self.process.stdin is not None
        self.figures["cpu_seconds"] = self.agent_cpu_seconds()
        if self.alive:
            self.figures["peak_bytes"] = self.memory().get("VmHWM")
        if self.lock:
            self.lock.close()
        peer = self.mode in (PROFILER, PROTON, PROTON_SHARED)
        if peer:
            self.figures.update(self.ask("stop", 0, patience=40))
            self.process.kill()  # Their own exits take long, and add nothing.
        self.process.stdin.close()
        try:
            if self.process.wait(30) != 0 and not peer:
                self.fail(f"exit status {self.process.returncode}")
            for path in self.folder.glob("*.sqlite"):
                self.figures.update(read_capture(path))
        except (subprocess.TimeoutExpired, sqlite3.Error) as error:
            self.fail(str(error))
        self.figures["stderr"] = (self.folder / "stderr").read_text(errors="replace")[-1500:]
        return self.figures
