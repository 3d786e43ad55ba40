"""On a GPU: a light recording counts what the GPU's own records show, and survives its switching."""

import pytest

from support.gpu import needs_gpu, program, record, record_python
from support.product import report

pytestmark = needs_gpu
LIGHT = {"MEMTOLL_LIGHT": 1}
COUNTED = """SELECT api, direction, src_kind, dst_kind, sum(calls), sum(bytes) FROM call_count
             WHERE direction IS NOT NULL AND NOT maybe_captured GROUP BY 1, 2, 3, 4"""
RECORDED = """SELECT api, direction, replace(src_kind, 'array', 'device'), replace(dst_kind, 'array', 'device'),
                     count(*), sum(bytes) FROM memcpy WHERE graph IS NULL GROUP BY 1, 2, 3, 4"""


@pytest.mark.parametrize(
    "command", [["known_copies_static"], ["known_copies_driver"], ["known_copies_static", "reset"]], ids=str
)
def test_the_counts_are_those_of_a_full_recording(tmp_path, command):
    full = record(tmp_path / "full", program(command[0]), *command[1:]).capture
    light = record(tmp_path / "light", program(command[0]), *command[1:], env={**LIGHT, "MEMTOLL_LIGHT_WINDOW": "1ms"})
    assert light.capture.rows(COUNTED) == full.rows(RECORDED) != []
    assert (light.capture.losses, light.stderr) == ({}, "")


def test_a_launch_is_seen_in_the_drivers_call(tmp_path):
    capture = record(tmp_path, program("launches"), env={**LIGHT, "MEMTOLL_LIGHT_WINDOW": "10s"}).capture
    launches = capture.rows("SELECT api, count(stack_id) FROM kernel GROUP BY 1")
    assert (launches, capture.losses) == ([("cuLaunchKernel", 10), ("cudaGraphLaunch", 20)], {})


def test_memory_from_before_the_recording_has_its_kind(tmp_path):
    source = """
import ctypes, os, time, torch
pinned, pageable, device = torch.ones(1000).pin_memory(), torch.ones(2000), torch.ones(2000, device="cuda")
assert ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"]).memtoll_start() == 1
device[:1000].copy_(pinned)
pageable.copy_(device)
time.sleep(1)
"""
    capture = record_python(tmp_path, "torch", source, env={**LIGHT, "MEMTOLL_PAUSED": 1}).capture
    assert [row[1:] for row in capture.rows(COUNTED)] == [
        ("DtoH", "device", "pageable", 1, 8000),
        ("HtoD", "pinned", "device", 1, 4000),
    ]


def test_ten_thousand_switches_beside_launches_and_graphs(tmp_path):
    env = {**LIGHT, "MEMTOLL_LIGHT_WINDOW": "1ms", "MEMTOLL_LIGHT_PERIOD": "4ms"}
    run = record(tmp_path, program("switching"), "busy", env=env)
    *heap, copies = map(int, run.stdout.split())
    capture = run.capture
    switches = 2 * capture.value("SELECT count(*) FROM recording")
    print(f"{switches} switches, {copies} copies, heap in KiB: {[size >> 10 for size in heap]}")
    assert (capture.losses, run.stderr, capture.info["ending"]) == ({}, "", "clean")
    assert capture.value("SELECT sum(calls) FROM call_count WHERE direction = 'HtoD'") == copies
    assert capture.value("SELECT count(*) FROM kernel WHERE graph IS NOT NULL") > 0
    assert max(heap[-10:]) - max(heap[:10]) < 2 << 20
    assert switches >= 10_000
    assert "between_windows" in {entry["code"] for entry in report(tmp_path)["not_seen"]}
