"""A summary of each released format must merge, whole, in every later release. Never regenerate these files."""

from pathlib import Path

from support.cluster import read_summary
from support.product import ROOT, memtoll, report

# Format 1: the example capture, and two made-up ranks with unified memory whose clocks are a minute apart.
FORMAT_1 = Path(__file__).parent / "summary-1"
EXAMPLE = FORMAT_1 / "slow-load.sqlite.summary.json.gz"


def test_format_1_of_a_real_capture():
    result = report(EXAMPLE)
    assert (result["wall_ns"], result["saving_ns"]["expected"]) == (1_494_540_398, 1_057_959_985)
    assert result["totals"]["by_memory_kind"]["pageable->device"] == {"copies": 10_100, "bytes": 3_358_003_200}
    assert [(each["rule"], each["site"]["function"], each["suspected"]) for each in result["findings"]] == [
        ("demand-paged-copy", "save_snapshots", False),
        ("pageable-copy", "load_batches", False),
        ("small-copies", "load_table", False),
        ("repeated-copy", "load_batches", True),
    ]
    assert result["processes"][0]["devices"] == [{"device": 0, "name": "NVIDIA H200"}]
    stored = read_summary(EXAMPLE)["processes"][0]
    for shown, kept in zip(result["findings"], stored["findings"], strict=True):
        for field in "count", "bytes", "blocked_ns", "waited_ns", "saving_ns", "what", "why", "fix":
            assert shown[field] == kept[field]
        assert shown["details"] == dict(kept["details"])
    assert result["not_seen"] == stored["not_seen"]


def test_format_1_of_two_ranks():
    ranks = sorted(FORMAT_1.glob("rank*"))
    result = report(*ranks)
    assert (result["wall_ns"], result["straggler"]["rank"]) == (135_812_659, 1)
    assert (result["totals"]["um"]["htod_bytes"], result["totals"]["um"]["gpu_faults"]) == (640 << 20, 7680)
    finding = result["findings"][0]
    assert (finding["rule"], finding["count"], finding["other_sites"][0]["line"]) == ("uvm-thrashing", 10_240, 20)
    assert finding["table"]["rows"][0][-1] == "960 MiB"
    assert result["not_seen"][0]["code"] == "unclean_end"
    assert 'range "solve\\xff"' in memtoll("report", *ranks).stdout


def field_names(value, prefix=""):
    if isinstance(value, list):
        return {name for item in value for name in field_names(item, prefix)}
    if isinstance(value, dict):
        return {prefix}.union(*(field_names(item, f"{prefix}.{key}") for key, item in value.items()))
    return {prefix}


def test_todays_summaries_keep_every_field_of_format_1(tmp_path):
    memtoll("summarize", ROOT / "examples" / "slow-load.sqlite", "-o", tmp_path)
    (today,) = map(read_summary, tmp_path.iterdir())
    assert field_names(read_summary(EXAMPLE)) <= field_names(today)
    page = (ROOT / "docs" / "reference" / "summary-format.md").read_text()
    assert [name for name in [*today, *today["processes"][0]] if f"`{name}`" not in page] == []
