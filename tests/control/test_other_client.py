"""The agent and a client like torch.profiler in one process."""

from support.control import INSIDE, OUTSIDE, PAUSED, SIZES, STOPPED, play, windows
from support.fake import live, needs_fake

pytestmark = needs_fake
PROFILE = f"profiler start\n{OUTSIDE}\nprofiler stop"
WHOLE = "profiler: 10\n"


def test_a_recording_agent_keeps_the_other_out(tmp_path):
    run = play(tmp_path, INSIDE, PROFILE, INSIDE)
    assert (run.stdout, run.capture.rows(SIZES)) == ("profiler: 0\n", [(1, 20, 20), (2, 10, 10)])


def test_the_other_works_while_the_agent_is_stopped_and_the_agent_resumes_without_stacks(tmp_path):
    run = play(tmp_path, INSIDE, "stop", PROFILE, "start", INSIDE, "call cudaStreamQuery", "stop", "cupti_state")
    capture = run.capture
    assert run.stdout == WHOLE + STOPPED.replace("subscribed=0", "subscribed=1") + "\n"
    assert (capture.rows(SIZES), windows(capture)) == ([(1, 20, 20)], [10, 10])  # So it is back on its own clock.
    assert capture.rows("SELECT api, thread, count(*) FROM api_call GROUP BY 1, 2") == [
        ("cudaMemcpy", capture.info["pid"], 20)
    ]
    assert capture.losses == {"no_subscription": 10} and "stacks" not in capture.unseen


def test_the_other_works_before_and_after_the_only_window(tmp_path):
    run = play(tmp_path, "init", PROFILE, "start", INSIDE, "copy api=cuMemcpyHtoD bytes=1", "stop", PROFILE, env=PAUSED)
    capture = run.capture
    assert (run.stdout, capture.rows(SIZES), capture.losses) == (2 * WHOLE, [(1, 11, 11)], {})
    assert capture.unseen["stacks"] == capture.unseen["host_faults"] == "no_subscription"


def test_a_cupti_without_single_call_records_still_gives_the_copies(tmp_path):
    refusals = [f"refuse cuptiActivityEnable{api}Api result=27" for api in ("Runtime", "Driver")]
    capture = play(tmp_path, *refusals, "init", PROFILE, "start", INSIDE, env=PAUSED).capture
    assert (capture.rows(SIZES), capture.unseen["api_calls"]) == ([(1, 10, 0)], "no_subscription")


def test_a_later_window_without_any_calls_is_named_as_a_loss(tmp_path):
    refusals = [f"refuse cuptiActivityEnable{api}Api result=27" for api in ("Runtime", "Driver")]
    capture = play(tmp_path, *refusals, INSIDE, "stop", PROFILE, "start", INSIDE).capture
    assert (capture.rows(SIZES), capture.losses) == ([(1, 20, 10)], {"no_subscription": None})


def test_an_agent_without_the_subscription_stands_down_when_the_other_starts_again(tmp_path):
    with live(tmp_path, PAUSED) as program:
        program.run("init\nprofiler start\nprofiler stop quiet=1\nstart")
        program.run(INSIDE)
        program.wait_for("SELECT count(*) FROM memcpy", 10)
        program.run("profiler start")
        program.wait_for("SELECT count(end_ns) FROM recording", 1)
        program.send(f"stop\n{OUTSIDE}\nprofiler stop\nstart\n{INSIDE}")
        assert program.process.communicate(timeout=300)[0] == WHOLE
    assert (program.capture.rows(SIZES), program.capture.losses) == ([(1, 20, 20)], {"cupti_taken_over": None})


def test_a_takeover_just_before_the_exit_is_reported(tmp_path):
    capture = play(tmp_path, "init", PROFILE, "start", INSIDE, "profiler start", OUTSIDE, env=PAUSED).capture
    assert capture.losses == {"cupti_taken_over": None}


def test_resuming_while_the_other_records_is_reported(tmp_path):
    with live(tmp_path, PAUSED) as program:
        program.run(f"init\nprofiler start\n{OUTSIDE}\nstart\n{INSIDE}")
        program.wait_for("SELECT count(*) FROM loss WHERE name = 'cupti_contested'", 1)
        program.wait_for("SELECT count(api) FROM memcpy", 10)
        program.run("profiler stop quiet=1")
        program.send("background : copy bytes=1 ; sleep us=10000")
        program.wait_for("SELECT count(*) > 10 FROM memcpy", 1)


def test_the_shortest_window_beside_a_recording_profiler_is_reported(tmp_path):
    run = play(tmp_path, "init", "profiler start", OUTSIDE, "start", INSIDE, "stop", "profiler stop", env=PAUSED)
    assert (run.stdout, run.capture.rows(SIZES)) == ("profiler: 0\n", [(1, 10, 10)])
    assert run.capture.losses == {"cupti_contested": None}
