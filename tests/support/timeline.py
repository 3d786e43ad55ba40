"""Writes made-up captures: a small model of CUDA's ordering rules, driven as a program would drive it.

Times are microseconds. A test can write the slow program and the fixed one, and compare the real difference
between their lengths with the saving that memtoll predicts from the slow one alone.
"""

import contextlib
import sqlite3
from collections import defaultdict

from support.product import ROOT, report

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
SOURCES = (
    "copies kernels api_calls allocations stacks nvtx host_faults "
    "um_migrations um_gpu_faults um_cpu_faults um_thrashing um_throttling um_remote_maps host_threads"
).split()
GBPS = {"pinned": 50, "pageable": 10, "device": 1500}
CALL, LATENCY = 4, 6
TORCH = [("native", "at::native::copy_", "/venv/lib/python3.12/site-packages/torch/lib/libtorch_cuda.so")]


def nanoseconds(microseconds):
    return round(microseconds * 1000)


class Capture:
    """`line=` puts a call at that line of `file`; `under=` adds (language, function, module) frames below it."""

    def __init__(self, path, file="train.py", under=None, pid=100, **facts):
        self.path, self.file = path, file
        self.under = (TORCH if file.endswith(".py") else []) if under is None else under
        self.db = sqlite3.connect(path, isolation_level=None)
        self.db.executescript("PRAGMA synchronous = OFF; PRAGMA application_id = 1297370956; PRAGMA user_version = 1;")
        for name in ("tables", "views"):
            self.db.executescript("BEGIN;" + (ROOT / "common" / "schema" / f"{name}.sql").read_text() + "COMMIT;")
        self.db.execute("BEGIN")
        self.ids = defaultdict(dict)
        self.thread, self.clocks, self.calls = 1, defaultdict(float), 0
        self.streams, self.engines, self.events = defaultdict(float), defaultdict(float), {}
        command = f"python {file}" if file.endswith(".py") else "./app"
        self.facts(
            **{"time_origin_ns": 1_700_000_000 * 10**9, "pid": pid, "command": command, "ending": "clean", **facts}
        )
        self.device(0, name="Test GPU", memory_bytes=80 * GIB, link="pcie", pcie_generation=5, pcie_width=16)
        for source in SOURCES:
            self.source(source)

    def insert(self, table, **row):
        marks = ", ".join("?" * len(row))
        self.db.execute(f"INSERT OR REPLACE INTO raw_{table} ({', '.join(row)}) VALUES ({marks})", list(row.values()))

    def intern(self, table, **row):
        known, key = self.ids[table], tuple(row.items())
        if key not in known:
            known[key] = len(known) + 1
            self.insert(table, id=known[key], **row)
        return known[key]

    def string(self, text):
        return self.intern("string", text=text)

    def facts(self, **facts):
        for key, value in facts.items():
            self.insert("info", key=key, value=value)

    def device(self, number, **facts):
        for key, value in facts.items():
            self.insert("device", device=number, key=key, value=value)

    def source(self, name, reason=None, detail=None):
        self.insert("source", name=name, reason=reason, detail=detail)

    def native_frame(self, function, module, file=None, line=None):
        address = self.string(f"{function}:{line}")
        frame = self.intern("frame", language="native", module=self.intern("module", path=module), address=address)
        self.insert("symbol", frame=frame, depth=0, function=function, file=file, line=line)
        return frame

    def python_frame(self, function, file, line):
        return self.intern(
            "frame", language="python", function=self.string(function), file=self.string(file), line=line
        )

    def stack(self, line, under):
        if line is None:
            return 0
        under = self.under if under is None else under
        known, key = self.ids["stack"], (line, tuple(under))
        if key not in known:
            known[key] = len(known) + 1
            frames = [
                self.native_frame(function, where)
                if language == "native"
                else self.python_frame(function, where, *(number or [1]))
                for language, function, where, *number in under
            ]
            path = f"/home/user/{self.file}"
            if self.file.endswith(".py"):
                frames.append(self.python_frame("step", path, line))
            else:
                frames.append(self.native_frame("step()", "/home/user/app", path, line))
            for depth, frame in enumerate(frames):
                self.insert("stack", id=known[key], depth=depth, frame=frame)
        return known[key]

    @property
    def now(self):
        return self.clocks[self.thread]

    def work(self, time):
        """The host runs its own code."""
        self.clocks[self.thread] += time

    def host(self, time, state="running", cause="unknown", line=None, under=(), until=0):
        """As `work`, but the agent's sampler sees it. It lasts at least `until` then."""
        start, end = nanoseconds(self.now), nanoseconds(max(self.now + time, until))
        self.clocks[self.thread] = max(self.now + time, until)
        if end > start:
            seen = {"state": state, "cause": cause, "stack": self.stack(line, under)}
            self.insert("host", start=start, duration=end - start, thread=self.thread, **seen)

    def on_thread(self, thread, start=None):
        self.thread = thread
        self.clocks[thread] = max(self.now, start or 0)

    def call(self, api, time=CALL, until=0, line=None, under=None, stream=0, address=None, amount=None, result=0):
        """A call that first waits `until` then, and then takes `time`."""
        self.calls += 1
        origin = self.intern(
            "origin", thread=self.thread, api=api, stack=self.stack(line, under), stream=stream, result=result
        )
        start, end = self.now, max(self.now, until) + time
        times = {"start": nanoseconds(start), "duration": nanoseconds(end) - nanoseconds(start)}
        self.insert("call", id=self.calls, **times, origin=origin, address=address, amount=amount)
        self.clocks[self.thread] = end + 1
        return self.calls

    def ready(self, stream, engine):
        return max(self.streams[stream], self.engines[engine])

    def queue(self, time, stream, engine, size=0, **shape):
        """Queues an operation for the next call, and returns when it ends."""
        start = max(self.now + LATENCY, self.ready(stream, engine) + 1)
        shape = self.intern("shape", device=engine[0], context=1, stream=stream, **shape)
        self.insert(
            "op", call=self.calls + 1, start=nanoseconds(start), duration=nanoseconds(time), shape=shape, bytes=size
        )
        self.streams[stream] = self.engines[engine] = start + time
        return start + time

    def kernel(self, time, name="work", stream=7, device=0, blocks=None, **where):
        """A kernel with `blocks` is small enough to run beside those of other streams."""
        engine, grid = ("compute", {}) if blocks is None else (stream, {"grid_x": blocks, "grid_y": 1, "grid_z": 1})
        self.queue(time, stream, (device, engine), kind="kernel", name=self.string(name), **grid)
        return self.call("cudaLaunchKernel", **where)

    def memset(self, time, size=MIB, stream=7, device=0, **where):
        self.queue(time, stream, (device, "compute"), size, kind="memset", dst_kind="device")
        return self.call("cudaMemsetAsync", **where)

    def copy(
        self,
        direction,
        size,
        host="pinned",
        api="cudaMemcpyAsync",
        gbps=None,
        stream=7,
        device=0,
        address=None,
        **where,
    ):
        host = host if direction in ("HtoD", "DtoH") else "device"
        src, dst = (host, "device") if direction == "HtoD" else ("device", host)
        time = 1 + size / (gbps or GBPS[host]) / 1000
        engine = (device, direction if host != "device" else "compute")
        end = self.queue(time, stream, engine, size, kind="copy", direction=direction, src_kind=src, dst_kind=dst)
        staged = host == "pageable" and (direction == "DtoH" or size > MIB)
        blocks = staged or (host != "device" and not api.endswith("Async"))
        return self.call(api, until=end if blocks else 0, address=address or 0x7F0000000000, **where)

    def paging(self, call, minor=0, major=0, system=0, off_cpu=0, disk=0, file=None, mode=0):
        (duration,) = self.db.execute("SELECT duration FROM raw_call WHERE id = ?", [call]).fetchone()
        times = {"cpu_ns": duration - nanoseconds(off_cpu), "system_ns": nanoseconds(system)}
        backing = {"file": self.string(file) if file else 0, "mode": mode}
        self.insert(
            "host_paging", call=call, minor_faults=minor, major_faults=major, **times, disk_bytes=disk, **backing
        )

    def sync(self, stream=7, **where):
        return self.call("cudaStreamSynchronize", until=self.streams[stream], stream=stream, **where)

    def device_sync(self, api="cudaDeviceSynchronize", **where):
        return self.call(api, until=max(self.streams.values(), default=0), **where)

    def record(self, event, stream=7, time=1, **where):
        self.events[event] = self.streams[stream]
        self.call("cudaEventRecord", time=time, stream=stream, address=event, **where)

    def stream_waits(self, stream, event):
        self.streams[stream] = max(self.streams[stream], self.events[event])
        self.call("cudaStreamWaitEvent", time=1, stream=stream, address=event)

    def item(self, **where):
        """PyTorch's readback of one value."""
        self.copy("DtoH", 4, **where)
        self.sync(**where)

    @contextlib.contextmanager
    def range(self, name):
        start = nanoseconds(self.now)
        yield
        duration = nanoseconds(self.now) - start
        self.insert("nvtx", start=start, duration=duration, thread=self.thread, kind="push_pop", name=self.string(name))

    def close(self):
        """Returns the run's length in nanoseconds."""
        length = nanoseconds(max([*self.clocks.values(), *self.streams.values()], default=0))
        self.facts(last_seen_ns=length)
        self.db.execute("COMMIT")
        self.db.close()
        return length

    def report(self):
        self.close()
        return report(self.path)
