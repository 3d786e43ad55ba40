"""A process that cannot create its capture still gets an entry in the report, and `check` cannot tell."""

import errno
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.capture import captures_in, merged_environment, run_recorded
from support.fake import CUPTI, HOST, needs_fake
from support.product import MEMTOLL, memtoll, not_seen, report

pytestmark = needs_fake
COPY = 'echo "copy count=10" | "$FAKE"'
FILL_BLOCKS = "cat /dev/zero >filler"
FILL_INODES = "n=0; while touch filler$n; do n=$((n + 1)); done"
ENV = {"MEMTOLL_CUPTI": CUPTI, "FAKE": HOST}


def run_on_small_disk(tmp_path, script, before="true"):
    """Returns a copy of the output folder, since the disk goes with its namespace."""
    unshare = ["unshare", "--user", "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "true"], capture_output=True, check=False).returncode != 0:
        pytest.skip("this machine allows no new namespaces")
    (tmp_path / "disk").mkdir()
    outer = f'mount -t tmpfs -o size=2m,nr_inodes=40 tmpfs disk && cd disk && {before}; "$@" && cp -r out ..'
    command = [*unshare, "sh", "-c", outer, "sh", MEMTOLL, "run", "--", "sh", "-c", script]
    run_recorded(command, "out", ENV, cwd=tmp_path)
    return tmp_path / "out"


def assert_one_of_two_is_missing(folder, cause):
    result = report(folder)
    entry = not_seen(result)["output_not_writable"]
    assert (result["totals"]["copies"], entry["what"]) == (10, "everything in 1 of 2 processes")
    assert cause in entry["reason"]
    memtoll("check", folder, "--max-pageable-bytes", "1GiB", status=2)
    assert [capture.info["command_status"] for capture in captures_in(folder / "run-0001")] == [0, 0]


@pytest.mark.parametrize(("fill", "cause"), [(FILL_BLOCKS, "disk is full"), (FILL_INODES, "No space left on device")])
def test_a_disk_that_is_full_for_one_short_process(tmp_path, fill, cause):
    assert_one_of_two_is_missing(run_on_small_disk(tmp_path, f"{COPY}; {fill}; {COPY}; rm filler*"), cause)


@pytest.mark.parametrize("fill", [FILL_BLOCKS, FILL_INODES])
def test_a_disk_that_stays_full_keeps_an_empty_capture(tmp_path, fill):
    folder = run_on_small_disk(tmp_path, f"{COPY}; {fill}; {COPY}") / "run-0001"
    assert sorted(capture.path.stat().st_size == 0 for capture in captures_in(folder)) == [False, True]
    assert [path.name for path in folder.glob(".*")] == [".job"]


def test_a_stand_in_that_does_not_fit_is_left_empty(tmp_path):
    [capture] = captures_in(run_on_small_disk(tmp_path, f"{FILL_BLOCKS}; true") / "run-0001")
    assert capture.path.stat().st_size == 0


def test_a_run_that_gets_no_folder_does_not_leave_the_last_one_as_the_newest(tmp_path):
    before = f"{MEMTOLL} run -- sh -c '{COPY}'; {FILL_INODES}; rm filler0"
    folder = run_on_small_disk(tmp_path, COPY, before)
    memtoll("check", folder / "run-0001", "--max-pageable-bytes", "1GiB")
    memtoll("check", folder, "--max-pageable-bytes", "1GiB", status=2)


@pytest.mark.parametrize(
    ("obstacle", "cause"),
    [(f"refuse pwrite result={errno.EIO}", "disk I O error"), ("set max_descriptors=4", "Too many open files")],
)
def test_other_failures(tmp_path, obstacle, cause):
    script = f'{COPY}; echo "{obstacle} ; copy" | "$FAKE"'
    memtoll("run", "--", "sh", "-c", script, env=merged_environment(tmp_path, ENV))
    assert_one_of_two_is_missing(tmp_path, cause)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_a_worker_of_another_user_who_may_not_write_to_the_folder():
    folder = Path(tempfile.mkdtemp())
    try:
        folder.chmod(0o755)
        libraries = f"load {CUPTI} ; load $CUDA_INJECTION64_PATH"
        script = f'{COPY}; echo "{libraries} ; set user=65534 ; copy" | "$FAKE"'
        memtoll("run", "--", "sh", "-c", script, env=merged_environment(folder, ENV), umask=0o022)
        assert_one_of_two_is_missing(folder, "Permission denied")
    finally:
        shutil.rmtree(folder)
