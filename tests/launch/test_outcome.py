"""The captures say how their processes and the whole command ended."""

import os
import signal
import subprocess

import pytest

from support.capture import captures_in, merged_environment
from support.fake import CUPTI, HOST, needs_fake, wait_until
from support.launch import PATIENCE, start
from support.product import memtoll

pytestmark = needs_fake
KEYS = ("exit_status", "command_status", "command_signal")
STARTED = 'until ls "$MEMTOLL_OUTPUT"/*.sqlite-shm >/dev/null 2>&1; do sleep 0.05; done'


def environment(folder, **more):
    return merged_environment(folder, {"MEMTOLL_CUPTI": CUPTI, "FAKE": HOST, **more})


def endings(folder):
    return [tuple(capture.info.get(key) for key in KEYS) for capture in captures_in(folder / "run-0001")]


@pytest.mark.parametrize(
    ("script", "status", "expected"),
    [
        ('echo copy | "$FAKE"', 0, [(0, 0, None)]),
        ('echo "copy ; exit 3" | "$FAKE"', 3, [(3, 3, None)]),
        ('echo "copy ; exit 3" | "$FAKE"; echo copy | "$FAKE"; exit 5', 5, [(0, 5, None), (3, 5, None)]),
        ('echo copy | "$FAKE"; kill -9 $$', -9, [(0, None, 9)]),
        (f'(echo copy; {STARTED}; echo _exit 4) | "$FAKE"', 4, [(None, 4, None)]),
        ("exit 6", 6, [(None, 6, None)]),
        ("kill -15 $$", -15, [(None, None, 15)]),
    ],
)
def test_each_capture_and_stand_in_has_the_outcome(tmp_path, script, status, expected):
    memtoll("run", "--", "sh", "-c", script, env=environment(tmp_path), status=status)
    assert sorted(endings(tmp_path)) == expected


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_that_the_launcher_passed_on(tmp_path, number):
    def allow_the_signal():
        signal.signal(number, signal.SIG_DFL)

    with start("--", HOST, env=environment(tmp_path), stdin=subprocess.PIPE, preexec_fn=allow_the_signal) as launcher:
        print("copy", file=launcher.stdin, flush=True)
        wait_until(lambda: captures_in(tmp_path / "run-0001"))
        launcher.send_signal(number)
        assert launcher.wait(PATIENCE) == -number
    assert endings(tmp_path) == [(None, None, number)]


def test_a_worker_that_outlives_the_command(tmp_path):
    os.mkfifo(tmp_path / "gate")
    script = f'echo "copy ; await {tmp_path}/gate ; copy ; exit 1" | "$FAKE" >/dev/null 2>&1 & {STARTED}; exit 2'
    try:
        memtoll("run", "--", "sh", "-c", script, env=environment(tmp_path), status=2)
    finally:
        (tmp_path / "gate").write_text("")
    wait_until(lambda: endings(tmp_path) == [(1, 2, None)])
    assert captures_in(tmp_path / "run-0001")[0].value("SELECT count(*) FROM memcpy") == 2


@pytest.mark.parametrize("change", ["RANK=$((1 - SLURM_PROCID)) WORLD_SIZE=2", "MEMTOLL_TASK="])
def test_each_task_of_a_job_marks_only_its_own_captures(tmp_path, change):
    """Both processes have ended before either launcher looks. Their own ranks may differ from their launchers'."""
    script = f'echo "copy ; exit 1$SLURM_PROCID" | {change} "$FAKE"; echo ready; read line; exit 2$SLURM_PROCID'
    job = {"SLURM_STEP_NUM_TASKS": 2, "SLURM_STEP_ID": 0}
    tasks = [
        start("--", "sh", "-c", script, env=environment(tmp_path, SLURM_PROCID=rank, **job), stdin=subprocess.PIPE)
        for rank in range(2)
    ]
    assert [task.stdout.readline() for task in tasks] == ["ready\n"] * 2
    for task in tasks:
        task.communicate("\n", timeout=PATIENCE)
    assert sorted(endings(tmp_path)) == [(10, 20, None), (11, 21, None)]
