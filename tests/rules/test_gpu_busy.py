"""GPU work that runs side by side counts once in the time that the GPU was busy."""

import pytest

from support.formats import Program, download, kernel, upload, write_memtoll
from support.product import report

US, MS = 1000, 1000_000
BESIDE = {
    "a kernel": lambda at: ("cudaLaunchKernel", kernel(at + MS, at + 5 * MS, "reduce", stream=20)),
    "a kernel on another GPU": lambda at: ("cudaLaunchKernel", kernel(at + MS, at + 5 * MS, stream=20, device=1)),
    "a copy": lambda at: ("cudaMemcpyAsync", upload(at + MS, at + 5 * MS, 100 << 20, "pinned", stream=20)),
}


@pytest.mark.parametrize("other", BESIDE)
def test_work_beside_a_kernel_adds_nothing(tmp_path, other):
    program = Program()
    for at in range(0, 2000 * MS, 10 * MS):
        program.call("cudaLaunchKernel", at, at + 5 * US, kernel(at + 10 * US, at + 6 * MS))
        api, op = BESIDE[other](at)
        program.call(api, at + 10 * US, at + 15 * US, op)
        program.call("cudaMemcpy", at + 20 * US, at + 6020 * US, download(at + 6005 * US, at + 6007 * US, 4))
    findings = report(write_memtoll(program, tmp_path / "capture"))["findings"]
    (why,) = (finding["why"] for finding in findings if finding["rule"] == "sync-readback")
    assert "The GPU was busy about 60% of that stretch." in why
