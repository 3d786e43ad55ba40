"""Every format yields the same events, and each one's own traps are handled."""

import gzip
import json
import re
from pathlib import Path

import pytest

from support import formats
from support.formats import (
    EPOCH,
    WRITERS,
    Program,
    global_id,
    pytorch_trace,
    random_program,
    small_program,
    span,
    sql,
    upload,
    write_json,
    write_nsys,
    write_nvprof,
    zstd_frame,
)
from support.product import memtoll, report
from support.tables import all_tables, pick, stats, table

PROCESS = global_id()
THREAD = global_id(thread=1)


@pytest.mark.parametrize("seed", range(4))
def test_one_program_gives_the_same_tables_in_every_format(seed, tmp_path):
    program = random_program(seed)
    names = ",".join(name for name in all_tables().split(",") if not name.startswith("um_"))
    copies = [op for op in program.ops if op.kind == "copy"]
    results = []
    for name, write in WRITERS.items():
        capture = write(program, tmp_path / name, seed)
        totals = report(capture)["totals"]
        assert (totals["copies"], totals["bytes"]) == (len(copies), sum(op.bytes for op in copies)), name
        results.append(stats(capture, "--report", names))
    assert results[1:] == results[:1] * 3


def dumps(trace, **options):
    return json.dumps(trace, **options).encode()


def with_numbers_as_text(trace):
    return dumps(json.loads(json.dumps(trace), parse_int=str, parse_float=str))


SPELLINGS = {
    "bom": lambda trace: b"\xef\xbb\xbf" + dumps(trace),
    "crlf": lambda trace: dumps(trace, indent="\t").replace(b"\n", b"\r\n") + b"\r\n",
    "sorted keys": lambda trace: dumps(trace, sort_keys=True, separators=(",", ":")),
    "raw utf-8": lambda trace: dumps(trace, ensure_ascii=False),
    "bare array": lambda trace: dumps(trace["traceEvents"]),
    "trailing comma": lambda trace: dumps(trace["traceEvents"])[:-1] + b",\n]",
    "gzip": lambda trace: gzip.compress(dumps(trace)),
    "gzip in two members": lambda trace: gzip.compress(dumps(trace)[:99]) + gzip.compress(dumps(trace)[99:]),
    "zstd": lambda trace: zstd_frame(dumps(trace)),
    "zstd in two frames": lambda trace: zstd_frame(dumps(trace)[:99]) + zstd_frame(dumps(trace)[99:]),
    "zstd after a skippable frame": lambda trace: b"\x50\x2a\x4d\x18\x01\0\0\0x" + zstd_frame(dumps(trace)),
    "quoted numbers": with_numbers_as_text,
    "exponents": lambda trace: re.sub(
        rb'("ts": \d+)\.(\d+)', lambda m: b"%b%be-%d" % (m[1], m[2], len(m[2])), dumps(trace)
    ),
    "loose values": lambda trace: dumps(trace).replace(b'"args": {"', b'"args": {"a": inf, "b": "\xff\n]\\"", "'),
    "a large unknown key": lambda trace: dumps({"own": [{"traceEvents": "x" * 100_000}] * 200, **trace}),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_trace_reads_the_same_however_it_is_spelled(spelling, tmp_path):
    trace = pytorch_trace(random_program(1).range("😀 / \\", 5, 9))
    (tmp_path / "other").write_bytes(SPELLINGS[spelling](trace))
    clean = stats(write_json(trace, tmp_path / "clean"), "--report", all_tables())
    assert stats(tmp_path / "other", "--report", all_tables()) == clean
    assert ":😀 / \\" in json.dumps(clean, ensure_ascii=False)


def test_events_may_straddle_the_end_of_the_window(tmp_path):
    window = 512 << 10
    text = dumps(
        pytorch_trace(Program().call("cudaMemcpy", 0, 9, upload(1, 5, 12345)).range('é"', 0, 9))["traceEvents"]
    )
    cuts = range(0, len(text), 3)
    for cut in cuts:
        (tmp_path / str(cut)).write_bytes(gzip.compress(b" " * (window - cut) + text, 1))
    files = list(tmp_path.iterdir())
    assert pick("cuda_gpu_mem_size_sum", "Count,Min (MB),Max (MB)", *files) == [(len(cuts), 0.012345, 0.012345)]
    assert pick("nvtx_sum", "Instances,Range", *files) == [(len(cuts), ':é"')]


def test_pytorch_times_keep_their_nanoseconds(tmp_path):
    trace = pytorch_trace(Program().call("cudaMemcpy", 0, 1000).call("cudaMemcpy", 2001, 3003))
    (tmp_path / "trace").write_bytes(dumps(trace).replace(b'"ts": 1000000', b'"ts": 1700000000000'))
    assert pick("cuda_api_trace", "Start (ns),Duration (ns)", tmp_path / "trace") == [(0, 1000), (2001, 1002)]


def slow_uploads():
    program = Program()
    for step in range(40):
        start = step * 20_000_000
        program.call("cudaMemcpyAsync", start, start + 16_000_000, upload(start + 1000, start + 15_999_000, 64 << 20))
    return program


def first_site(capture):
    return report(capture)["findings"][0]["site"]


@pytest.mark.parametrize("year", [2021, 2025])
def test_pytorch_frames_give_the_call_site(year, tmp_path):
    program = slow_uploads()
    trace = pytorch_trace(program, seed=1)
    frames = ["torch/nn/modules/module.py(5): to", "train.py(88): load", "train.py(1): <module>"]
    for _, _, start, end, _ in program.calls:
        if year == 2021:
            trace["traceEvents"] += [
                span("Operator", "aten::copy_", start, end, "1", **{"Call stack": ";".join(frames)})
            ]
        else:
            names = ["<built-in method to of Tensor object at 0x7f00>", *frames]
            trace["traceEvents"] += [
                span("python_function", name, start - n, end + n) for n, name in enumerate(names, 1)
            ]
            trace["traceEvents"] += [span("python_function", "other.py(3): thread", start, end, 2)]
            trace["traceEvents"] += [span("cpu_op", "aten::copy_", start, end)]
    site = first_site(write_json(trace, tmp_path / "trace"))
    assert (site["file"], site["line"], site["function"]) == ("train.py", 88, "load")


@pytest.mark.parametrize("first_chain", [0, 1])
def test_nsys_stacks_belong_to_their_own_calls(first_chain, tmp_path):
    """Exports of 2022.2 count chains from 0 in calls, and from 1 in the table of chains."""
    capture = sql(
        write_nsys(slow_uploads(), tmp_path / "capture"),
        f"""INSERT INTO StringIds VALUES (90, 'cudaMemcpyAsync'), (91, 'setup'), (92, 'load'), (93, '/bin/app'),
            (94, 'cudaFree');
        INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME SELECT start, end + 1, globalTid, correlationId, 90, {first_chain + 1}
            FROM CUPTI_ACTIVITY_KIND_RUNTIME;
        INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (16500000, 16500001, {THREAD}, 99, 94, {first_chain});
        CREATE TABLE CUDA_CALLCHAINS(id, symbol, module, stackDepth);
        INSERT INTO CUDA_CALLCHAINS VALUES (2, 91, 93, 1), (1, 91, 93, 0), (2, 92, 93, 0)""",
    )
    assert first_site(capture)["function"] == "load"
    assert pick("cuda_api_sum", "Name,Num Calls", capture) == [("cudaMemcpyAsync", 40), ("cudaFree", 1)]


@pytest.mark.parametrize("writer", ["nsys", "nvprof", "pytorch"])
def test_a_driver_call_inside_a_runtime_call_is_part_of_it(writer, tmp_path):
    program = Program().call("cudaMemcpy", 0, 900).call("cuMemcpyHtoD", 10, 800, upload(20, 700, 8))
    program.call("cuMemcpyHtoD", 100, 700, upload(200, 300, 8), thread=2)
    capture = WRITERS[writer](program, tmp_path / "capture")
    assert pick("cuda_api_trace", "Name,Tid", capture) == [("cudaMemcpy", 1), ("cuMemcpyHtoD", 2)]
    assert pick("cuda_memcpy_sync", "API Name", capture) == [("cudaMemcpy",), ("cuMemcpyHtoD",)]


def test_nsys_processes_do_not_share_correlation_ids(tmp_path):
    capture = write_nsys(small_program(), tmp_path / "capture", 1, pids=(7, 8))
    sql(capture, f"DELETE FROM CUPTI_ACTIVITY_KIND_RUNTIME WHERE globalTid = {global_id(7, 1)}")
    assert pick("cuda_memcpy_sync", "PID", capture) == [(8,)]
    assert report(capture)["totals"]["copies"] == 6


@pytest.mark.parametrize(
    ("count", "kinds"), [(1, "pinned->device"), ("NULL", "pinned->device"), (8, "unknown->device")]
)
def test_nsys_does_not_trust_the_memory_kind_of_a_batch(count, kinds, tmp_path):
    program = Program().call("cudaMemcpyBatchAsync", 0, 900, upload(20, 700, 4096, "pinned"))
    script = "ALTER TABLE {0} ADD copyCount; UPDATE {0} SET copyCount = {1}".format("CUPTI_ACTIVITY_KIND_MEMCPY", count)
    totals = report(sql(write_nsys(program, tmp_path / "capture"), script))["totals"]
    assert totals["by_memory_kind"] == {kinds: {"copies": 1, "bytes": 4096}}


def test_nsys_unified_memory(tmp_path):
    capture = sql(
        write_nsys(small_program(), tmp_path / "capture"),
        f"""ALTER TABLE CUPTI_ACTIVITY_KIND_MEMCPY ADD migrationCause;
        ALTER TABLE CUPTI_ACTIVITY_KIND_MEMCPY ADD virtualAddress;
        INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY VALUES (10, 20, 0, 0, 0, 0, {PROCESS}, 4096, 11, 7, 7, 2, 4096),
            (30, 40, 0, 0, 0, 0, {PROCESS}, 8192, 12, 7, 7, 1, 8192);
        INSERT INTO StringIds VALUES (90, 'fill'), (91, '/bin/app');
        CREATE TABLE CUDA_UM_GPU_PAGE_FAULT_EVENTS(start, end, globalPid, deviceId, address, numberOfPageFaults);
        INSERT INTO CUDA_UM_GPU_PAGE_FAULT_EVENTS VALUES (5, 25, {PROCESS}, 0, 4096, 12);
        CREATE TABLE CUDA_UM_CPU_PAGE_FAULT_EVENTS(start, globalPid, address, originalFaultPc, CpuInstruction, module);
        INSERT INTO CUDA_UM_CPU_PAGE_FAULT_EVENTS VALUES (28, {PROCESS}, 8192, 777, 90, 91)""",
    )
    totals = report(capture)["totals"]
    assert (totals["copies"], totals["um"]["bytes_by_cause"]) == (3, {"user": 8192, "coherence": 4096})
    assert [list(row.values()) for row in table("um_sum", capture)["rows"]] == [
        ["0x2000", 0, 0.008192, 1, 0, 819200],
        ["0x1000", 0.004096, 0, 0, 12, 409600],
    ]
    assert pick("um_cpu_page_faults_sum", "CPU Page Faults,CPU Instruction Address", capture) == [(1, "fill")]
    sql(capture, "DROP TABLE CUDA_UM_CPU_PAGE_FAULT_EVENTS")
    assert list(table("um_total_sum", capture)["rows"][0].values()) == [
        0.004096,
        0.008192,
        None,
        12,
        "0x1000",
        "0x2000",
    ]


def test_nsys_says_why_it_is_empty(tmp_path):
    script = "CREATE TABLE DIAGNOSTIC_EVENT(severity, text);"
    script += "INSERT INTO DIAGNOSTIC_EVENT VALUES (2, 'No CUDA events collected.')"
    first = report(sql(write_nsys(Program(), tmp_path / "capture"), script))["not_seen"][0]
    assert first["state"] == "could_not_see"
    assert "No CUDA events collected." in first["reason"]


def test_nvprof_counters_change_meaning_with_their_kind(tmp_path):
    capture = sql(
        write_nvprof(small_program(), tmp_path / "capture"),
        f"""CREATE TABLE CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER
            (counterKind, value, start, end, address, srcId, dstId, flags);
        INSERT INTO CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER VALUES
            (3, 140737488355328, {EPOCH + 9}, 0, 4096, 0, 0, 2),
            (4, 5, {EPOCH + 1}, {EPOCH + 5}, 4096, 0, 21878, 1), (1, 4096, {EPOCH + 2}, {EPOCH + 4}, 4096, -1, 0, 2)""",
    )
    um = report(capture)["totals"]["um"]
    assert (um["cpu_faults"], um["gpu_faults"], um["htod_bytes"]) == (1, 5, 4096)


def test_nvprof_call_names_are_those_of_cuptis_headers(tmp_path, monkeypatch):
    headers = [*Path("/usr/local/cuda").glob("**/cupti_runtime_cbid.h")][:1]
    headers += [path.with_name("cupti_driver_cbid.h") for path in headers]
    if not headers:
        pytest.skip("CUPTI's headers are absent")
    text = "".join(path.read_text() for path in headers)
    ids = {name: int(number) for name, number in re.findall(r"TRACE_CBID_(cu\w+)\s*=\s*(\d+)", text)}
    wanted = [name for name in ids if re.match(r"cu(da)?(Memcpy|Memset|\w+Synchronize(_|$))", name) and ids[name] < 480]
    monkeypatch.setattr(formats, "CALLBACK_IDS", ids)
    program = Program()
    for start, name in enumerate(wanted):
        program.call(name, start, start + 1)
    names = pick("cuda_api_trace", "Name", write_nvprof(program, tmp_path / "capture"))
    assert len(names) > 100
    assert names == [(name.split("_")[0],) for name in wanted]


def test_a_format_says_what_it_lacks(tmp_path):
    trace = write_json(pytorch_trace(small_program()), tmp_path / "trace")
    assert "um_gpu_faults" in next(e["sources"] for e in report(trace)["not_seen"] if e["code"] == "not_in_format")
    assert "Could not see" in memtoll("stats", "--report", "um_sum", trace).stdout
