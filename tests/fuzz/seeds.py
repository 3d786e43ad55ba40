"""Writes a small capture of each format into FOLDER/FORMAT, with a row in every table that its reader knows."""

import gzip
import json
import sys
from pathlib import Path

from support.formats import EPOCH, WRITERS, global_id, pytorch_trace, small_program, span, sql, write_json, zstd_frame

PROCESS, THREAD, KIND = global_id(), global_id(thread=1), "CUPTI_ACTIVITY_KIND_"
OP = "start, end, deviceId, streamId, correlationId"
WAIT = (f"{KIND}SYNCHRONIZATION(correlationId, globalPid, contextId, streamId, eventId)", f"(4, {PROCESS}, 1, 7, 1)")
ROWS = {
    "memtoll": [
        ("raw_module", "(1, '/absent', 'ab')"),
        ("raw_frame", "(1, 'native', 1, 16, 0, 0, 0), (2, 'python', 0, 0, 1, 2, 3)"),
        ("raw_symbol", "(1, 0, 'main', 'a.cu', 3)"),
        ("raw_stack", "(1, 0, 1), (1, 1, 2)"),
        ("raw_code", "(16, 1)"),
        ("raw_window", "(0, 9000), (9500, NULL)"),
        ("raw_device", "(0, 'pcie_width', 16)"),
        ("raw_loss", "('calls', 3, '')"),
        ("raw_allocation", "(1, 1, 0, 'managed', 4096, 8192, 0)"),
        ("raw_host_paging", "(2, 256, 1, 900, 800, 4096, 0, 0)"),
        ("raw_managed_hint", "(3, 'prefetch', 0)"),
        ("raw_um", ", ".join(f"({kind}, {7000 + kind}, 9, 4096, 16, 0, 0, 2)" for kind in range(1, 9))),
    ],
    "nsys": [
        WAIT,
        ("CUDA_CALLCHAINS(id, stackDepth, symbol, module)", "(1, 0, 1, 2), (1, 1, 3, 2)"),
        (f"{KIND}GRAPH_TRACE({OP}, globalPid, graphId)", f"(10, 20, 0, 7, 3, {PROCESS}, 1)"),
        (f"{KIND}MEMCPY2({OP}, globalPid, bytes, copyKind)", f"(10, 20, 0, 7, 0, {PROCESS}, 4096, 11)"),
        (
            "CUDA_UM_GPU_PAGE_FAULT_EVENTS(start, end, globalPid, address, numberOfPageFaults, deviceId)",
            f"(7000, 7100, {PROCESS}, 4096, 2, 0)",
        ),
        ("CUDA_UM_CPU_PAGE_FAULT_EVENTS(start, globalPid, address, CpuInstruction)", f"(5, {PROCESS}, 4096, 1)"),
        (
            "CUDA_GPU_MEMORY_USAGE_EVENTS(start, address, bytes, deviceId, memKind, memoryOperationType, globalPid)",
            f"(1, 4096, 8192, 0, 4, 0, {PROCESS})",
        ),
        ("TARGET_INFO_GPU(id, cuDevice, name, busLocation)", "(1, 0, 'GPU', '0:1')"),
        ("TARGET_INFO_CUDA_DEVICE(pid, cudaId, gpuId)", "(4242, 0, 1)"),
        ("TARGET_INFO_SESSION_START_TIME(utcEpochNs)", f"({EPOCH})"),
        ("META_DATA_CAPTURE(name, value)", "('PROCESS_0:COMMAND', 'a=b')"),
        ("DIAGNOSTIC_EVENT(severity, text)", "(2, 'Unified Memory')"),
        ("ThreadNames(globalTid, nameId)", f"({THREAD}, 1)"),
    ],
    "nvprof": [
        WAIT,
        (
            f"{KIND}UNIFIED_MEMORY_COUNTER(counterKind, start, end, address, value, srcId, dstId, flags)",
            ", ".join(f"({kind}, {EPOCH + 7000}, {EPOCH + 7100}, 4096, 16, 0, 0, 2)" for kind in range(1, 9)),
        ),
        (
            f"{KIND}MEMORY(start, end, address, bytes, deviceId, memoryKind)",
            f"({EPOCH}, {EPOCH + 9000}, 4096, 8192, 0, 5)",
        ),
        (f"{KIND}DEVICE(id, name, globalMemoryBandwidth)", "(0, 1, 1000)"),
        (f"{KIND}DEVICE_ATTRIBUTE(flags, deviceId, attribute, value)", "(0, 0, x'09000000', x'03000000')"),
    ],
}
CALL_STACKS = {"memtoll": "UPDATE raw_origin SET stack = 1", "nsys": f"UPDATE {KIND}RUNTIME SET callchainId = 1"}


def write_database(name: str, path: Path) -> None:
    script = CALL_STACKS.get(name, "") + ";"
    for table, rows in ROWS[name]:
        script += f"CREATE TABLE {table};" if "(" in table else ""
        script += f"INSERT INTO {table} VALUES {rows};"
    sql(WRITERS[name](small_program(), path), script)


def write_trace(path: Path) -> None:
    trace = pytorch_trace(small_program())
    trace.update(deviceProperties=[{"id": 0, "name": "é😀"}], distributedInfo={"rank": 0})
    trace["traceEvents"] += [
        span("python_function", "a.py(1): f", 0, 9000),
        span("Operator", "aten::to", 0, 30000, **{"Call stack": "a.py(2): g;b.py(3): h"}),
        span("cuda_sync", "Sync", 0, 9, correlation=4, stream=7, wait_on_cuda_event_record_corr_id=3, grid=[1, 2, 3]),
        {"ph": "M", "name": "thread_name", "pid": 4242, "tid": 1, "args": {"name": "main"}},
    ]
    text = write_json(trace, path).read_bytes()
    path.with_suffix(".gz").write_bytes(gzip.compress(text))
    path.with_suffix(".zst").write_bytes(zstd_frame(text))
    path.with_suffix(".malformed").write_bytes(
        text.replace(b"a.py", b'{"a": "b"}\\t.py').replace(b"4096", b'1, "a": ,')
    )
    other_rank = json.loads(text.replace(b"4242", b"4243").replace(b'"cudaM', b'"hipM'))["traceEvents"]
    write_json(trace["traceEvents"] + other_rank, path.with_suffix(".merged"))


if __name__ == "__main__":
    for name in WRITERS:
        seed = Path(sys.argv[1], name, "seed")
        seed.parent.mkdir(parents=True, exist_ok=True)
        seed.unlink(missing_ok=True)
        write_database(name, seed) if name in ROWS else write_trace(seed)
