"""However the program ends, it keeps its own status, and the capture keeps the finished work."""

import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.capture import captures_in
from support.fake import CUPTI, live, needs_fake, record, wait_until
from support.product import not_seen, report

pytestmark = needs_fake
COPIES = "SELECT count(*) FROM memcpy WHERE api IS NOT NULL"


@pytest.mark.parametrize(
    ("ending", "status"),
    [("signal 9", -9), ("signal 15", -15), ("abort", -signal.SIGABRT), ("_exit 3", 3), ("exec true", 0)],
)
def test_an_abrupt_end(tmp_path, ending, status):
    with live(tmp_path) as program:
        program.run("copy count=100")
        program.wait_for(COPIES, 100)
        program.send(ending)
        assert program.finish(status) == ""
    assert program.capture.value(COPIES) == 100
    assert "ending" not in program.capture.info
    assert "unclean_end" in not_seen(report(tmp_path))
    assert program.capture.rows("SELECT end_ns FROM recording") == [(None,)]


def test_work_is_flushed_and_committed_within_a_second(tmp_path):
    """On a clock that moves only when told. agent/process/intervals.hpp bounds the worst case, sleeps included."""
    with live(tmp_path) as program:
        for copies in range(1, 6):
            program.run("copy\npass_time us=450000\npass_time us=450000")
            program.wait_for(COPIES, copies)
    assert program.capture.value(COPIES) == 5 and "ending" not in program.capture.info


def killed_at_random(folder):
    """A third of the kills race with the making of the file. The others wait for it, however slow the machine is."""
    moment = random.Random(folder.name)
    with live(folder) as program:
        program.run("background : copy count=200 ; kernel count=200 ; sleep us=2000")
        early = moment.random() < 1 / 3
        if not early:
            wait_until(lambda: captures_in(folder))
        time.sleep(moment.uniform(0, 0.05 if early else 0.5))
    return captures_in(folder)


def test_no_kill_leaves_a_damaged_file(tmp_path):
    with ThreadPoolExecutor(6) as pool:
        found = pool.map(killed_at_random, [tmp_path / str(number) for number in range(200)])
    captures = [capture for some in found for capture in some]
    assert len(captures) > 100
    for capture in captures:
        assert capture.value("PRAGMA integrity_check") == "ok"
        assert "pid" in capture.info
        assert capture.rows("SELECT * FROM raw_op WHERE shape NOT IN (SELECT id FROM raw_shape)") == []
        assert capture.rows("SELECT * FROM raw_call WHERE origin NOT IN (SELECT id FROM raw_origin)") == []


@pytest.mark.parametrize("attempt", range(5))
def test_exit_while_other_threads_work(tmp_path, attempt):
    script = f"copy\nbackground : copy count=50\nbackground : graph kernels=20\nsleep us={attempt * 20000}\nexit 7"
    run = record(tmp_path, script, status=7)
    assert (run.capture.info["ending"], run.stderr) == ("clean", "")
    assert run.capture.value(COPIES) >= 1


@pytest.mark.parametrize("ending", ["exit 0", "_exit 0", "exec true"])
def test_a_child_forked_after_cuda_started_leaves_the_capture_alone(tmp_path, ending):
    script = f"copy count=3\nrepeat 5 : fork : call cudaMalloc result=3 ; {ending}\ncopy count=2"
    # In a child, what the parent's other threads hold looks like a leak.
    run = record(tmp_path, script, env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert run.capture.rows("SELECT api, count(*) FROM api_call GROUP BY 1") == [("cudaMemcpy", 5)]
    assert (run.capture.info["ending"], run.stderr) == ("clean", "")


def test_workers_forked_before_cuda_started_each_get_a_capture(tmp_path):
    captures = record(tmp_path, "fork : copy count=1 ; exit 0\nfork : copy count=2 ; exit 0\ncopy count=3").captures
    assert sorted(capture.value(COPIES) for capture in captures) == [1, 2, 3]
    for capture in captures:
        assert capture.rows("SELECT DISTINCT thread FROM api_call") == [(capture.info["pid"],)]


def test_a_running_kernel_holds_records_back_and_a_kill_says_so(tmp_path):
    with live(tmp_path) as program:
        program.run("copy\nkernel running=1")
        program.wait_for("SELECT name FROM loss", "held_back")
    assert program.capture.losses == {"held_back": None}
    assert program.capture.value("SELECT count(*) FROM api_call") == 2


def test_the_exit_takes_what_a_running_kernel_held_back(tmp_path):
    with live(tmp_path) as program:
        program.run("kernel running=1\ncopy")
        program.wait_for("SELECT name FROM loss", "held_back")
        program.finish()
    assert program.capture.losses == {}
    assert program.capture.rows("SELECT start_ns FROM kernel") == [(None,)]
    assert program.capture.value(COPIES) == 1


def test_a_long_kernel_gives_back_what_it_held_and_keeps_its_times(tmp_path):
    with live(tmp_path) as program:
        program.run("kernel running=1\ncopy count=3000")
        program.wait_for("SELECT name FROM loss", "held_back")
        program.run("finish_kernels us=400000")
        program.wait_for(COPIES, 3000)
        program.wait_for("SELECT count(*) FROM loss", 0)
    assert program.capture.rows("SELECT duration_ns FROM kernel") == [(400_000_000,)]


def test_a_cuda_error_and_then_an_abort(tmp_path):
    with live(tmp_path) as program:
        program.run("copy count=100\ncall cudaDeviceSynchronize result=700\ncopy result=700")
        program.wait_for("SELECT count(*) FROM api_call WHERE result = 700", 2)
        program.wait_for(COPIES, 100)
        program.send("abort")
        program.finish(-signal.SIGABRT)
    assert program.capture.value(COPIES) == 100 and "ending" not in program.capture.info


@pytest.mark.parametrize(("result", "fact"), [(700, 700), (710, 710), (2, None), (600, None)])
def test_an_error_that_ends_the_context_is_noted_though_the_program_exits(tmp_path, result, fact):
    capture = record(tmp_path, f"copy\ncall cudaDeviceSynchronize result={result}\nexit 3", status=3).capture
    assert (capture.info["ending"], capture.info.get("cuda_error")) == ("clean", fact)


def test_a_cancelled_thread_is_not_ended_inside_the_agent(tmp_path):
    run = record(tmp_path, "init\ncancelled : copy bytes=4194304 host=fresh ; stop ; start\nexit 7", status=7)
    assert run.capture.rows("SELECT backing FROM host_paging") == [("anonymous",)]


def test_recording_goes_on_after_a_device_reset(tmp_path):
    capture = record(tmp_path, "copy\ncall cudaDeviceReset\ncopy count=2").capture
    assert (capture.value(COPIES), capture.losses) == (3, {})


def test_a_device_reset_flushes_first(tmp_path):
    script = "copy\ncall cudaDeviceReset\nrefuse cuptiActivityFlushAll result=15"
    assert record(tmp_path, script).capture.value(COPIES) == 1


def test_a_cupti_that_hangs_does_not_keep_the_process(tmp_path):
    capture = record(tmp_path, "hang cuptiActivityFlushAll\ncopy count=50\nexit 7", status=7).capture
    assert capture.losses == {"held_back": None}
    assert capture.value("SELECT count(*) FROM api_call") == 50


def test_a_fatal_error_of_cupti_is_recorded(tmp_path):
    with live(tmp_path) as program:
        program.run("copy")
        program.wait_for(COPIES, 1)
        program.send("fatal\ncopy")
        program.finish()
    assert program.capture.rows("SELECT * FROM loss") == [
        ("cupti_fatal", None, "CUPTI_ERROR_OUT_OF_MEMORY (8): no memory for records")
    ]


def test_records_that_cupti_dropped_are_counted(tmp_path):
    assert record(tmp_path, "drop count=12").capture.losses == {"cupti_dropped": 12}


def test_a_drop_count_that_cannot_be_read_is_unknown(tmp_path):
    script = "refuse cuptiActivityGetNumDroppedRecords result=14\ninit"
    assert record(tmp_path, script).capture.losses == {"cupti_dropped": None}


def test_a_later_profiler_that_asks_is_refused_and_the_agent_keeps_all(tmp_path):
    run = record(tmp_path, f"copy\nother_client {CUPTI}\ncopy")
    assert run.stdout == "other client: 39\n"
    assert (run.capture.value(COPIES), run.capture.losses) == (2, {})


def test_a_later_profiler_that_takes_the_buffers_is_noticed(tmp_path):
    with live(tmp_path) as program:
        program.run("copy count=5")
        program.wait_for(COPIES, 5)
        program.send(f"other_client {CUPTI} rude=1\ncopy count=300")
        program.finish()
    assert (program.capture.value(COPIES), program.capture.losses) == (5, {"cupti_taken_over": 300})


@pytest.mark.parametrize(("script", "status"), [("", 0), ("exit 3", 3), ("exit 259", 3), ("exit -1", 255)])
def test_the_exit_status_is_stored_as_the_parent_sees_it(tmp_path, script, status):
    assert record(tmp_path, f"copy\n{script}", status=status).capture.info["exit_status"] == status
