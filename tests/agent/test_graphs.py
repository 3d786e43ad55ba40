"""How a program's making of graphs changes what CUPTI does."""

import pytest

from support.fake import CUPTI, live, needs_fake, record

pytestmark = needs_fake
BEGIN, END = "call cuStreamBeginCapture_v2", "call cuStreamEndCapture"
INSTANTIATE = "call cuGraphInstantiateWithFlags"


def test_a_graph_that_is_never_replayed_is_no_takeover(tmp_path):
    capture = record(tmp_path, f"{BEGIN}\nkernel captured=1 count=300\n{END}").capture
    assert (capture.value("SELECT count(*) FROM api_call"), capture.losses) == (300, {})


def test_nor_is_one_that_began_in_a_pause_once_it_is_replayed(tmp_path):
    with live(tmp_path) as program:
        program.run(f"init\nstop\n{BEGIN}\nstart\nkernel captured=1 count=300\n{END}")
        program.wait_for("SELECT count(*) FROM api_call", 300)
        program.send("graph kernels=300")
        program.finish()
    assert program.capture.losses == {}


@pytest.mark.parametrize(
    "before",
    [
        BEGIN,
        f"{BEGIN}\ncall cudaDeviceReset",
        f"{BEGIN}\n{END}",
        f"{BEGIN}\n{END} result=901",
        f"{BEGIN} result=1",
        f"{BEGIN}\nstop\n{END}\nstart",
        f"init\nstop\n{BEGIN}\nstart\n{END}",
    ],
)
def test_a_takeover_after_a_capture_is_noticed(tmp_path, before):
    capture = record(tmp_path, f"{before}\nsleep us=500000\nother_client {CUPTI} rude=1\ncopy count=3000").capture
    assert capture.losses["cupti_taken_over"] == 3000


@pytest.mark.parametrize(("version", "leaked"), [(26, None), (130001, 3200), (130201, 3200), (130300, None)])
def test_the_leak_is_counted_for_plain_launches_of_the_thread_that_made_a_graph(tmp_path, version, leaked):
    script = f"""set version={version}
        {BEGIN} ; call cudaDeviceReset
        {INSTANTIATE} result=1
        kernel count=7
        {INSTANTIATE}
        kernel count=100
        kernel result=1 ; graph count=5 ; copy count=5
        {BEGIN} ; kernel captured=1 count=9 ; {END}
        threads 1 : kernel count=11"""
    run = record(tmp_path, script)
    assert run.capture.info.get("cupti_leaked_bytes") == leaked
    assert "leaked" not in run.stderr


def test_a_large_leak_is_told_once_while_the_program_runs(tmp_path):
    with live(tmp_path) as program:
        program.run(f"{INSTANTIATE}\ncall cuLaunchKernel count={(64 << 20) // 32}")
        leaked = "SELECT value FROM info WHERE key = 'cupti_leaked_bytes'"
        program.wait_for(leaked, 64 << 20)
        program.send("kernel")
        program.wait_for(leaked, (64 << 20) + 32)
        stderr = program.finish()
    assert stderr.count("CUPTI has leaked 64 MiB") == 1 and "--delay" in stderr
