"""Captures that other people published. They are not in the repository, so these tests skip without them."""

import json
import lzma

import pytest

from support.cluster import read_summary
from support.product import SHARED, memtoll, report
from support.tables import all_tables, pick, stats

CAPTURES = SHARED / "captures"
if not CAPTURES.is_dir():
    pytest.skip(f"{CAPTURES} is absent", allow_module_level=True)
EXPECTED = json.loads((CAPTURES / "expected.json").read_text())


def unpack(name, folder):
    if not name.endswith(".xz"):
        return CAPTURES / name
    (folder / "capture").write_bytes(lzma.decompress((CAPTURES / name).read_bytes()))
    return folder / "capture"


@pytest.mark.parametrize("name", EXPECTED)
def test_totals(name, tmp_path):
    capture, expected = unpack(name, tmp_path), dict(EXPECTED[name])
    result = report(capture)
    um = {key: value for key, value in expected.pop("um", {}).items() if key != "gpu_fault_rows"}
    assert {key: result["totals"][key] for key in expected} == expected
    assert {key: result["totals"]["um"][key] for key in um} == um
    assert "bad_rows" not in [entry["code"] for entry in result["not_seen"]]
    for each in stats(capture, "--report", all_tables(), "--rows", 3)["tables"]:
        assert bool(each["rows"]) != bool(each["why_empty"])


def test_tables_agree_with_the_publishers_own_summary(tmp_path):
    capture = unpack("nsys/um-gemm-managed.sqlite.xz", tmp_path)
    assert pick("cuda_gpu_mem_time_sum", "Count,Total Time (ns)", capture) == [(3227, 18_075_903), (1600, 18_058_091)]


def test_a_call_with_a_stack_counts_once(tmp_path):
    capture = unpack("nsys/mpi-saxpy-callchains.sqlite.xz", tmp_path)
    assert ("cudaMemcpy", 15) in pick("cuda_api_sum", "Name,Num Calls", capture)


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("nsys/um-ping-pong.sqlite.xz", 82),
        ("nsys/pageable-async-openmp-old.sqlite.xz", 80),
        ("nvprof/pageable-old.nvvp.xz", 14),
        ("pytorch/alexnet-2023.json.gz", 108),
    ],
)
def test_the_gpus_multiprocessors(tmp_path, name, count):
    memtoll("summarize", unpack(name, tmp_path), "-o", tmp_path / "small")
    (summary,) = (tmp_path / "small").iterdir()
    _, facts = read_summary(summary)["processes"][0]["devices"][0]
    assert dict(facts)["multiprocessors"] == str(count)
