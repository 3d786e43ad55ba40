"""Calls that act on a whole context, stall a stream or name a batch are modelled by what they do."""

import pytest

from support.product import report
from support.timeline import MIB, Capture


def findings_of(path, one_step):
    capture = Capture(path, "app.cu")
    for _ in range(50):
        one_step(capture)
    capture.close()
    return {finding["rule"]: finding["saving_ns"]["expected"] for finding in report(path)["findings"]}


def test_a_wait_for_an_execution_context_is_like_one_for_the_device(tmp_path):
    def waiting_in(api):
        def step(capture):
            capture.kernel(1000, line=1)
            capture.device_sync(api, line=2)
            capture.work(1000)

        return findings_of(tmp_path / api, step)

    usual = waiting_in("cudaDeviceSynchronize")
    assert "needless-sync" in usual
    assert waiting_in("cudaExecutionCtxSynchronize") == usual


@pytest.mark.parametrize("context", ["cudaExecutionCtx", "cuCtx", "cuGreenCtx"])
def test_a_context_that_waits_for_an_event_keeps_its_order_once_the_hosts_wait_is_gone(tmp_path, context):
    """Without the event, each step's kernel could run beside the copy before it, and the saving would be far larger."""

    def ordered_by(record, wait, streams):
        def step(capture):
            capture.kernel(1000, line=1)
            capture.streams[20] = capture.streams[7]
            capture.copy("HtoD", 50 * MIB, "unknown", gbps=50, stream=20, line=2)
            capture.call(record, stream=streams[0], address=0xE0, line=3)
            capture.call(wait, stream=streams[1], address=0xE0, line=3)
            capture.device_sync(line=4)
            capture.work(400)

        return findings_of(tmp_path / record, step)["needless-sync"]

    by_stream = ordered_by("cudaEventRecord", "cudaStreamWaitEvent", (20, 7))
    assert ordered_by(f"{context}RecordEvent", f"{context}WaitEvent", (0, 0)) == pytest.approx(by_stream, rel=0.05)


@pytest.mark.parametrize("api", ["cudaLaunchHostFunc", "cuStreamWaitValue32"])
@pytest.mark.parametrize(("stall", "priced"), [(10, True), (280, False)])
def test_a_wait_behind_a_stalled_stream_is_priced_only_if_the_stall_is_short(tmp_path, api, stall, priced):
    def step(capture):
        capture.kernel(1000, line=1)
        capture.call(api, stream=7, line=2)
        capture.streams[7] += stall
        capture.sync(line=3)
        capture.work(200)

    assert ("needless-sync" in findings_of(tmp_path / "capture", step)) == priced


@pytest.mark.parametrize(("api", "waits"), [("cudaFree", True), ("cudaMemPoolTrimTo", False)])
def test_trimming_a_pool_is_not_taken_for_a_hidden_wait(tmp_path, api, waits):
    def step(capture):
        capture.kernel(1000, line=1)
        capture.device_sync(api, line=2)
        capture.work(500)

    assert ("needless-sync" in findings_of(tmp_path / "capture", step)) == waits


@pytest.mark.parametrize(("api", "repeated"), [("cudaMemcpyAsync", True), ("cudaMemcpyBatchAsync", False)])
def test_batches_that_start_alike_are_not_taken_for_one_buffer_sent_again(tmp_path, api, repeated):
    def step(capture):
        capture.copy("HtoD", 64 * MIB, "unknown", api, gbps=50, amount=64 * MIB, line=1)
        capture.kernel(100, line=2)

    assert ("repeated-copy" in findings_of(tmp_path / "capture", step)) == repeated
