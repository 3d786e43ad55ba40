"""A file into which a tool has merged several ranks reads as the ranks' own files do, or is refused."""

import gzip
import json
import random

import pytest

from support.formats import PID, Program, kernel, pytorch_trace, random_program, span, upload, write_json
from support.product import SHARED, report
from support.tables import all_tables, refusal, stats

ON_GPU = ("kernel", "gpu_memcpy", "gpu_memset", "cuda_sync")


def training(rank):
    """Every rank makes the same calls with the same ids, but the sizes and times are its own."""
    program = Program()
    for step in range(12):
        at = step * 9_000_000 + rank * 300_000
        program.range(f"step of rank {rank}", at, at + 8_000_000)
        program.call("cudaMemcpyAsync", at, at + 4_000_000, upload(at + 9000, at + 3_990_000, (32 + rank) << 20))
        program.call("cudaLaunchKernel", at + 4_100_000, at + 4_105_000, kernel(at + 4_110_000, at + 5_000_000))
        program.call("cudaLaunchKernel", at + 4_200_000, at + 4_205_000, kernel(at + 5_000_000, at + 7_000_000, "add"))
        program.call("cudaStreamSynchronize", at + 4_300_000, at + 7_005_000)
    return program


def events_of(program, rank, gpu, first_id=0):
    """In Kineto's order: operators and frames first, then each call beside its GPU work."""
    events = pytorch_trace(program)["traceEvents"]
    for _, _, start, end, thread in program.calls:
        events.append(span("python_function", f"rank{rank}.py(7): feed", start, end, thread))
    for event in events:
        event["pid"] = gpu if event["cat"] in ON_GPU else PID + rank
        if event["cat"] in ON_GPU:
            event["args"]["device"] = gpu
        if "correlation" in event["args"]:
            event["args"]["correlation"] += first_id
    return sorted(events, key=lambda event: event["args"].get("correlation", 0))


def ranks_of(make=training, same_gpu=False, own_ids=False, count=3):
    return [events_of(make(rank), rank, 0 if same_gpu else rank, rank * 1000 * own_ids) for rank in range(count)]


def in_sequence(ranks):
    return [event for events in ranks for event in events]


def by_time(ranks):
    return sorted(in_sequence(ranks), key=lambda event: event["ts"])


def shuffled(ranks):
    events = in_sequence(ranks)
    return random.Random(1).sample(events, len(events))


ORDERS = {
    "in sequence": in_sequence,
    "GPU events last": lambda ranks: in_sequence(sorted(each, key=lambda e: e.get("cat") in ON_GPU) for each in ranks),
    "GPU events first": lambda ranks: in_sequence(sorted(r, key=lambda e: e.get("cat") not in ON_GPU) for r in ranks),
    "by time": by_time,
    "by pid": lambda ranks: sorted(in_sequence(ranks), key=lambda event: str(event["pid"])),
    "shuffled": shuffled,
}


def outcome(*files):
    """All that memtoll makes of the files, but for their paths and the order of rows."""
    result = report(*files)
    for process in result["processes"]:
        del process["path"]
    tables = stats(*files, "--report", all_tables())["tables"]
    return result, {t["name"]: sorted(json.dumps(row | {"Row#": 0}) for row in t["rows"]) for t in tables}


def assert_merges(ranks, events, folder):
    own_files = [write_json(each, folder / f"rank{rank}") for rank, each in enumerate(ranks)]
    merged = outcome(write_json(events, folder / "merged"))
    assert merged == outcome(*own_files)
    assert len(merged[0]["processes"]) == len(ranks)
    return merged[0]


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(("same_gpu", "own_ids"), [(False, False), (False, True), (True, True)])
def test_ranks_with_their_own_gpus_or_ids(order, same_gpu, own_ids, tmp_path):
    ranks = ranks_of(same_gpu=same_gpu, own_ids=own_ids)
    result = assert_merges(ranks, ORDERS[order](ranks), tmp_path)
    sites = {finding["site"]["file"] for finding in result["findings"] if finding["rule"] == "pageable-copy"}
    assert sites == {"rank0.py", "rank1.py", "rank2.py"}


@pytest.mark.parametrize("order", ["in sequence", "GPU events last", "GPU events first"])
@pytest.mark.parametrize("make", [training, random_program])
def test_the_order_of_the_file_tells_ranks_apart_that_share_all_else(order, make, tmp_path):
    ranks = ranks_of(make, same_gpu=True)
    assert_merges(ranks, ORDERS[order](ranks), tmp_path)


@pytest.mark.parametrize("order", ["by time", "by pid", "shuffled"])
def test_interleaved_ranks_that_share_all_else_are_refused(order, tmp_path):
    merged = write_json(ORDERS[order](ranks_of(same_gpu=True)), tmp_path / "merged")
    assert "each rank's own file" in refusal("report", merged)


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(
    "rewrite",
    [
        lambda pid, rank: f"[TP{rank:02}] {pid}",
        lambda pid, rank: pid + rank * 100_000_000,
        lambda pid, rank: 50 + rank,
        lambda pid, rank: f"{pid}_{rank}",
    ],
    ids=["label", "offset", "one for all", "suffix"],
)
def test_rewritten_pids(order, rewrite, tmp_path):
    ranks = ranks_of(same_gpu=True)
    for rank, events in enumerate(ranks):
        for event in events:
            event["pid"] = rewrite(event["pid"], rank)
    assert_merges(ranks, ORDERS[order](ranks), tmp_path)


@pytest.mark.parametrize("own_ids", [False, True])
def test_ranks_with_one_pid_are_refused(own_ids, tmp_path):
    events = in_sequence(ranks_of(own_ids=own_ids))
    for event in events:
        event["pid"] = event["pid"] if event["cat"] in ON_GPU else PID
    cause = "run at the same time" if own_ids else "repeat correlation ids"
    assert cause in refusal("report", write_json(events, tmp_path / "merged"))


def test_two_ranks_with_one_pid_are_noticed_among_many(tmp_path):
    ranks = ranks_of(count=120)
    ranks.append(events_of(training(0), 0, 1))
    assert "repeat correlation ids" in refusal("report", write_json(in_sequence(ranks), tmp_path / "merged"))


def test_sessions_of_one_pid_must_not_overlap(tmp_path):
    def two_sessions(second_start):
        sessions = [span("Trace", "PyTorch Profiler (0)", at, at + 1000, pid="Spans") for at in (0, second_start)]
        return write_json(events_of(training(0), 0, 0) + sessions, tmp_path / "merged")

    assert len(report(two_sessions(2000))["processes"]) == 1
    assert "more profilers ran at once" in refusal("report", two_sessions(500))


@pytest.mark.parametrize("order", ["in sequence", "by time"])
def test_work_whose_call_is_missing_is_not_given_to_another_ranks_call(order, tmp_path):
    ranks = ranks_of()
    ranks[2] = [e for e in ranks[2] if e["cat"] != "cuda_runtime" or e["args"]["correlation"] not in (2, 5)]
    assert_merges(ranks, ORDERS[order](ranks), tmp_path)


@pytest.mark.parametrize("order", ["in sequence", "GPU events last"])
def test_graph_launches_keep_their_nodes(order, tmp_path):
    def replays(rank):
        program = Program()
        for at in range(rank, 100_000, 10_000):
            program.call("cudaGraphLaunch", at, at + 100, *(kernel(at + n, at + n + 50 + rank) for n in (200, 900)))
        return program

    ranks = ranks_of(replays, same_gpu=True)
    assert_merges(ranks, ORDERS[order](ranks), tmp_path)


def test_a_rank_is_named_only_by_its_own_events(tmp_path):
    ranks = ranks_of(count=4)
    labels = [
        {"ph": "M", "name": "process_name", "pid": PID + n, "args": {"name": name}}
        for n, name in enumerate(["pagerank7", "python_rank5"])
    ]
    for event in ranks[2]:
        event["args"]["rank"] = 9
    for group, rank in {"pipeline": 1, "default_pg": 6}.items():
        arguments = {"Process Group Description": group, "Rank": rank}
        ranks[3].append(span("cpu_op", "record_param_comms", 0, 9, pid=PID + 3, **arguments))
    trace = {"distributedInfo": {"rank": 3}, "traceEvents": labels + in_sequence(ranks)}
    processes = report(write_json(trace, tmp_path / "merged"))["processes"]
    assert {process["pid"]: process["rank"] for process in processes} == {PID: None, PID + 1: 5, PID + 2: 9, PID + 3: 6}


@pytest.mark.skipif(not (SHARED / "cases/ranks").is_dir(), reason="the real ranks are absent")
@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("colliding", [False, True])
def test_real_ranks(order, colliding, tmp_path):
    files = sorted((SHARED / "cases/ranks").glob("*.json.gz"))
    ranks = [json.loads(gzip.decompress(file.read_bytes()))["traceEvents"] for file in files]
    for events in ranks if colliding else []:
        ids = sorted({event["args"].get("correlation", 0) for event in events})
        renumbered = {old: new for new, old in enumerate(ids)}
        for event in events:
            if "correlation" in event["args"]:
                event["args"]["correlation"] = renumbered[event["args"]["correlation"]]
    assert assert_merges(ranks, ORDERS[order](ranks), tmp_path)["totals"]["copies"] == 80
