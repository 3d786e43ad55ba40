"""The figures of each table, and how they are printed."""

import csv
import io
import statistics

import pytest

from support.formats import Op, Program, kernel, random_program, small_program, sql, upload, write_memtoll
from support.product import ROOT, memtoll
from support.tables import all_tables, pick, refusal, table

MS = 1_000_000


@pytest.fixture
def save(tmp_path):
    return lambda program: write_memtoll(program, tmp_path / "capture")


def rows(name, *arguments):
    return [list(row.values()) for row in table(name, *arguments)["rows"]]


def test_text(save):
    assert memtoll("stats", "--report", "cuda_api_sync,cuda_memset_sync", save(small_program())).stdout == (
        "cuda_api_sync: The longest waits for a device or a stream\n\n"
        "Duration (ns)  Start (ns)   PID  TID  API Name\n"
        "-------------  ----------  ----  ---  ---------------------\n"
        "        6,500      10,000  4242    1  cudaStreamSynchronize\n\n"
        "cuda_memset_sync: The longest synchronous memsets of pinned or managed memory\n\n"
        "Empty. No memset of pinned or managed memory was synchronous.\n"
    )


def test_csv_under_an_older_name(save):
    assert memtoll("stats", "--report", "cuda-async-memcpy", "--format", "csv", save(small_program())).stdout == (
        "Duration (ns),Start (ns),Src Kind,Dst Kind,Bytes (MB),PID,Device ID,Context ID,Stream ID,API Name\n"
        "700,200,Pageable,Device,0.004096,4242,0,1,7,cudaMemcpyAsync\n"
        "10,18000,Device,Pageable,0.000004,4242,1,1,7,cudaMemcpyAsync\n"
    )


def test_every_table_is_documented_and_has_a_cell_for_each_column(save):
    manual = (ROOT / "docs/reference/stats.md").read_text()
    capture = save(random_program(3))
    assert len(all_tables().split(",")) == 19
    for name in all_tables().split(","):
        done = memtoll("stats", "--report", name, "--format", "csv", capture)
        header, *lines = csv.reader(io.StringIO(done.stdout))
        assert {len(line) for line in lines} == {len(header)} or f"{name}: " in done.stderr
        assert f"`{name}`" in manual


@pytest.mark.parametrize("seed", range(3))
def test_summaries_match_pythons_statistics(seed, save):
    program = random_program(seed)
    everything = sum(end - start for _, _, start, end, _ in program.calls)
    result = rows("cuda_api_sum", save(program))
    assert {row[-1] for row in result} == {call[1] for call in program.calls}
    assert result == sorted(result, key=lambda row: -row[1])
    for *figures, name in result:
        times = [end - start for _, api, start, end, _ in program.calls if api == name]
        spread = [statistics.mean(times), statistics.median(times), min(times), max(times)]
        deviation = statistics.stdev(times) if len(times) > 1 else 0
        assert figures == pytest.approx(
            [100 * sum(times) / everything, sum(times), len(times), *spread, deviation], abs=0.051
        )


def test_gpu_tables(save):
    capture = save(small_program())
    assert pick("cuda_gpu_sum", "Total Time (ns),Category,Operation", capture) == [
        (10000, "CUDA_KERNEL", "scale"),
        (1700, "MEMORY_OPER", "[CUDA memcpy Host-to-Device]"),
        (10, "MEMORY_OPER", "[CUDA memcpy Device-to-Host]"),
    ]
    assert pick("cuda_gpu_kern_sum", "Time (%),Name", capture) == [(100, "scale")]
    assert pick("cuda_gpu_mem_time_sum", "Total Time (ns),Count", capture) == [(1700, 2), (10, 1)]
    assert pick("cuda_gpu_mem_size_sum", "Total (MB),Max (MB)", capture) == [(1.052672, 1.048576), (4e-6, 4e-6)]
    assert pick("cuda_gpu_trace", "Start (ns),CorrId,Throughput (MB/s),SrcMemKd,Device", capture)[1:] == [
        (2500, 2, 1048576, "Pinned", "GPU (0)"),
        (6000, 3, None, None, "GPU (0)"),
        (18000, 5, 400, "Device", "GPU (1)"),
    ]


def test_a_kernel_that_starts_during_its_launch_was_not_queued(save):
    program = (
        Program().call("cudaLaunchKernel", 0, 10, kernel(30, 100)).call("cudaLaunchKernel", 200, 230, kernel(220, 250))
    )
    columns = "Count,QCount,TAvg (ns),AAvg (ns),QAvg (ns),KAvg (ns),Kernel Name"
    assert pick("cuda_kern_exec_sum", columns, save(program)) == [(2, 1, 75, 20, 20, 50, "scale")]


def test_ranges_are_projected_onto_their_own_threads_work(save):
    program = Program().range("inner", 0, 15).range("outer", 0, 50).range("idle", 30, 40)
    program.call("cudaLaunchKernel", 0, 5, kernel(100, 200)).call("cudaLaunchKernel", 20, 25, kernel(300, 450))
    program.call("cudaLaunchKernel", 10, 12, kernel(900, 999), thread=2)
    columns = "Range,Total Proj Time (ns),Total Range Time (ns),Total GPU Ops,Avg Range Lvl,Avg Num Child"
    assert pick("nvtx_gpu_proj_sum", columns, save(program)) == [
        (":outer", 350, 50, 2, 0, 2),
        (":inner", 100, 15, 1, 1, 0),
    ]


def test_only_what_blocks_is_listed(save):
    program = Program().call("cudaMemcpy", 0, 9, Op("copy", 1, 5, 8, "DtoD", "device", "device"))
    program.call("cudaMemcpy", 10, 19, upload(11, 15, 8)).call("cudaMemcpyAsync", 20, 29, upload(21, 25, 8, "pinned"))
    program.call("cudaMemset", 30, 39, Op("memset", 31, 35, 8, dst="device"))
    program.call("cudaMemset", 40, 49, Op("memset", 41, 45, 8, dst="pinned"))
    capture = save(program)
    assert pick("cuda_memcpy_sync", "Start (ns)", capture) == [(11,)]
    assert pick("cuda_memset_sync", "Start (ns),Memory Kind", capture) == [(41, "Pinned")]
    assert table("cuda_memcpy_async", capture)["why_empty"] == "No asynchronous copy used pageable memory."


def test_the_50_longest_unless_told_otherwise(save):
    program = Program()
    for length in range(1, 61):
        program.call("cudaMemcpyAsync", 100 * length, 100 * length + 90, upload(100 * length, 101 * length, 8))
    capture = save(program)
    assert pick("cuda_memcpy_async", "Duration (ns)", capture) == [(length,) for length in range(60, 10, -1)]
    assert len(rows("cuda_memcpy_async", capture, "--rows", 0)) == 60
    assert len(rows("cuda_memcpy_async:rows=2", capture, "--rows", 5)) == 2
    assert "The first 50 of 60 rows" in memtoll("stats", "--report", "cuda_memcpy_async", capture).stdout


def test_idle_time(save):
    busy = [(0, 1000), (100, 200), (1600, 2000), (2100, 3000)]
    capture = save(
        Program(ops=[kernel(start * MS, end * MS) for start, end in busy] + [kernel(0, 3000 * MS, device=1)])
    )
    assert rows("gpu_gaps", capture) == [[1, 600 * MS, 1000 * MS, 4242, 0, 1]]
    assert pick("gpu_gaps:gap=99", "Duration (ns)", capture) == [(600 * MS,), (100 * MS,)]
    assert rows("gpu_time_util:chunks=3", capture) == [[1, 40, 1000 * MS, 1000 * MS, 4242, 0, 1]]
    assert pick("gpu_time_util:chunks=3:threshold=95", "In-Use (%),Duration (ns)", capture) == [(65, 2000 * MS)]
    sql(capture, f"INSERT INTO raw_window VALUES (0, {1050 * MS}), ({1580 * MS}, {3000 * MS})")
    assert pick("gpu_gaps:gap=1", "Duration (ns)", capture) == [(100 * MS,), (50 * MS,), (20 * MS,)]


def test_names_stay_text(save):
    capture = save(Program(ops=[kernel(0, 9, '=cmd|"a",<b>\x1b[2J\n'), kernel(0, 5, "bad")]))
    sql(capture, "UPDATE raw_string SET text = CAST(x'ff41' AS TEXT) WHERE text = 'bad'")
    shown = {
        form: memtoll("stats", "--report", "cuda_gpu_kern_sum", "--format", form, capture).stdout
        for form in ("text", "csv", "markdown")
    }
    assert r'=cmd|"a",<b>\x1b[2J\x0a' in shown["text"]
    assert r'''"'=cmd|""a"",<b>\x1b[2J\x0a"''' in shown["csv"]
    assert r'| =cmd\|"a",\<b\>\\x1b\[2J\\x0a |' in shown["markdown"]
    assert pick("cuda_gpu_kern_sum", "Name", capture)[1] == (r"\xffA",)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--report", "cuda_sum"], "no table called 'cuda_sum'"),
        (["--report", "gpu_gaps:size=3"], "gpu_gaps:gap=500:rows=50"),
        (["--report", "gpu_gaps:gap=long"], "needs a whole number"),
        (["--rows", "-1"], "cannot be negative"),
    ],
)
def test_bad_request(arguments, cause, save):
    assert cause in refusal("stats", save(small_program()), *arguments)
