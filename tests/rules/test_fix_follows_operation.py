"""The fix is the one for the operation that the stack shows."""

import shutil

import pytest

from advice import directives
from advice.catalog import examples
from support.cases import analyze, check_pair, only, rules
from support.libraries import BOOL, ITEM, TO, package, torch
from support.timeline import KIB, MIB
from support.tools import require

EXAMPLES = {str(example): example for example in examples()}
CPU = torch("cpu", "to_dtype_layout", "_to_copy", "copy_")
LAUNCH = package("numba_cuda/numba/cuda/args.py", "to_device") + package(
    "numba_cuda/numba/cuda/dispatcher.py", "launch"
)
RUNTIMES = {
    "openacc": [("native", "__pgi_uacc_dataonb", "/opt/nvidia/hpc_sdk/lib/libacchost.so")],
    "openmp": [("native", "__tgt_target_kernel", "/opt/llvm/lib/libomptarget.so.18")],
}


def each_step(*calls):
    def program(c):
        for _ in range(50):
            c.work(1000)
            c.kernel(1300, line=2)
            for call in calls:
                call(c)

    return program


def awaited(direction, size, line, host="pageable", **where):
    def call(c):
        c.copy(direction, size, host, line=line, **where)
        c.sync(line=line, under=where.get("under"))

    return call


@pytest.mark.parametrize(
    ("under", "example"),
    [
        (ITEM, "read_once"),
        (torch("float_scalar", "item", "_local_scalar_dense"), "read_once"),
        (BOOL, "select_on_gpu"),
        (torch("getitem", "index_Tensor", "nonzero"), "fixed_shape"),
        (torch("_unique2", "_unique2", "item"), "fixed_shape"),
        (torch("getitem", "item", "_local_scalar_dense"), "number_on_host"),
        (torch("arange", "item", "_local_scalar_dense"), "number_on_host"),
    ],
)
def test_a_readback(tmp_path, under, example):
    finding = only(analyze(tmp_path, each_step(awaited("DtoH", 4, 3, "pinned", under=under))), "sync-readback")
    assert finding["fix"] == EXAMPLES[f"pytorch/{example}"].fix


@pytest.mark.parametrize(
    ("under", "size", "host", "example"),
    [
        (torch("getitem", "to_device", "_to_copy", "copy_"), 16 * KIB, "pageable", "index_on_gpu"),
        (torch("getitem", "to_device", "_to_copy", "copy_"), 16, "pageable", "index_on_gpu"),
        (torch("setitem", "copy_"), 4, "pageable", "fill_on_gpu"),
        (TO, 16 * KIB, "pageable", "send_async"),
        (TO, 16 * KIB, "pinned", "skip_upload_wait"),
    ],
)
def test_a_small_upload(tmp_path, under, size, host, example):
    finding = only(analyze(tmp_path, each_step(awaited("HtoD", size, 3, host, under=under))), "needless-sync")
    assert finding["fix"] == EXAMPLES[f"pytorch/{example}"].fix


def test_a_result_that_the_host_needs_now_is_not_in_the_total(tmp_path):
    def answer(c):
        c.work(500)
        c.copy("HtoD", KIB, line=4)

    result = analyze(tmp_path, each_step(awaited("DtoH", 512, 3, under=CPU), answer))
    assert "cannot be deferred" in only(result, "sync-readback", "not_worth_fixing")["why"]
    assert result["saving_ns"]["expected"] == 0


@pytest.mark.parametrize(("size", "batch", "suspected"), [(512, KIB, True), (512, MIB, False), (4, KIB, False)])
def test_a_result_before_the_next_steps_upload(tmp_path, size, batch, suspected):
    program = each_step(awaited("DtoH", size, 3, under=CPU), lambda c: c.copy("HtoD", batch, line=1))
    assert only(analyze(tmp_path, program), "sync-readback")["suspected"] == suspected


@pytest.mark.parametrize(("size", "suspected"), [(16, True), (MIB, False)])
def test_a_number_before_a_small_upload_of_the_same_step_may_be_needed_now(tmp_path, size, suspected):
    program = each_step(lambda c: c.item(line=3), lambda c: c.work(200), lambda c: c.copy("HtoD", size, line=4))
    assert only(analyze(tmp_path, program), "sync-readback")["suspected"] == suspected


def test_a_models_small_tensors_are_not_to_be_joined(tmp_path):
    def program(c):
        for _ in range(2000):
            c.copy("HtoD", KIB, "pageable", line=3, under=TO + package("torch/nn/modules/module.py", "_apply"))

    finding = only(analyze(tmp_path, program), "small-copies")
    assert finding["no_known_fix"] and "knows no fix" in finding["fix"]


@pytest.mark.parametrize("size", [96 * KIB, 16 * MIB])
@pytest.mark.parametrize("library", ["numba", "openacc", "openmp"])
def test_data_that_goes_up_and_down_around_each_kernel_should_stay(tmp_path, library, size):
    def program(c, fixed):
        for step in range(100):
            if not fixed or step == 0:
                c.copy("HtoD", size, "pageable", "cuMemcpyHtoDAsync", line=3)
            c.work(300)
            c.kernel(800, line=3)
            if not fixed or step == 99:
                c.copy("DtoH", size, "pageable", "cuMemcpyDtoH", line=3)
            c.work(200)

    capture = {"under": LAUNCH} if library == "numba" else {"file": "app.c", "under": RUNTIMES[library]}
    finding = check_pair(tmp_path, program, "repeated-copy", line=3, **capture)
    assert (finding["fix"], finding["suspected"]) == (EXAMPLES[f"{library}/stay_on_gpu"].fix, False)
    assert rules(analyze(tmp_path, program, False, **capture)) == ["repeated-copy"]


@pytest.mark.parametrize(
    ("kernel", "words"),
    [
        ("main_42_gpu", ["#pragma acc data", "`async(1)`"]),
        ("nvkernel_main_F1L42_2", ["#pragma omp target data", "`nowait depend"]),
        ("scale_on_gpu", ["asynchronous already"]),
    ],
)
def test_the_call_in_use_is_not_advised(tmp_path, kernel, words):
    def program(c):
        for _ in range(50):
            c.work(1000)
            c.copy("HtoD", KIB, api="cuMemcpyHtoDAsync")
            c.call("cuStreamSynchronize", until=c.streams[7], stream=7)
            c.work(500)
            c.kernel(1300, kernel)

    fix = only(analyze(tmp_path, program, file="app.c"), "needless-sync")["fix"]
    assert [word for word in words if word not in fix] == []
    assert "cuMemcpyHtoDAsync" not in fix


@pytest.mark.parametrize("name", [name for name, example in EXAMPLES.items() if example.path.suffix == ".cc"])
def test_the_directives_compile_and_keep_the_result_on_the_host(name):
    require(shutil.which("g++"), "g++")
    compiler = ("g++", f"-f{EXAMPLES[name].library}", "-foffload=disable", "-Wall", "-Werror")
    data = bytes(range(256)) * 16
    slow, fixed = (directives.run(EXAMPLES[name], compiler, version, data, 8)[0] for version in ("slow", "fixed"))
    assert slow == fixed != data


@pytest.mark.parametrize(("workers", "epochs", "locked"), [(6, 1, 768), (3, 4, 384), (1, 4, 128)])
def test_the_loader_is_priced_for_all_batches_in_flight(tmp_path, workers, epochs, locked):
    def program(c):
        for step in range(48):
            worker = 1000 * (step * epochs // 48) + step % workers
            call = c.copy("HtoD", 37 * MIB, "pageable", gbps=3, address=(1 << 40) + step * 64 * MIB, line=3)
            c.paging(call, file=f"/dev/shm/torch_{worker}_77_{step} (deleted)")
            c.kernel(20_000, line=4)
            c.item(line=5)

    finding = only(analyze(tmp_path, program), "pageable-copy")
    assert finding["details"]["pinned_bytes"] == locked * MIB
    assert f"{2 * workers} batches in flight" in finding["price"]
    assert finding["fix"] == "Use `DataLoader(..., pin_memory=True)`. Send each batch with `non_blocking=True`."


@pytest.mark.parametrize("buffers", [1, 48])
@pytest.mark.parametrize("in_library", [False, True])
def test_a_librarys_upload_is_not_told_to_stop_blocking(tmp_path, in_library, buffers):
    under = TO + (package("acme/move.py", "to_gpu") if in_library else [])

    def program(c):
        for step in range(48):
            c.copy("HtoD", 37 * MIB, "pageable", address=(1 << 40) + step % buffers * 64 * MIB, line=3, under=under)
            c.kernel(2000, line=4)
            c.item(line=5)

    fix = only(analyze(tmp_path, program), "pageable-copy")["fix"]
    assert "`DataLoader(..., pin_memory=True)`" in fix and fix.endswith(".")
    assert ("non_blocking" in fix) != in_library


@pytest.mark.parametrize(("function", "blamed"), [("_pin_memory_loop", False), ("pin_memory", True)])
def test_the_loaders_own_thread_is_not_blamed_for_pinning(tmp_path, function, blamed):
    under = package("torch/utils/data/_utils/pin_memory.py", function)
    program = each_step(lambda c: c.call("cudaHostAlloc", time=20_000, amount=64 * MIB, line=3, under=under))
    assert ("pin-churn" in rules(analyze(tmp_path, program), suspected=True)) == blamed
