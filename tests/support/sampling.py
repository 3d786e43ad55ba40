"""What the tests of the host sampler share. A program stays in a state until the test has seen it in the capture, so no
test depends on how fast the machine is."""

import tempfile
from functools import cache

import pytest

from support.fake import live, record, wait_until

OVERLAPS_WITH_CALLS = """SELECT count(*) FROM host_activity h JOIN api_call c USING (thread)
    WHERE h.start_ns < c.start_ns + c.duration_ns AND c.start_ns < h.start_ns + h.duration_ns"""
OVERLAPS_WITH_EACH_OTHER = """SELECT count(*) FROM (SELECT start_ns, duration_ns,
    lead(start_ns) OVER (PARTITION BY thread ORDER BY start_ns) AS next FROM host_activity)
    WHERE duration_ns <= 0 OR start_ns + duration_ns > next"""
OUTSIDE_WINDOWS = """SELECT count(*) FROM host_activity h WHERE NOT EXISTS (SELECT 1 FROM recording r
    WHERE r.start_ns <= h.start_ns AND h.start_ns + h.duration_ns <= coalesce(r.end_ns, 1 << 62))"""
UNKNOWN_STACKS = "SELECT count(*) FROM host_activity WHERE stack_id NOT IN (SELECT stack_id FROM stack_frame)"


def assert_sound(capture):
    queries = OVERLAPS_WITH_CALLS, OVERLAPS_WITH_EACH_OTHER, OUTSIDE_WINDOWS, UNKNOWN_STACKS
    assert [capture.value(query) for query in queries] == [0, 0, 0, 0]


def status(capture):
    """The reason why host activity was not recorded, and the detail."""
    [row] = capture.rows("SELECT reason, coalesce(detail, '') FROM source WHERE name = 'host_threads'")
    return row


def wait_for_row(program, condition, *values):
    query = f"SELECT 1 FROM host_activity WHERE {condition}"
    wait_until(lambda: program.capture.rows(query, *values))


@cache
def missing_here():
    with tempfile.TemporaryDirectory() as folder, live(folder) as program:
        program.run("kernel")
        wait_until(
            lambda: program.capture.rows("SELECT 1 FROM host_activity") or "host_threads" in program.capture.unseen
        )
        program.finish()
        return status(program.capture)[1]


def require_full_sampling():
    """An emulator or a sandbox hides part of what the sampler reads."""
    if missing_here():
        pytest.skip(missing_here())


def require_seccomp(folder):
    if record(folder, "forbid unshare").stdout:
        pytest.skip("this system has no seccomp filters")
