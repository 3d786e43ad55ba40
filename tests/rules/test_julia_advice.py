"""Findings for the calls that CUDA.jl 6.3 makes, in made-up captures with Julia's frames."""

import pytest

from support.cases import analyze, only, rules
from support.timeline import MIB

CORE = "/depot/packages/CUDACore/aB3dE"


def through(function):
    return [("python", function, f"{CORE}/src/array.jl")]


def analyze_julia(folder, program):
    def in_julia(c):
        program(c)
        c.db.execute("UPDATE raw_frame SET language = 'julia'")

    return analyze(folder, in_julia, file="run.jl", command="julia run.jl", executable="/opt/julia/bin/julia")


def read_back(c, size, host, gpu_time, function, line):
    """It polls, waits on a thread of its own, copies, and waits again."""
    where = {"line": line, "under": through(function)}
    c.kernel(gpu_time, line=line - 1)
    c.call("cuStreamQuery", time=300, stream=7, amount=256, result=600, **where)
    c.on_thread(2, start=c.now + 10)
    own, c.file = c.file, f"../..{CORE}/lib/cudadrv/synchronization.jl"
    c.call("cuStreamSynchronize", until=c.streams[7], stream=7, line=130)
    c.file = own
    c.on_thread(1, start=c.now + 10)
    c.copy("DtoH", size, host, "cuMemcpyDtoHAsync", **where)
    c.call("cuStreamQuery", stream=7, **where)
    c.call("cuStreamSynchronize", until=c.streams[7], stream=7, **where)


def test_the_polls_and_the_workers_wait_are_charged_to_the_users_line(tmp_path):
    def program(c):
        for _ in range(100):
            c.work(1000)
            read_back(c, 8, "pageable", 2000, "sum", line=9)

    result = analyze_julia(tmp_path, program)
    assert rules(result) == ["sync-readback"]
    finding = result["findings"][0]
    assert (finding["site"]["line"], finding["site"]["via"], finding["site"]["library"]) == (9, "sum", None)
    assert finding["blocked_ns"] + finding["waited_ns"] == pytest.approx(200e6, rel=0.03)
    assert "`sum!`" in finding["fix"]


def test_a_pinned_download_that_waits_for_its_kernel_is_not_told_to_pin(tmp_path):
    def program(c):
        c.call("cuMemHostRegister", time=500, address=1 << 40, amount=8 * MIB, line=2, under=through("pin"))
        for _ in range(100):
            c.work(3000)
            read_back(c, 8 * MIB, "pinned", 5000, "copyto!", line=9)

    findings = analyze_julia(tmp_path, program)["findings"]
    assert findings
    assert [each["rule"] for each in findings if "CUDA.pin" in each["fix"]] == []


@pytest.mark.parametrize(("direction", "api"), [("HtoD", "cuMemcpyHtoDAsync"), ("DtoH", "cuMemcpyDtoHAsync")])
@pytest.mark.parametrize("function", ["copyto!", "convert"])
@pytest.mark.parametrize("pins", [False, True])
def test_no_call_that_is_in_use_is_advised(tmp_path, direction, api, function, pins):
    def program(c):
        if pins:
            c.call("cuMemHostRegister", time=500, address=1 << 40, amount=8 * MIB, line=2, under=through("pin"))
        for _ in range(100):
            c.work(300)
            c.copy(direction, 8 * MIB, "pageable", api, line=5, under=through(function))
            c.kernel(100, line=6)

    fix = only(analyze_julia(tmp_path, program), "pageable-copy")["fix"]
    assert ("CUDA.pin" in fix, "pins memory already, at run.jl:2" in fix) == (not pins, pins)
    assert ("copyto!" in fix) == (function != "copyto!" and not (pins and direction == "HtoD"))
    assert ("`synchronize()` before you refill" in fix) == (direction == "HtoD")
