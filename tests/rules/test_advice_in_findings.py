"""A finding gives the advice of the example for the program's library, and none of CUDA's on ROCm."""

import re

import pytest

from advice.catalog import examples
from support.cases import analyze, only
from support.timeline import GIB, KIB, MIB
from support.unified import Unified, found

EXAMPLES = {str(example): example for example in examples()}
PACKAGES = "/venv/lib/python3.12/site-packages"
LIBRARIES = {
    "pytorch": {},
    "cupy": {"under": [("python", "array", f"{PACKAGES}/cupy/_creation/from_data.py")]},
    "jax": {"under": [("python", "device_put", f"{PACKAGES}/jax/_src/api.py")]},
    "numba": {"under": [("python", "to_device", f"{PACKAGES}/numba/cuda/api.py")]},
    "julia": {"file": "app.c", "under": [("native", "jl_apply", "/opt/lib/libjulia.so.1")]},
    "runtime": {"file": "app.cu"},
}


def pin_uploads(c):
    c.work(1000)
    c.copy("HtoD", 8 * MIB, "pageable", "cudaMemcpy", line=3)


def pin_downloads(c):
    c.copy("DtoH", 8 * MIB, "pageable", "cudaMemcpy", line=3)


def overlap(c):
    c.copy("HtoD", 32 * MIB, "pinned", "cudaMemcpy", line=3)
    c.work(1200)
    c.kernel(700, line=4)


def join_copies(c):
    for _ in range(50):
        c.copy("HtoD", 4 * KIB, line=3)
    c.kernel(10, line=4)


def read_once(c):
    c.work(1000)
    c.kernel(1300, line=2)
    c.item(line=3)


def wait_once(c):
    c.work(1000)
    c.kernel(1300, line=2)
    c.device_sync(line=3)


def keep_memory(c):
    c.call("cudaMalloc", time=900, amount=GIB, line=2)
    c.kernel(500, line=3)
    c.device_sync("cudaFree", time=300, line=4)


def pin_once(c):
    c.call("cudaHostRegister", time=900, amount=8 * MIB, line=2)
    c.kernel(10, line=3)
    c.call("cudaHostUnregister", time=300, line=4)


def drop_copy(c):
    c.copy("DtoD", GIB, line=3)
    c.kernel(500, line=4)


def copy_direct(c):
    c.copy("DtoH", 64 * MIB, api="cudaMemcpy", line=3)
    c.copy("HtoD", 64 * MIB, api="cudaMemcpy", device=1, stream=8, line=4)


def prepare_ahead(c):
    c.host(50_000, line=2, under=[("python", "fetch", "/venv/site-packages/torch/utils/data/_utils/fetch.py")])
    c.kernel(1000, line=3)


# One step of a loop, named as the example that mends it.
STEPS = {
    pin_uploads: "pageable-copy",
    pin_downloads: "pageable-copy",
    overlap: "sync-copy",
    join_copies: "small-copies",
    read_once: "sync-readback",
    wait_once: "needless-sync",
    keep_memory: "alloc-churn",
    pin_once: "pin-churn",
    drop_copy: "device-copy",
    copy_direct: "staged-peer-copy",
    prepare_ahead: "input-wait",
}


def finding_for(folder, step, **capture):
    def program(c):
        for _ in range(50):
            step(c)
        c.device_sync(line=9)

    return only(analyze(folder, program, **capture), STEPS[step])


def advice_in(finding):
    return " ".join(finding[part] or "" for part in ("fix", "price", "trap"))


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("library", LIBRARIES)
def test_the_advice_is_that_of_the_librarys_example(tmp_path, library, step):
    capture = LIBRARIES[library]
    if (library, step) == ("jax", wait_once):  # Any other wait is XLA's own.
        capture = {"under": [("python", "block_until_ready", f"{PACKAGES}/jax/_src/api.py")]}
    finding = finding_for(tmp_path, step, **capture)
    if example := EXAMPLES.get(f"{library}/{step.__name__}"):
        assert example.fix in finding["fix"]
        assert example.trap in (finding["trap"] or "")
    else:
        assert finding["fix"]
        assert "`" not in finding["fix"]


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("library", ["pytorch", "runtime", "cupy"])
def test_no_cuda_call_is_advised_on_rocm(tmp_path, library, step):
    finding = finding_for(tmp_path, step, platform="rocm", **LIBRARIES[library])
    assert finding["fix"]
    assert re.findall(r"\bcu(?:da)?[A-Z]\w+|CUDA|nvidia", advice_in(finding)) == []
    # PyTorch's own calls are the same there.
    assert ("`" in advice_in(finding)) == (library == "pytorch")


@pytest.mark.parametrize(
    ("library", "step", "words"),
    [
        ("pytorch", pin_uploads, ["dtype=dtype, pin_memory=True", "wait for it before you refill"]),
        ("pytorch", pin_downloads, ["dtype=dtype, pin_memory=True"]),
        ("cupy", pin_uploads, ["`array.set(host)`", "wait for the event before you refill"]),
        ("julia", pin_uploads, ["`copyto!(array, host)`", "`synchronize()` before you refill"]),
        ("runtime", join_copies, ["cudaMemcpyBatchAsync", "rejects the legacy default stream", "in no order"]),
        ("jax", pin_uploads, ['"pinned_host"', 'with_memory_kind("device")']),
        ("jax", read_once, ["`jnp.where`"]),
    ],
)
def test_advice_names_what_keeps_the_results_right(tmp_path, library, step, words):
    advice = advice_in(finding_for(tmp_path, step, **LIBRARIES[library]))
    assert [word for word in words if word not in advice] == []


@pytest.mark.parametrize(("library", "call"), [("cupy", "CU_MEM_LOCATION_TYPE_HOST"), ("julia", "CUDA.DEVICE_CPU")])
def test_a_prefetch_to_the_cpu_uses_a_call_that_can_name_it(tmp_path, library, call):
    run = Unified(tmp_path / "run.db", **{"file": "solve.py", **LIBRARIES[library]})
    run.prefetch((0, 64 * MIB))
    run.launch()
    run.wait()
    run.touch((0, 64 * MIB))
    run.call("cudaFree", line=40)
    (finding,) = found(run.report(), "uvm-fault-hotspot")
    assert call in finding["fix"]
    assert "cupy.cuda.runtime" not in finding["fix"]
