"""Host page faults inside copies. The fake touches real pages, and unmaps them as soon as the call returns."""

import errno
import mmap
import os
import re
from contextlib import suppress
from pathlib import Path

import pytest

from support.fake import live, needs_fake, record

pytestmark = needs_fake
SIZE = 4 << 20
PAGES = SIZE // mmap.PAGESIZE
KERNEL_RELEASE = [int(part) for part in re.findall(r"\d+", os.uname().release)[:2]]
PAGING = "SELECT minor_faults + major_faults, backing, file FROM host_paging ORDER BY call_id"


@pytest.fixture(params=["", "refuse ioctl result=25\n"], ids=["this kernel", "before Linux 6.11"])
def kernel(request):
    return request.param


@pytest.mark.parametrize(
    "copy", ["", "src=device dst=pageable", "src=device dst=pageable kind=default", "kind=default"]
)
def test_fresh_pages_fault_and_touched_ones_do_not(tmp_path, kernel, copy):
    script = f"copy {copy} bytes={SIZE} host=fresh\ncopy {copy} bytes={SIZE} host=touched us=20"
    fresh, touched = record(tmp_path, kernel + script).capture.rows(PAGING)
    assert PAGES <= fresh[0] < PAGES + 64
    assert fresh[1:] == ("anonymous", None)
    assert touched[0] < 16


def test_files_that_take_turns_at_one_address_each_get_their_name(tmp_path, kernel):
    shards = [tmp_path / f"shard-{number}.safetensors" for number in range(3)]
    for shard in shards:
        shard.write_bytes(b"w" * SIZE)
    script = "\n".join(f"copy bytes={SIZE} host={host}" for host in [*shards, "fresh", shards[0]])
    names = [row[1:] for row in record(tmp_path, kernel + script).capture.rows(PAGING)]
    assert names == [*(("file", str(shard)) for shard in shards), ("anonymous", None), ("file", str(shards[0]))]


def test_files_that_are_copied_piece_by_piece_each_get_their_name(tmp_path, kernel):
    shards = [tmp_path / f"shard-{number}.safetensors" for number in range(2)]
    for shard in shards:
        shard.write_bytes(b"w" * SIZE)
    pieces = [(shard, offset) for shard in shards for offset in range(0, SIZE, SIZE // 4)]
    script = "\n".join(f"copy bytes={SIZE // 4} mapped={SIZE} offset={at} host={shard} us=10" for shard, at in pieces)
    names = [row[2] for row in record(tmp_path, kernel + script).capture.rows(PAGING)]
    assert names == [str(shard) for shard, _ in pieces]


@pytest.mark.parametrize(("mode", "row"), [("rwp", (0, 1)), ("r-p", (0, 0)), ("rws", (1, 1)), ("r-s", (1, 0))])
def test_a_mapping_is_known_to_be_shared_or_writable(tmp_path, kernel, mode, row):
    shard = tmp_path / "shard"
    shard.write_bytes(b"w" * SIZE)
    piece = f"copy bytes={SIZE // 2} mapped={SIZE} host={shard} mode={mode} us=10"
    script = f"{piece}\n{piece} offset={SIZE // 2}\n{piece}\ncopy bytes={SIZE} host=fresh"
    rows = record(tmp_path, kernel + script).capture.rows("SELECT shared, writable FROM host_paging ORDER BY call_id")
    assert rows == [row, row, row, (None, None)]


def test_a_slow_copy_names_its_file_although_its_own_thread_had_no_fault(tmp_path, kernel):
    shard = tmp_path / "shard"
    shard.write_bytes(b"w" * SIZE)
    capture = record(tmp_path, kernel + f"repeat 5 : copy bytes={SIZE} host={shard} resident=1 us=5000").capture
    assert set(capture.rows("SELECT file, writable FROM host_paging WHERE minor_faults = 0")) == {(str(shard), 1)}


@pytest.mark.parametrize("error", [errno.EBADF, errno.ENOTTY, errno.EINTR])
def test_a_file_is_still_named_once_the_kernels_query_fails(tmp_path, error):
    shard = tmp_path / "shard"
    shard.write_bytes(b"w" * SIZE)
    copy = f"copy bytes={SIZE} host={shard}"
    capture = record(tmp_path, f"{copy}\nrefuse ioctl result={error}\n{copy}\n{copy}").capture
    assert [row[2] for row in capture.rows(PAGING)] == 3 * [str(shard)]


@pytest.mark.skipif(KERNEL_RELEASE < [6, 11], reason="this kernel cannot be asked about one mapping")
def test_the_query_names_a_private_file_that_a_copy_has_written_to(tmp_path):
    """The pages themselves are anonymous by then, and they are all that an older kernel shows."""
    shard = tmp_path / "shard"
    shard.write_bytes(b"w" * SIZE)
    capture = record(tmp_path, f"copy src=device dst=pageable kind=default bytes={SIZE} host={shard}").capture
    assert [row[2] for row in capture.rows(PAGING)] == [str(shard)]


def test_refused_callbacks_cost_no_descriptor_at_each_start(tmp_path):
    with live(tmp_path) as program:
        program.run("refuse cuptiEnableCallback result=999\ncopy\nrepeat 5 : stop ; start")
        files = []
        for link in Path(f"/proc/{program.process.pid}/fd").iterdir():
            with suppress(FileNotFoundError):
                files.append(link.readlink().name)
        program.finish()
    assert files and files.count("maps") <= 1


def test_every_one_of_many_fresh_buffers_is_known_to_be_anonymous(tmp_path, kernel):
    capture = record(tmp_path, kernel + "repeat 2500 : copy bytes=65536 host=fresh us=10").capture
    assert capture.rows("SELECT backing, count(*) FROM host_paging GROUP BY 1") == [("anonymous", 2500)]


def test_time_off_the_cpu_shows(tmp_path):
    capture = record(tmp_path, f"copy bytes={SIZE} us=100000").capture
    assert capture.value("SELECT call_duration_ns - cpu_ns FROM memcpy JOIN host_paging USING (call_id)") > 90_000_000


def test_time_on_the_cpu_counts_from_the_call_whatever_the_thread_did_before(tmp_path):
    """A copy of fresh pages is on the CPU for each of its faults, which take 100 ns at the very least."""
    copy = f"copy bytes={SIZE} host=fresh us=30000"
    script = f"repeat 3 : copy bytes=65536 us=0 ; sleep us=15000 ; {copy} ; copy bytes=65536 us=0 ; {copy}"
    query = f"SELECT cpu_ns, call_duration_ns FROM memcpy JOIN host_paging USING (call_id) WHERE bytes = {SIZE}"
    times = record(tmp_path, script).capture.rows(query)
    assert len(times) == 6 and all(100 * PAGES < cpu < duration for cpu, duration in times)


def test_a_name_outlives_the_thread_that_copied_from_its_file(tmp_path, kernel):
    """One thread, since an older kernel's time for lookups is sure to last only for the first."""
    shard = tmp_path / (200 * "d") / (200 * "s")
    shard.parent.mkdir()
    shard.write_bytes(b"w" * SIZE)
    pieces = [f"copy bytes={SIZE // 2} mapped={SIZE} offset={at} host={shard} us=10" for at in (0, SIZE // 2)]
    capture = record(tmp_path, f"{kernel}init\nthreads 1 : {' ; '.join(pieces)}").capture
    assert [row[2] for row in capture.rows(PAGING)] == 2 * [str(shard)]


def test_small_copies_and_those_on_the_gpu_are_not_measured(tmp_path):
    script = f"copy bytes=65535 host=fresh us=100\ncopy src=device bytes={SIZE} us=100"
    assert record(tmp_path, script).capture.rows(PAGING) == []


def test_a_sandbox_that_counts_no_faults_is_named(tmp_path):
    capture = record(tmp_path, f"set counts_faults=0\ncopy bytes={SIZE} host=fresh").capture
    assert capture.unseen["host_faults"] == "faults_not_counted"
    assert capture.rows(PAGING) == []
    assert "minor_faults" not in capture.info
