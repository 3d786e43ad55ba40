"""Every way in which a report can be empty or incomplete says why, and what to do next."""

import re

import pytest

from support.product import ROOT, memtoll, report
from support.timeline import MIB, SOURCES, Capture

UM = [source for source in SOURCES if source.startswith("um_")]

# Words that tell each answer from the others.
REASONS = {
    "cuda_never_started": "start CUDA",
    "agent_not_visible": "not visible inside the container",
    "agent_not_loaded": "did not load it",
    "environment_cleared": "environment was cleared",
    "output_not_writable": "not writable",
    "cupti_missing": "found no CUPTI",
    "cupti_too_old": "too old",
    "cupti_driver_mismatch": "does not fit the driver",
    "cupti_in_use": "Another profiler",
    "cupti_failed": "returned an error",
    "paused": "paused for the whole run",
    "needs_privilege": "administrators",
    "um_platform": "this platform",
    "um_device": "for this GPU",
    "um_no_peer_access": "no peer access",
    "um_mps": "MPS",
    "virtual_gpu": "virtual GPU",
    "confidential_computing": "confidential-computing",
    "faults_not_counted": "does not count page faults",
    "sampling_refused": "between CUDA calls",
    "nvtx_not_injected": "NVTX did not load",
    "no_subscription": "no callbacks",
    "turned_off": "setting",
    "not_in_format": "format",
    "not_collected": "did not collect",
}


def names_in(header):
    return re.findall(r'= "(\w+)";', (ROOT / "include" / "memtoll" / header).read_text())


def busy(path, host="pinned", **facts):
    """A small program with a copy and a kernel, on a GPU that cannot fault on plain memory."""
    capture = Capture(path, **facts)
    capture.device(0, pageable_memory_access=0, concurrent_managed_access=1, uses_host_page_tables=0)
    capture.copy("HtoD", MIB, host=host, line=3)
    capture.kernel(100, line=4)
    return capture


@pytest.fixture
def capture(tmp_path):
    return busy(tmp_path / "one.sqlite")


def entry(result, code):
    (found,) = [item for item in result["not_seen"] if item["code"] == code]
    assert found["what"] and found["reason"] and found["next_step"].endswith(".")
    return found


def codes(result):
    return [item["code"] for item in result["not_seen"]]


def allocate(capture, kind):
    capture.insert("allocation", time=0, call=0, released=0, kind=kind, address=1 << 40, bytes=MIB, device=0)


@pytest.mark.parametrize("name", names_in("reasons.hpp"))
def test_every_reason_has_its_own_words_and_one_entry(tmp_path, name):
    capture = Capture(tmp_path / "blind.sqlite")
    for source in SOURCES:
        capture.source(source, name, "what the recorder said")
    result = capture.report()
    found = entry(result, name)
    assert result["not_seen"] == [found]
    assert found["state"] == "could_not_see"
    assert REASONS[name] in found["reason"] and "what the recorder said" in found["reason"]
    assert ("administrator" in found["next_step"]) == (name in ("needs_privilege", "virtual_gpu"))


@pytest.mark.parametrize("name", names_in("losses.hpp"))
def test_every_loss_has_its_own_words(capture, name):
    capture.insert("loss", name=name, count=1234)
    found = entry(capture.report(), name)
    assert (found["state"], found["lost"]) == ("could_not_see", 1234)
    assert "does not know" not in found["reason"]


def test_names_from_a_newer_agent_are_passed_on(capture):
    capture.source("kernels", "solar_flare", "class X")
    capture.insert("loss", name="moths", count=None)
    result = capture.report()
    assert "solar_flare: class X" in entry(result, "solar_flare")["reason"]
    assert entry(result, "moths").get("lost") is None


def test_a_cupti_failure_gives_the_versions(tmp_path):
    facts = {"driver_version": "535.1", "cuda_driver_version": 12020, "cupti_version": 130001, "cupti_path": "/x/c.so"}
    capture = Capture(tmp_path / "blind.sqlite", **facts)
    for source in set(SOURCES) - {"nvtx"}:
        capture.source(source, "cupti_driver_mismatch")
    (found,) = capture.report()["not_seen"]
    assert all(word in found["reason"] for word in ("535.1", "CUDA 12.2", "130001", "/x/c.so"))


def test_no_managed_memory(capture):
    result = capture.report()
    found = entry(result, "no_managed_memory")
    assert (found["state"], found["sources"]) == ("nothing_happened", UM)
    assert "cannot fault on other memory" in found["reason"] and "pageable" not in found["reason"]
    assert (result["sources"]["copies"], result["sources"]["um_gpu_faults"]) == ("seen", "nothing_happened")


def test_pageable_is_told_from_page_faults(tmp_path):
    result = busy(tmp_path / "one.sqlite", host="pageable").report()
    assert "means not pinned" in entry(result, "no_managed_memory")["reason"]


def test_unrecorded_allocations_do_not_prove_that_there_were_none(capture):
    capture.source("allocations", "not_collected")
    assert "no_managed_memory" not in codes(capture.report())


def test_managed_memory_that_never_moved(capture):
    allocate(capture, "managed")
    assert entry(capture.report(), "managed_memory_idle")["state"] == "nothing_happened"


def test_counters_that_saw_only_some_kinds(capture):
    capture.insert("um", kind=1, start=10, duration=5, address=1 << 40, value=4096, src=-1, dst=0, flags=2)
    result = capture.report()
    assert entry(result, "no_um_events")["sources"] == UM[1:]
    assert result["sources"]["um_migrations"] == "seen"


def test_mapped_memory_explains_a_run_without_copies_or_faults(tmp_path):
    capture = Capture(tmp_path / "one.sqlite", mapped_host_bytes=64 * MIB)
    capture.kernel(1000)
    found = entry(capture.report(), "mapped_host_memory")
    assert found["sources"] == ["copies", *UM] and "zero-copy" in found["reason"]


@pytest.mark.parametrize("ending", ["clean", ""])
def test_a_cuda_error_is_an_unclean_end(capture, ending):
    capture.facts(cuda_error=700, ending=ending)
    found = entry(capture.report(), "unclean_end")
    assert "error 700" in found["reason"] and ("last second" in found["reason"]) == (ending == "")


def test_a_leak_of_cuptis_is_mentioned_once_it_is_large(tmp_path):
    small, large = (Capture(tmp_path / f"{size}.sqlite", cupti_leaked_bytes=size * MIB) for size in (15, 2048))
    for each in (small, large):
        each.kernel(1000)
    assert "cupti_leak" not in {found["code"] for found in small.report()["not_seen"]}
    found = entry(large.report(), "cupti_leak")
    assert found["sources"] == [] and "2.00 GiB" in found["reason"]


@pytest.mark.parametrize("source", ["copies", "api_calls", "stacks"])
def test_a_gap_in_a_recorded_source_is_told(capture, source):
    capture.source(source, detail="This part is missing.")
    found = entry(capture.report(), f"{source}_in_part")
    assert (found["state"], found["sources"]) == ("could_not_see", [source])
    assert found["reason"].endswith("This part is missing.")


def test_mapped_memory_is_mentioned_beside_other_reasons(capture):
    capture.facts(mapped_host_bytes=64 * MIB)
    allocate(capture, "managed")
    assert entry(capture.report(), "mapped_host_memory")["state"] == "could_not_see"


@pytest.mark.parametrize(
    ("architecture", "page_tables", "words"), [("aarch64", 1, "unsupported on Arm"), ("x86_64", 0, "HMM")]
)
def test_zero_proves_nothing_on_a_coherent_machine(capture, architecture, page_tables, words):
    capture.facts(architecture=architecture, minor_faults=123456, major_faults=7)
    capture.device(0, pageable_memory_access=1, uses_host_page_tables=page_tables)
    found = entry(capture.report(), "coherent_memory")
    assert found["state"] == "could_not_see"
    assert words in found["reason"] and "123,456 minor and 7 major" in found["reason"]


def test_refused_counters_on_a_coherent_machine_show_the_own_faults(capture):
    capture.facts(architecture="aarch64", minor_faults=500, major_faults=0)
    capture.device(0, pageable_memory_access=1, uses_host_page_tables=1)
    for source in UM:
        capture.source(source, "um_platform")
    found = entry(capture.report(), "um_platform")
    assert found["sources"] == UM and "500 minor" in found["reason"] and "Arm" in found["reason"]


def test_silent_counters_on_arm(capture):
    capture.facts(architecture="aarch64")
    allocate(capture, "managed")
    assert entry(capture.report(), "um_unsupported_on_arm")["state"] == "could_not_see"


def test_a_gpu_without_demand_paging(capture):
    capture.device(0, concurrent_managed_access=0)
    allocate(capture, "managed")
    assert entry(capture.report(), "no_demand_paging")["state"] == "could_not_see"


def test_wsl_is_named(capture):
    capture.facts(wsl=1)
    for source in UM:
        capture.source(source, "um_platform")
    assert "WSL" in entry(capture.report(), "um_platform")["reason"]


def test_host_faults(tmp_path):
    states = []
    for minor in (None, 0, 256):
        capture = busy(tmp_path / f"{minor}.sqlite", host="pageable")
        if minor is not None:
            capture.paging(1, minor=minor)
        result = capture.report()
        states.append([item["code"] for item in result["not_seen"] if "host_faults" in item["sources"]])
    assert states == [["no_slow_copies"], ["no_host_faults"], []]


def test_a_killed_process_comes_first(capture):
    capture.facts(ending=None)
    result = capture.report()
    assert codes(result)[0] == "unclean_end" and "killed" in entry(result, "unclean_end")["reason"]


def test_an_empty_source_with_a_loss_is_not_called_quiet(tmp_path):
    capture = Capture(tmp_path / "one.sqlite")
    capture.insert("loss", name="cupti_taken_over", count=None)
    result = capture.report()
    assert result["sources"]["copies"] == "could_not_see" and "no_copies" not in codes(result)


def test_nccl(capture):
    capture.kernel(50, name="_Z39ncclDevKernel_AllReduce_Sum_f32_RING_LLP11ncclDevComm")
    assert entry(capture.report(), "nccl_traffic")["state"] == "could_not_see"


def test_a_sound_run_has_only_quiet_entries(capture):
    assert {item["state"] for item in capture.report()["not_seen"]} == {"nothing_happened"}


def test_processes_merge(tmp_path):
    for pid in (1, 2):
        capture = busy(tmp_path / f"{pid}.sqlite", pid=pid)
        capture.insert("loss", name="calls", count=10 * pid)
        capture.close()
    Capture(tmp_path / "3.sqlite", pid=3).close()
    blind = Capture(tmp_path / "4.sqlite", pid=4)
    for source in SOURCES:
        blind.source(source, "environment_cleared")
    blind.close()

    result = report(tmp_path)
    assert (result["sources"]["copies"], result["sources"]["um_gpu_faults"]) == ("seen", "could_not_see")
    assert result["not_seen"][0]["what"] == "everything in 1 of 4 processes"
    assert entry(result, "calls")["lost"] == 30
    assert "no_copies" not in codes(result)


def test_a_detail_cannot_steer_the_terminal(capture):
    capture.source("kernels", "cupti_failed", "\x1b[2J" + "x" * 100_000)
    capture.close()
    text = memtoll("report", capture.path).stdout
    assert "CUPTI returned an error" in text and "\x1b" not in text and len(text) < 10_000


def test_the_manual_lists_every_code():
    page = (ROOT / "docs" / "reference" / "not-seen.md").read_text()
    assert [name for name in names_in("reasons.hpp") + names_in("losses.hpp") if f"`{name}`" not in page] == []
