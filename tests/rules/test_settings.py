"""A finding names the environment settings that fit its evidence, and no others."""

import pytest

from support.cases import analyze, only
from support.product import ROOT, memtoll
from support.timeline import GIB, MIB

PACKAGES = "/venv/lib/python3.12/site-packages"
CUPY = {"under": [("python", "asnumpy", f"{PACKAGES}/cupy/__init__.py")]}
NATIVE = {"file": "app.cu"}
ON_REQUEST = {"huge_pages": "madvise", "kernel": "6.8.0"}


def settings(finding):
    names = finding["details"].get("settings", "").split()
    assert ("memtoll try" in finding["fix"] + finding["why"]) == bool(names)
    return names


def faulting(c, direction="DtoH", steps=40, size=64 * MIB, file=None):
    for _ in range(steps):
        c.kernel(50, line=2)
        call = c.copy(direction, size, "pageable", "cudaMemcpy", gbps=1.6, line=3)
        c.paging(call, minor=size // 4096, system=size / 2000, file=file)


@pytest.mark.parametrize(
    ("capture", "names"),
    [
        (ON_REQUEST, "keep-freed-memory pytorch-huge-pages"),
        ({**ON_REQUEST, **NATIVE}, "keep-freed-memory malloc-huge-pages"),
        ({**ON_REQUEST, **CUPY}, "keep-freed-memory malloc-huge-pages"),
        ({**ON_REQUEST, **CUPY, "kernel": "4.4.0"}, "keep-freed-memory malloc-huge-pages numpy-huge-pages"),
        ({"huge_pages": "always"}, "keep-freed-memory"),
        ({"huge_pages": "never"}, "keep-freed-memory"),
        ({}, "keep-freed-memory"),
    ],
)
def test_fresh_pages_get_what_the_library_and_the_machine_allow(tmp_path, capture, names):
    assert settings(only(analyze(tmp_path, faulting, **capture), "demand-paged-copy")) == names.split()


def test_a_mapped_file_gets_none(tmp_path):
    result = analyze(tmp_path, lambda c: faulting(c, "HtoD", file="/data/weights"), **ON_REQUEST)
    assert settings(only(result, "demand-paged-copy")) == []


def test_a_single_copy_has_no_memory_to_reuse(tmp_path):
    result = analyze(tmp_path, lambda c: faulting(c, steps=1, size=2 * GIB), **ON_REQUEST)
    assert settings(only(result, "demand-paged-copy", "not_worth_fixing")) == ["pytorch-huge-pages"]
    assert "THP_MEM_ALLOC_ENABLE=1" in memtoll("report", tmp_path / "0.sqlite").stdout


def freeing(c, under=None):
    for _ in range(60):
        c.call("cudaMalloc", time=900, amount=GIB, line=2)
        c.kernel(500, line=2)
        c.device_sync("cudaFree", time=300, line=3, under=under)


def test_expandable_segments_fit_only_where_pytorch_empties_its_cache_unasked(tmp_path):
    asked = [("python", "empty_cache", f"{PACKAGES}/torch/cuda/memory.py")]
    assert settings(only(analyze(tmp_path, freeing), "alloc-churn")) == ["expandable-segments"]
    assert settings(only(analyze(tmp_path, freeing, asked), "alloc-churn")) == []
    assert settings(only(analyze(tmp_path, freeing, **NATIVE), "alloc-churn")) == []


def pinning(c, pin, unpin):
    for _ in range(60):
        c.call(pin, time=900, amount=8 * MIB, line=2)
        c.kernel(10, line=3)
        c.call(unpin, time=300, line=4)


def test_parallel_pinning_fits_only_pytorchs_own_allocator(tmp_path):
    allocating, registering = ("cudaHostAlloc", "cudaFreeHost"), ("cudaHostRegister", "cudaHostUnregister")
    assert settings(only(analyze(tmp_path, pinning, *allocating), "pin-churn")) == ["parallel-pinning"]
    assert settings(only(analyze(tmp_path, pinning, *registering), "pin-churn")) == []
    assert settings(only(analyze(tmp_path, pinning, *allocating, **NATIVE), "pin-churn")) == []


@pytest.mark.parametrize("form", ["text", "markdown", "html", "json"])
def test_every_format_names_the_setting_also_from_a_summary(tmp_path, form):
    analyze(tmp_path, faulting, **ON_REQUEST)
    memtoll("summarize", tmp_path / "0.sqlite", "-o", tmp_path / "summaries")
    for path in ("0.sqlite", "summaries"):
        shown = " ".join(memtoll("report", "--format", form, tmp_path / path).stdout.split())
        assert "THP_MEM_ALLOC_ENABLE=1" in shown
        assert "memtoll try -- COMMAND" in shown


def test_the_manual_lists_every_setting():
    page = (ROOT / "docs" / "reference" / "try.md").read_text()
    offered = [line.split("\t") for line in memtoll("__complete", "try", "--env", "").stdout.splitlines()[2:]]
    assert offered
    for assignment, name in offered:
        assert f"| `{name}` | `{assignment}` |" in page
