"""Findings are worded and priced for the link that the GPU really has."""

import pytest

from support.cases import analyze, only
from support.timeline import MIB

UNKNOWN = {"link": None, "pcie_generation": None, "pcie_width": None}
PRIVATE_READ_ONLY, PRIVATE_WRITABLE, SHARED_WRITABLE = 1, 2, 4


def uploads(c, gpu, gbps=5, host="pageable"):
    c.device(0, **gpu)
    for _ in range(20):
        c.work(20_000)
        c.copy("HtoD", 256 * MIB, host, "cudaMemcpy", gbps=gbps, line=3)
        c.kernel(6000, line=4)


def finding_on(folder, **gpu):
    return only(analyze(folder, uploads, gpu, file="app.cu"), "pageable-copy")


@pytest.mark.parametrize(
    ("name", "generation", "gbps"),
    [
        ("Tesla T4", 3, 12.9),
        ("Tesla V100-SXM2-16GB", 3, 12.9),
        ("NVIDIA GeForce RTX 2080 Ti", 3, 12.9),
        ("NVIDIA RTX 2000 Ada Generation", 4, 25.8),
        ("NVIDIA A100-PCIE-40GB", 4, 25.8),
        ("A GPU of tomorrow", 4, 24.0),
    ],
)
def test_an_assumed_link_is_no_newer_than_the_gpu(tmp_path, name, generation, gbps):
    finding = finding_on(tmp_path, name=name, **UNKNOWN)
    assert f"{gbps} GB/s if the link, which the capture does not name, is PCIe {generation} x16" in finding["basis"]
    each_copy = 256 * MIB / 5 - 256 * MIB / gbps
    assert finding["saving_per_step_ns"]["expected"] == pytest.approx(each_copy, rel=0.03)


@pytest.mark.parametrize(
    ("gpu", "words"),
    [
        ({"link": "nvlink-c2c"}, "reaches all host memory"),
        ({**UNKNOWN, "name": "NVIDIA GH200 480GB"}, "reaches all host memory"),
        ({"link": "integrated"}, "shares the host's memory"),
        ({**UNKNOWN, "name": "NVIDIA GB10"}, "shares the host's memory"),
    ],
)
def test_nothing_is_promised_from_an_assumed_rate_without_pcie(tmp_path, gpu, words):
    result = analyze(tmp_path, uploads, gpu, file="app.cu")
    finding = only(result, "pageable-copy")
    assert words in finding["why"]
    assert "PCIe" not in finding["basis"]
    assert (finding["suspected"], finding["saving_ns"]["low"], result["saving_ns"]["expected"]) == (True, 0, 0)


def test_a_measured_rate_decides_on_a_coherent_gpu(tmp_path):
    gpu = {"link": "nvlink-c2c", "pinned_htod_rate": 104 * 10**9}
    assert not finding_on(tmp_path, **gpu)["suspected"]
    fast = analyze(tmp_path, uploads, gpu, 100, file="app.cu")
    assert [each["rule"] for each in fast["findings"] if not each["suspected"]] == []


def test_the_pcie_port_of_a_gpu_that_does_not_use_it_is_not_judged(tmp_path):
    for link, is_judged in ("pcie", True), ("integrated", False):
        result = analyze(tmp_path, uploads, {"link": link}, 5, "pinned", file="app.cu")
        assert ("slow-link" in [each["rule"] for each in result["findings"]]) == is_judged


def load_from_a_file(c, mode=0, link="integrated", **paging):
    c.device(0, link=link)
    for piece in range(20):
        call = c.copy("HtoD", 64 * MIB, "pageable", gbps=0.25, address=(1 << 40) + piece * 64 * MIB, line=3)
        c.paging(call, file="/models/model.safetensors", mode=mode, **paging)


def test_an_integrated_gpu_is_told_not_to_copy_from_a_mapped_file(tmp_path):
    finding = only(analyze(tmp_path, load_from_a_file, PRIVATE_WRITABLE), "pageable-copy")
    assert "two pinned buffers" in finding["fix"]
    assert "GPU's own memory" in finding["trap"]
    assert "page cache" not in finding["what"]
    assert (finding["suspected"], finding["details"]["pinned_bytes"]) == (True, 32 * MIB)
    assert finding["saving_ns"]["low"] == 0


@pytest.mark.parametrize(
    ("mode", "words", "has_evidence"),
    [
        (0, "does not say whether the mapping is private and writable", True),
        (PRIVATE_READ_ONLY, "mapped read-only", False),
        (PRIVATE_WRITABLE, "The mapping is private and writable.", True),
        (SHARED_WRITABLE, "mapped shared", False),
    ],
)
def test_the_users_evidence_is_given_only_for_a_mapping_that_it_may_fit(tmp_path, mode, words, has_evidence):
    why = only(analyze(tmp_path, load_from_a_file, mode), "pageable-copy")["why"]
    assert words in why
    assert ("NVIDIA has confirmed no cause" in why) == has_evidence


@pytest.mark.parametrize(
    "paging", [{"minor": 16384, "system": 200_000}, {"major": 500, "disk": 64 * MIB, "off_cpu": 200_000}]
)
@pytest.mark.parametrize("link", ["integrated", "nvlink-c2c", "pcie"])
def test_copies_that_fault_get_that_evidence_too_but_only_on_an_integrated_gpu(tmp_path, link, paging):
    result = analyze(tmp_path, lambda c: load_from_a_file(c, PRIVATE_WRITABLE, link, **paging))
    finding = only(result, "demand-paged-copy")
    assert ("DGX Spark" in finding["why"]) == ("two pinned buffers" in finding["fix"]) == (link == "integrated")
