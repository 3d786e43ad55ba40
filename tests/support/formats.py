"""One made-up program, written as each of the formats that memtoll reads."""

import json
import random
import sqlite3
from contextlib import closing
from dataclasses import dataclass, field

from support.product import ROOT

PID = 4242
EPOCH = 1_700_000_000_000_000_123  # More digits than a double has.
COPY_KINDS = {"HtoD": 1, "DtoH": 2, "DtoD": 8, "HtoH": 9, "PtoP": 10}
MEMORY_KINDS = ["unknown", "pageable", "pinned", "device", "array", "managed"]  # By CUPTI's numbers.
CALLBACK_IDS = {
    "cudaMemcpy": 31,
    "cudaMemcpyAsync": 41,
    "cudaMemset": 49,
    "cudaStreamSynchronize": 131,
    "cudaDeviceSynchronize": 165,
    "cudaLaunchKernel": 211,
    "cuMemcpyHtoD": 276,
}


@dataclass
class Op:
    kind: str
    start: int
    end: int
    bytes: int = 0
    direction: str = "unknown"
    src: str = "unknown"
    dst: str = "unknown"
    name: str = ""
    device: int = 0
    stream: int = 7
    call: int = 0


@dataclass
class Program:
    """Times are nanoseconds. Begin at 0, since two of the formats count from their first record."""

    calls: list = field(default_factory=list)  # Id, API, start, end, thread.
    ops: list = field(default_factory=list)
    ranges: list = field(default_factory=list)  # Name, start, end, thread.

    def call(self, api, start, end, *ops, thread=1):
        self.calls.append((len(self.calls) + 1, api, start, end, thread))
        for op in ops:
            op.call = len(self.calls)
        self.ops += ops
        return self

    def range(self, name, start, end, thread=1):
        self.ranges.append((name, start, end, thread))
        return self


def upload(start, end, size, src="pageable", **more):
    return Op("copy", start, end, size, "HtoD", src, "device", **more)


def download(start, end, size, dst="pageable", **more):
    return Op("copy", start, end, size, "DtoH", "device", dst, **more)


def kernel(start, end, name="scale", **more):
    return Op("kernel", start, end, name=name, **more)


def small_program():
    return (
        Program()
        .range("load", 0, 5000)
        .call("cudaMemcpyAsync", 0, 1000, upload(200, 900, 4096))
        .call("cudaMemcpy", 2000, 4000, upload(2500, 3500, 1 << 20, "pinned"))
        .range("step", 5000, 9000)
        .call("cudaLaunchKernel", 5000, 5100, kernel(6000, 16000))
        .call("cudaStreamSynchronize", 10000, 16500)
        .call("cudaMemcpyAsync", 17000, 20000, download(18000, 18010, 4, device=1))
    )


def random_program(seed, calls=60):
    rng = random.Random(seed)
    program, now = Program().range("all", 0, 10**9), 0
    for _ in range(calls):
        end = now + rng.randint(1, 50_000)
        start = now + rng.randint(1, 9000)
        span = (start, start + rng.randint(1, 90_000))
        place = {"device": rng.randrange(2), "stream": rng.choice([7, 13])}
        size, host = rng.randint(1, 1 << rng.randint(1, 34)), rng.choice(["pageable", "pinned"])
        copy = rng.choice(["cudaMemcpy", "cudaMemcpyAsync"])
        api, *ops = rng.choice(
            [
                [copy, upload(*span, size, host, **place)],
                [copy, download(*span, size, host, **place)],
                [copy, Op("copy", *span, size, "DtoD", "device", "device", **place)],
                ["cudaMemset", Op("memset", *span, size, dst=rng.choice(["device", "pinned"]), **place)],
                ["cudaLaunchKernel", kernel(*span, rng.choice(["add", "gemm<float, 4>", "größe"]), **place)],
                [rng.choice(["cudaStreamSynchronize", "cudaDeviceSynchronize"])],
            ]
        )
        program.call(api, now, end, *ops, thread=rng.choice([1, 2]))
        if rng.random() < 0.2:
            program.range(rng.choice(["forward", "backward"]), now, end + 1)
        now = end + rng.randint(1, 1000)
    return program


def sql(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)
    return path


class Writer:
    """Makes tables as rows come, in a shuffled order where a seed is given: no reader may depend on the order."""

    def __init__(self, seed=None):
        self.seed, self.rows, self.strings = seed, [], {}

    def add(self, table, **row):
        self.rows.append((table, row))

    def string(self, text):
        return self.strings.setdefault(text, len(self.strings) + 1)

    def save(self, path, script=""):
        if self.seed is not None:
            random.Random(self.seed).shuffle(self.rows)
        with closing(sqlite3.connect(path)) as database:
            database.executescript(f"PRAGMA page_size=512; PRAGMA synchronous=OFF; BEGIN; {script}")
            for table, row in self.rows:
                columns = ",".join(row)
                database.execute(f"CREATE TABLE IF NOT EXISTS {table}({columns})")
                database.execute(f"INSERT INTO {table}({columns}) VALUES ({','.join('?' * len(row))})", [*row.values()])
            database.commit()
        return path


def write_memtoll(program, path, seed=None, pid=PID):
    out = Writer(seed)
    for key, value in {"pid": pid, "ending": "clean", "time_origin_ns": EPOCH}.items():
        out.add("raw_info", key=key, value=value)
    for source in ("copies", "kernels", "api_calls", "nvtx"):
        out.add("raw_source", name=source)
    for number, api, start, end, thread in program.calls:
        out.add("raw_origin", id=number, thread=thread, api=api)
        out.add("raw_call", id=number, start=start, duration=end - start, origin=number)
    for number, op in enumerate(program.ops, 1):
        words = {"kind": op.kind, "direction": op.direction, "src_kind": op.src, "dst_kind": op.dst}
        out.add(
            "raw_shape", id=number, device=op.device, context=1, stream=op.stream, name=out.string(op.name), **words
        )
        out.add("raw_op", call=op.call, start=op.start, duration=op.end - op.start, shape=number, bytes=op.bytes)
    for name, start, end, thread in program.ranges:
        out.add("raw_nvtx", start=start, duration=end - start, thread=thread, kind="push_pop", name=out.string(name))
    for text, number in out.strings.items():
        out.add("raw_string", id=number, text=text)
    schema = (ROOT / "common/schema/tables.sql").read_text()
    return out.save(path, schema + "PRAGMA application_id=0x4D544F4C; PRAGMA user_version=1;")


def add_cupti_ops(out, program, zero, first_kind, tables, **process):
    """`tables` names the table of kernels, the column of their names and the column of a memset's memory."""
    for op in program.ops:
        src, dst = (MEMORY_KINDS.index(kind) - 1 + first_kind for kind in (op.src, op.dst))
        table, own = {
            "copy": (
                "MEMCPY",
                {"bytes": op.bytes, "copyKind": COPY_KINDS.get(op.direction), "srcKind": src, "dstKind": dst},
            ),
            "memset": ("MEMSET", {"bytes": op.bytes, tables[2]: dst}),
            "kernel": (tables[0], {tables[1]: out.string(op.name)}),
        }[op.kind]
        place = {"deviceId": op.device, "contextId": 1, "streamId": op.stream, "correlationId": op.call}
        out.add(f"CUPTI_ACTIVITY_KIND_{table}", start=zero + op.start, end=zero + op.end, **place, **process, **own)


def global_id(pid=PID, thread=0):
    return 1 << 48 | pid << 24 | thread


def write_nsys(program, path, seed=None, pids=(PID,)):
    out = Writer(seed)
    for pid in pids:
        for number, api, start, end, thread in program.calls:
            call = {"globalTid": global_id(pid, thread), "correlationId": number, "nameId": out.string(api + "_v3020")}
            out.add("CUPTI_ACTIVITY_KIND_RUNTIME", start=start, end=end, **call, callchainId=None)
        add_cupti_ops(out, program, 0, 0, ("KERNEL", "demangledName", "memKind"), globalPid=global_id(pid))
        for name, start, end, thread in program.ranges:
            names = {"text": name, "textId": None} if start % 2 else {"text": None, "textId": out.string(name)}
            out.add(
                "NVTX_EVENTS", start=start, end=end, eventType=59, globalTid=global_id(pid, thread), **names, domainId=0
            )
    for text, number in out.strings.items():
        out.add("StringIds", id=number, value=text)
    return out.save(path, "CREATE TABLE StringIds(id, value);")


def write_nvprof(program, path, seed=None):
    out = Writer(seed)
    for number, api, start, end, thread in program.calls:
        table = "CUPTI_ACTIVITY_KIND_" + ("RUNTIME" if api.startswith("cuda") else "DRIVER")
        call = {"cbid": CALLBACK_IDS[api], "processId": PID, "threadId": thread, "correlationId": number}
        out.add(table, start=EPOCH + start, end=EPOCH + end, **call)
    add_cupti_ops(out, program, EPOCH, 1, ("CONCURRENT_KERNEL", "name", "memoryKind"))
    for number, (name, start, end, thread) in enumerate(program.ranges):
        owner = PID.to_bytes(4, "little") + thread.to_bytes(8, "little")
        for flags, time, text in ((2, start, out.string(name)), (4, end, 0)):
            out.add(
                "CUPTI_ACTIVITY_KIND_MARKER", flags=flags, timestamp=EPOCH + time, id=number, objectId=owner, name=text
            )
    for text, number in out.strings.items():
        out.add("StringTable", _id_=number, value=text)
    copies = "start, end, deviceId, contextId, streamId, correlationId, bytes, copyKind, srcKind, dstKind"
    return out.save(path, f"CREATE TABLE StringTable(_id_, value); CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY({copies});")


def span(category, name, start, end, thread=1, pid=PID, **args):
    times = {"ts": (start + 10**12) / 1000, "dur": (end - start) / 1000}
    return {"ph": "X", "cat": category, "name": name, "pid": pid, "tid": thread, **times, "args": args}


def pytorch_trace(program, seed=None):
    events = [span("cuda_runtime", api, *rest, correlation=number) for number, api, *rest in program.calls]
    events += [span("user_annotation", *each) for each in program.ranges]
    for op in program.ops:
        category, name = {
            "copy": ("gpu_memcpy", f"Memcpy {op.direction} ({op.src.title()} -> {op.dst.title()})"),
            "memset": ("gpu_memset", f"Memset ({op.dst.title()})"),
            "kernel": ("kernel", op.name),
        }[op.kind]
        args = {"device": op.device, "context": 1, "stream": op.stream, "correlation": op.call, "bytes": op.bytes}
        events.append(span(category, name, op.start, op.end, op.stream, op.device, **args))
    if seed is not None:
        random.Random(seed).shuffle(events)
    return {"schemaVersion": 1, "deviceProperties": [], "traceEvents": events, "baseTimeNanoseconds": EPOCH}


def zstd_frame(content):
    """A Zstandard frame whose blocks are stored as they are (RFC 8878). Python has no library that writes one."""
    blocks = [content[at : at + 1000] for at in range(0, len(content), 1000)]
    headers = [(len(block) << 3 | (n == len(blocks))).to_bytes(3, "little") for n, block in enumerate(blocks, 1)]
    return b"\x28\xb5\x2f\xfd\x00\x00" + b"".join(map(bytes.__add__, headers, blocks))


def write_json(trace, path):
    path.write_text(json.dumps(trace, indent=1))
    return path


def write_pytorch(program, path, seed=None):
    return write_json(pytorch_trace(program, seed), path)


WRITERS = {"memtoll": write_memtoll, "nsys": write_nsys, "nvprof": write_nvprof, "pytorch": write_pytorch}
