"""Traces from ROCm and from PyTorch's CUPTI monitor, and those that the profiler writes as invalid JSON."""

import gzip
import json

import pytest

from support.formats import Program, kernel, pytorch_trace, span, upload, write_json, zstd_frame
from support.product import not_seen, report
from support.tables import all_tables, pick, refusal, stats

STEPS, SIZE = 20, 32 << 20


def uploads(prefix="cuda", frame="feed.py(10): send"):
    program, frames = Program(), []
    for at in range(0, STEPS * 6_000_000, 6_000_000):
        program.call(f"{prefix}MemcpyAsync", at, at + 4_200_000, upload(at + 9000, at + 4_190_000, SIZE))
        program.call(f"{prefix}LaunchKernel", at + 4_300_000, at + 4_305_000, kernel(at + 4_310_000, at + 5_000_000))
        program.call(f"{prefix}StreamSynchronize", at + 4_400_000, at + 5_005_000)
        frames.append(span("python_function", frame, at, at + 5_100_000))
    trace = pytorch_trace(program)
    trace["traceEvents"] += frames
    for event in each(trace, "kernel"):
        event["args"] |= {"warps per SM": 3.25, "grid": [4, 5, 6], "registers per thread": 32}
    return trace


def each(trace, category):
    return [event for event in trace["traceEvents"] if event.get("cat") == category]


def outcome(path):
    result = report(path)
    del result["processes"][0]["path"]
    return result, stats(path, "--report", all_tables())


def rocm_uploads(name="Memcpy HtoD (Host -> Device)", **call_arguments):
    trace = uploads("hip")
    for event in each(trace, "gpu_memcpy"):
        event["name"] = name
        del event["args"]["bytes"]
    for event in each(trace, "cuda_runtime")[::3]:
        event["args"] |= call_arguments
    return trace


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("Memcpy HtoD (Host -> Device)", {"size": str(SIZE), "kind": "1"}),
        ("Memcpy HtoD (Host -> Device)", {"bytes": SIZE}),
        ("Memcpy <unknown> (? -> ?)", {"bytes": SIZE, "kind": "1"}),
        ("Memcpy 1 (0x7f00 -> 0x7e00)", {"size": str(SIZE)}),
        ("CopyHostToDevice", {"size": str(SIZE)}),
    ],
)
def test_a_rocm_copy_has_its_calls_size_and_an_unknown_host_side(name, arguments, tmp_path):
    result = report(write_json(rocm_uploads(name, **arguments), tmp_path / "trace"))
    assert result["totals"]["by_memory_kind"] == {"unknown->device": {"copies": STEPS, "bytes": STEPS * SIZE}}
    assert result["totals"]["by_direction"]["HtoD"]["copies"] == STEPS
    assert not {"bad_rows", "copy_sizes"} & set(not_seen(result))


def test_a_copy_in_pieces_counts_its_calls_size_once(tmp_path):
    trace = rocm_uploads(size=SIZE)
    trace["traceEvents"] += each(trace, "gpu_memcpy")
    assert report(write_json(trace, tmp_path / "trace"))["totals"]["bytes"] == STEPS * SIZE


def test_a_copy_whose_size_is_nowhere_is_kept_and_counted(tmp_path):
    result = report(write_json(rocm_uploads(), tmp_path / "trace"))
    assert (result["totals"]["copies"], result["totals"]["bytes"]) == (STEPS, 0)
    assert not_seen(result)["copy_sizes"]["lost"] == STEPS
    assert "bad_rows" not in not_seen(result)


def test_hip_calls_have_their_stacks(tmp_path):
    result = report(write_json(rocm_uploads(size=SIZE), tmp_path / "trace"))
    sites = [finding["site"] for finding in result["findings"] + result["not_worth_fixing"]]
    assert {(site["file"], site["line"]) for site in sites} == {("feed.py", 10)}


def test_flow_events_stand_in_for_correlation_ids(tmp_path):
    trace, events = rocm_uploads(size=SIZE), []
    expected = outcome(write_json(trace, tmp_path / "new"))
    for event in trace["traceEvents"]:
        events.append(event)
        if number := event["args"].pop("correlation", None):
            phase = "s" if event["cat"] == "cuda_runtime" else "f"
            events.append({"ph": phase, "id": number, "cat": "ac2g", **{key: event[key] for key in ("pid", "ts")}})
    assert outcome(write_json(trace | {"traceEvents": events}, tmp_path / "old")) == expected


def test_the_kinds_of_a_copy_may_be_in_its_arguments(tmp_path):
    trace = uploads()
    trace["traceEvents"].append(span("gpu_memset", "Memset (Pinned)", 5, 9, 7, 0, bytes=8))
    expected = outcome(write_json(trace, tmp_path / "named"))
    trace["traceEvents"][-1] = span("gpu_memset", "Memset", 5, 9, 7, 0, bytes=8, **{"memory kind": 2})
    for event in each(trace, "gpu_memcpy"):
        event["name"] = "Memcpy"
        event["args"] |= {"copy kind": "HtoD", "src kind": "pageable", "dst kind": "device_static"}
    for event in each(trace, "kernel"):
        event["args"] |= {"stream": 900, "original_stream": 7}
    assert outcome(write_json(trace, tmp_path / "arguments")) == expected
    assert expected[0]["totals"]["pageable_copies"] == STEPS


@pytest.mark.parametrize("duration", ["-1", "-1700000000000000.5", "0.-01"])
def test_what_had_not_ended_is_no_damage(duration, tmp_path):
    trace = uploads()
    for category, name in {"cpu_op": "aten::x", "python_function": "a.py(1): f", "user_annotation": "open"}.items():
        trace["traceEvents"].append(span(category, name, 0, 0) | {"dur": "HERE"})
    (tmp_path / "trace").write_text(json.dumps(trace).replace('"HERE"', duration))
    result = report(tmp_path / "trace")
    assert "bad_rows" not in not_seen(result)
    assert result["findings"][0]["site"]["file"] == "feed.py"
    assert pick("nvtx_sum", "Range,Total Time (ns)", tmp_path / "trace") == [(":open", 119_100_000 - 95_000)]


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize(
    "file",
    [
        '{"kind": "made"}',
        '{"name": "a", "b": [{"c": "d"}]}',
        'lib = Library("a", "b")\n',
        'one " quote',
        'a"}',
        'a", b',
        "tab\tand\x01",
        r"src\train\batch.py",
        r"C:\users\new\a.py",
        r"\\server\new\run.py",
    ],
)
def test_a_name_is_read_as_the_profiler_pasted_it(file, indent, tmp_path):
    text = json.dumps(uploads(frame="HERE(10): send"), indent=indent)
    (tmp_path / "pasted").write_text(text.replace("HERE", file))
    escaped = write_json(uploads(frame=f"{file}(10): send"), tmp_path / "escaped")
    assert outcome(tmp_path / "pasted") == outcome(escaped)
    assert report(tmp_path / "pasted")["findings"][0]["site"]["line"] == 10


def test_pytorchs_own_frames_are_known_on_windows(tmp_path):
    trace = uploads()
    trace["traceEvents"] += [e | {"name": r"torch\nn\a.py(5): to", "dur": 5000} for e in each(trace, "python_function")]
    assert report(write_json(trace, tmp_path / "trace"))["findings"][0]["site"]["file"] == "feed.py"


FLAWS = {
    "decimal comma": ("3.25", "3,25"),
    "not a number": ("3.25", "-nan(ind)"),
    "infinity": ("3.25", "inf"),
    "empty value": ("3.25", ""),
    "unquoted text": ("3.25", "default group"),
    "doubled quotes": ("3.25", '""default""'),
    "stray quote in a list": ("3.25", '["a"b", 1]'),
    "backslash before the closing quote": ("3.25", '"C:\\dir\\"'),
    "missing comma": ("3.25,", "3.25"),
    "doubled comma": ("3.25,", "3.25,,"),
    "leading comma": ('"args": {', '"args": {,'),
    "no comma between events": ("}, {", "} {"),
    "two commas between events": ("}, {", "},, {"),
    "metadata before the events": ('"deviceProperties"', '"note": ["a "b"], "own": , "deviceProperties"'),
    "metadata after the events": ('"baseTime', '"INFO": ["saw "id": 64, "x"], "baseTime'),
    "metadata at the end": ("123}", '123, "traceName": "C:\\a"b\\"}'),
}


@pytest.mark.parametrize("flaw", FLAWS)
def test_a_flaw_in_what_is_not_needed_changes_nothing(flaw, tmp_path):
    text = json.dumps(uploads())
    assert FLAWS[flaw][0] in text
    (tmp_path / "flawed").write_text(text.replace(*FLAWS[flaw]))
    assert outcome(tmp_path / "flawed") == outcome(write_json(uploads(), tmp_path / "clean"))


def test_malformed_events_may_straddle_the_end_of_the_window(tmp_path):
    events = pytorch_trace(Program().range("HERE", 0, 9).call("cudaMemcpy", 0, 9, upload(1, 5, 12345)))["traceEvents"]
    text = json.dumps({"a": "HERE", "traceEvents": events}).replace("HERE", 'a"b').replace("12345", '12345, "r": 1,5')
    cuts = range(0, len(text), 2)
    for cut in cuts:
        (tmp_path / str(cut)).write_bytes(gzip.compress(b" " * ((512 << 10) - cut) + text.encode(), 1))
    files = list(tmp_path.iterdir())
    assert pick("cuda_gpu_mem_size_sum", "Count,Min (MB),Max (MB)", *files) == [(len(cuts), 0.012345, 0.012345)]
    assert pick("nvtx_sum", "Instances,Range", *files) == [(len(cuts), ':a"b')]


@pytest.mark.parametrize(
    "damage", [('"dur": 4181.0', '"dur": 41"81.0'), (f": {SIZE}}}", ': 33"5}'), ('"ph": "X"', '"ph" ')]
)
def test_an_event_that_cannot_be_made_out_is_counted(damage, tmp_path):
    trace = uploads()
    event = json.dumps(each(trace, "gpu_memcpy")[3])
    (tmp_path / "trace").write_text(json.dumps(trace).replace(event, event.replace(*damage)))
    result = report(tmp_path / "trace")
    assert (result["totals"]["copies"], not_seen(result)["bad_rows"]["lost"]) == (STEPS - 1, 1)


@pytest.mark.parametrize("change", [("4181.0", "4181,0"), (str(SIZE), "33,554,432")])
def test_a_comma_in_a_needed_number_is_blamed_on_the_locale(change, tmp_path):
    (tmp_path / "trace").write_text(json.dumps(uploads()).replace(*change))
    assert f"{change[1]}, which was written with a locale's comma" in refusal("report", tmp_path / "trace")


def test_events_are_never_skipped_as_metadata(tmp_path):
    (tmp_path / "trace").write_text(json.dumps(uploads()).replace("}}, {", '}}], "x": "a"b", {', 1))
    assert "events outside its list" in refusal("report", tmp_path / "trace")


def test_a_folder_may_hold_zstd_and_rocm_traces(tmp_path):
    (tmp_path / "a.json.zst").write_bytes(zstd_frame(json.dumps(uploads()).encode()))
    write_json(rocm_uploads(size=SIZE), tmp_path / "b.json")
    assert report(tmp_path)["totals"]["copies"] == 2 * STEPS


@pytest.mark.parametrize("pack", [gzip.compress, zstd_frame])
def test_a_packed_trace_that_is_cut_short_is_not_passed_over(pack, tmp_path):
    write_json(uploads(), tmp_path / "whole")
    (tmp_path / "cut").write_bytes(pack(json.dumps(uploads()).encode())[:-20])
    assert "is cut short" in refusal("report", tmp_path)
