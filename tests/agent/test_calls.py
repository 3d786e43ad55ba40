"""What is read from the arguments of calls. The fake passes NVIDIA's own structs."""

import pytest

from support.fake import DEVICE_ADDRESS, HOST_ADDRESS, needs_cuda_headers, needs_fake, record

pytestmark = needs_fake
CALLS = "SELECT api, address, bytes, stream FROM api_call ORDER BY call_id"


def assert_calls(folder, names, command, expected):
    """Runs `command` once for each name, and expects the same address, size and stream of all."""
    rows = record(folder, "\n".join(command.format(name) for name in names.split())).capture.rows(CALLS)
    assert rows == [(name.split("_")[0], *expected) for name in names.split()]


def test_copies_to_the_gpu(tmp_path):
    names = """
        cudaMemcpy cudaMemcpy_ptds cudaMemcpyAsync cudaMemcpyAsync_ptsz cudaMemcpyToSymbol cudaMemcpyToSymbolAsync
        cudaMemcpyToArray cudaMemcpyToArrayAsync cudaMemcpy2D cudaMemcpy2DAsync cudaMemcpy2DToArray
        cudaMemcpy2DToArrayAsync cudaMemcpy3D cudaMemcpy3DAsync cuMemcpy cuMemcpyAsync cuMemcpyHtoD cuMemcpyHtoD_v2_ptds
        cuMemcpyHtoDAsync cuMemcpyHtoDAsync_v2_ptsz cuMemcpyHtoA cuMemcpyHtoAAsync cuMemcpy2D cuMemcpy2DAsync
        cuMemcpy2DUnaligned cuMemcpy3D cuMemcpy3DAsync cuMemcpy3DPeer"""
    assert_calls(tmp_path, names, "copy api={} bytes=6000 rows=3", (HOST_ADDRESS, 6000, None))


def test_copies_back(tmp_path):
    names = """
        cudaMemcpy cudaMemcpyAsync cudaMemcpyFromSymbol cudaMemcpyFromSymbolAsync cudaMemcpyFromArray
        cudaMemcpyFromArrayAsync cudaMemcpy2D cudaMemcpy2DFromArray cudaMemcpy2DFromArrayAsync cudaMemcpy3D cuMemcpy
        cuMemcpyDtoH cuMemcpyDtoHAsync cuMemcpyAtoH cuMemcpyAtoHAsync cuMemcpy2D cuMemcpy3D"""
    assert_calls(tmp_path, names, "copy api={} src=device dst=pinned bytes=6000 rows=3", (HOST_ADDRESS, 6000, None))


def test_copies_on_gpus_carry_their_source(tmp_path):
    names = """
        cudaMemcpy cudaMemcpyPeer cudaMemcpyPeerAsync cuMemcpyDtoD cuMemcpyDtoDAsync cuMemcpyDtoA cuMemcpyPeer
        cuMemcpyPeerAsync cuMemcpy2D cuMemcpy3DPeerAsync"""
    assert_calls(tmp_path, names, "copy api={} src=device dst=device bytes=6000", (DEVICE_ADDRESS, 6000, None))


BATCHES = """
    cudaMemcpyBatchAsync_v12080 cudaMemcpyBatchAsync_v13000 cudaMemcpyBatchAsync_ptsz_v13000 cuMemcpyBatchAsync_ptsz
    cuMemcpyBatchAsync_v2 cudaMemcpy3DBatchAsync_v12080 cudaMemcpy3DBatchAsync_v13000 cuMemcpy3DBatchAsync_ptsz
    cuMemcpy3DBatchAsync_v2"""
DIRECTIONS = ["src=pinned dst=device", "src=device dst=pinned"]


@pytest.mark.parametrize("sides", DIRECTIONS)
def test_a_batch_has_its_first_host_address_and_the_size_of_all_its_copies(tmp_path, sides):
    assert_calls(tmp_path, BATCHES, f"copy api={{}} {sides} bytes=6000 rows=3 batch=3", (HOST_ADDRESS, 6000, None))


@needs_cuda_headers("cudaMemcpyWithAttributesAsync")
@pytest.mark.parametrize("sides", DIRECTIONS)
def test_copies_with_attributes(tmp_path, sides):
    names = """
        cudaMemcpyWithAttributesAsync cudaMemcpyWithAttributesAsync_ptsz cuMemcpyWithAttributesAsync
        cudaMemcpy3DWithAttributesAsync cuMemcpy3DWithAttributesAsync_ptsz"""
    assert_calls(tmp_path, names, f"copy api={{}} {sides} bytes=6000", (HOST_ADDRESS, 6000, None))


def test_calls_that_take_memory(tmp_path):
    names = """
        cudaMalloc cudaMallocManaged cudaMallocAsync cudaMallocFromPoolAsync cudaMallocPitch cudaMalloc3D cudaMallocHost
        cudaHostAlloc cudaHostRegister cuMemAlloc cuMemAllocAsync cuMemAllocManaged cuMemAllocFromPoolAsync
        cuMemAllocPitch cuMemAllocHost cuMemHostAlloc cuMemHostRegister cuMemCreate cuMemMap cuMemSetAccess
        cuMemUnmap"""
    assert_calls(tmp_path, names, "call {} address=0x5000 bytes=6000 rows=3", (0x5000, 6000, None))


def test_calls_that_give_memory_back(tmp_path):
    names = """
        cudaFree cudaFreeAsync cudaFreeHost cudaHostUnregister cuMemFree cuMemFreeAsync cuMemFreeHost
        cuMemHostUnregister cuMemRelease"""
    assert_calls(tmp_path, names, "call {} address=0x5000", (0x5000, None, None))


def test_a_failed_call_keeps_its_result_and_no_address(tmp_path):
    capture = record(tmp_path, "call cudaMalloc result=2").capture
    assert capture.rows("SELECT api, result FROM api_call") == [("cudaMalloc", 2)]
    assert capture.rows(CALLS) == [("cudaMalloc", None, None, None)]


def test_events_carry_their_handle_and_stream(tmp_path):
    names = """
        cudaEventRecord cudaEventRecordWithFlags cuEventRecord cuEventRecordWithFlags_ptsz cudaStreamWaitEvent
        cuStreamWaitEvent"""
    assert_calls(tmp_path, names, "call {} event=0xE0 stream=21", (0xE0, None, 21))


def test_events_of_a_whole_context_carry_their_handle_and_no_stream(tmp_path):
    names = "cuCtxRecordEvent cuCtxWaitEvent cuGreenCtxRecordEvent cuGreenCtxWaitEvent"
    assert_calls(tmp_path, names, "call {} event=0xE0 stream=21", (0xE0, None, None))


def test_calls_that_stall_a_stream_carry_it(tmp_path):
    names = """
        cudaLaunchHostFunc_v10000 cuLaunchHostFunc_ptsz cudaStreamAddCallback cuStreamAddCallback
        cuStreamWaitValue32_ptsz cuStreamWaitValue32_v2 cuStreamWaitValue64_ptsz cuStreamWaitValue64_v2
        cuStreamBatchMemOp_ptsz cuStreamBatchMemOp_v2 cudaWaitExternalSemaphoresAsync_v11020
        cuWaitExternalSemaphoresAsync"""
    assert_calls(tmp_path, names, "call {} stream=21", (None, None, 21))


def test_trimming_a_pool_is_recorded(tmp_path):
    assert_calls(tmp_path, "cudaMemPoolTrimTo cuMemPoolTrimTo cudaDeviceGraphMemTrim", "call {}", (None, None, None))


@needs_cuda_headers("cudaLaunchHostFunc_v2")
def test_the_waits_and_events_of_cuda_13_1_and_13_2(tmp_path):
    script = """
        call cudaExecutionCtxRecordEvent event=0xE0
        call cudaExecutionCtxWaitEvent event=0xE0
        call cudaExecutionCtxSynchronize
        call cudaLaunchHostFunc_v2_v13020 stream=21
        call cuLaunchHostFunc_v2 stream=21
    """
    assert record(tmp_path, script).capture.rows(CALLS) == [
        ("cudaExecutionCtxRecordEvent", 0xE0, None, None),
        ("cudaExecutionCtxWaitEvent", 0xE0, None, None),
        ("cudaExecutionCtxSynchronize", None, None, None),
        ("cudaLaunchHostFunc", None, None, 21),
        ("cuLaunchHostFunc", None, None, 21),
    ]


def test_waits(tmp_path):
    script = """
        call cudaStreamSynchronize stream=21
        call cuStreamSynchronize
        call cudaStreamSynchronize_ptsz
        call cudaStreamSynchronize_ptsz stream=1
        call cudaStreamSynchronize stream=2
        call cuEventSynchronize event=0xE0
        call cudaDeviceSynchronize
        call cudaGetDevice
    """
    assert record(tmp_path, script).capture.rows(CALLS) == [
        ("cudaStreamSynchronize", None, None, 21),
        ("cuStreamSynchronize", None, None, 7),
        ("cudaStreamSynchronize", None, None, 13),
        ("cudaStreamSynchronize", None, None, 7),  # The handle 1 is the legacy stream, and 2 the thread's own.
        ("cudaStreamSynchronize", None, None, 13),
        ("cuEventSynchronize", 0xE0, None, None),
        ("cudaDeviceSynchronize", None, None, None),
    ]


def test_polls_fold_and_none_is_lost(tmp_path):
    """A run also ends when the scheduler takes the thread away between two polls, so the rows are only few."""
    script = "call cuStreamQuery stream=21 result=600 count=200000\ncall cuStreamQuery stream=21\ncopy"
    capture = record(tmp_path, script).capture
    [(rows, polls, stream)] = capture.rows("SELECT count(*), sum(calls), min(stream) FROM synchronization")
    assert (polls, stream) == (200_001, 21)
    assert rows < 2000
    assert capture.rows("SELECT api, result FROM api_call ORDER BY call_id")[-2:] == [
        ("cuStreamQuery", 0),
        ("cudaMemcpy", 0),
    ]


def test_polls_with_a_pause_between_are_separate(tmp_path):
    capture = record(tmp_path, "repeat 3 : call cudaEventQuery event=0xE0 result=600 ; sleep us=2000").capture
    assert capture.rows("SELECT api, event, calls FROM synchronization") == [("cudaEventQuery", 0xE0, 1)] * 3


def test_polls_just_before_the_exit_are_counted(tmp_path):
    capture = record(tmp_path, "call cudaEventQuery event=0xE0 count=500").capture
    assert capture.value("SELECT sum(calls) FROM synchronization") == 500


def test_hints_in_their_old_and_new_forms(tmp_path):
    prefetches = """
        cudaMemPrefetchAsync_v8000 cudaMemPrefetchAsync_v12020 cudaMemPrefetchAsync_ptsz_v12020
        cudaMemPrefetchBatchAsync cuMemPrefetchAsync_ptsz cuMemPrefetchAsync_v2 cuMemPrefetchBatchAsync
        cudaMemDiscardAndPrefetchBatchAsync cuMemDiscardAndPrefetchBatchAsync""".split()
    advice = ["cudaMemAdvise_v8000", "cudaMemAdvise_v12020", "cuMemAdvise_v2"]
    cases = [(name, device) for name in prefetches + advice for device in (-1, 3)]
    script = "\n".join(f"call {name} address=0x5000 bytes=6000 device={device} advice=3" for name, device in cases)
    assert record(tmp_path, script).capture.rows("SELECT advice, address, bytes, device FROM managed_hint") == [
        ("set_preferred_location" if name in advice else "prefetch", 0x5000, 6000, device) for name, device in cases
    ]


def test_mapped_host_memory_is_summed(tmp_path):
    script = """
        call cudaHostAlloc bytes=100 flags=2
        call cuMemHostRegister bytes=20 flags=3
        call cudaHostAlloc bytes=4000 flags=1
    """
    assert record(tmp_path, script).capture.info["mapped_host_bytes"] == 120


def test_a_wait_has_its_stack_like_any_other_call(tmp_path):
    waits = ["cudaDeviceSynchronize", "cudaStreamSynchronize", "cuEventSynchronize"]
    capture = record(tmp_path, "\n".join(["copy", *(f"call {wait}" for wait in waits)])).capture
    outermost = "SELECT api, max(depth), module FROM api_call JOIN stack_frame USING (stack_id) GROUP BY call_id"
    assert [(api, module.rsplit("/")[-1]) for api, _, module in capture.rows(outermost)] == [
        (api, "fake_cuda") for api in ["cudaMemcpy", *waits]
    ]
